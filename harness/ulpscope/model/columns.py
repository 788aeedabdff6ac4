"""How a column is declared: once, as a field of the dataclass whose instances are its rows."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from functools import cache
from typing import Any, Self, cast

from ulpscope.model.findings import Fault, Severity


class ColumnType(Enum):
    """A missing number is NaN, for which no comparison holds. Missing text is empty.

    In a DataFrame, a missing WORD is NaN too, and a missing TEXT stays empty.
    """

    TEXT = "text"
    WORD = "word"
    REAL = "number"
    COUNT = "count"
    FLAG = "truth value"


_BLANKS = {
    ColumnType.TEXT: "",
    ColumnType.WORD: "",
    ColumnType.REAL: math.nan,
    ColumnType.COUNT: math.nan,
    ColumnType.FLAG: None,
}


@dataclass(frozen=True)
class Column:
    """A column with a `fault` counts results that have it. One that is `added` stands after the
    columns of the first release, which so keep their places.
    """

    type: ColumnType
    meaning: str
    fault: Fault | None = None
    added: bool = False
    name: str = ""

    def read(self, cell: str) -> object:
        """The value of a CSV file's cell."""
        if not cell:
            return _BLANKS[self.type]
        try:
            match self.type:
                case ColumnType.REAL:
                    return float(cell)
                case ColumnType.COUNT:
                    return int(cell) if cell.isdigit() else int(float(cell))
                case ColumnType.FLAG:
                    # A spreadsheet saves them in capitals.
                    return {"true": True, "false": False}[cell.lower()]
                case _:
                    return cell
        except (ValueError, OverflowError, KeyError):
            raise ValueError(
                f'"{cell}" is no {self.type.value}, in the column {self.name}'
            ) from None


def declare(column: Column, added: bool = False) -> Any:
    """The field for a column. Those that several kinds of row have are passed to this."""
    declared = replace(column, added=added or column.added)
    return field(default=_BLANKS[column.type], metadata={"column": declared})


def text(meaning: str, added: bool = False) -> Any:
    return declare(Column(ColumnType.TEXT, meaning), added)


def word(meaning: str, added: bool = False) -> Any:
    return declare(Column(ColumnType.WORD, meaning), added)


def real(meaning: str, added: bool = False) -> Any:
    return declare(Column(ColumnType.REAL, meaning), added)


def count(meaning: str, fault: Fault | None = None, added: bool = False) -> Any:
    return declare(Column(ColumnType.COUNT, meaning, fault), added)


def flag(meaning: str, added: bool = False) -> Any:
    return declare(Column(ColumnType.FLAG, meaning), added)


def counted_fault(
    name: str, label: str, severity: Severity, outcome: str = "", measures: tuple[str, ...] = ()
) -> Fault:
    """The fault that a column of this name counts."""
    wording = f"{name} is {{count:,}}, which no budget allows"
    return Fault(name, severity, wording, {}, label, outcome, measures)


@cache
def _declared(record: Any) -> tuple[Column, ...]:
    named = (replace(each.metadata["column"], name=each.name) for each in fields(record))
    return tuple(sorted(named, key=lambda column: column.added))


@dataclass(kw_only=True)
class Record:
    """One row of a CSV file. Every field is a column."""

    @classmethod
    def columns(cls) -> tuple[Column, ...]:
        return _declared(cast(Any, cls))

    @classmethod
    def read(cls, cells: Mapping[str, str]) -> Self:
        """The row with these cells. A column that they lack is blank, and any other is ignored."""
        known = (column for column in cls.columns() if column.name in cells)
        return cls(**{column.name: column.read(cells[column.name]) for column in known})

    def faults(self) -> Iterator[Fault]:
        for column in self.columns():
            if column.fault and (found := getattr(self, column.name)) > 0:
                yield replace(column.fault, data={"count": int(found)})

    def left_out(self, measure: str) -> list[str]:
        """The labels of the faults that the row's figure for this measure does not show."""
        return [each.label for each in self.faults() if each.label and each.bears_on([measure])]
