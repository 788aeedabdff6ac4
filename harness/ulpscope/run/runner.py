"""Runs an experiment: plans its variants, builds them, and measures them in groups."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache

from ulpscope.build.cache import built
from ulpscope.build.compile import CompileError
from ulpscope.build.recipe import Build, Recipe
from ulpscope.errors import BadInput, Failed
from ulpscope.experiment.model import Request
from ulpscope.inputs.layout import DEFAULT_SAMPLES, Layout, lay_out, read_columns
from ulpscope.run.measure import SMALL_RUN, Group, Measurer
from ulpscope.run.measurement import Run
from ulpscope.run.pool import Pool
from ulpscope.run.progress import Progress
from ulpscope.screen.rig import Bench
from ulpscope.source.reference import GIVE_A_REFERENCE, Reference
from ulpscope.source.signature import Input, Signature
from ulpscope.targets.interface import warm_up
from ulpscope.variants.plan import Planned, plan
from ulpscope.variants.references import generator_recipe, judge_for, screen_recipes
from ulpscope.variants.tools import find_tools

# More channels than this would not fit a screen's registers.
_MOST_CHANNELS = 8

# What mpmath alone can score in a few seconds, and the most that it is asked to.
_SAMPLES_WITHOUT_SCREEN = 20_000
_MOST_WITHOUT_SCREEN = 1 << 27


def run_experiment(
    request: Request, pool: Pool, progress: Progress | None = None, build_only: bool = False
) -> Run:
    return _Runner(request, pool, progress or Progress()).run(build_only)


def _signature(planned: Planned) -> Signature:
    assert planned.form is not None
    return planned.form.signature


class _Runner:
    """Owns a run while it fills, and the builds that it has started."""

    def __init__(self, request: Request, pool: Pool, progress: Progress) -> None:
        self._request, self._experiment = request, request.experiment
        self._pool, self._progress, self._started = pool, progress, time.perf_counter()
        self._start: Callable[[Recipe], Future[Build]] = cache(
            lambda recipe: pool.builders.submit(built, recipe)
        )
        self._layout = cache(self._lay_out)
        with progress.phase("plan") as done:
            self._columns = read_columns(request)
            wanted = self._experiment.variants.target or ["cuda", "cpu"]
            pool.submit("cpu", warm_up, "cpu")
            tools = find_tools(self._experiment.toolchain, pool.gpu() if "cuda" in wanted else "")
            targets, warnings = self._targets(wanted, has_gpu=not tools.no_cuda)
            self._run = Run(request, tools, plan(request, tools, targets), warnings=warnings)
            done()

    def _targets(self, wanted: Sequence[str], has_gpu: bool) -> tuple[Sequence[str], list[str]]:
        """Unless asked, the CPU does not spend minutes on what the GPU sweeps in a moment."""
        inputs, axes = self._experiment.inputs.values(), self._experiment.variants
        short = (
            set(axes.precision or ["source"]) <= {"half", "bfloat16"}
            and sum(each.all for each in inputs) < 2
        )
        if axes.target or not has_gpu or short or not any(each.all for each in inputs):
            return wanted, []
        return ["cuda"], [
            "every value is tried on the GPU alone. Add --target cuda,cpu for the CPU too"
        ]

    def run(self, build_only: bool) -> Run:
        run = self._run
        run.warnings += dict.fromkeys(
            w for each in run.planned if each.form for w in each.form.warnings
        )
        for each in run.planned:
            if each.form:
                self._layout(
                    each.form.signature.inputs, each.variant.target == "cuda", DEFAULT_SAMPLES
                )
            if each.skipped or build_only:
                run.missing[each.variant.name] = ("skipped", each.skipped or "only built, as asked")
        wanted = [
            each
            for each in run.planned
            if each.recipe and not (build_only and not each.recipe.arch)
        ]
        runnable = [each for each in wanted if each.variant.name not in run.missing]
        # Screens take longest to build, so they start first, in the hope that every subject
        # compiles.
        for variants in self._grouped(runnable):
            self._group(variants)
        self._build_subjects(wanted)

        groups = self._grouped([each for each in runnable if each.variant.name not in run.missing])
        per_target = Counter(variants[0].variant.target for variants in groups)
        threads = ThreadPoolExecutor(max(min(len(groups), self._pool.cores + 1), 1))
        try:
            shares = (1 / per_target[variants[0].variant.target] for variants in groups)
            list(threads.map(self._measure, groups, shares))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        order = [each.variant.name for each in run.planned]
        run.measurements.sort(key=lambda each: order.index(each.variants[0].variant.name))
        run.seconds = self._progress.seconds | {"total": time.perf_counter() - self._started}
        return run

    def _lay_out(self, inputs: tuple[Input, ...], on_gpu: bool, samples: int) -> Layout:
        return lay_out(self._request, inputs, self._columns, on_gpu, samples)

    def _build_subjects(self, planned: list[Planned]) -> None:
        futures = {each.variant.name: self._start(each.recipe) for each in planned if each.recipe}
        errors = []
        with self._progress.phase("build", len(futures)) as done:
            for name, future in futures.items():
                try:
                    self._run.builds[name] = future.result()
                except CompileError as error:
                    self._run.missing[name] = ("failed", f"does not compile: {error}")
                    errors.append(str(error))
                done()
        if errors and not self._run.builds:
            raise BadInput("\n".join([errors[0], *self._run.warnings]))

    @staticmethod
    def _grouped(planned: list[Planned]) -> list[list[Planned]]:
        alike = defaultdict(list)
        for each in planned:
            reference = (
                each.reference.identity if isinstance(each.reference, Reference) else each.reference
            )
            alike[each.variant.target, _signature(each), reference].append(each)
        groups = []
        for variants in alike.values():
            size = max(_MOST_CHANNELS // len(_signature(variants[0]).outputs), 1)
            groups += [variants[start : start + size] for start in range(0, len(variants), size)]
        return groups

    def _group(self, variants: list[Planned], no_screen: str = "") -> Group:
        """Also starts the builds that the group needs."""
        first, tools = variants[0], self._run.tools
        assert first.reference is not None
        target, signature = first.variant.target, _signature(first)
        judge = judge_for(first.reference, signature, self._experiment.subject.rounding, tools)
        layout = self._layout(signature.inputs, target == "cuda", DEFAULT_SAMPLES)
        screens: dict[str, Recipe] = {}
        notes = [
            f"the range of {name} is cut to the largest finite value"
            for name, span in layout.ranges.items()
            if span.clipped
        ]
        if layout.space.total > SMALL_RUN or (self._experiment.search and layout.is_sampled):
            if isinstance(first.reference, Reference) and not no_screen:
                screens = screen_recipes(first.reference, judge, len(variants), target, tools)
            if not screens:
                cause = no_screen or (
                    "this format"
                    if isinstance(first.reference, Reference)
                    else "a Python reference"
                )
                notes.append(f"there is no screen for {cause}, so mpmath scored every point")
                layout = self._layout(signature.inputs, False, _SAMPLES_WITHOUT_SCREEN)
                if layout.space.total > _MOST_WITHOUT_SCREEN:
                    raise BadInput(
                        f"there is no screen for {cause}, and mpmath would need hours for "
                        f"{layout.space.total:,} points. Ask for fewer"
                    )
        subjects = tuple(each.recipe for each in variants if each.recipe)
        bench = Bench(
            target,
            judge.inputs,
            judge.outputs,
            subjects,
            generator_recipe(target, tools),
            tuple(screens.values()),
        )
        for recipe in (*bench.screens[:1], judge.program, bench.generator):
            if isinstance(recipe, Recipe):
                self._start(recipe)
        return Group(variants, bench, judge, layout, list(screens), notes)

    def _built_group(self, variants: list[Planned]) -> Group:
        group = self._group(variants)
        with self._progress.phase("build") as done:
            self._start(group.bench.generator).result()
            try:
                if isinstance(group.judge.program, Recipe):
                    self._start(group.judge.program).result()
            except CompileError as error:
                hint = "" if self._experiment.subject.reference else f" {GIVE_A_REFERENCE}"
                raise BadInput(f"{error}\nThis cannot be evaluated exactly.{hint}") from None
            try:
                for recipe in group.bench.screens[:1]:
                    self._start(recipe).result()
            except CompileError as error:
                group = self._group(variants, no_screen=f"this source ({error})")
            done()
        return group

    def _measure(self, variants: list[Planned], share: float) -> None:
        try:
            group = replace(self._built_group(variants), share=share)
            self._run.measurements.append(
                Measurer(group, self._experiment, self._pool, self._progress).measure()
            )
        except Failed as error:
            if len(variants) == 1:
                self._run.missing[variants[0].variant.name] = ("failed", str(error))
                return
            for each in variants:
                self._measure([each], share / len(variants))
