"""Finds the exact answers of kernels: by the rewrite where the PTX machine agrees, else by that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from ulpscope.build.cache import identity_of
from ulpscope.build.compile import CompileError
from ulpscope.build.facts import recall, remember
from ulpscope.build.recipe import Recipe
from ulpscope.errors import BadInput, Failed
from ulpscope.exact import kernels as by_rewrite
from ulpscope.exact.exact_runs import ExactRun, Part, differences, with_other_order
from ulpscope.machine.doubts import ROUGHLY, roughly_checked, unchecked
from ulpscope.measure.job import Job
from ulpscope.model.program import Program
from ulpscope.model.wording import brief
from ulpscope.numbers.reals import Reals
from ulpscope.numbers.text import exact_text
from ulpscope.source.reference import GIVE_A_REFERENCE
from ulpscope.subjects.kernel.forms import Derived
from ulpscope.targets.interface import Lane
from ulpscope.variants.plan import Twin

# Which reference is used must not depend on the machine, so judge_seconds counts operations.
_OPERATIONS_A_SECOND = 100_000
_BACKWARD = 1


@dataclass(frozen=True)
class Found:
    """`by` has only the way that gave the run."""

    run: ExactRun
    by: Derived

    @property
    def is_from_ptx(self) -> bool:
        return self.by.rewrite is None


def _is_near(one: Reals | None, other: Reals | None) -> bool:
    if one is None or other is None:
        return False
    a = one.doubles().ravel()
    b = other.doubles().ravel()
    largest = np.abs(a[np.isfinite(a)]).max(initial=0)
    both = (one.known & other.known.reshape(one.known.shape)).ravel()
    return bool(np.isclose(a, b, rtol=0, atol=ROUGHLY * largest, equal_nan=True)[both].all())


def _agreement(rewrite: ExactRun, machine: ExactRun, subject: Program) -> tuple[str, ...] | None:
    """The notes on it, or None if the two differ."""
    if rewrite.problem or machine.problem or machine.raced or machine.causes:
        return None
    for own, theirs in zip(rewrite.stages, machine.stages, strict=True):
        for key in own.keys() & theirs.keys():
            if (theirs[key].known.ravel() & ~own[key].known.ravel()).any():
                return None
    apart = differences(rewrite, machine, subject, subject.initial)
    if not apart:
        return ()
    near = (_is_near(rewrite.stages[n].get(key), machine.stages[n].get(key)) for n, key in apart)
    note = roughly_checked(machine.notes)
    return (note,) if note and all(near) else None


class KernelAnswers:
    """Owns each exact run that has been asked for."""

    def __init__(self, job: Job) -> None:
        self._job = job
        experiment = job.experiment
        self._operations = int(experiment.judge_seconds * _OPERATIONS_A_SECOND)
        self._limit = experiment.time_limit + 4 * experiment.judge_seconds
        self.find = cache(self._find)

    def prepare(self, derived: Derived, subject: Program) -> None:
        rewrite = derived.rewrite
        code = derived.ptx and derived.ptx.code
        recipes = [
            *([code.engine, code.handles] if code else []),
            *([rewrite.judge] if rewrite else []),
        ]
        if subject.values() > self._operations:
            recipes += [
                *([code.balls] if code else []),
                *([rewrite.balls] if rewrite and len(subject.stages) > 1 else []),
            ]
        for each in recipes:
            self._job.start(each)

    def _task(self, task: Callable[..., Any], needs: list[Recipe], *arguments: Any) -> Any:
        for each in [self._job.start(each) for each in needs]:
            each.result()
        return self._job.pool.submit(Lane.HOST, task, *arguments, limit=self._limit).result()

    def _judged(self, derived: Derived, part: Part) -> ExactRun:
        if rewrite := derived.rewrite:
            exact = self._task(
                by_rewrite.by_mpmath, [rewrite.judge], rewrite, part, self._operations
            )
            return exact or self._task(by_rewrite.by_balls, [rewrite.balls], rewrite, part)  # type: ignore[no-any-return]
        # Most runs find the check in the cache, and need none of the machine.
        from ulpscope.exact import ptx_kernels as by_machine

        assert derived.ptx is not None
        code = derived.ptx.code
        ptx = derived.ptx
        exact = self._task(
            by_machine.by_mpmath, [code.engine, code.handles], ptx, part, self._operations
        )
        return exact or self._task(by_machine.by_balls, [code.balls], ptx, part)  # type: ignore[no-any-return]

    def run(self, derived: Derived, part: Part) -> ExactRun:
        """The exact run, by any rewrite. If that is all there is, it must compile."""
        with self._job.progress.phase("judge") as done:
            try:
                return self._judged(derived, part)
            except Failed as error:
                if isinstance(error, CompileError) and derived.doubt:
                    hint = "" if self._job.experiment.subject.reference else f" {GIVE_A_REFERENCE}"
                    raise BadInput(
                        f"{error}\nThis is beyond the rewrite, and {derived.doubt}.{hint}"
                    ) from None
                return ExactRun(
                    [], "none", problem=f"the reference failed: {error}", is_unable=True
                )
            finally:
                done()

    def _unchecked(self, derived: Derived, part: Part, doubt: str) -> Found:
        """With no machine to see a race, the threads are run in both orders."""
        own = replace(derived, ptx=None, doubt=doubt)
        forward, backward = self._job.side_by_side(
            partial(self.run, own), [part, replace(part, order=_BACKWARD)]
        )
        both = with_other_order(forward, backward, own.program, part.subject.initial)
        return Found(replace(both, notes=(*both.notes, unchecked(doubt))), own)

    def _find(self, derived: Derived, subject: Program) -> Found:
        """The whole of a program, started from the values of `subject`."""
        part = Part(subject, {}, range(len(derived.program.stages)))
        rewrite = replace(derived, ptx=None)
        machine = replace(derived, rewrite=None)
        if derived.ptx is None:
            return self._unchecked(derived, part, derived.doubt)
        if derived.rewrite is None:
            return Found(self.run(machine, part), machine)
        builds = map(identity_of, (derived.rewrite.judge, derived.ptx.code.ptx))
        key = (
            "kernels",
            *builds,
            subject.fingerprint(),
            derived.program.fingerprint(),
            self._operations,
        )
        checked: tuple[tuple[str, ...], tuple[str, ...]] | None = recall(key)
        if checked is not None:
            own = self.run(rewrite, part)
        else:
            own, theirs = self._job.side_by_side(
                lambda way: self.run(way, part), [rewrite, machine]
            )
            if theirs.is_unable and not own.problem:
                return self._unchecked(derived, part, theirs.problem)
            if (notes := _agreement(own, theirs, subject)) is None:
                return Found(theirs, machine)
            remember(key, checked := (notes, theirs.stray_reads))
        notes, stray_reads = checked
        own = replace(own, raced={}, notes=(*own.notes, *notes), stray_reads=stray_reads)
        return Found(own, rewrite)

    def difference(self, twin: Twin[Derived], subject: Program) -> str:
        """How the two differ at the end, or nothing."""
        own, other = (self.find(each, subject).run for each in (twin.own, twin.other))
        if own.problem or other.problem:
            return ""
        for (n, key), mask in differences(own, other, subject, subject.initial).items():
            place = np.unravel_index(mask.argmax(), mask.shape)
            latest = [
                next((e[key] for e in run.stages[n::-1] if key in e), None) for run in (own, other)
            ]
            values = (
                brief(exact_text(each.reshape(mask.shape).number(place), subject.formats()[key]))
                if each
                else "unchanged"
                for each in latest
            )
            return twin.difference(f"{key}[{', '.join(map(str, place))}]", *values)
        return ""
