"""What a run found, before it is put into tables."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from ulpscope.build.recipe import Build
from ulpscope.exact.scoring import Judged
from ulpscope.inputs.layout import Layout, Point
from ulpscope.measure.array_rows import ArrayResult
from ulpscope.measure.sweep.tally import Tally
from ulpscope.model.experiment import Request
from ulpscope.subjects.function.plan import PlannedFunction
from ulpscope.variants.plan import Planned
from ulpscope.variants.tools import Tools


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

    `listed` holds the points that are reported whatever their error.
    """

    variants: list[PlannedFunction]
    layout: Layout
    tally: Tally
    points: dict[int, Inspected]
    listed: list[int]
    screens: list[str]
    searched: int
    ns_per_eval: list[float]
    notes: list[str]


@dataclass
class Run:
    """A variant is in a measurement, has arrays, or has a status and a reason in `missing`."""

    request: Request
    tools: Tools
    planned: list[Planned]
    builds: dict[str, Build] = field(default_factory=dict)
    measurements: list[Measurement] = field(default_factory=list)
    arrays: list[ArrayResult] = field(default_factory=list)
    missing: dict[str, tuple[str, str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    has_arrays: bool = False
    files: dict[str, str] = field(default_factory=dict)
    gpus: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by variant
    from_ptx: set[str] = field(default_factory=set)  # the variants whose exact answers are
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by variant
    where: dict[str, Any] = field(default_factory=dict)  # if not on this machine
