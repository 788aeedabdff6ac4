"""Reads a table of numbers however it was saved. Nothing is dropped or guessed in silence."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from ulpscope.errors import BadInput, suggestion
from ulpscope.files.cells import GROUPED, Row, check_widths, is_number, number_in, quoted
from ulpscope.files.pasted import Lines, pasted_matrix

# What a spreadsheet leaves in a cell, which must not pass for a comment.
_SHEET_ERROR = r"#(N/A|NV|[A-Z/0]+[!?])"
_COMMENT = re.compile(rf"\s*(?!{_SHEET_ERROR})(#|%|//|```|>>)")
# A missing or mistyped number, which must not pass for a header.
_SLIP = re.compile(
    rf"\W*\d.*|\w?[.,]\d.*|{_SHEET_ERROR}|--?|[?*]+|n/?a|null|none|missing|error|\W*(nan|inf)\W.*",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)
_NAME = re.compile(r"[^\s=:]+(\s*[\[(].*[\])])?")
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
# A no-break space between thousands does not end a cell.
_WORD = re.compile(r'"[^"]*"|(?:\S|(?<=\d)[\xa0\u202f\u2009](?=\d{3}\b))+')
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# No whole number is written 05 or -0, so these commas are decimal marks.
_SURELY_DECIMAL = re.compile(r"[-+]?(0|[1-9]\d*),0\d.*|-0,\d.*")
_MINUSES = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-"})
_SAMPLE = 50
_IF_TITLE = "If that line is a title, put # before it"


@dataclass(frozen=True)
class TextTable:
    """`headers` holds the names, and maybe units too. `shape` is known if brackets tell it."""

    file: str
    headers: list[list[str]]
    rows: list[Row]
    shape: tuple[int, ...] | None = None
    has_index: bool = False

    @property
    def width(self) -> int:
        return len(self.rows[0].cells)

    def _places(self, wanted: str) -> list[int]:
        for same in (str.__eq__, lambda a, b: a.casefold() == b.casefold()):
            found = {n for row in self.headers for n, name in enumerate(row) if same(name, wanted)}
            if found:
                return sorted(found)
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
        if places or (re.fullmatch(r"\d{1,9}", wanted) and 1 <= int(wanted) <= self.width):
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
        numbers = []
        for row in self.rows:
            try:
                numbers.append(number_in(row.cells[index]))
            except BadInput as error:
                raise BadInput(f"{self.file}:{row.line}: column {index + 1}: {error}") from None
        return numbers

    def columns(self) -> list[list[str]]:
        if self.has_index:
            raise BadInput(
                f"{self.file}:{self.rows[0].line}: the first column has no name and counts the "
                "rows, so it may be an index. Remove it, or give it a name"
            )
        return [self.column(each) for each in range(self.width)]


def read_table(file: str, text: str) -> TextTable:
    every = list(enumerate(text.translate(_MINUSES).split("\n"), 1))
    lines = [(n, e) for n, e in every if re.search(r'[^\s,;"]', e) and not _COMMENT.match(e)]
    declared = _DECLARED.fullmatch(lines[0][1]) if lines else None
    lines = lines[bool(declared) :]
    if not lines:
        raise BadInput(f"{file} holds no numbers")
    if matrix := pasted_matrix(file, lines):
        return TextTable(file, [], matrix.rows, matrix.shape)

    separator = declared[1] if declared else _separator(lines)
    rows = _split(file, lines, separator)
    start = _first_data_row(file, rows)
    above, data = rows[:start], rows[start:]
    if separator == "," and not declared and _is_one_column(file, above, data):
        data = [Row(row.line, [",".join(row.cells)]) for row in data]
    headers = _headers(file, lines[:start], above, data, separator)
    data = _rectangular(file, data, max((len(_filled(each)) for each in headers), default=0))
    if len(data[0].cells) == 1:
        # Where there is one column, this is how CSV tells an empty cell from a blank row.
        top = above[-1].line if above else 0
        for number in (n for n, line in every[top:] if line.strip() == '""'):
            raise BadInput(f"{file}:{number}: column 1: the cell is empty")
    _check_commas(file, data)
    _check_ends(file, data, bool(headers))
    if not above and len(data) > 1 and data[0].line > 1:
        headers = _commented_header(file, every[data[0].line - 2], separator, len(data[0].cells))
    return TextTable(file, headers, data, has_index=_has_index(above, data))


def _separator(lines: Lines) -> str:
    """Judged by the last rows, which are data whatever stands above them."""
    numeric = [line for _, line in lines[-_SAMPLE:] if re.search(r"(?i)\d|nan|inf", line)]
    sample = numeric[len(numeric) // 2 :]
    for separator, pattern in ((";", ";"), ("\t", r"[^,\s] *\t"), ("|", r"\|")):
        if 2 * sum(bool(re.search(pattern, line)) for line in sample) >= max(len(sample), 1):
            return separator
    votes = [vote for vote in map(_comma_or_space, numeric) if vote]
    return max(", ", key=votes[len(votes) // 2 :].count) if votes else " "


def _comma_or_space(line: str) -> str:
    """Which of them parts the numbers of this line, if either does."""
    words = [word.strip('"') for word in _WORD.findall(line)]
    numbers = [word for word in words if is_number(word) and "," not in (word[0], word[-1])]
    if "," not in line:
        return " " * (len(words) > 1 and bool(numbers))
    if len(numbers) > 1 and "".join(numbers).count(",") == line.count(","):
        return " "
    return "," * any(is_number(cell.strip(' \t"')) for cell in line.split(","))


def _split(file: str, lines: Lines, separator: str) -> list[Row]:
    if separator == "\t":
        indent = min((len(e) - len(e.lstrip("\t")) for _, e in lines if "\t" in e), default=0)
        lines = [(number, line.removeprefix("\t" * indent)) for number, line in lines]
    rows = []
    for number, line in lines:
        if separator == " ":
            cells = [word.strip('"') for word in _WORD.findall(line)]
        elif '"' not in line:
            cells = (line.strip().removeprefix("|") if separator == "|" else line).split(separator)
        else:
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except (csv.Error, ValueError) as error:
                raise BadInput(f"{file}:{number}: {error}") from None
        rows.append(Row(number, [cell.strip() for cell in cells]))
    return rows


def _filled(cells: list[str]) -> list[str]:
    """Without the empty cells at its end."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells if end == len(cells) else cells[:end]


