"""Finds the exact answers of a time loop. The PTX machine checks its first steps and its last."""

from dataclasses import replace
from functools import cache

from ulpscope.exact.exact_runs import ExactRun, Part, with_other_order
from ulpscope.measure.job import Job
from ulpscope.model.program import Program, State
from ulpscope.subjects.kernel.answers import BACKWARD, Found, KernelAnswers
from ulpscope.subjects.kernel.forms import Derived
from ulpscope.subjects.kernel.loop_launches import FIRST_STEPS


def _with_remarks(run: ExactRun, check: ExactRun) -> ExactRun:
    """The run, with the notes that only its check has. Ties were counted in the run itself."""
    return replace(
        run,
        notes=tuple(dict.fromkeys((*run.notes, *check.check_notes))),
        stray_reads=tuple(dict.fromkeys((*run.stray_reads, *check.stray_reads))),
    )


class LoopAnswers:
    """Owns each exact run of a whole program, whether or not it has a time loop."""

    def __init__(self, job: Job, answers: KernelAnswers) -> None:
        self._job = job
        self._answers = answers
        self._by_machine = cache(self._machine)
        self._found = cache(self._find)
        self._at_end: dict[tuple[Derived, Program], Found] = {}

    def find(self, derived: Derived, subject: Program) -> Found:
        return self._at_end.get((derived, subject)) or self._found(derived, subject)

    def _machine(self, derived: Derived, subject: Program) -> Found:
        machine = replace(derived, rewrite=None)
        return Found(self._answers.run(machine, _whole(derived, subject)), machine)

    def _find(self, derived: Derived, subject: Program) -> Found:
        answers = self._answers
        if subject.loop is None:
            return answers.find(derived, subject)
        if derived.rewrite is None:
            return self._by_machine(derived, subject)
        part = _whole(derived, subject)
        small = answers.by_mpmath_alone(replace(derived, ptx=None), part)
        first = answers.find(
            derived.on(derived.program.first_steps(FIRST_STEPS)),
            subject.first_steps(FIRST_STEPS),
            small is None,
        )
        if first.is_from_ptx:
            return self._by_machine(derived, subject)
        by = first.by.on(derived.program)
        if first.run.problem:
            return Found(first.run, by)
        part = replace(part, is_large=small is None)
        run = replace(small or answers.run(by, part), raced={})
        if first.run.raced:
            backward = answers.run(by, replace(part, order=BACKWARD))
            run = with_other_order(run, backward, derived.program, subject.initial)
        return Found(_with_remarks(run, first.run), by)

    def checked_at_end(self, derived: Derived, subject: Program, before_last: State) -> Found:
        """As `find`, once the last step has been checked too, from the values of some variant."""
        found = self._found(derived, subject)
        if found.is_from_ptx or found.run.problem or derived.ptx is None:
            return found
        last = self._answers.find(
            derived.on(derived.program.last_step()),
            subject.last_step().starting_from(before_last),
            found.is_large,
        )
        if last.is_from_ptx and not last.run.is_unable:
            found = self._by_machine(derived, subject)
        else:
            found = replace(found, run=_with_remarks(found.run, last.run))
        self._at_end[derived, subject] = found
        return found


def _whole(derived: Derived, subject: Program) -> Part:
    return Part(subject, {}, range(len(derived.program.stages)))
