"""A result of the user's own, and what its file tells of its precision."""

from dataclasses import dataclass

import numpy as np

from ulpscope.files.saved import Saved
from ulpscope.numbers.formats import DOUBLE, FLOAT, Format
from ulpscope.numbers.reals import Values, rounded
from ulpscope.subjects.saved.sides import printed_digits, side_of


@dataclass(frozen=True, eq=False)
class Answer:
    """`blur` is the most that printing it with so many `digits` can have moved each value."""

    place: str
    values: Values
    format: Format
    digits: int
    blur: Values
    note: str


def answer_of(saved: Saved, asked: Format | None) -> Answer:
    side = side_of("", saved, saved, asked)
    fmt = side.format if side.format in (FLOAT, DOUBLE) else DOUBLE
    note = ""
    values = side.values if side.format == fmt else saved.in_format(fmt)
    wide = values.astype(float)
    blur = _blur(saved, wide, side.digits) if side.digits else np.zeros(values.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        # Reading the text as a double has moved it too.
        reach = blur + np.spacing(np.abs(wide)) if saved.is_text else blur
        are_floats = not (np.abs(wide - wide.astype(np.float32)) > reach).any()
    if fmt == DOUBLE and asked != DOUBLE and are_floats:
        printed = " to its printed digits" if saved.is_text else ""
        fmt = FLOAT
        note = f"every value is a float{printed}, so it is judged as one"
    elif fmt == FLOAT and saved.is_text and not asked:
        note = "its few digits suggest float"
    if note:
        note += ". If it was computed in double, say --precision double"
    return Answer(saved.place, rounded(values, fmt), fmt, side.digits, blur, note)


def _blur(saved: Saved, values: Values, digits: int) -> Values:
    """Half a unit in the last place, whether the digits were counted from the first or from the
    point. A value's own text cannot tell, as it may have lost its trailing zeros.
    """
    counted = np.isfinite(values) & (values != 0)
    first = np.floor(np.log10(np.abs(np.where(counted, values, 1))))
    own = np.vectorize(printed_digits)(saved.values)
    finest = np.min((first + 1 - own)[counted], initial=0)
    return np.asarray(0.5 * 10 ** np.where(counted, np.maximum(first + 1 - digits, finest), finest))