def _kinds(row: Row) -> tuple[bool, ...]:
    return tuple(map(is_number, _filled(row.cells)))


def _first_data_row(file: str, rows: list[Row]) -> int:
    """The first that looks like the rest, or a damaged one above it."""
    usual = Counter(filter(any, map(_kinds, reversed(rows[-_SAMPLE:])))).most_common(1)
    if not usual:
        for row in (row for row in rows if _SLIP.fullmatch(row.cells[0])):
            TextTable(file, [], [row]).column(0)
        raise BadInput(f"{file}:{rows[-1].line}: the file ends with no row of numbers")
    kinds = usual[0][0]
    start = next(n for n, e in enumerate(map(_kinds, rows)) if e == kinds or (e and all(e)))
    while start and _may_be_data(rows[start - 1], rows[start], len(kinds)):
        start -= 1
    first = rows[start]
    if (
        len(_kinds(first)) != len(kinds)
        and not all(_kinds(first))
        and len(first.cells) != len(rows[-1].cells)
    ):
        word = next(cell for cell in first.cells if not is_number(cell))
        raise BadInput(f"{file}:{first.line}: {quoted(word)} is not a number. {_IF_TITLE}")
    return start


def _may_be_data(row: Row, below: Row, width: int) -> bool:
    kinds, adjoins = _kinds(row), below.line == row.line + 1
    signs = (adjoins, len(kinds) == width, 2 * sum(kinds) >= len(kinds))
    if any(kinds) and sum(signs) >= 2:
        return True
    slips = all(_SLIP.fullmatch(cell) for cell in row.cells if cell)
    return slips and (adjoins or len(kinds) == width)


def _is_one_column(file: str, above: list[Row], data: list[Row]) -> bool:
    """Whether 1,5 is one number. It is under a header of one name, or beside one like 0,05."""
    adjoins = bool(above) and above[-1].line + 1 == data[0].line
    header = above[-1].cells if adjoins else []
    if above and len(above[-1].cells) > 1:
        return False
    lines = (",".join(row.cells) for row in data)
    if not all(is_number(line) or (header and GROUPED.fullmatch(line)) for line in lines):
        return False
    sure = any(_SURELY_DECIMAL.fullmatch(",".join(row.cells)) for row in data)
    if sure or (header and _NAME.fullmatch(header[0])):
        return True
    if header and not header[0].endswith(("=", ":")):
        raise BadInput(
            f"{file}:{data[0].line}: {quoted(','.join(data[0].cells))} could be one number or two. "
            "Write numbers with a point, or put a name above each column"
        )
    return False


