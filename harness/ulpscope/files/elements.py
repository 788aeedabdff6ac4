"""Reads an array that a program printed an element to a line, as in x[2] = 0.5."""

import math
import re

from ulpscope.errors import BadInput
from ulpscope.files.cells import Lines, Matrix, Row, check_widths, has_numbers, quoted
from ulpscope.files.checks import check_size

_INDEX = r"[\[(] *\d{1,9}(?: *, *\d{1,9})* *[\])]"
_ELEMENT = re.compile(
    rf"\s*(?P<name>[A-Za-z_][\w.]*) ?(?P<index>(?:{_INDEX})+)\s*[=:]\s*(?P<value>[^\s\[{{].*|)"
)
_PAIR = re.compile(r"\(([^,]*),([^,]*)\)")
_SUM = re.compile(r"(\S*[^\seE])\s*([-+])\s*(\S+?) ?[ij]")

Index = tuple[int, ...]


def printed_elements(file: str, lines: Lines) -> Matrix | None:
    """Returns None if the file is of another kind. A complex number gets a last axis of two."""
    matches = []
    for _, line in lines:
        match = _ELEMENT.fullmatch(line)
        if match is None and has_numbers(line):
            return None
        matches.append(match)
    first = next(filter(None, matches), None)
    # A line such as "a[2] =" may also introduce a matrix in brackets.
    if first is None or not any(match and match["value"] for match in matches):
        return None

    start = matches.index(first)
    elements: dict[Index, Row] = {}
    for (number, line), match in zip(lines[start:], matches[start:], strict=True):
        if match is None or not _is_alike(match, first):
            raise BadInput(
                f"{file}:{number}: {quoted(line.strip())} is no element of {first['name']}. "
                "A file holds one array"
            )
        index = _index(match)
        if index in elements:
            raise BadInput(f"{file}:{number}: line {elements[index].line} gave this element too")
        elements[index] = Row(number, _parts(match["value"]))

    rows = [elements[index] for index in sorted(elements)]
    check_widths(file, rows)
    shape = _shape(file, elements)
    is_complex = len(rows[0].cells) == 2
    return Matrix(rows, (*shape, 2) if is_complex else shape)


def _index(element: re.Match[str]) -> Index:
    return tuple(int(each) for each in re.findall(r"\d+", element["index"]))


def _is_alike(element: re.Match[str], first: re.Match[str]) -> bool:
    return element["name"] == first["name"] and len(_index(element)) == len(_index(first))


def _parts(value: str) -> list[str]:
    """Returns a real number alone, or the two parts of (1, 2) or 1 + 2i."""
    value = value.rstrip(" \t;,")
    if pair := _PAIR.fullmatch(value):
        return [pair[1].strip(), pair[2].strip()]
    if terms := _SUM.fullmatch(value):
        # printf("%f + %fi") writes 1 + -2i.
        sign = terms[2].strip("+")
        return [terms[1], sign + terms[3]]
    return [value]


def _shape(file: str, elements: dict[Index, Row]) -> tuple[int, ...]:
    """Indices count from 0 if any is 0, and otherwise from 1."""
    base = 0 if any(0 in index for index in elements) else 1
    shape = tuple(max(axis) + 1 - base for axis in zip(*elements, strict=True))
    place = f"{file}:{elements[max(elements)].line}"
    if math.prod(shape) != len(elements):
        raise BadInput(
            f"{place}: the indices make {math.prod(shape):,} elements, and {len(elements):,} "
            "were printed. Print them all, or save the array to a file"
        )
    try:
        check_size(shape)
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None
    return shape
