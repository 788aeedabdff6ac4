"""The SASS of numbered PTX, by the number of the instruction that each line came of."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

_LINE = re.compile(
    r'//## File ".*?", line (\d+)|/\*[0-9a-f]{4,}\*/\s+(?:@!?U?P\w+\s+)?([A-Z][\w.]*)(.*?)\s*;'
)
_REGISTER = re.compile(r"\bR\d+")


@dataclass(frozen=True)
class Sass:
    """An instruction. `addend` is the number behind the last writer of its last operand, if that
    is a register, and `reads_mufu` says whether an approximate instruction wrote any operand.
    """

    opcode: str
    operands: str
    addend: int | None
    reads_mufu: bool

    @property
    def is_scaled(self) -> bool:
        """Whether it is a product that is also multiplied or divided by 2, 4 or 8."""
        return bool(re.match(r"FMUL\S*\.[MD][248]\b", self.opcode))

    @property
    def kind(self) -> str:
        """One of add, mul, fma and mufu, or nothing. HFMA2 also loads, adds and multiplies."""
        name = self.opcode.partition(".")[0]
        if name == "HFMA2" and re.search(r"-RZ\S*, RZ", self.operands):
            return ""
        if name == "HFMA2" and ", 1, 1," in self.operands:
            return "add"
        if name == "HFMA2" and re.search(r", -RZ\S*$", self.operands):
            return "mul"
        found = re.fullmatch(r"[FDH](ADD|MUL|FMA)2?|(MUFU)", name)
        return (found[1] or found[2]).lower() if found else ""


@lru_cache(maxsize=4)
def sass_by_number(listing: str) -> dict[int, list[Sass]]:
    found = defaultdict(list)
    writers: dict[str, int] = {}
    approximated: set[str] = set()
    number = 0
    for line, opcode, operands in _LINE.findall(listing):
        if line:
            number = int(line)
            continue
        last = _REGISTER.search(operands.rpartition(",")[2])
        result, _, others = operands.strip().partition(",")
        addend = writers.get(last[0], 0) if last else None
        reads_mufu = bool(approximated.intersection(_REGISTER.findall(others)))
        found[number].append(Sass(opcode, operands, addend, reads_mufu))
        writers[result] = number
        approximated.discard(result)
        if opcode.startswith("MUFU"):
            approximated.add(result)
    return dict(found)
