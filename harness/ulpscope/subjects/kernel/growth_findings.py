"""What the errors of a time loop come to, step by step."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from ulpscope.model.findings import Finding, doubt, note
from ulpscope.model.wording import grouped
from ulpscope.numbers.formats import FORMATS
from ulpscope.subjects.kernel.growth_laws import NO_DIGIT, Law, Shape, law_of
from ulpscope.subjects.kernel.rows import RACE, GrowthRow, KernelRow

_MOST_SENTENCES = 4
# One step that errs by at most so many times the unit roundoff has only rounded.
_ROUNDINGS = 32
_FARTHEST_STEP = 1e15
_SHAPES = {
    Shape.LEVEL: "has levelled off",
    Shape.FALLS: "falls",
    Shape.ROOT: "grows as √n with the number of steps n",
    Shape.LINEAR: "grows in proportion to the number of steps n",
    Shape.POWER: "grows as a power of the number of steps n",
    Shape.EXPONENTIAL: "grows exponentially",
}


def _has_digits(point: GrowthRow) -> bool:
    return point.rel_l2 < NO_DIGIT and not point.special_mismatches > 0


@dataclass(frozen=True)
class Curve:
    """One output of one variant, at each scored step."""

    row: KernelRow
    points: Sequence[GrowthRow]

    @cached_property
    def scored(self) -> list[GrowthRow]:
        return [e for e in self.points if not math.isnan(e.rel_l2) or e.special_mismatches > 0]

    @cached_property
    def sound(self) -> list[GrowthRow]:
        """The scored steps before the first that has no digit left."""
        return list(takewhile(_has_digits, self.scored))

    @property
    def lost(self) -> GrowthRow | None:
        return next(iter(self.scored[len(self.sound) :]), None)

    @property
    def is_exact(self) -> bool:
        return not self.lost and not any(each.rel_l2 for each in self.sound)

    @cached_property
    def law(self) -> Law | None:
        erring = list(takewhile(lambda each: each.rel_l2 > 0, self.sound[::-1]))[::-1]
        return law_of([int(e.step) for e in erring], [e.rel_l2 for e in erring])

    @property
    def size(self) -> tuple[float, float]:
        """Orders curves by how soon they lose every digit, and then by their last error."""
        return (-self.lost.step, 0) if self.lost else (-math.inf, self.sound[-1].rel_l2)


def growth_findings(rows: Sequence[KernelRow], growth: Sequence[GrowthRow]) -> Iterator[Finding]:
    by_channel = grouped(growth, lambda each: each.channel)
    curves = [Curve(row, by_channel[row.channel]) for row in rows if row.channel in by_channel]
    reals = [each for each in curves if not each.row.is_integer] or curves
    yield from _separation(reals)

    def likeness(curve: Curve) -> tuple[object, ...]:
        row = curve.row
        shape = curve.law and curve.law.shape
        return row.output, row.stage, row.format, shape, curve.is_exact, bool(curve.lost)

    groups = grouped((each for each in reals if len(each.scored) > 1), likeness).values()
    worst_first = sorted(groups, key=lambda group: max(e.size for e in group), reverse=True)
    for group in worst_first[:_MOST_SENTENCES]:
        yield _growth(group, has_stages=len({e.row.stage for e in _of(group[0], curves)}) > 1)
    yield from _unresolved(reals)


def _of(curve: Curve, curves: Sequence[Curve]) -> list[Curve]:
    """The curves of the same variant."""
    return [each for each in curves if each.row.variant == curve.row.variant]


def _growth(group: Sequence[Curve], has_stages: bool) -> Finding:
    """The figures are those of the worst of the variants."""
    worst = max(group, key=lambda each: each.size)
    law = worst.law
    sound = worst.sound
    data: dict[str, object] = {
        "variants": [each.row.variant for each in group],
        "row": worst.row,
        "law": law,
        "first": worst.scored[0],
        "last": sound[-1] if sound else None,
        "lost": worst.lost,
    }
    what = "{row.output} after {row.stage}" if has_stages else "{row.output}"
    wording = "In {variants:names}, "
    if worst.is_exact:
        wording += what + " is exact at every step that was scored, up to {last.step:,}."
        return note("growth-none", wording, **data)
    wording += f"the error of {what} "
    whose = "In {row.variant} it" if len(group) > 1 else "It"
    if law is None:
        spans = len(sound) > 4 and sound[-1].step >= 10
        wording += "follows no clear law." if spans else "has too few steps to show a law."
    else:
        wording += _SHAPES[law.shape] + "."
    sentences = [wording]
    if len(sound) > 1:
        sentences.append(
            whose + " goes from {first.rel_l2:.2g} in L2 at step {first.step:,} to "
            "{last.rel_l2:.2g} at step {last.step:,}" + _fit(law) + "."
        )
    if law and law.shape is Shape.EXPONENTIAL:
        data["doubling"] = float(f"{math.log(2) / law.rate:.2g}")
    if worst.lost and worst.lost.special_mismatches > 0:
        sentences.append("By step {lost.step:,} there are NaN or infinite values on one side only.")
    elif worst.lost:
        sentences.append("No digit is left by step {lost.step:,}, where it is {lost.rel_l2:.2g}.")
    elif law and (step := law.reaches(NO_DIGIT, sound[-1].rel_l2)) < _FARTHEST_STEP:
        data["step"] = f"{float(f'{step:.2g}'):,.0f}" if step < 1e6 else f"{step:.0e}"
        sentences.append(
            "If that went on, no digit would be left near step {step} (extrapolated, not seen)."
        )
    finding = doubt if worst.lost else note
    return finding(f"growth-{law.shape.value if law else 'unclear'}", " ".join(sentences), **data)


def _fit(law: Law | None) -> str:
    if law is None:
        return ""
    if law.shape is Shape.EXPONENTIAL:
        return ", and doubles every {doubling:,g} steps from step {law.first:,} on"
    if law.shape is Shape.LEVEL:
        return ", with little change from step {law.first:,} on"
    return ", and fits n^{law.rate:.2f} from step {law.first:,} on"


def _step_error(own: Sequence[Curve]) -> float:
    """The most that one step of a variant was seen to add, if that is only rounding; else NaN.

    It is known of the first step and of the last.
    """
    errors = []
    for curve in own:
        row = curve.row
        both = (curve.points[0].rel_l2, row.added_rel_l2)
        bound = _ROUNDINGS * 2.0 ** -FORMATS[row.format].precision if row.format in FORMATS else 0
        if row.repeatability == RACE or row.formula_differences > 0:
            return math.nan
        if not all(each <= bound for each in both):
            return math.nan
        errors += both
    return max(errors)


def _separation(curves: Sequence[Curve]) -> Iterator[Finding]:
    """Says when a GPU variant and its peer on the CPU have nothing in common, and any reason."""
    parted = [
        (curve, point)
        for curve in curves
        if (point := next((e for e in curve.points if e.peer_rel_l2 >= NO_DIGIT), None))
    ]
    if not parted:
        return
    for curve, point in parted:
        peers = [each for each in curves if each.row.variant == curve.row.peer]
        pair = [curve, *(each for each in peers if each.row.output == curve.row.output)]
        is_magnified = all(e.lost and e.law and e.law.shape is Shape.EXPONENTIAL for e in pair)
        if len(pair) < 2 or not is_magnified:
            continue
        errors = [_step_error(own) for own in (_of(curve, curves), peers)]
        if not any(map(math.isnan, errors)):
            yield doubt(
                "chaos",
                "{row.variant} and {row.peer} differ entirely by step {point.step:,}, and neither "
                "is to blame. One step of either errs by at most {error:.2g} in L2, at the start "
                "and at the end, which is rounding. The system magnifies any such error "
                "exponentially, as a chaotic or an unstable one does, so compare statistics and "
                "not single runs.",
                row=curve.row,
                point=point,
                error=max(errors),
            )
            return
    curve, point = parted[0]
    yield doubt(
        "separation",
        "{row.variant} and {row.peer} have no digit of {row.output} in common by step "
        "{point.step:,}.",
        row=curve.row,
        point=point,
    )


def _unresolved(curves: Sequence[Curve]) -> Iterator[Finding]:
    ended = [
        each
        for each in curves
        if each.scored and each.scored[-1] is not each.points[-1] and each.points[-1].unresolved > 0
    ]
    if ended:
        curve = min(ended, key=lambda each: each.scored[-1].step)
        yield doubt(
            "reference-ends",
            "The exact answer itself is known only up to step {last.step:,} of {end.step:,}, so "
            "later steps have no score. See the notes.",
            last=curve.scored[-1],
            end=curve.points[-1],
        )
