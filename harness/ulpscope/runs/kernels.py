"""Measures the variants of a kernel or a pipeline, in groups that start from the same values."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from math import prod

from ulpscope.errors import Failed
from ulpscope.judge.kernels import ExactKernels, ExactRun, Part, by_balls, by_mpmath
from ulpscope.judge.python_arrays import by_python
from ulpscope.runs.job import Job
from ulpscope.runs.launches import Launched, launch_variant
from ulpscope.runs.stages import Answers, Outputs, compare_targets, reported_outputs, stage_results
from ulpscope.variants.kernel_references import PythonArrays
from ulpscope.variants.kernels import PlannedKernels
from ulpscope.variants.plan import Planned

# The CPU needs only its three orders of threads: forward, backward and scrambled.
_REPEATS = {"cuda": 8, "cpu": 3}
# Which reference is used must not depend on the machine, so judge_seconds counts operations.
_OPERATIONS_A_SECOND = 100_000
_FORWARD, _BACKWARD = 0, 1


class KernelRuns:
    """Launches each variant, finds the exact answers, and scores the one against the other."""

    def __init__(self, job: Job) -> None:
        self._job, self._experiment = job, job.experiment
        job.run.has_arrays = True
        self._operations = int(job.experiment.judge_seconds * _OPERATIONS_A_SECOND)

    def prepare(self, planned: Sequence[Planned]) -> None:
        for each in (each for each in planned if isinstance(each, PlannedKernels)):
            if isinstance(answers := each.reference.answers, ExactKernels):
                self._job.start(answers.judge)
                if (
                    len(each.program.stages) > 1
                    and sum(map(prod, each.program.shapes().values())) > self._operations
                ):
                    self._job.start(answers.balls)

    def measure(self, planned: Sequence[Planned]) -> None:
        groups = defaultdict(list)
        for each in (each for each in planned if isinstance(each, PlannedKernels)):
            groups[each.problem].append(each)
        self._job.side_by_side(self._measure, groups.values())

    def _measure(self, variants: list[PlannedKernels]) -> None:
        job, initial = self._job, cache(variants[0].program.initial)
        distinct = {each.reference.identity: each for each in variants}
        meanwhile = ThreadPoolExecutor(1)
        found = meanwhile.submit(job.side_by_side, self._answers, distinct.values())
        meanwhile.shutdown(wait=False)
        launched = zip(variants, job.side_by_side(self._launch, variants), strict=True)
        ran = {each: Outputs(stages, initial) for each, stages in launched if stages}
        if not ran:
            # Where every variant hangs, so does the reference.
            return
        alone = self._stages_alone(ran)
        answers = dict(zip(distinct, found.result(), strict=True))
        reported = {
            e: reported_outputs(e, own, answers[e.reference.identity]) for e, own in ran.items()
        }

        def results(each: PlannedKernels) -> None:
            own = answers[each.reference.identity]
            rows = stage_results(each, ran[each], reported[each], own, alone.get(each, {}))
            compare_targets(each, rows, reported)
            job.run.arrays.extend(rows)
            done()

        with job.progress.phase("score", len(ran)) as done:
            job.side_by_side(results, ran)

    def _launch(self, planned: PlannedKernels) -> list[Launched]:
        target, limit = planned.variant.target, self._experiment.time_limit
        arguments = (
            target,
            planned.recipe,
            planned.program,
            self._experiment.repeats or _REPEATS[target],
        )
        with self._job.progress.phase("launch") as done:
            try:
                return self._job.pool.submit(
                    target,
                    launch_variant,
                    *arguments,
                    limit=limit,
                    ran_on=self._job.run.gpus[planned.variant.name],
                ).result()
            except Failed as error:
                self._job.run.missing[planned.variant.name] = ("failed", str(error))
                return []
            finally:
                done()

    def _answers(self, planned: PlannedKernels) -> Answers:
        reference, program = planned.reference.answers, planned.program
        if isinstance(reference, Mapping):
            shapes = program.shapes()
            arrays = {key: saved.exact().reshape(shapes[key]) for key, saved in reference.items()}
            places = ", ".join(saved.place for saved in reference.values())
            return Answers(ExactRun([arrays], "values as saved"), places)
        given = str(self._experiment.subject.reference or "derived from the source")
        if isinstance(reference, PythonArrays):
            arguments = (
                reference.function,
                program,
                reference.scalars,
                reference.outputs,
            )
            here, limit = self._job.request.stays_here, self._experiment.time_limit
            try:
                exact = self._job.pool.submit(
                    "cpu", by_python, *arguments, limit=limit, here=here
                ).result()
            except Failed as error:
                exact = ExactRun([], "none", problem=f"the reference failed: {error}")
            return Answers(exact, given)
        whole = Part(program, {}, range(len(reference.program.stages)))
        parts = [replace(whole, order=order) for order in (_FORWARD, _BACKWARD)]
        forward, *backward = self._job.side_by_side(
            partial(self._exact, reference), parts[: 1 + planned.reference.derived]
        )
        return Answers(forward, given, *backward)

    def _exact(self, kernels: ExactKernels, part: Part) -> ExactRun:
        job = self._job
        limit = self._experiment.time_limit + 4 * self._experiment.judge_seconds
        with job.progress.phase("judge") as done:
            try:
                job.build_reference(kernels.judge)
                exact = job.pool.submit(
                    "cpu", by_mpmath, kernels, part, self._operations, limit=limit
                ).result()
                if exact is None:
                    job.build_reference(kernels.balls)
                return (
                    exact or job.pool.submit("cpu", by_balls, kernels, part, limit=limit).result()
                )
            except Failed as error:
                return ExactRun([], "none", problem=f"the reference failed: {error}")
            finally:
                done()

    def _stages_alone(
        self, outputs: Mapping[PlannedKernels, Outputs]
    ) -> dict[PlannedKernels, dict[int, ExactRun]]:
        """Each later stage done exactly, on what the variant's earlier stages gave it."""
        wanted: dict[object, tuple[ExactKernels, Part]] = {}
        keys: dict[PlannedKernels, dict[int, object]] = defaultdict(dict)
        for each, own in outputs.items():
            reference = each.reference
            if reference.derived and isinstance(reference.answers, ExactKernels):
                for n in range(1, len(each.program.stages)):
                    keys[each][n] = key = (reference.identity, n, own.digest_before(n))
                    wanted.setdefault(
                        key, (reference.answers, Part(each.program, own.before(n), range(n, n + 1)))
                    )
        runs = dict(
            zip(
                wanted,
                self._job.side_by_side(lambda pair: self._exact(*pair), wanted.values()),
                strict=True,
            )
        )
        return {
            each: {n: runs[key] for n, key in by_stage.items()} for each, by_stage in keys.items()
        }
