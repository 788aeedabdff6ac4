"""How a Python callable's results are reported: as a function's are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ulpscope.model.findings import Fault, Severity
from ulpscope.numbers.formats import FORMATS
from ulpscope.subjects.function.kind import FUNCTION
from ulpscope.subjects.function.rows import FunctionRow


@dataclass(kw_only=True)
class CallableRow(FunctionRow):
    def faults(self) -> Iterator[Fault]:
        # A callable chooses its result's type, and would so choose the size of an ulp.
        if self.is_ok and FORMATS[self.format].precision < FORMATS[self.precision].precision:
            yield Fault(
                "narrower-result",
                Severity.FAULT,
                "its result is {row.format}, so it cannot keep to a limit in ulps of "
                "{row.precision}. If that type is meant, limit max_rel",
                {"row": self},
                measures=("max_ulp", "max_ulp_rounded"),
            )
        yield from super().faults()


CALLABLE = replace(FUNCTION, name="callable", row=CallableRow)
