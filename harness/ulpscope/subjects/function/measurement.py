"""What was found for a group of a function's variants."""

from dataclasses import dataclass

from ulpscope.exact.scoring import Judged
from ulpscope.inputs.layout import Layout, Point
from ulpscope.measure.sweep.tally import Tally
from ulpscope.subjects.function.plan import PlannedFunction


@dataclass(frozen=True)
class Inspected:
    """A point that mpmath has scored. `got` goes by channel, as do the screen's `disagreements`."""

    point: Point
    got: tuple[int, ...]
    judged: Judged
    audited: bool = False
    disagreements: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Measurement:
    """A group of variants. The tally's maxima are mpmath's, at points that are all in `points`.

    `listed` holds the points that are reported whatever their error. `ns_per_eval` is by variant.
    """

    variants: list[PlannedFunction]
    layout: Layout
    tally: Tally
    points: dict[int, Inspected]
    listed: list[int]
    screens: list[str]
    searched: int
    ns_per_eval: dict[str, float]
    notes: list[str]
