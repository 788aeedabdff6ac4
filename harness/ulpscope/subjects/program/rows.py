"""The columns of a program's summary."""

from collections.abc import Iterator
from dataclasses import dataclass

from ulpscope.model.columns import count, flag, text
from ulpscope.model.findings import Fault, Severity
from ulpscope.subjects.kernel.rows import KernelRow

# The output of the row that speaks of a run of the whole program. That row has no stage.
PRINTED = "printed"


@dataclass(kw_only=True)
class ProgramRow(KernelRow):
    launches: float = count("How often the program launched this kernel")
    judged: float = count("How many of those launches were judged")
    judged_launches: str = text("Their numbers, among all the program's launches")
    block_stride: float = count("In some launch, only one block in so many was judged")
    worst_launch: float = count("The launch that adds most error")
    first_differing: float = count("The first judged launch whose values differ from the peer's")
    is_first: bool | None = flag("Whether every launch before that one was compared too")
    peer_line: str = text("A line that the peer printed, where this variant printed `worst_got`")
    exit_status: float = count("The program's own")
    unjudged: bool | None = flag("Whether the kernel has no exact result, which no budget allows")

    @property
    def is_printed(self) -> bool:
        return self.output == PRINTED and not self.stage

    def faults(self) -> Iterator[Fault]:
        if self.unjudged:
            wording = "{what} was not judged, which no budget allows"
            yield Fault("unjudged", Severity.FAULT, wording, {"what": self.stage or "the program"})
        elif not self.is_printed:
            yield from super().faults()

    def pictures(self) -> Iterator[tuple[str, str, str]]:
        return iter(())
