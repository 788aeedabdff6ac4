"""Tables as CSV text, and back. No digit is lost, and no text becomes a spreadsheet formula."""

import re
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd

_TEXT_COLUMNS = (
    "experiment variant note params output worst_input worst_got worst_exact special_input input "
    "got got_bits exact typed_input typed_exact typed_bits ptx flags digest stage peer answer "
    "repeatability size factors faster_size diagnosis method expression event gpu compiler"
).split()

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
    """An apostrophe goes before text that a spreadsheet would evaluate."""
    guarded = {
        name: pd.Series(map(_guarded, table[name]), table.index, object) for name in _texts(table)
    }
    return table.assign(**guarded).to_csv(index=False)


def read_csv(file: Path | StringIO, as_text: bool = False) -> pd.DataFrame:
    """Keeps every digit of `got` and `exact`, and "nan" in them as text."""
    table: pd.DataFrame = pd.read_csv(
        file,
        dtype=str if as_text else dict.fromkeys(_TEXT_COLUMNS, str),
        keep_default_na=False,
        na_values=[""],
        **_EXACTLY,
    )
    table = table.fillna({name: "" for name in _TEXT_COLUMNS if name in table})
    return table.assign(
        **{name: table[name].map(_restored) for name in _texts(table) if len(table)}
    )
