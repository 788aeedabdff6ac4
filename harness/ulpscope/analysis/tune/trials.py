"""Builds settings side by side, and gives each its error and its cost."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from ulpscope.analysis.budget import breaches, limits_of
from ulpscope.analysis.edits.edit import Edit
from ulpscope.analysis.edits.patching import in_place, labelled, planned_afresh
from ulpscope.analysis.edits.sites import Sites
from ulpscope.analysis.tune.costs import Cost, cost_of
from ulpscope.analysis.tune.options import Move, Setting
from ulpscope.analysis.tune.rewriting import edit_of
from ulpscope.build.listings import subject_ptx
from ulpscope.errors import BadInput, Failed, Unavailable
from ulpscope.measure.job import Job
from ulpscope.measure.run import Run
from ulpscope.model.experiment import Request
from ulpscope.model.findings import Finding
from ulpscope.source.own_text import NotWritten
from ulpscope.source.patches import patch_of
from ulpscope.source.template import Meaningless
from ulpscope.subjects.function.plan import PlannedFunction
from ulpscope.subjects.function.runs import group_size
from ulpscope.subjects.kernel.plan import PlannedKernels
from ulpscope.subjects.runner import run_planned
from ulpscope.variants.plan import Planned

_WHERE_FROM = re.compile(r"\s*(//|\.loc\s|\.file\s).*")


@dataclass(frozen=True)
class Score:
    """`error` is in the `measure` that is nearest to its limit, and has `used` so much of that."""

    measure: str = ""
    error: float = math.nan
    used: float = math.inf
    breaches: tuple[Finding, ...] = ()
    failure: str = ""
    # The inputs at which a function is at its worst.
    worst: tuple[str, ...] = ()

    @property
    def passes(self) -> bool:
        return not (self.breaches or self.failure)


@dataclass(eq=False)
class Candidate:
    """`code` is equal for candidates that compile to the same instructions.

    A finalist has been `verified` on other inputs, as it is built from the patched files.
    """

    number: int
    setting: Setting
    edit: Edit
    planned: Planned | None = None
    code: object = None
    score: Score = field(default_factory=Score)
    cost: Cost = field(default_factory=Cost)
    verified: Score | None = None

    @property
    def passes(self) -> bool:
        return self.score.passes and (self.verified is None or self.verified.passes)

    @property
    def size(self) -> int:
        """Its changes of the text, and its flags."""
        return len(self.edit.changes) + sum(each.move is Move.FLAG for each in self.setting)

    @property
    def time(self) -> float:
        return self.cost.value


def score_in(run: Run, planned: Planned) -> Score:
    if missing := run.missing.get(planned.variant.name):
        return Score(failure=missing[1])
    outputs = run.outputs_of(planned)
    rows = [each.summary for each in outputs]
    points = [point for each in outputs for point in each.points]
    experiment = run.request.experiment
    shares = [
        (value / limit if limit else math.inf if value else 0.0, column, value)
        for row in rows
        for column, limit in limits_of(experiment.budget, row).items()
        if not math.isnan(value := row.value(column))
    ]
    used, measure, error = max(shares, default=(0.0, "", math.nan))
    worst = tuple(each.input for each in points if each.why != "listed" and not rows[0].is_array)
    return Score(measure, error, used, tuple(breaches(rows, points, experiment)), "", worst)


def measured(job: Job, request: Request, original: Planned, others: Sequence[Planned]) -> Run:
    """A run of the original and the others. Copies fill a function's last group, since a screen
    is built for each size of group.
    """
    planned = [original, *others]
    if isinstance(original, PlannedFunction):
        spare = -len(planned) % group_size(original)
        planned += [labelled(original, "copy", f"copy{n}") for n in range(spare)]
    run = Run(request, job.run.tools, job.run.kind, planned, answers=job.run.answers)
    return run_planned(run, job.pool, job.progress)


class Trials:
    """Owns every candidate. `original` has the exact answers that all are measured against."""

    def __init__(self, job: Job, original: Planned, sites: Sites, flags: Sequence[str]) -> None:
        self._job = job
        self._original = original
        self._sites = sites
        self._flags = flags
        self._by_code: dict[object, Candidate] = {}
        self.request = job.request
        self.candidates: dict[Setting, Candidate] = {}

    def edit_of(self, setting: Setting) -> Edit:
        return edit_of(self._sites, self._flags, setting)

    def planned(self, candidate: Candidate, afresh: bool) -> Planned:
        """A narrower buffer changes the launch, which only planning from the files can work out."""
        edit, run, original = candidate.edit, self._job.run, self._original
        patch = patch_of(edit.changes, self._sites.own)
        if edit.caller or (afresh and not self._sites.results):
            planned = planned_afresh(run, original, self._sites, edit, patch)
        else:
            planned = in_place(run, original, edit)
        if isinstance(planned, PlannedKernels) and isinstance(original, PlannedKernels):
            # So that the rounding of its inputs counts as its error.
            planned = replace(planned, problem=original.problem)
        if planned.recipe is None:
            raise Unavailable(planned.skipped)
        return labelled(planned, "candidate", candidate.number)

    def built(self, candidate: Candidate, afresh: bool = False) -> Planned | Score:
        """The variant, or a score that says why there is none."""
        with self._job.progress.phase("build") as done:
            try:
                planned = self.planned(candidate, afresh)
                assert planned.recipe is not None
                ptx = self._job.start(planned.recipe).result().listing("ptx")
            except NotWritten:
                return Score(failure="a macro or a template decides the text that it would change")
            except (BadInput, Failed, Unavailable, Meaningless) as error:
                return Score(failure=f"it cannot be built: {error}")
            finally:
                done()
        # The PTX is enough: no flag that is tried changes what nvcc tells ptxas.
        candidate.code = candidate.code or _WHERE_FROM.sub("", subject_ptx(ptx))
        return planned

    def _build(self, candidate: Candidate) -> None:
        found = self.built(candidate)
        if isinstance(found, Score):
            candidate.score = found
        else:
            candidate.planned = found

    def _time(self, candidate: Candidate) -> None:
        if candidate.planned and not candidate.score.failure:
            candidate.cost = cost_of(self._job, candidate.planned)

    def score(self, candidates: Iterable[Candidate]) -> None:
        """Measures them on the inputs of the `request` as it is now."""
        built = [(each, each.planned) for each in candidates if each.planned]
        if built:
            run = measured(self._job, self.request, self._original, [e for _, e in built])
            for candidate, planned in built:
                candidate.score = score_in(run, planned)

    def tried(self, settings: Iterable[Setting]) -> list[Candidate]:
        """Their candidates. Only new code is run, and it is timed once the builds are over."""
        settings = list(settings)
        new = [each for each in dict.fromkeys(settings) if each not in self.candidates]
        for own in new:
            self.candidates[own] = Candidate(len(self.candidates), own, self.edit_of(own))
        fresh = [self.candidates[each] for each in new]
        self._job.side_by_side(self._build, fresh)
        built = [each for each in fresh if each.planned]
        distinct = [each for each in built if self._by_code.setdefault(each.code, each) is each]
        self.score(distinct)
        self._job.side_by_side(self._time, distinct)
        for each in built:
            twin = self._by_code[each.code]
            each.score, each.cost = twin.score, twin.cost
        return [self.candidates[each] for each in settings]
