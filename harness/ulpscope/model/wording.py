"""Figures and lists as sentences and tables show them."""

import math
import re
from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    # A run takes some of its words from here, and starts sooner without pandas.
    import pandas as pd

Row = dict[Any, Any]
_MOST_NAMES = 4
_LONGEST_EXPONENT = 10
_COUNTS = (
    "samples searched special_mismatches false_nonzeros unresolved undefined mismatches unwritten "
    "repeats varying differing"
).split()


def _cell(name: Hashable, value: object) -> object:
    # pandas keeps whole numbers as floats in a column that has gaps.
    if name in _COUNTS and isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def records(table: "pd.DataFrame") -> list[Row]:
    """Whatever is missing is NaN, which no comparison holds for."""
    return [
        {name: _cell(name, value) for name, value in row.items()}
        for row in table.astype(object).where(table.notna(), math.nan).to_dict("records")
    ]


def figure(value: float) -> str:
    if math.isnan(value):
        return "-"
    return (
        f"{value:.6g}"
        if 1 <= value < 1000
        else f"{value:.4g}"
        if 0.01 <= value < 1
        else f"{value:.3g}"
    )


def brief(exact: str, digits: int = 20) -> str:
    """The first digits of an exact answer."""
    mantissa, mark, exponent = exact.partition("e")
    if len(exponent) > _LONGEST_EXPONENT:
        return f"{'-' * mantissa.startswith('-')}10^({Decimal(exponent):.2g})"
    leading = len(mantissa) - len(mantissa.lstrip("-0."))
    kept = mantissa[: max(leading + digits, mantissa.find(".") + 2)]
    return (kept.rstrip("0").rstrip(".") if "." in kept else mantissa) + mark + exponent


def references(rows: Iterable[Row]) -> str:
    """Without the remark on how each was checked."""
    return names(re.split(", (?:within|checked)", row["reference"])[0] for row in rows)


def names(items: Iterable[str]) -> str:
    listed = list(dict.fromkeys(items))
    if len(listed) > _MOST_NAMES:
        listed = [*listed[: _MOST_NAMES - 1], f"{len(listed) - _MOST_NAMES + 1} more"]
    return " and ".join([", ".join(listed[:-1]), listed[-1]] if len(listed) > 1 else listed)


def reference_source(given: object, is_from_ptx: bool) -> str:
    """For the reference column. `given` is the user's own reference, if there is one."""
    if given:
        return f"{given}, from its PTX" if is_from_ptx else str(given)
    return f"derived from the {'PTX' if is_from_ptx else 'source'}"
