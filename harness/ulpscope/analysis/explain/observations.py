"""What each variant gave at the point being explained, and over all the inputs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import mpmath
import numpy as np

from ulpscope.errors import BadInput, suggestion
from ulpscope.measure.run import Run
from ulpscope.measure.tables import channels_of, summary_rows
from ulpscope.model.wording import Row
from ulpscope.numbers.formats import Format
from ulpscope.numbers.measures import REL, ULP, Outcome, Score, score, to_real
from ulpscope.numbers.reals import pattern_of
from ulpscope.numbers.text import hex_float, shortest
from ulpscope.variants.plan import Planned


@dataclass(frozen=True)
class Focus:
    """One output of one family of variants: a function's at `point`, or one `element` of a
    buffer.
    """

    like: Planned
    output: str
    label: str
    point: Mapping[str, str] | None = None
    element: int = 0


@dataclass(frozen=True)
class Sight:
    """`row` is the variant's summary. `inputs` holds the bits that a function received."""

    planned: Planned
    format: Format
    bits: int
    exact: mpmath.mpf | None
    row: Row
    inputs: tuple[int, ...] = ()
    input_shift: float = 0.0

    @property
    def name(self) -> str:
        return self.planned.variant.name

    @property
    def value(self) -> str:
        return shortest(self.bits, self.format)

    @property
    def score(self) -> Score:
        return score(self.bits, None if self.exact is None else to_real(self.exact), self.format)

    @property
    def badness(self) -> float:
        return badness(self.score, ULP)

    def agrees(self, other: "Sight") -> bool:
        return self.format.same(self.bits, other.bits)


def badness(found: Score, measure: int) -> float:
    wrong = found.outcome in (Outcome.SPECIAL_MISMATCH, Outcome.FALSE_NONZERO)
    return math.inf if wrong else max(found.errors[measure], 0)


def family(planned: Planned) -> tuple[object, ...]:
    variant = planned.variant
    return variant.precision, variant.calls, variant.params


def choose_focus(run: Run, wanted: list[Planned], output: str | None) -> Focus:
    """The worst of the listed points if there are any, and otherwise of all, in these variants."""
    candidates = list(
        _array_candidates(run, wanted) if run.has_arrays else _point_candidates(run, wanted)
    )
    names = list(dict.fromkeys(focus.output for _, focus in candidates))
    if output and output not in names:
        raise BadInput(
            "--output: there is no output "
            f'"{output}".{suggestion(output, names) or f" There are {names}"}'
        )
    return max(
        (each for each in candidates if output in (None, each[1].output)), key=lambda each: each[0]
    )[1]


def _point_candidates(run: Run, wanted: list[Planned]) -> Iterator[tuple[tuple[float, ...], Focus]]:
    channels, given = channels_of(run), run.request.experiment.points
    for planned in wanted:
        for channel in channels[planned.variant.name]:
            found, axes = channel.measurement, channel.measurement.layout.space.axes
            for number in found.listed[: len(given)] if given else found.points:
                point, result = (
                    found.points[number].point,
                    found.points[number].judged.scores[channel.number],
                )
                values = {
                    a.name: hex_float(b, a.format) for a, b in zip(axes, point.bits, strict=True)
                }
                values |= dict(each.split("=") for each in point.spelled.split())
                label = point.spelled or " ".join(f"{name}={text}" for name, text in values.items())
                # An error in ulps tells more than a result that merely should have been zero.
                size = 0 if result.outcome == Outcome.FALSE_NONZERO else badness(result, REL)
                subnormal = result.errors[ULP] < 1
                yield (
                    (0 if subnormal else size, badness(result, ULP)),
                    Focus(planned, channel.described.name, label, values),
                )


def _array_candidates(run: Run, wanted: list[Planned]) -> Iterator[tuple[tuple[float, ...], Focus]]:
    for planned in wanted:
        results = {e.summary["output"]: e for e in run.arrays if e.variant == planned.variant.name}
        for name, result in results.items():
            points = sorted(
                result.points,
                key=lambda p: (p["outcome"] != "special_mismatch", -np.nan_to_num(p["abs"])),
            )
            place = [
                int(each) for each in points[0]["input"].rpartition("[")[2].strip("]").split(",")
            ]
            element = int(np.ravel_multi_index(place, result.got.shape))
            size = (
                math.inf
                if result.summary["special_mismatches"]
                else np.nan_to_num(result.summary["rel_l2"])
            )
            yield (
                (not result.format.is_integer, size),
                Focus(planned, name, points[0]["input"], None, element),
            )


def sights_of(run: Run, focus: Focus) -> dict[str, Sight]:
    """By variant. A function's run must list the point first."""
    rows = {row["variant"]: row for row in summary_rows(run, {}) if row["output"] == focus.output}
    planned, sights = {each.variant.name: each for each in run.planned}, {}
    for each in (each for each in run.arrays if each.summary["output"] == focus.output):
        place = np.unravel_index(focus.element, each.got.shape)
        bits = pattern_of(each.got, place, each.format)
        sights[each.variant] = Sight(
            planned[each.variant], each.format, bits, each.exact.number(place), rows[each.variant]
        )
    for name, channels in channels_of(run).items():
        for channel in (each for each in channels if each.described.name == focus.output):
            found = channel.measurement.points[channel.measurement.listed[0]]
            judged, n = found.judged, channel.output
            sights[name] = Sight(
                planned[name],
                channel.described.format,
                found.got[channel.number],
                judged.exact[n],
                rows[name],
                found.point.bits,
                judged.input_shift(n),
            )
    return {name: sights[name] for name in planned if name in sights}
