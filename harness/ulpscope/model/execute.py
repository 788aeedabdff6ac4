"""Executes a program, on any target and in any arithmetic."""

from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar, runtime_checkable

import numpy as np

from ulpscope.build.recipe import Build
from ulpscope.model.memory_image import Bytes, Numbers, guard_bytes, image_of, leaves_of, packed
from ulpscope.model.program import Memory, Program, Stage, State
from ulpscope.model.watchdog import step_done
from ulpscope.targets.interface import Buffer, Launch, Launcher, Packed, Target, as_compiled

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Executor(Protocol[T_co]):
    """Holds a program's memory and runs its stages: compiled code, the machine or a library."""

    def begin(self) -> None:
        """Sets what the code has before any memory is placed."""

    def place(self, memory: Memory, state: State) -> int:
        """Lays the memory out with its values in `state`, and gives its address."""

    def launch(self, number: int, stage: Stage, addresses: Mapping[str, int]) -> T_co:
        """Runs the stage, and gives what it wrote."""


@runtime_checkable
class Looping(Protocol):
    """What an executor needs besides, to run a time loop."""

    def advance(self, number: int, stage: Stage, addresses: Mapping[str, int]) -> None:
        """Runs the stage, and leaves what it wrote where it is."""

    def end_step(self, swaps: Sequence[tuple[str, str]]) -> None:
        """Lets each pair of buffers trade names. No value is moved."""


def swap_names(named: MutableMapping[str, T], swaps: Sequence[tuple[str, str]]) -> None:
    for one, other in swaps:
        named[one], named[other] = named[other], named[one]


def execute(
    program: Program, executor: Executor[T], state: State, stages: range | None = None
) -> Iterator[T]:
    """Starts from `state`, and gives what each of the `stages` wrote. By default all are run.

    A time loop gives that in each of its scored steps, one after another.
    """
    chosen = range(len(program.stages)) if stages is None else stages
    arguments = (argument for n in chosen for argument in program.stages[n].arguments)
    pointed_at = {leaf for each in arguments for leaf in each.leaves if isinstance(leaf, str)}
    executor.begin()
    addresses = {
        name: executor.place(memory, state)
        for name, memory in program.memory.items()
        if name in pointed_at or memory.variable is not None
    }
    # The values are in the executor's memory now, and may be large.
    del state
    if (loop := program.loop) is None:
        for number in chosen:
            yield executor.launch(number, program.stages[number], addresses)
        return
    assert isinstance(executor, Looping)
    scored = set(loop.scored)
    for step in range(loop.steps):
        if step:
            executor.end_step(loop.swaps)
            swap_names(addresses, loop.swaps)
        for number in chosen:
            stage = program.stages[number].at(step)
            if step + 1 in scored:
                yield executor.launch(number, stage, addresses)
            else:
                executor.advance(number, stage, addresses)
        step_done()


@dataclass(frozen=True)
class Wrote:
    """The bytes of all that a stage may write, guards included, by the name of the memory."""

    before: Mapping[str, Bytes]
    after: Mapping[str, Bytes]
    seconds: float


class Compiled:
    """Executes a program with compiled code, and owns its memory on the target.

    `numbers` says how the code stores reals. On the host, threads run in the given `order`.
    """

    # Shared memory was sized for numbers of at least this many bytes.
    narrowest_bytes = 4

    def __init__(self, target: Target, build: Build, program: Program, numbers: Numbers) -> None:
        self.target = target
        self.build = build
        self.program = program
        self.numbers = numbers
        self.order = 0
        self.buffers: dict[str, Buffer] = {}
        self.writable = program.writable
        # What the writable buffers held when they were last read, which a time loop seldom does.
        self.images: dict[str, Bytes] = {}
        self._is_stale = False
        self._launchers: dict[int, Launcher] = {}

    def begin(self) -> None:
        self._is_stale = False
        for memory in self.program.memory.values():
            if memory.variable is not None:
                size = memory.size(self.numbers.size)
                buffer = self.target.device.variable(self.build, memory.variable, size)
                buffer.write(as_compiled(self.target, self.build, memory.variable, size))
                self.buffers[memory.name] = buffer

    def image(self, memory: Memory, state: State) -> Bytes:
        """The bytes that a buffer starts with."""
        return image_of(memory, state, self.numbers)

    def is_in_place(self, name: str) -> bool:
        """Whether the buffer is still as an earlier execution laid it out."""
        return False

    def place(self, memory: Memory, state: State) -> int:
        name = memory.name
        device = self.target.device
        if memory.texture:
            if name not in self.buffers:
                self.buffers[name] = device.texture(state[name], len(memory.shape), memory.texture)
            return self.buffers[name].address
        if memory.variable is not None:
            compiled = self.buffers[name].read(self.buffers[name].size)
            self.write(name, image_of(memory, state, self.numbers, compiled))
        elif name in self.writable or not self.is_in_place(name):
            self.write(name, self.image(memory, state))
        return self.buffers[name].address + guard_bytes(memory, self.numbers)

    def write(self, name: str, image: Bytes) -> None:
        if name not in self.buffers:
            self.buffers[name] = self.target.device.allocate(len(image))
        self.buffers[name].write(image.data)
        if name in self.writable:
            self.images[name] = image

    def launch(self, number: int, stage: Stage, addresses: Mapping[str, int]) -> Wrote:
        if self._is_stale:
            self.catch_up()
        seconds = self._timed(number, stage, addresses)
        before = {name: self.images[name] for name in stage.writes}
        after = {name: self.read(name) for name in stage.writes}
        self.images |= after
        return Wrote(before, after, seconds)

    def advance(self, number: int, stage: Stage, addresses: Mapping[str, int]) -> None:
        self._timed(number, stage, addresses)
        self._is_stale = True

    def end_step(self, swaps: Sequence[tuple[str, str]]) -> None:
        swap_names(self.buffers, swaps)
        swap_names(self.images, swaps)

    def catch_up(self) -> None:
        """Reads what the steps that were not scored have written."""
        self.images = {name: self.read(name) for name in self.images}
        self._is_stale = False

    def _timed(self, number: int, stage: Stage, addresses: Mapping[str, int]) -> float:
        arguments = [packed(each, addresses, self.numbers) for each in stage.arguments]
        shape = stage.launch
        if self.numbers.size:
            shape = shape.for_numbers_of(self.numbers.size, self.narrowest_bytes)
        return self.call(number, shape, arguments)

    def call(self, number: int, shape: Launch, arguments: Sequence[Packed]) -> float:
        """Runs the kernel of a stage, and gives the seconds that it took."""
        device = self.target.device
        if symbol := self.program.stages[number].symbol:
            words = (int.from_bytes(each.data, "little") for each in arguments)
            kernel = device.kernel(self.build.module, symbol)
            elapsed = device.stopwatch()
            kernel(1, *words)
        else:
            if number not in self._launchers:
                self._launchers[number] = device.launcher(self.build, number)
            elapsed = device.stopwatch()
            self._launchers[number](shape, self.order, arguments)
        return elapsed()

    def read(self, name: str) -> Bytes:
        image = np.empty(self.buffers[name].size, np.uint8)
        self.buffers[name].read_into(image.data)
        return image

    def leaves(self, images: Mapping[str, Bytes]) -> State:
        """The values in these images, by leaf."""
        found = State()
        for name, image in images.items():
            found |= leaves_of(self.program.memory[name], image, self.numbers)
        return found
