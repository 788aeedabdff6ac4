"""A saved array with the format that it was computed in."""

import re
from dataclasses import dataclass

from ulpscope.files.saved import Saved
from ulpscope.numbers.formats import DOUBLE, FLOAT, Format, integer
from ulpscope.numbers.reals import Values
from ulpscope.numbers.storage import format_of_dtype

_ANY_INTEGER = integer("int64", 64, signed=True)


@dataclass(frozen=True)
class Side:
    """`digits` is how many were printed, if it was saved as text."""

    label: str
    values: Values
    format: Format
    digits: int = 0

    @property
    def epsilon(self) -> float:
        printed = 10.0 ** (1 - self.digits) if self.digits else 0
        return max(2.0 ** (1 - self.format.precision), printed)


def printed_digits(number: str) -> int:
    return len(re.sub(r"\D", "", re.sub("(?i)[ed].*", "", number)).lstrip("0"))


def side_of(label: str, saved: Saved, other: Saved, asked: Format | None) -> Side:
    """Text has the format asked for; failing that, its digits or the other side tell."""
    if not saved.is_text:
        return Side(label, saved.values, format_of_dtype(saved.values.dtype))
    cells = saved.values.ravel().tolist()
    beside = None if other.is_text else format_of_dtype(other.values.dtype)
    real_beside = beside if beside and not beside.is_integer else None
    if not (asked or real_beside) and all(re.fullmatch(r"[-+]?\d{1,18}", e) for e in cells):
        return Side(label, saved.in_format(_ANY_INTEGER), _ANY_INTEGER)
    if any("x" in each.lower() for each in cells):
        return Side(label, saved.in_format(asked or DOUBLE), asked or DOUBLE)
    digits = max(map(printed_digits, cells))
    likely = (real_beside or FLOAT) if digits <= FLOAT.round_trip_digits else DOUBLE
    return Side(label, saved.in_format(asked or likely), asked or likely, max(digits, 1))
