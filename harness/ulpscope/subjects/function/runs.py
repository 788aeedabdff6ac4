"""Measures the variants of a function, in groups that share their inputs and their reference."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby, islice

from ulpscope.build.compile import CompileError
from ulpscope.build.recipe import Recipe
from ulpscope.build.same_code import first_with_same_code
from ulpscope.errors import BadInput, Failed, TimedOut, Unavailable
from ulpscope.exact.ptx_code import PtxFunction
from ulpscope.inputs.layout import DEFAULT_SAMPLES, Layout, lay_out
from ulpscope.inputs.listed import lost_inputs, read_columns
from ulpscope.measure.job import Job
from ulpscope.measure.sweep.buffers import Batch
from ulpscope.measure.sweep.tasks import SMALL_RUN
from ulpscope.model.rows import joined_notes
from ulpscope.model.wording import reference_source
from ulpscope.source.reference import GIVE_A_REFERENCE
from ulpscope.source.signature import FunctionInput
from ulpscope.subjects.cpu_version import FORMULAS_FILE, FormulaRow
from ulpscope.subjects.function.checks import FunctionChecks
from ulpscope.subjects.function.meanings import meaning_labels
from ulpscope.subjects.function.measurement import Measurement
from ulpscope.subjects.function.measurer import Group, JudgeFailed, Measurer
from ulpscope.subjects.function.output import FunctionOutput
from ulpscope.subjects.function.plan import PlannedFunction
from ulpscope.subjects.further_tables import add_table
from ulpscope.variants.plan import Planned
from ulpscope.variants.references import (
    DEEP_SCREEN,
    ExactFunction,
    deep_recipe,
    generator_recipe,
    judge_for,
    screen_recipes,
)

# More channels than this would not fit a screen's registers.
_MOST_CHANNELS = 8

# What mpmath alone can score in a few seconds, and the most that it is asked to.
_SAMPLES_WITHOUT_SCREEN = 20_000
_MOST_WITHOUT_SCREEN = 1 << 27


def group_size(planned: PlannedFunction) -> int:
    """How many variants like this one are screened together."""
    return max(_MOST_CHANNELS // len(planned.form.signature.outputs), 1)


def _few(remarks: set[str]) -> list[str]:
    """Each point may name other lines. Two that begin alike stand for the rest."""
    kinds = groupby(sorted(remarks), key=lambda remark: remark.split()[:3])
    kept = [remark for _, alike in kinds for remark in islice(alike, 2)]
    left = len(remarks) - len(kept)
    if left:
        kept.append(f"{left} more note(s) of these kinds are left out")
    return kept


class FunctionRuns:
    """Owns the layouts of a run's inputs."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._run = job.run
        self._experiment = job.experiment
        self._checks = FunctionChecks(job)
        self._measurements: list[Measurement] = []
        self._notes: dict[str, list[str]] = defaultdict(list)
        self._unsure: dict[str, str] = {}
        self._formulas: dict[str, list[FormulaRow]] = {}
        self._columns = read_columns(job.request)
        self._layout = cache(self._lay_out)
        for each in job.run.planned:
            if isinstance(each, PlannedFunction):
                self._layout(
                    each.form.signature.inputs, each.variant.target.on_gpu, DEFAULT_SAMPLES
                )

    def _lay_out(self, inputs: tuple[FunctionInput, ...], on_gpu: bool, samples: int) -> Layout:
        return lay_out(self._job.request, inputs, self._columns, on_gpu, samples)

    def prepare(self, planned: Sequence[Planned]) -> None:
        for variants in self._grouped(planned):
            self._group(variants)
            for exact in (each.exact for each in variants):
                if isinstance(exact, ExactFunction) and exact.ptx:
                    self._checks.start(exact.ptx)

    def measure(self, planned: Sequence[Planned]) -> None:
        groups = self._grouped(planned)
        per_target = Counter(variants[0].variant.target for variants in groups)
        self._job.side_by_side(
            lambda each: self._measure(each, 1 / per_target[each[0].variant.target]), groups
        )
        order = [each.variant.name for each in planned]
        self._measurements.sort(key=lambda each: order.index(each.variants[0].variant.name))
        self._run.measured += self._outputs()
        if formulas := [row for name in order for row in self._formulas.get(name, ())]:
            add_table(self._run, FORMULAS_FILE, FormulaRow, formulas)
        self._run.about["sweeps"] = [
            {
                "variants": [planned.variant.name for planned in each.variants],
                "points": each.layout.space.total,
                "target_seconds": round(each.tally.seconds, 6),
            }
            for each in self._measurements
        ]

    def _outputs(self) -> Iterator[FunctionOutput]:
        meanings = meaning_labels(self._measurements)
        given = self._experiment.subject.reference
        for found in self._measurements:
            for n, planned in enumerate(found.variants):
                name = planned.variant.name
                if name in self._run.missing:
                    continue
                reference = f"mpmath: {reference_source(given, name in self._run.from_ptx)}"
                if name in meanings:
                    reference += f" (meaning {meanings[name]})"
                lost = lost_inputs(self._job.request, self._columns, planned.form.signature.inputs)
                for output in range(len(planned.outputs)):
                    row = self._run.kind.row(
                        note=joined_notes(*self._notes[name]),
                        unsure=self._unsure[name],
                        reference=reference,
                        meaning=meanings.get(name, ""),
                        derived=not given,
                        overflowed_inputs=lost[0],
                        flushed_inputs=lost[1],
                    )
                    if formulas := self._formulas.get(name):
                        own = formulas[output]
                        row.formula_differences = own.differing if own.is_bug else 0
                    yield FunctionOutput(found, n, output, row)

    @staticmethod
    def _grouped(planned: Sequence[Planned]) -> list[list[PlannedFunction]]:
        alike = defaultdict(list)
        for each in (each for each in planned if isinstance(each, PlannedFunction)):
            exact = each.exact
            reference = (
                (exact.reference.identity, exact.signature)
                if isinstance(exact, ExactFunction) and exact.reference
                else exact
            )
            alike[each.variant.target, each.form.signature, reference].append(each)
        groups = []
        for variants in alike.values():
            size = group_size(variants[0])
            groups += [variants[start : start + size] for start in range(0, len(variants), size)]
        return groups

    def _group(self, variants: list[PlannedFunction], no_screen: str = "") -> Group:
        """Makes the variants a group, and starts the builds that it needs."""
        first = variants[0]
        tools = self._run.tools
        target = first.variant.target
        signature = first.form.signature
        judge = judge_for(first.exact, signature, self._experiment.subject.rounding, tools)
        layout = self._layout(signature.inputs, target.on_gpu, DEFAULT_SAMPLES)
        screens: dict[str, Recipe] = {}
        notes = [
            f"the range of {name} is cut to the largest finite value"
            for name, span in layout.ranges.items()
            if span.clipped
        ]
        if layout.space.total > SMALL_RUN or (self._experiment.search and layout.is_sampled):
            if isinstance(first.exact, ExactFunction) and first.exact.reference is None:
                no_screen = "a reference from the PTX"
            elif signature.complex_outputs:
                no_screen = "a complex result"
            if isinstance(first.exact, ExactFunction) and not no_screen:
                screens = screen_recipes(first.exact, judge, len(variants), target, tools)
            if not screens:
                cause = no_screen or (
                    "this format"
                    if isinstance(first.exact, ExactFunction)
                    else "a Python reference"
                )
                notes.append(f"there is no screen for {cause}, so mpmath scored every point")
                layout = self._layout(signature.inputs, False, _SAMPLES_WITHOUT_SCREEN)
                if layout.space.total > _MOST_WITHOUT_SCREEN:
                    raise BadInput(
                        f"there is no screen for {cause}, and mpmath would need hours for "
                        f"{layout.space.total:,} points. Ask for fewer"
                    )
        subjects = tuple(subject for each in variants if (subject := each.called or each.recipe))
        batch = Batch(
            target,
            judge.inputs,
            judge.outputs,
            subjects,
            generator_recipe(target, tools),
            tuple(screens.values()),
            deep_recipe([*screens.values()][-1], judge) if screens else None,
        )
        for recipe in (*batch.screens[:1], judge.program, batch.generator):
            if isinstance(recipe, Recipe):
                self._job.start(recipe)
        return Group(variants, batch, judge, layout, [*screens, DEEP_SCREEN], notes)

    def _built_group(self, variants: list[PlannedFunction]) -> Group:
        group = self._group(variants)
        with self._job.progress.phase("build") as done:
            self._job.start(group.batch.generator).result()
            self._build_judge(group)
            try:
                for recipe in group.batch.screens[:1]:
                    self._job.start(recipe).result()
            except CompileError as error:
                group = self._group(variants, no_screen=f"this source ({error})")
            done()
        if group.batch.is_called or not group.batch.target.is_device_code:
            return group
        # Many flags change no instruction.
        builds = [self._run.builds[each.variant.name] for each in variants]
        return replace(group, batch=replace(group.batch, same_code=first_with_same_code(builds)))

    def _build_judge(self, group: Group) -> None:
        program = group.judge.program
        exact = group.variants[0].exact
        try:
            for each in (
                self._checks.start(program) if isinstance(program, PtxFunction) else [program]
            ):
                if isinstance(each, Recipe):
                    self._job.start(each).result()
        except CompileError as error:
            assert isinstance(exact, ExactFunction)
            if exact.reference and exact.ptx:
                raise JudgeFailed(str(error)) from None
            doubt = f", and {exact.doubt}" if exact.doubt else ""
            hint = "" if self._experiment.subject.reference else f" {GIVE_A_REFERENCE}"
            raise BadInput(f"{error}\nThis cannot be evaluated exactly{doubt}.{hint}") from None

    def _measure(self, variants: list[PlannedFunction], share: float) -> None:
        first = variants[0]
        try:
            group = replace(self._built_group(variants), share=share)
            measurer = Measurer(group, self._job.request, self._job.pool, self._job.progress)
            found = measurer.measure()
            notes = [self._checked(each, found) for each in variants]
        except (Failed, Unavailable) as error:
            exact = first.exact
            has_both = isinstance(exact, ExactFunction) and exact.reference and exact.ptx
            # A subject that hangs would only hang again. A crash may be the rewrite's.
            may_be_rewrite = isinstance(error, JudgeFailed) or not isinstance(error, TimedOut)
            if len(variants) > 1:
                for each in variants:
                    self._measure([each], share / len(variants))
            elif isinstance(error, Unavailable):
                self._run.missing[first.variant.name] = ("skipped", str(error))
            elif isinstance(exact, ExactFunction) and has_both and may_be_rewrite:
                self._measure([replace(first, exact=replace(exact, reference=None))], share)
            else:
                self._run.missing[first.variant.name] = ("failed", str(error))
            return
        self._measurements.append(found)
        for each, own, doubts in zip(variants, notes, measurer.doubts, strict=True):
            self._run.gpus[each.variant.name] = measurer.ran_on
            self._notes[each.variant.name] += own
            self._unsure[each.variant.name] = joined_notes(*sorted(doubts))
            self._compare_with_twins(each, found)

    def _checked(self, planned: PlannedFunction, found: Measurement) -> list[str]:
        """The notes on its exact answers, unless those are wrong."""
        exact = planned.exact
        if not isinstance(exact, ExactFunction):
            return []
        if exact.reference is None:
            self._run.from_ptx.add(planned.variant.name)
            return _few({remark for e in found.points.values() for remark in e.judged.remarks})
        check = self._checks.against_machine(exact, planned, found)
        if check.differs:
            raise JudgeFailed("the rewrite and the PTX machine differ")
        return [check.note] if check.note else []

    def _compare_with_twins(self, planned: PlannedFunction, found: Measurement) -> None:
        name = planned.variant.name
        if planned.stands_for:
            self._formulas[name] = self._checks.formula_rows(planned, found)
        for twin in planned.twins:
            difference = self._checks.against_twin(twin, planned, found)
            if difference and twin.is_device:
                self._notes[name].append(difference)
            elif difference:
                self._run.missing[name] = ("skipped", difference)
