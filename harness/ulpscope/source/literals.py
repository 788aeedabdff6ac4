"""Floating-point literals in C source."""

import re
from dataclasses import dataclass

from tree_sitter import Node

from ulpscope.numbers.formats import FORMATS, Format, Real
from ulpscope.numbers.functions.constants import DIGITS_THAT_MEAN_PI, Meaning, digits_of_pi
from ulpscope.numbers.text import parse_literal
from ulpscope.source.syntax import text

SUFFIXES = {fmt: fmt.literal_suffix for fmt in FORMATS.values() if fmt.literal_suffix is not None}
_FORMAT_OF_SUFFIX = {suffix.lower(): fmt for fmt, suffix in SUFFIXES.items()}
_WHOLE = re.compile(r"([-+]?)(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d*)[ul]*", re.IGNORECASE)


@dataclass(frozen=True)
class RealLiteral:
    """The parser counts a leading sign as part of the literal. `value` leaves it out."""

    sign: str
    digits: str
    value: Real
    format: Format

    @property
    def meaning(self) -> Meaning:
        return "pi" if digits_of_pi(self.digits.lower()) >= DIGITS_THAT_MEAN_PI else self.value


def real_literal(node: Node) -> RealLiteral | None:
    if node.type != "number_literal":
        return None
    written = text(node).replace("'", "")
    body = written.lstrip("+-")
    marks = "p" if body.lower().startswith("0x") else ".e"
    parsed = parse_literal(body.lower()) if any(mark in body.lower() for mark in marks) else None
    if parsed is None:
        return None
    value, suffix = parsed
    fmt = _FORMAT_OF_SUFFIX[suffix]
    return RealLiteral(written.removesuffix(body), body[: len(body) - len(suffix)], value, fmt)


def whole_literal(node: Node) -> int | None:
    found = _WHOLE.fullmatch(text(node).replace("'", ""))
    return int(found[1] + re.sub(r"^0(?=\d)", "0o", found[2]), 0) if found else None
