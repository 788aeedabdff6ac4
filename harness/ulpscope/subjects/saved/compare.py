"""Compares two saved arrays, and each with an exact one."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ulpscope.errors import BadInput
from ulpscope.files.pictures import difference_picture
from ulpscope.files.saved import Saved
from ulpscope.measure.array_rows import ArrayResult, array_result
from ulpscope.measure.tables import Tables
from ulpscope.model.findings import Finding, note
from ulpscope.numbers.array_measures import differing, errors_of
from ulpscope.numbers.reals import Reals, Values
from ulpscope.subjects.saved.findings import closer_side, of_difference
from ulpscope.subjects.saved.kind import DIFF, PICTURE, DiffRow
from ulpscope.subjects.saved.likeness import resized
from ulpscope.subjects.saved.sides import Side


@dataclass(frozen=True)
class Comparison:
    """The first result is that of the two sides; any others are against the exact array."""

    results: list[ArrayResult[DiffRow]]
    findings: list[Finding]

    def tables(self) -> Tables:
        return Tables(
            DIFF,
            [each.summary for each in self.results],
            [row for each in self.results for row in each.points],
            [row for each in self.results for row in each.bins],
            self.results[0].pictures,
        )


def _aligned(values: Values, shape: tuple[int, ...]) -> tuple[Values, bool] | None:
    """The values in that shape, and whether it had to be transposed for it."""
    own, wanted = ([n for n in each if n > 1] for each in (values.shape, shape))
    if own == wanted or (values.size == math.prod(shape) and min(len(own), len(wanted)) <= 1):
        return values.reshape(shape), False
    if values.ndim < 2:
        return None
    for turned in (values.T, values.swapaxes(0, 1)):
        if turned.shape == shape:
            return np.ascontiguousarray(turned), True
    return None


def compare(a: Side, b: Side, exact: Saved | None) -> Comparison:
    shape = a.values.shape
    if 1 in (a.values.ndim, b.values.ndim):
        shape = max(a.values.shape, b.values.shape, key=len)
    first = _aligned(a.values, shape)
    second = _aligned(b.values, shape)
    if first is None or second is None:
        alike = resized(a.values.astype(float), b.values.astype(float))
        raise BadInput(
            f"A has the shape {list(a.values.shape)} and B has {list(b.values.shape)}, so they "
            f"cannot be compared value by value.{f' {alike.sentence}.' if alike else ''}"
        )
    a = replace(a, values=first[0])
    b = replace(b, values=second[0])
    findings = []
    if second[1]:
        findings.append(
            note("transposed", "B has A's shape transposed, and is compared turned back.")
        )

    narrow, wide = sorted((a, b), key=lambda each: each.format.precision)
    result = _against(narrow, Reals.of(wide.values), wide.label, wide.label)
    difference = Reals.of(a.values).minus(Reals.of(b.values))
    apart = differing(*(Reals.of(e.values).high for e in (a, b))) | (np.nan_to_num(difference) != 0)
    difference = np.where(apart, difference, 0)
    row = result.summary
    row.differing = int(apart.sum())
    row.max_difference = row.max_abs
    if apart.any():
        result.pictures[PICTURE] = difference_picture(difference)
        findings += of_difference(a, b, difference, row)
    else:
        row.rounding = "yes"
        findings.append(note("equal", "All {count:,} values are equal.", count=apart.size))
    if exact is None:
        return Comparison([result], findings)

    fitted = _aligned(exact.values, shape)
    if fitted is None:
        raise BadInput(
            f"{exact.place} has the shape {list(exact.values.shape)}, and A has {list(shape)}"
        )
    truth = Saved(fitted[0], exact.place).exact()
    judged = [_against(each, truth, "exact", exact.place) for each in (a, b)]
    findings.append(closer_side(a, b, truth, judged[0].summary, judged[1].summary))
    return Comparison([result, *judged], findings)


def _against(side: Side, other: Reals, label: str, reference: str) -> ArrayResult[DiffRow]:
    row = DiffRow(
        experiment=DIFF.name,
        variant=f"{side.label} against {label}",
        output="value",
        reference=reference,
    )
    found = errors_of(side.values, other, side.format)
    return array_result(row, side.values, other, side.format, found)
