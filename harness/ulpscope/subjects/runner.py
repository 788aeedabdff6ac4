"""Runs an experiment: plans its variants, builds them, and measures them."""

import fnmatch
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from ulpscope.build.cache import built
from ulpscope.build.compile import CompileError
from ulpscope.errors import BadInput, Failed
from ulpscope.measure.job import Job
from ulpscope.measure.pool import Pool
from ulpscope.measure.progress import Progress
from ulpscope.measure.run import Run
from ulpscope.model.experiment import Experiment, Request
from ulpscope.model.rows import FAILED, SKIPPED
from ulpscope.numbers.formats import FORMATS
from ulpscope.source.signature import NeedsMemory
from ulpscope.subjects.callable.kind import CALLABLE
from ulpscope.subjects.callable.plan import plan_callables
from ulpscope.subjects.function.kind import FUNCTION
from ulpscope.subjects.function.members import with_members
from ulpscope.subjects.function.plan import Functions, PlannedFunction
from ulpscope.subjects.function.runs import FunctionRuns
from ulpscope.subjects.kernel.kind import KERNEL
from ulpscope.subjects.kernel.plan import Kernels
from ulpscope.subjects.kernel.runs import KernelRuns
from ulpscope.subjects.library.kinds import LIBRARIES
from ulpscope.targets.interface import Target
from ulpscope.targets.registry import targets_named
from ulpscope.variants.plan import Planned, plan
from ulpscope.variants.probing import machine_recipes
from ulpscope.variants.tools import Tools, find_tools

# A short time_limit is meant for the subject, and would stop any compiler.
_LEAST_COMPILE_SECONDS = 10


class Runs(Protocol):
    """Measures one kind of subject."""

    def prepare(self, planned: Sequence[Planned]) -> None:
        """Starts the builds that take longest, in the hope that every subject compiles."""

    def measure(self, planned: Sequence[Planned]) -> None: ...


def run_experiment(
    request: Request, pool: Pool, progress: Progress | None = None, build_only: bool = False
) -> Run:
    progress = progress or Progress()
    started = time.perf_counter()
    with progress.phase("plan") as done:
        run = _planned(request, pool, build_only)
        run.warnings = [*pool.warnings, *run.warnings]
        run.about |= pool.about()
        check_budget(run)
        done()
    run_planned(run, pool, progress, build_only)
    run.seconds = progress.seconds | {"total": time.perf_counter() - started}
    return run


def run_planned(run: Run, pool: Pool, progress: Progress, build_only: bool = False) -> Run:
    job = Job(run, pool, progress)
    runs = _runs(job)
    run.warnings += dict.fromkeys(warning for each in run.planned for warning in each.warnings)
    for each in run.planned:
        if each.skipped or build_only:
            run.missing[each.variant.name] = (SKIPPED, each.skipped or "only built, as asked")
    runs.prepare(_runnable(run))
    _build_subjects(
        job, [e for e in run.planned if e.variant.target.is_device_code or not build_only]
    )
    runs.measure(_runnable(run))
    return run


def check_budget(run: Run) -> None:
    """A limit or a requirement that applies to nothing could never fail."""
    budget = run.request.experiment.budget
    place = run.request.place
    names = [each.variant.name for each in run.planned]
    limited = {column for each in (budget, *budget.where) for column in each.limits}
    if lacking := limited - {column.name for column in run.kind.row.columns()}:
        key = min(lacking)
        raise BadInput(
            f"{place('budget', key)}: {key} is a measure of arrays. For a function, limit max_rel"
        )
    for pattern in budget.require or []:
        if not fnmatch.filter(names, pattern):
            raise BadInput(
                f'{place("budget", "require")}: no variant matches "{pattern}". They are '
                f"{', '.join(names)}"
            )


def _runs(job: Job) -> Runs:
    if job.experiment.subject.library:
        # SciPy is slow to import, and only these need it.
        from ulpscope.subjects.library.runs import LibraryRuns

        return LibraryRuns(job)
    return KernelRuns(job) if job.run.kind is KERNEL else FunctionRuns(job)


def _runnable(run: Run) -> list[Planned]:
    return [each for each in run.planned if each.variant.name not in run.missing]


def _planned(request: Request, pool: Pool, build_only: bool) -> Run:
    experiment = request.experiment
    subject = experiment.subject
    wanted = targets_named(experiment.variants.target)
    pool.start_judges()
    if not (subject.compiled_already or subject.reference or build_only):
        # These take longest in a cold run, and depend on neither the GPU nor the plan.
        for each in machine_recipes(find_tools(experiment.toolchain, "")):
            pool.builders.submit(built, each)
    gpu = pool.gpu() if any(each.on_gpu for each in wanted) else ""
    seconds = max(experiment.time_limit, _LEAST_COMPILE_SECONDS)
    tools = replace(find_tools(experiment.toolchain, gpu), seconds=seconds)
    if subject.library:
        from ulpscope.subjects.library.plan import plan_calls

        calls = plan_calls(request, tools, wanted, gpu if isinstance(gpu, str) else "")
        return Run(request, tools, LIBRARIES[subject.library], calls)
    if subject.python:
        return Run(request, tools, CALLABLE, plan_callables(request, tools, wanted, pool))
    return _planned_source(request, tools, wanted)


def _planned_source(request: Request, tools: Tools, wanted: Sequence[Target]) -> Run:
    """Only the source can tell a function from a kernel."""
    targets = wanted
    warnings = []
    if not tools.no_cuda and _is_for_gpu_alone(request.experiment):
        targets = [each for each in wanted if each.on_gpu]
        warnings = ["every value is tried on the GPU alone. Add --target cuda,cpu for the CPU too"]
    if not request.experiment.has_kernel:
        with suppress(NeedsMemory):
            planned = plan(request, tools, targets, Functions(request, tools))
            functions = (each for each in planned if isinstance(each, PlannedFunction))
            taken = [each for function in functions for each in function.form.signature.inputs]
            return Run(with_members(request, taken), tools, FUNCTION, planned, warnings=warnings)
    planned = plan(request, tools, targets, Kernels(request, tools))
    return Run(request, tools, KERNEL, planned, warnings=warnings)


def _is_for_gpu_alone(experiment: Experiment) -> bool:
    """Unless asked, the CPU does not spend minutes on what the GPU sweeps in a moment."""
    axes = experiment.variants
    exhaustive = sum(each.all for each in experiment.inputs.values())
    is_short = all(e in FORMATS and FORMATS[e].is_short for e in axes.precision or ["source"])
    return not axes.target and exhaustive > (1 if is_short else 0)


def _build_subjects(job: Job, planned: list[Planned]) -> None:
    run = job.run
    errors = []
    futures = {each: job.start(each.recipe) for each in planned if each.recipe}
    with job.progress.phase("build", len(futures)) as done:
        for each, future in futures.items():
            name = each.variant.name
            try:
                run.builds[name] = future.result()
            except Failed as error:
                if (
                    isinstance(error, CompileError)
                    and each.is_cuda
                    and not each.variant.target.is_device_code
                ):
                    run.missing[name] = (SKIPPED, f"it has no form on a CPU: {error}")
                else:
                    run.missing[name] = (FAILED, f"does not compile: {error}")
                    errors.append(str(error))
            done()
    if errors and not run.builds:
        raise BadInput("\n".join([errors[0], *run.warnings]))
