"""Measures the variants of a kernel or a pipeline, in groups that start from the same values."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from ulpscope.errors import Failed, TimedOut, Unavailable
from ulpscope.exact.exact_runs import ExactRun, Part
from ulpscope.exact.python_arrays import by_python
from ulpscope.measure.job import Job
from ulpscope.model.wording import reference_source
from ulpscope.subjects.kernel.answers import Found, KernelAnswers
from ulpscope.subjects.kernel.forms import Derived
from ulpscope.subjects.kernel.input_shift import add_input_shift
from ulpscope.subjects.kernel.launches import StageRuns, launch_variant
from ulpscope.subjects.kernel.plan import PlannedKernels
from ulpscope.subjects.kernel.references import PythonArrays
from ulpscope.subjects.kernel.stages import (
    Answers,
    Outputs,
    compare_targets,
    reported_outputs,
    stage_results,
)
from ulpscope.targets.interface import Lane
from ulpscope.variants.plan import Planned


class KernelRuns:
    """Launches each variant, finds the exact answers, and scores the one against the other."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._experiment = job.experiment
        self._exact = KernelAnswers(job)

    def prepare(self, planned: Sequence[Planned]) -> None:
        for each in (each for each in planned if isinstance(each, PlannedKernels)):
            if isinstance(answers := each.reference.answers, Derived):
                self._exact.prepare(answers, each.program)

    def measure(self, planned: Sequence[Planned]) -> None:
        groups = defaultdict(list)
        for each in (each for each in planned if isinstance(each, PlannedKernels)):
            groups[each.problem].append(each)
        self._job.side_by_side(self._measure, groups.values())

    def _measure(self, variants: list[PlannedKernels]) -> None:
        job = self._job
        initial = cache(variants[0].program.initial)
        distinct = {each.reference.identity: each for each in variants}
        meanwhile = ThreadPoolExecutor(1)
        found = meanwhile.submit(job.side_by_side, self._answers, distinct.values())
        meanwhile.shutdown(wait=False)
        launched = dict(zip(variants, job.side_by_side(self._launch, variants), strict=True))
        if all(isinstance(each, TimedOut) for each in launched.values()):
            # Where every variant hangs, so does the reference.
            job.run.missing |= {
                e.variant.name: ("failed", str(error)) for e, error in launched.items()
            }
            return
        answers = dict(zip(distinct, found.result(), strict=True))
        ran = {}
        notes = {}
        for each, stages in launched.items():
            if isinstance(stages, Unavailable):
                job.run.missing[each.variant.name] = ("skipped", str(stages))
            elif isinstance(stages, Failed):
                causes = [str(stages), *answers[each.reference.identity].faults(each)]
                job.run.missing[each.variant.name] = ("failed", "; ".join(causes))
            elif (own := self._twin_notes(each)) is not None:
                ran[each] = Outputs(stages, initial)
                notes[each] = own
                if (by := answers[each.reference.identity].by) and by.rewrite is None:
                    job.run.from_ptx.add(each.variant.name)
        alone = self._stages_alone(ran, answers)
        reported = {
            e: reported_outputs(e, own, answers[e.reference.identity]) for e, own in ran.items()
        }

        def results(each: PlannedKernels) -> None:
            own = answers[each.reference.identity]
            rows = stage_results(
                each, ran[each], reported[each], own, alone.get(each, {}), notes[each]
            )
            compare_targets(each, rows, reported)
            if each.unrounded:
                add_input_shift(
                    each, rows, *(self._exact.find(e, e.program).run for e in each.unrounded)
                )
            job.run.measured.extend(rows)
            done()

        with job.progress.phase("score", len(ran)) as done:
            job.side_by_side(results, ran)

    def _twin_notes(self, planned: PlannedKernels) -> list[str] | None:
        """The notes on its twins, or None if it is skipped for computing what was not written."""
        notes = []
        for twin in planned.twins:
            if difference := self._exact.difference(twin, planned.program):
                if not twin.is_device:
                    self._job.run.missing[planned.variant.name] = ("skipped", difference)
                    return None
                notes.append(difference)
        return notes

    def _launch(self, planned: PlannedKernels) -> list[StageRuns] | Failed | Unavailable:
        target = planned.variant.target
        limit = self._experiment.time_limit
        arguments = (
            target,
            planned.recipe,
            planned.program,
            self._experiment.repeats or target.pace.repeats,
        )
        with self._job.progress.phase("launch") as done:
            try:
                return self._job.pool.submit(
                    target.lane,
                    launch_variant,
                    *arguments,
                    limit=limit,
                    ran_on=self._job.run.gpus[planned.variant.name],
                ).result()
            except (Failed, Unavailable) as error:
                return error
            finally:
                done()

    def _answers(self, planned: PlannedKernels) -> Answers:
        reference = planned.reference.answers
        program = planned.program
        if isinstance(reference, Mapping):
            shapes = program.shapes()
            arrays = {key: saved.exact().reshape(shapes[key]) for key, saved in reference.items()}
            places = ", ".join(saved.place for saved in reference.values())
            return Answers(ExactRun([arrays], "values as saved"), places)
        given = self._experiment.subject.reference
        if isinstance(reference, PythonArrays):
            arguments = (
                reference.function,
                program,
                reference.scalars,
                reference.outputs,
            )
            here = self._job.request.stays_here
            limit = self._experiment.time_limit
            try:
                exact = self._job.pool.submit(
                    Lane.HOST, by_python, *arguments, limit=limit, here=here
                ).result()
            except Failed as error:
                exact = ExactRun([], "none", problem=f"the reference failed: {error}")
            return Answers(exact, str(given))
        found: Found = self._exact.find(reference, program)
        return Answers(found.run, reference_source(given, found.is_from_ptx), found.by)

    def _stages_alone(
        self, outputs: Mapping[PlannedKernels, Outputs], answers: Mapping[object, Answers]
    ) -> dict[PlannedKernels, dict[int, ExactRun]]:
        """Each later stage done exactly, on what the variant's earlier stages gave it."""
        wanted: dict[object, tuple[Derived, Part]] = {}
        keys: dict[PlannedKernels, dict[int, object]] = defaultdict(dict)
        for each, own in outputs.items():
            reference = each.reference
            by = answers[each.reference.identity].by
            if by is None or not reference.derived:
                continue
            for n in range(1, len(each.program.stages)):
                keys[each][n] = key = (reference.identity, n, own.digest_before(n))
                wanted.setdefault(key, (by, Part(each.program, own.before(n), range(n, n + 1))))
        found = self._job.side_by_side(lambda pair: self._exact.run(*pair), wanted.values())
        runs = dict(zip(wanted, found, strict=True))
        return {
            each: {n: runs[key] for n, key in by_stage.items()} for each, by_stage in keys.items()
        }
