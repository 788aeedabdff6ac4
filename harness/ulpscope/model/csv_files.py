"""Tables as CSV text, and back. No digit is lost, and no text becomes a spreadsheet formula."""

import re
from collections.abc import Collection, Sequence
from io import StringIO
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from ulpscope.model.columns import ColumnType, Record

R = TypeVar("R", bound=Record)

# From 3.1 on, pandas reads every float exactly without being asked.
_IS_OLDER = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACTLY: dict[str, Any] = {"float_precision": "round_trip"} if _IS_OLDER else {}

_NUMBER = r"[-+](inf|nan|[\d.]+(e[-+]?\d+)?|0x[\da-f.]+p[-+]?\d+)"
# Apostrophes count as part of the hazard, so that removing the added one restores any text.
_HAZARD = re.compile(rf"(?!{_NUMBER}\Z)'*\s*[-+=@]", re.IGNORECASE)


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _HAZARD.match(cell) else cell


def _restored(cell: object) -> object:
    is_guarded = isinstance(cell, str) and cell.startswith("'") and _HAZARD.match(cell[1:])
    return str(cell)[1:] if is_guarded else cell


def _texts(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns if pd.api.types.is_string_dtype(table[name].dtype)]


def csv_text(table: pd.DataFrame) -> str:
    """The table as CSV, with an apostrophe before text that a spreadsheet would evaluate."""
    guarded = {
        name: pd.Series(map(_guarded, table[name]), table.index, object) for name in _texts(table)
    }
    return table.assign(**guarded).to_csv(index=False)


def frame(record: type[R], rows: Sequence[R]) -> pd.DataFrame:
    """The rows as a table. Counts stay whole numbers where some rows have none."""
    data: dict[str, Any] = {}
    for column in record.columns():
        values = [getattr(row, column.name) for row in rows]
        data[column.name] = pd.array(values, "Int64") if column.type is ColumnType.COUNT else values
    return pd.DataFrame(data)


def rows_as_csv(record: type[R], rows: Sequence[R]) -> str:
    return csv_text(frame(record, rows))


def read_frame(file: Path | StringIO, text_columns: Collection[str]) -> pd.DataFrame:
    """The table. Its `text_columns` keep every digit, and "nan" in them stays text."""
    table: pd.DataFrame = pd.read_csv(
        file,
        dtype=dict.fromkeys(text_columns, str),
        keep_default_na=False,
        na_values=[""],
        **_EXACTLY,
    )
    return _unguarded(table.fillna({name: "" for name in text_columns if name in table}))


def read_cells(file: Path | StringIO) -> pd.DataFrame:
    """The table with every cell as text."""
    return _unguarded(pd.read_csv(file, dtype=str, keep_default_na=False))


def read_rows(record: type[R], text: str) -> list[R]:
    if not text:
        return []
    table = read_cells(StringIO(text)).fillna("")
    names = list(table.columns)
    return [record.read(dict(zip(names, row, strict=True))) for row in table.to_numpy().tolist()]


def _unguarded(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        return table
    return table.assign(**{name: table[name].map(_restored) for name in _texts(table)})
