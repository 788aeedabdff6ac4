"""The exact results of one launch, from one start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ulpscope.build.toolchain import cores
from ulpscope.exact.exact_runs import AGREED_BITS, SPARE_BITS, Mask, apart, ties_note
from ulpscope.machine.codes import Event, Mark
from ulpscope.machine.engine import Schedule
from ulpscope.machine.records import mark_and_site
from ulpscope.machine.remarks import cause_of, problem, race, remarks, stray_reads
from ulpscope.numbers.reals import Reals
from ulpscope.recording.records import Allocation, RecordedLaunch, View
from ulpscope.subjects.program.choice import TOO_LARGE, Chosen
from ulpscope.subjects.program.ledger import Held
from ulpscope.subjects.program.machine import ExactMachine, Memory


class NoAnswer(Exception):
    """The exact run did not end. The message says why."""


class BoundsGrew(Exception):
    """The bounds on the errors have grown too wide to tell, though the errors may not have."""


@dataclass(frozen=True)
class ExactValues:
    """`cause` says why some have no value at all."""

    values: Reals
    cause: str
    raced: bool


class Answer:
    """Owns the memory that the launch leaves. `starts` has one memory, or two to be perturbed.

    It adds all that it makes to `keeps`, whose numbers outlive any launch.
    """

    def __init__(
        self,
        machine: ExactMachine,
        launch: RecordedLaunch,
        chosen: Chosen,
        starts: Sequence[Memory],
        keeps: list[Held],
    ) -> None:
        self._machine = machine
        self._launch = launch
        self._keeps = keeps
        self._start = starts[0]
        self._is_perturbed = len(starts) > 1
        keeps += [each for memory in starts for each in memory.values()]
        how = Schedule(cores(), most_steps=chosen.most_steps, block_stride=chosen.stride)
        self.results = [self._run(starts[0], how, 0)]
        if machine.engine.found(Event.RACE):
            # Which of two racing blocks comes first must not be left to the host's threads.
            how = replace(how, workers=1)
            self.results = [self._run(starts[0], how, 0)]
        engine = machine.engine
        if chosen.stride > 1 and any(each.other for each in engine.found(Event.ATOMIC)):
            raise NoAnswer(f"its blocks meet in atomics, and whole {TOO_LARGE}")
        self.notes = (*remarks(engine), *stray_reads(engine), *ties_note(machine.numbers.ties))
        self.has_atomics = bool(engine.found(Event.ATOMIC))
        self._race = next((race(engine, each) for each in engine.found(Event.RACE)), "")
        self._contrary = None
        if machine.order_may_matter:
            # A block that waits for an earlier one would now wait for ever.
            contrary = replace(how, contrary=True, most_steps=2 * engine.steps + 10**6)
            self._contrary = self._tried(starts[0], contrary, 0)
        self.results += [self._run(each, how, 1) for each in starts[1:]]

    def _tried(self, start: Memory, how: Schedule, run: int) -> Memory | None:
        memory = {allocation: own.copy() for allocation, own in start.items()}
        seed = 2 * self._launch.number + run if self._is_perturbed else 0
        if not self._machine.run(self._launch, memory, self._keeps, how, seed):
            return None
        self._keeps += memory.values()
        return memory

    def _run(self, start: Memory, how: Schedule, run: int) -> Memory:
        if (memory := self._tried(start, how, run)) is not None:
            return memory
        engine = self._machine.engine
        if engine.found(Event.UNKNOWN_BRANCH) and not self._is_perturbed:
            raise BoundsGrew
        raise NoAnswer(TOO_LARGE if engine.found(Event.TOO_LONG) else problem(engine))

    def change_of(self, allocation: Allocation) -> tuple[Held, Held]:
        return self._start[allocation], self.results[0][allocation]

    def read(self, view: View, mask: Mask) -> ExactValues:
        fmt = view.format

        def values_in(memory: Memory) -> Reals:
            return self._machine.read(view, memory[view.allocation], mask).values

        reading = self._machine.read(view, self.results[0][view.allocation], mask)
        values = reading.values
        poisons = reading.poisons[reading.poisons != 0]
        if not (self._is_perturbed or fmt.is_integer):
            sizes = np.abs(values.doubles())
            largest = sizes[np.isfinite(sizes)].max(initial=0)
            unsure = reading.radii[~values.known & (reading.poisons == 0)]
            if (unsure > largest * 2.0 ** -(fmt.precision + SPARE_BITS)).any():
                raise BoundsGrew
        for other in map(values_in, self.results[1:]):
            values = values.where(other.known & ~apart(values, other, fmt, AGREED_BITS))
        cause = ""
        raced = False
        if self._contrary and (moved := apart(values, values_in(self._contrary), fmt)).any():
            values = values.where(~moved)
            cause = self._race or "the order of threads"
            raced = bool(self._race)
        if poisons.size:
            raced = mark_and_site(int(poisons[0]))[0] is Mark.RACED
            cause = self._race if raced else cause_of(self._machine.engine, int(poisons[0]))
        return ExactValues(values, cause, raced)
