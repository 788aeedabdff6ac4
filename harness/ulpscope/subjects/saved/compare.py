"""Compares two saved arrays, and each with an exact one."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ulpscope.errors import BadInput
from ulpscope.files.pictures import difference_picture, is_picture
from ulpscope.files.saved import Saved
from ulpscope.measure.array_rows import ArrayResult, Row, array_result
from ulpscope.numbers.array_measures import differing, errors_of
from ulpscope.numbers.formats import DOUBLE, FLOAT, Format, integer
from ulpscope.numbers.reals import Doubles, Reals, Values
from ulpscope.numbers.storage import format_of_dtype
from ulpscope.subjects.saved.likeness import likeness, resized

# Text with no more digits than this was printed from floats.
_FLOAT_DIGITS = 9
# A difference of this many times the format's epsilon, beside the largest value, is unremarkable.
_PLAIN_ROUNDING = 64
_BORDERS = (1, 2, 4, 8)


@dataclass(frozen=True)
class Side:
    """`digits` is how many were printed, if it was saved as text."""

    label: str
    values: Values
    format: Format
    digits: int = 0

    @property
    def epsilon(self) -> float:
        printed = 10.0 ** (1 - self.digits) if self.digits else 0
        return max(2.0 ** (1 - self.format.precision), printed)


@dataclass(frozen=True)
class Comparison:
    """The first result is that of the two sides; any others are against the exact array."""

    results: list[ArrayResult]
    sentences: list[str]


def printed_digits(number: str) -> int:
    return len(re.sub(r"\D", "", re.sub("(?i)[ed].*", "", number)).lstrip("0"))


def side_of(label: str, saved: Saved, other: Saved, asked: Format | None) -> Side:
    """Text has the format asked for; failing that, its digits or the other side tell."""
    if not saved.is_text:
        return Side(label, saved.values, format_of_dtype(saved.values.dtype))
    cells = saved.values.ravel().tolist()
    beside = None if other.is_text else format_of_dtype(other.values.dtype)
    if (
        not asked
        and all(re.fullmatch(r"[-+]?\d{1,18}", each) for each in cells)
        and (not beside or beside.is_integer)
    ):
        return Side(label, saved.in_format(integer("int64", 64, True)), integer("int64", 64, True))
    in_hex = any("x" in each.lower() for each in cells)
    digits = max(map(printed_digits, cells))
    short = (
        (beside if beside and not beside.is_integer else FLOAT)
        if digits <= _FLOAT_DIGITS
        else DOUBLE
    )
    fmt = asked or (DOUBLE if in_hex else short)
    return Side(label, saved.in_format(fmt), fmt, 0 if in_hex else max(digits, 1))


def _aligned(values: Values, shape: tuple[int, ...]) -> tuple[Values, bool] | None:
    """With that shape, and whether it had to be transposed for it."""
    own, wanted = ([n for n in each if n > 1] for each in (values.shape, shape))
    if own == wanted or (values.size == math.prod(shape) and min(len(own), len(wanted)) <= 1):
        return values.reshape(shape), False
    for turned in (values.T, values.swapaxes(0, 1)) if values.ndim > 1 else ():
        if turned.shape == shape:
            return np.ascontiguousarray(turned), True
    return None


def compare(a: Side, b: Side, exact: Saved | None) -> Comparison:
    shape = (
        max(a.values.shape, b.values.shape, key=len)
        if 1 in (a.values.ndim, b.values.ndim)
        else a.values.shape
    )
    first, second = _aligned(a.values, shape), _aligned(b.values, shape)
    if first is None or second is None:
        alike = resized(a.values.astype(float), b.values.astype(float))
        raise BadInput(
            f"A has the shape {list(a.values.shape)} and B has {list(b.values.shape)}, so they "
            f"cannot be compared value by value.{f' {alike.sentence}.' if alike else ''}"
        )
    a, b = Side(a.label, first[0], a.format, a.digits), Side(b.label, second[0], b.format, b.digits)
    sentences = ["B has A's shape transposed, and is compared turned back."] * second[1]
    narrow, wide = sorted((a, b), key=lambda each: each.format.precision)
    result = _against(narrow, Reals.of(wide.values), wide.label)
    difference = Reals.of(a.values).minus(Reals.of(b.values))
    apart = differing(*(Reals.of(e.values).high for e in (a, b))) | (np.nan_to_num(difference) != 0)
    difference, row = np.where(apart, difference, 0), result.summary
    row |= {
        "differing": int(apart.sum()),
        "max_difference": row["max_abs"],
        "likeness": "",
        "rounding": "yes",
    }
    if apart.any():
        result.files["difference.png"] = difference_picture(difference)
        sentences += _account(a, b, narrow, difference, row)
    else:
        sentences.append(f"All {apart.size:,} values are equal.")
    if exact is None:
        return Comparison([result], sentences)
    fitted = _aligned(exact.values, shape)
    if fitted is None:
        raise BadInput(
            f"{exact.place} has the shape {list(exact.values.shape)}, and A has {list(shape)}"
        )
    truth = Saved(fitted[0], exact.place).exact()
    judged = [_against(each, truth, exact.place) for each in (a, b)]
    return Comparison(
        [result, *judged], [*sentences, _closer(a, b, truth, *(e.summary for e in judged))]
    )


def _against(side: Side, other: Reals, name: str) -> ArrayResult:
    found = errors_of(side.values, other, side.format)
    result = array_result(side.label, "value", side.values, other, side.format, found)
    result.summary["reference"] = name
    return result


def _account(a: Side, b: Side, narrow: Side, difference: Doubles, row: Row) -> Iterator[str]:
    unit = "levels" if narrow.format.is_integer else f"steps of {narrow.format.name}"
    steps = f" ({row['max_ulp_rounded']:.3g} {unit})" * (
        row["max_ulp_rounded"] >= 0 and not narrow.format.is_integer
    )
    sizes = (
        f", by at most {row['max_abs']:.3g}{steps}. The relative L2 difference is "
        f"{row['rel_l2']:.2g}" * (row["max_abs"] > 0)
    )
    yield f"{row['differing']:,} of {difference.size:,} values differ{sizes}."
    if row["special_mismatches"]:
        yield (
            f"{row['special_mismatches']:,} value(s) are NaN or infinite on one side only, the "
            f"first being {row['special_input']}."
        )
    for side in (each for each in (a, b) if not each.values.any()):
        yield f"{side.label} is all zeros, as after a launch or a copy that failed."
    row["cluster"] = _cluster(difference)
    yield f"The difference lies {row['cluster']}."
    row["rounding"], judgement = _rounding(a, b, difference, row)
    if row["rounding"] != "yes" and (
        alike := likeness(a.values.astype(float), b.values.astype(float), narrow.format.is_integer)
    ):
        row["likeness"], row["rounding"] = alike.kind, "no"
        judgement = (
            f"This is not rounding: {alike.sentence}, which accounts for {1 - alike.left:.0%} of "
            "the difference."
        )
    yield judgement


def _rounding(a: Side, b: Side, difference: Doubles, row: Row) -> tuple[str, str]:
    """Whether the difference is small enough: yes, maybe or no, and the same in words."""
    if row["special_mismatches"]:
        return (
            "no",
            "Rounding does not make NaN or infinity, short of an overflow or the edge of a domain.",
        )
    if a.format.is_integer or b.format.is_integer:
        if row["max_abs"] > 1:
            return "no", "That is more than one level, and so more than the final rounding can do."
        if row["rel_l2"] > 0.25:
            return (
                "no",
                "That is one level, but too much of these values to be put down to rounding.",
            )
        one_way = abs(np.sign(difference).sum()) > max(difference.size / 4, 0.95 * row["differing"])
        return "yes", "That is small enough to be rounding" + (
            ", but always one way: one side truncates where the other rounds." * bool(one_way)
            or ": a value near the edge between two levels goes either way."
        )
    coarse = max(a, b, key=lambda each: each.epsilon)
    printed = coarse.epsilon > 2.0 ** (1 - coarse.format.precision)
    cause = (
        f"rounding to the {coarse.digits} digits that {coarse.label} has"
        if printed
        else f"rounding in {coarse.format.name}"
    )
    precision = coarse.format.precision
    plain = min(_PLAIN_ROUNDING, 2 ** (precision / 2) / 8) * 2.0 ** (1 - precision)
    if row["rel_linf"] <= max(plain, coarse.epsilon):
        if row["max_rel"] < 0.5:
            return "yes", f"That is small enough to be {cause}."
        return "maybe", (
            f"Beside the largest values that is small enough to be {cause}. But some small values "
            "have no digit in common, which rounding does only where they come from a cancellation."
        )
    if (
        coarse.format.precision > FLOAT.precision
        and 2.0**-28 < row["rel_linf"] < _PLAIN_ROUNDING * 2.0**-23
    ):
        return (
            "maybe",
            f"That is too large for {cause}, but is the size of rounding in float: one side may "
            "have used it.",
        )
    if row["rel_linf"] <= 2.0 ** ((1 - coarse.format.precision) / 2):
        return (
            "maybe",
            f"That could be {cause}, if a long sum or a cancellation has magnified it. --exact "
            "would tell.",
        )
    return "no", "That is too large for rounding, unless the computation is unstable."


def _cluster(difference: Doubles) -> str:
    """Where nine tenths of the squared difference lie."""
    finite = np.abs(np.where(np.isfinite(difference), difference, 0))
    weight = (
        ~np.isfinite(difference) * 1.0
        if not np.isfinite(difference).all()
        else np.square(finite / (finite.max() or 1))
    )
    total, ends = weight.sum(), []
    for axis in range(weight.ndim):
        share = np.cumsum(weight.sum(axis=tuple(set(range(weight.ndim)) - {axis}))) / (total or 1)
        ends.append(np.searchsorted(share, [0.025, 0.975]).clip(max=len(share) - 1))
    if math.prod(high - low + 1 for low, high in ends) <= weight.size / 3:
        return (
            "mostly in "
            f"[{', '.join(f'{low}' if low == high else f'{low}..{high}' for low, high in ends)}]"
        )
    for width in _BORDERS if is_picture(weight.shape) else ():
        inner = weight[width:-width, width:-width]
        if inner.size > weight.size / 2 and inner.sum() < total / 10:
            return f"mostly within {width} of the border, which points to how edges are handled"
    return "all over the array"


def _closer(a: Side, b: Side, truth: Reals, first: Row, second: Row) -> str:
    gaps = [np.abs(Reals.of(each.values).minus(truth)) for each in (a, b)]
    keys = [(row["special_mismatches"], row["rel_l2"]) for row in (first, second)]
    head = (
        "A and B are equally close"
        if keys[0] == keys[1]
        else f"{'A' if keys[0] < keys[1] else 'B'} is closer"
    )
    specials = f" They have {keys[0][0]:,} and {keys[1][0]:,} wrong NaN or infinite values." * bool(
        keys[0][0] or keys[1][0]
    )
    return (
        f"{head} to the exact values: a relative L2 error of {first['rel_l2']:.2g} for A and "
        f"{second['rel_l2']:.2g} for B. A is nearer at {np.sum(gaps[0] < gaps[1]):,} values, and B "
        f"at {np.sum(gaps[1] < gaps[0]):,}.{specials}"
    )