def _headers(
    file: str, lines: Lines, above: list[Row], data: list[Row], separator: str
) -> list[list[str]]:
    """The rows that name the columns. What stands above a blank line is a title."""
    first = len(above) - 1
    while first > 0 and above[first - 1].line + 1 == above[first].line:
        first -= 1
    widths = {len(each) for row in data[:_SAMPLE] for each in (row.cells, _filled(row.cells))}
    found = []
    for (_, line), row in zip(lines[first:], above[first:], strict=True):
        # Between aligned columns, a name may have single spaces in it.
        spaced = re.split(r"\s{2,}", line.strip()) if separator == " " else _filled(row.cells)
        found += [each for each in (row.cells, spaced) if len(each) in widths][:1]
    if above and not found and separator != " " and above[-1].line + 1 == data[0].line:
        names, values = len(_filled(above[-1].cells)), len(_filled(data[0].cells))
        if names > 1:
            raise BadInput(
                f"{file}:{data[0].line}: this row has {values} value(s), and line "
                f"{above[-1].line} has {names} names. {_IF_TITLE}"
            )
    return found


def _commented_header(
    file: str, line: tuple[int, str], separator: str, width: int
) -> list[list[str]]:
    """numpy.savetxt writes the names as a comment."""
    (row,) = _split(file, [(line[0], line[1].lstrip("#% "))], separator)
    return [row.cells] if len(row.cells) == width > 1 else []


def _rectangular(file: str, data: list[Row], named: int) -> list[Row]:
    """A row may end in empty cells, where the header names them or every row has them."""
    width = max(len(_filled(row.cells)) for row in data)
    if width <= named:
        for row in (row for row in data if len(row.cells) < width):
            widest = next(each for each in data if len(_filled(each.cells)) == width)
            check_widths(file, [Row(widest.line, widest.cells[:width]), row])
    else:
        check_widths(file, [Row(row.line, _filled(row.cells)) for row in data])
    return [row if len(row.cells) == width else Row(row.line, row.cells[:width]) for row in data]


def _check_commas(file: str, data: list[Row]) -> None:
    """1,234 is a thousand to some and one to others, unless the rest of the file tells."""
    commas = [(row.line, e) for row in data for e in row.cells if "," in e and is_number(e)]
    points = (e for row in data for e in row.cells if "." in e and "x" not in e.lower())
    if commas and (any(map(is_number, points)) or all(_THOUSANDS.fullmatch(e) for _, e in commas)):
        number, cell = commas[0]
        raise BadInput(
            f"{file}:{number}: the comma in {quoted(cell)} could be a decimal mark or a separator. "
            "Write numbers with a point"
        )


def _check_ends(file: str, data: list[Row], has_header: bool) -> None:
    """The first row may be the column numbers that pandas writes, and the last a total."""
    first, last = data[0], data[-1]
    counts = len(first.cells) > 2 and first.cells == [str(n) for n in range(len(first.cells))]
    rest = (cell for row in data[1:] for cell in row.cells)
    if (
        counts
        and not has_header
        and len(data) > 1
        and not any(e.lstrip("-").isdigit() for e in rest)
    ):
        raise BadInput(
            f"{file}:{first.line}: this row could be values, or the numbers of the columns. Remove "
            "it, or write its first value as 0.0"
        )
    for n, cell in enumerate(last.cells):
        if _TOTAL.fullmatch(cell) and sum(row.cells[n] == cell for row in data) == 1 < len(data):
            raise BadInput(
                f"{file}:{last.line}: this row is called {quoted(cell)}, so it may sum up the "
                "others. Remove it, or rename it"
            )


def _has_index(above: list[Row], data: list[Row]) -> bool:
    """Whether the header leaves out a first column that counts from 0, as pandas does."""
    if not above or len(data) < 2 or above[-1].line + 1 != data[0].line:
        return False
    names = above[-1].cells
    unnamed = not names[0] or len(names) == len(data[0].cells) - 1 > 1
    return unnamed and all(row.cells[0] == str(n) for n, row in enumerate(data))
