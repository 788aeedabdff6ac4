"""Listed values: typed in an experiment, or a column of a CSV or .npy file."""

import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ulpscope.errors import BadInput, suggestion
from ulpscope.inputs.text_table import read_table
from ulpscope.numbers.formats import DOUBLE, FLOAT, HALF, Format, Real
from ulpscope.numbers.text import Typed, parse_number
from ulpscope.paths import read_bytes, shown

_NUMPY_TYPES = {HALF: np.float16, FLOAT: np.float32, DOUBLE: np.float64}


class Column(Protocol):
    def __len__(self) -> int: ...

    def typed(self, row: int) -> Typed: ...

    def spelled(self, row: int) -> str: ...

    def packed(self, fmt: Format) -> bytes:
        """Every value, rounded once to `fmt`."""


@dataclass(frozen=True)
class TextColumn:
    """`lines` holds the line of each cell in the file `place`, if they come from one."""

    cells: Sequence[str]
    place: str
    lines: Sequence[int] = ()

    def __len__(self) -> int:
        return len(self.cells)

    def typed(self, row: int) -> Typed:
        return parse_number(self.cells[row])

    def spelled(self, row: int) -> str:
        return self.cells[row]

    def packed(self, fmt: Format) -> bytes:
        patterns = []
        for row in range(len(self)):
            try:
                patterns.append(self.typed(row).pattern(fmt))
            except BadInput as error:
                line = f":{self.lines[row]}" if self.lines else ""
                raise BadInput(f"{self.place}{line}: {error}") from None
        return fmt.pack(patterns)


@dataclass(frozen=True)
class ArrayColumn:
    values: NDArray[Any]
    place: str

    def __len__(self) -> int:
        return len(self.values)

    def typed(self, row: int) -> Typed:
        item = self.values[row]
        if self.values.dtype.kind != "f":
            return Typed(Fraction(int(item)) or 0.0)
        value: Real = (
            Fraction(*item.as_integer_ratio()) if np.isfinite(item) and item else float(item)
        )
        return Typed(value)

    def spelled(self, row: int) -> str:
        return str(self.values[row])

    def packed(self, fmt: Format) -> bytes:
        if fmt in _NUMPY_TYPES and self.values.dtype.kind == "f" and self.values.itemsize <= 8:
            with np.errstate(all="ignore"):
                return self.values.astype(_NUMPY_TYPES[fmt]).tobytes()
        try:
            return fmt.pack(self.typed(row).pattern(fmt) for row in range(len(self)))
        except BadInput as error:
            raise BadInput(f"{self.place}: {error}") from None


def read_array(path: Path) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.lib.format.read_array(
            io.BytesIO(read_bytes(path)), allow_pickle=False
        )
    except (ValueError, EOFError, MemoryError) as error:
        raise BadInput(f"{shown(path)} cannot be read as a .npy file: {error}") from None
    if array.dtype.kind not in "fiub" or array.size == 0:
        raise BadInput(
            f"{shown(path)} holds {array.size} values of type {array.dtype}; real numbers are "
            "needed"
        )
    return array


def read_column(
    path: Path, column: str | int | None, name: str, others: Collection[str] = ()
) -> Column:
    """The column asked for, counting from 1; else the one called `name`; else the only one,
    unless it is named for one of the `others`.
    """
    file = shown(path)
    if path.suffix.lower() == ".npy":
        array = read_array(path)
        if column is None:
            return ArrayColumn(array.ravel(), file)
        matrix = array.reshape(len(array), -1) if array.ndim else array.reshape(1, 1)
        return ArrayColumn(matrix[:, _index(column, [], matrix.shape[1], file)], file)
    table, wanted = read_table(path), name if column is None else column
    if column is None and len(table.rows) == 1 and not table.headers:
        cells = [table.column(n)[0] for n in range(table.width)]
        return TextColumn(cells, file, table.lines * table.width)
    names = max(
        table.headers or [[]], key=lambda row: str(wanted).casefold() in map(str.casefold, row)
    )
    only = column is None and table.width == 1 and len(names) <= 1 and not set(names) & set(others)
    index = 0 if only else _index(wanted, names, table.width, file)
    if index >= table.width:
        raise BadInput(f'{file}: the column "{wanted}" is empty')
    return TextColumn(table.column(index), file, table.lines)


def _index(column: str | int, names: list[str], width: int, file: str) -> int:
    wanted = str(column)
    matches = [n for n, name in enumerate(names) if name == wanted]
    matches = matches or [n for n, name in enumerate(names) if name.casefold() == wanted.casefold()]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise BadInput(
            f'{file} has {len(matches)} columns named "{wanted}". Choose one by number, from 1'
        )
    if wanted.isdecimal() and 1 <= int(wanted) <= width:
        return int(wanted) - 1
    has = f"its columns are {', '.join(names)}" if names else f"it has {width} and no header"
    raise BadInput(
        f'{file} has no column "{wanted}": {has}.{suggestion(wanted, names)} '
        f"Choose by name or by number from 1, as in @{file}:1 or column = 1"
    )
