"""Measures the variants of a library call, a task to each."""

from collections.abc import Callable, Sequence
from typing import Any

from ulpscope.errors import Failed, Unavailable
from ulpscope.measure.array_rows import ArrayResult
from ulpscope.measure.job import Job
from ulpscope.model.rows import FAILED, SKIPPED
from ulpscope.subjects.library import fft, gemm, solve
from ulpscope.subjects.library.case import Case
from ulpscope.subjects.library.plan import PlannedCall
from ulpscope.targets.interface import Lane
from ulpscope.variants.plan import Planned

_TASKS: dict[str, Callable[[Case], ArrayResult[Any]]] = {
    "fft": fft.measure,
    "solve": solve.measure,
    "gemm": gemm.measure,
}


class LibraryRuns:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._library = job.experiment.subject.library or ""

    def prepare(self, planned: Sequence[Planned]) -> None:
        """There is nothing to build."""

    def measure(self, planned: Sequence[Planned]) -> None:
        job = self._job
        calls = [each for each in planned if isinstance(each, PlannedCall)]
        files = next(each.case.files for each in job.run.planned if isinstance(each, PlannedCall))
        solution = (
            job.pool.submit(Lane.HOST, solve.solution_table, files)
            if files and self._library == "solve"
            else None
        )
        with job.progress.phase("call", len(calls)) as done:
            # One at a time, since each is timed, and a transform on all the cores.
            for each in calls:
                self._measure(each)
                done()
        if solution:
            job.run.files["solution.csv"] = solution.result()

    def _measure(self, planned: PlannedCall) -> None:
        job = self._job
        try:
            result = job.pool.submit(
                planned.variant.target.lane,
                _TASKS[self._library],
                planned.case,
                limit=job.experiment.time_limit,
                ran_on=job.run.gpus[planned.variant.name],
            ).result()
        except (Failed, Unavailable) as error:
            job.run.missing[planned.variant.name] = (
                FAILED if isinstance(error, Failed) else SKIPPED,
                str(error),
            )
            return
        result.summary.library = self._library
        job.run.measured.append(result)
