"""What each variant gave at the place being explained, and over all the inputs."""

import math
from dataclasses import dataclass

import mpmath

from ulpscope.errors import BadInput, suggestion
from ulpscope.measure.run import Run
from ulpscope.measure.tables import summary_rows
from ulpscope.model.places import Observed, Place, badness
from ulpscope.model.rows import Summary
from ulpscope.numbers.formats import Format
from ulpscope.numbers.measures import ULP, Score, score, to_real
from ulpscope.numbers.text import shortest
from ulpscope.variants.axes import Variant
from ulpscope.variants.plan import Planned


@dataclass(frozen=True, eq=False)
class Observation:
    """One variant's result at the place, and its summary over all the inputs.

    A place that `is_added` was listed beside the inputs, so the summary has it once more.
    """

    planned: Planned
    observed: Observed
    row: Summary
    is_added: bool

    @property
    def variant(self) -> Variant:
        return self.planned.variant

    @property
    def name(self) -> str:
        return self.variant.name

    @property
    def format(self) -> Format:
        return self.observed.format

    @property
    def bits(self) -> int:
        return self.observed.bits

    @property
    def exact(self) -> mpmath.mpf | None:
        return self.observed.exact

    @property
    def value(self) -> str:
        return shortest(self.bits, self.format)

    @property
    def score(self) -> Score:
        return score(self.bits, None if self.exact is None else to_real(self.exact), self.format)

    @property
    def badness(self) -> float:
        return badness(self.score, ULP)

    @property
    def overall(self) -> tuple[float, float]:
        """Over all the inputs: the results with no error in ulps, and the error of the rest."""
        error = self.row.value(self.row.main_measure)
        wrong = self.row.special_mismatches + self.row.false_nonzeros
        if self.is_added and self.score.is_beyond_ulps:
            # A place that a search found is in the summary only once.
            wrong = max(wrong - 1, 1)
        return wrong, 0 if math.isnan(error) else error

    def agrees(self, other: "Observation") -> bool:
        return self.format.same(self.bits, other.bits)


def family(planned: Planned) -> tuple[object, ...]:
    """What variants must share for their results to be compared bit by bit."""
    variant = planned.variant
    return variant.precision, variant.calls, variant.params


def worst_place(run: Run, wanted: list[Planned], output: str | None) -> tuple[Planned, Place]:
    """The place most worth explaining in these variants, and the variant that is worst there."""
    candidates = []
    for planned in wanted:
        # Of the stages that write an output, the last counts.
        outputs = {each.summary.output: each for each in run.outputs_of(planned)}
        for each in outputs.values():
            candidates += [(rank, planned, place) for rank, place in each.places()]
    names = list(dict.fromkeys(place.output for _, _, place in candidates))
    if output and output not in names:
        hint = suggestion(output, names) or f" There are {names}"
        raise BadInput(f'--output: there is no output "{output}".{hint}')
    chosen = (each for each in candidates if output in (None, each[2].output))
    _, planned, place = max(chosen, key=lambda each: each[0])
    return planned, place


def observations_of(run: Run, place: Place) -> dict[str, Observation]:
    """What each variant gave there, by its name. The run must list a place's point first."""
    rows = {row.variant: row for row in summary_rows(run, {}) if row.output == place.output}
    is_added = place.point is not None
    found = {}
    for planned in run.planned:
        name = planned.variant.name
        for each in run.outputs_of(planned):
            if each.summary.output == place.output:
                found[name] = Observation(planned, each.at(place), rows[name], is_added)
    return found
