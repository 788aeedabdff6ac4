"""Reads a table of numbers however it was saved. Nothing is dropped or guessed in silence."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from ulpscope.errors import BadInput, suggestion
from ulpscope.paths import read_text, shown

_NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}]?((\d+[.,]?\d*|[.,]\d+)([ed][-+\N{MINUS SIGN}]?\d+)?[fl]?"
    r"|0x[0-9a-f.]+(p[-+]?\d+[fl]?)?|inf|infinity|nan)|bits:0x[0-9a-f]+",
    re.IGNORECASE | re.ASCII,
)
_PASTED = re.compile(r"\A\s*(\w+\s*=\s*)?((np\.|numpy\.)?array\()?\s*\[(.*)\][^\]]*\Z", re.DOTALL)
# What a spreadsheet leaves in a cell, which must not pass for a comment.
_SHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class TextTable:
    """`lines` holds each row's line number. `headers` holds the names, and maybe units too."""

    file: str
    headers: list[list[str]]
    rows: list[list[str]]
    lines: list[int]

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def _places(self, wanted: str) -> list[int]:
        for same in (str.__eq__, lambda a, b: a.casefold() == b.casefold()):
            for names in self.headers:
                if found := [n for n, name in enumerate(names) if same(name, wanted)]:
                    return found
        return []

    def has(self, name: str) -> bool:
        return bool(name and self._places(name))

    def index(self, wanted: str) -> int:
        """Of a column given by name, or by number from 1."""
        file, places = self.file, self._places(wanted)
        if len(places) > 1:
            raise BadInput(
                f'{file} has {len(places)} columns named "{wanted}". Choose one by number, from 1'
            )
        if places and places[0] >= self.width:
            raise BadInput(f'{file}: the column "{wanted}" is empty')
        if places or (wanted.isdecimal() and 1 <= int(wanted) <= self.width):
            return places[0] if places else int(wanted) - 1
        names = self.headers[0] if self.headers else []
        has = (
            f"its columns are {', '.join(names)}" if names else f"it has {self.width} and no header"
        )
        raise BadInput(
            f'{file} has no column "{wanted}": {has}.{suggestion(wanted, names)} '
            f"Choose by name or by number from 1, as in @{file}:1 or column = 1"
        )

    def column(self, index: int) -> list[str]:
        """Its numbers, with decimal points. A column that nobody asks for may hold anything."""
        for number, cell in zip(self.lines, (row[index] for row in self.rows), strict=True):
            if not _NUMBER.fullmatch(cell):
                cause = f'"{cell}" is not a number' if cell else "the cell is empty"
                raise BadInput(f"{self.file}:{number}: column {index + 1}: {cause}")
        return [row[index].replace(",", ".") for row in self.rows]


def _numbered_lines(text: str) -> list[tuple[int, str]]:
    """Lines that hold something. A matrix in brackets gives a line for each of its rows."""
    if pasted := _PASTED.match(text):
        nested = "[" in pasted[4]
        rows = re.finditer(r"\[([^\]]*)\]" if nested else r"([^;\n]+)", pasted[4])
        first = text.count("\n", 0, pasted.start(4)) + 1
        lines = [
            (first + pasted[4].count("\n", 0, m.start()), m[1].replace(",", " ")) for m in rows
        ]
        return [(number, " ".join(line.split())) for number, line in lines if line.strip()]
    numbered = enumerate(text.split("\n"), 1)
    return [
        (n, line)
        for n, line in numbered
        if line.strip(' \t,;"\xa0')
        and (not line.lstrip().startswith(("#", "%", "```")) or _SHEET_ERROR.match(line.lstrip()))
    ]


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in line.split()]
    cells = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if '"' in line
        else line.split(separator)
    )
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _separator(lines: list[str]) -> str:
    """Judged by the last rows, which are data whatever stands above them."""
    sample = lines[-50:][-max(len(lines) - 2, 1) :]
    for separator in (";", "\t", "|"):
        if all(separator in line.strip(" ") for line in sample):
            return separator
    spaced = any(re.search(r"[\d.] +[-+\d.]", line) for line in sample)
    return " " if spaced or not any("," in line for line in lines) else ","


def read_table(path: Path) -> TextTable:
    file, numbered = shown(path), _numbered_lines(read_text(path))
    if not numbered:
        raise BadInput(f"{file} holds no numbers")
    separator = _separator([line for _, line in numbered])
    rows = [(number, _cells(line, separator)) for number, line in numbered]
    start = next((n for n, (_, cells) in enumerate(rows) if _is_data(cells, rows[-1][1])), None)
    if start is None:
        raise BadInput(f"{file} holds no row of numbers")
    while start and _is_mistyped(rows[start - 1][1]):
        start -= 1
    headers, data = [cells for _, cells in rows[:start]], rows[start:]
    one_name = bool(headers) and len(headers[-1]) == 1
    if separator == "," and one_name and _are_decimal_commas([cells for _, cells in data]):
        data = [(number, [",".join(cells)]) for number, cells in data]
    width = len(data[0][1])
    for number, cells in data:
        if len(cells) != width:
            raise BadInput(
                f"{file}:{number}: this row has {len(cells)} value(s), and line {data[0][0]} has "
                f"{width}"
            )
    _check_commas(file, data)
    named = [cells for cells in headers if len(cells) >= width]
    return TextTable(file, named, [cells for _, cells in data], [number for number, _ in data])


def _is_data(cells: list[str], last: list[str]) -> bool:
    """A title may hold a number too, but neither first nor in a row as wide as the data."""
    numbers = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
    return any(numbers) and (numbers[0] or len(cells) == len(last))


def _is_mistyped(cells: list[str]) -> bool:
    """Whether a row that would pass for the header is rather a number with a slip in it."""
    return all(re.match(r"[-+]?\.?\d", cell) or _SHEET_ERROR.match(cell) for cell in cells)


def _are_decimal_commas(rows: list[list[str]]) -> bool:
    """Under a header of one name, 1,5 is one number."""
    return all(len(cells) <= 2 and "." not in "".join(cells) for cells in rows)


def _check_commas(file: str, data: list[tuple[int, list[str]]]) -> None:
    """1,234 is a thousand to some and one to others, unless the rest of the file tells."""
    commas = [(number, cell) for number, cells in data for cell in cells if "," in cell]
    commas = [(number, cell) for number, cell in commas if _NUMBER.fullmatch(cell)]
    points = any("." in cell and _NUMBER.fullmatch(cell) for _, cells in data for cell in cells)
    if commas and (points or all(_GROUPED.fullmatch(cell) for _, cell in commas)):
        number, cell = commas[0]
        raise BadInput(
            f'{file}:{number}: the comma in "{cell}" could be a decimal mark or a separator. '
            "Write numbers with a point"
        )
