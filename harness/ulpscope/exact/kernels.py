"""The tasks that run kernels exactly: under mpmath, or where that is too slow, over balls."""

import ctypes
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ulpscope.build.cache import built
from ulpscope.build.recipe import Recipe
from ulpscope.exact.arithmetic import Arithmetic, TooCoarse, Undecided
from ulpscope.exact.exact_runs import (
    BALL,
    BOUNDED,
    MPMATH,
    PAIR,
    PRECISIONS,
    ExactRun,
    Part,
    ball_values,
    judged_values,
    ties_note,
)
from ulpscope.exact.handles import Handles, OutOfOperations
from ulpscope.exact.time_loops import FEW, share_done, unknown_share
from ulpscope.model.execute import Compiled, execute
from ulpscope.model.memory_image import Bytes, Numbers, guard_bytes, same_bits
from ulpscope.model.program import Program
from ulpscope.numbers.formats import Format
from ulpscope.numbers.functions.constants import Meaning
from ulpscope.numbers.reals import Reals, Values
from ulpscope.numbers.storage import layout_of
from ulpscope.targets.cpu import CPU
from ulpscope.targets.cpu_device import HostBuffer, check_shared_variables, launch_arguments
from ulpscope.targets.interface import Launch, Packed


def _pairs(values: Values) -> Values:
    reals = Reals.of(values)
    pairs = np.empty(values.shape, PAIR)
    pairs["high"] = reals.doubles()
    pairs["low"] = np.ldexp(reals.low, reals.exponent)
    return pairs


def _balls(values: Values) -> Values:
    reals = Reals.of(values)
    balls = np.zeros(values.shape, BALL)
    balls["high"] = 2 * reals.high
    balls["low"] = 2 * reals.low
    balls["exponent"] = np.where(np.isfinite(reals.high) & (reals.high != 0), reals.exponent - 1, 0)
    return balls


HANDLES, BALLS = Numbers(PAIR, _pairs), Numbers(BALL, _balls)


@dataclass(frozen=True, eq=False)
class ExactKernels:
    """The kernels of a reference, with their own types. They start from a subject's values."""

    judge: Recipe
    balls: Recipe
    literals: tuple[Meaning, ...]
    program: Program


class _Exact(Compiled):
    """Executes a reference on the host. Its functions are called `through` the arithmetic."""

    narrowest_bytes = 2

    def __init__(
        self, recipe: Recipe, program: Program, numbers: Numbers, through: Callable[..., None]
    ) -> None:
        super().__init__(CPU, built(recipe), program, numbers)
        self._library = ctypes.CDLL(str(self.build.module))
        self._through = through

    def begin(self) -> None:
        super().begin()
        self._through(self._library.ulpscope_begin)

    def write(self, name: str, image: Bytes) -> None:
        if name in self.buffers or name in self.writable:
            super().write(name, image)
        else:
            # An input is many times its usual size here, and is not worth a copy.
            self.buffers[name] = HostBuffer(image)

    def call(self, number: int, shape: Launch, arguments: Sequence[Packed]) -> float:
        words, pointers = launch_arguments(shape, self.order, arguments)
        self._through(self._library[f"ulpscope_kernel{number}"], words, pointers)
        check_shared_variables(words)
        return 0.0


def _plainly(function: Callable[..., object], *arguments: Any) -> None:
    function(*arguments)


class _OverBalls(_Exact):
    """With a `seed`, each number that is not exact is moved within its ball between the steps of a
    time loop, and the ball is forgotten. Seeds 1 and 2 make opposite moves.
    """

    def __init__(self, kernels: ExactKernels, seed: int = 0) -> None:
        super().__init__(kernels.balls, kernels.program, BALLS, _plainly)
        self.doubts = self._library.ulpscope_doubts
        self.doubts.restype = ctypes.c_int64
        self._side = ctypes.c_double((0, 1, -1)[seed])
        self._random = ctypes.c_uint64(1)

    def call(self, number: int, shape: Launch, arguments: Sequence[Packed]) -> float:
        # A launch that was abandoned has left nothing that the next could use.
        return 0.0 if self.doubts() < 0 else super().call(number, shape, arguments)

    def end_step(self, swaps: Sequence[tuple[str, str]]) -> None:
        for name in sorted(self.writable) if self._side.value else ():
            memory = self.program.memory[name]
            first = self.buffers[name].address + guard_bytes(memory, BALLS)
            stride = layout_of(memory.stored, BALLS.size).size
            for _, leaf, fmt in memory.leaves(BALLS.size):
                if not fmt.is_integer:
                    where = (first + leaf.offset, prod(memory.shape), stride, prod(leaf.shape))
                    self._library.ulpscope_perturb(
                        *map(ctypes.c_uint64, where), self._side, ctypes.byref(self._random)
                    )
        super().end_step(swaps)


def _run(executor: _Exact, part: Part) -> Iterator[dict[str, Values]]:
    """After each stage, the numbers of the leaves that it changed, or in a time loop of all."""
    program = executor.program
    executor.order = part.order
    state = part.start()
    buffers = (each for each in program.memory.values() if each.variable is None)
    blank = {key for each in buffers for key, _, _ in each.leaves()} - set(state)
    stages = execute(program, executor, state, part.stages)
    del state
    for wrote in stages:
        if program.loop:
            yield executor.leaves(wrote.after)
            continue
        before = executor.leaves(wrote.before)
        # A handle may be reused for another value, so one that looks the same counts as changed.
        yield {
            key: after
            for key, after in executor.leaves(wrote.after).items()
            if key in blank
            or not same_bits(before[key], after).all()
            or (after.dtype == PAIR and np.isnan(after["low"]).any())
        }
        blank -= set(before)


def by_mpmath(kernels: ExactKernels, part: Part, operations: int) -> ExactRun | None:
    """The exact run, or None if mpmath would have more than so many operations to do."""
    handles = Handles(kernels.literals)
    handles.allowance = operations
    for precision in PRECISIONS:
        arithmetic = Arithmetic(precision)
        handles.begin(arithmetic, [], 0)
        allowance = handles.allowance
        stages = []
        try:
            for each in _run(_Exact(kernels.judge, kernels.program, HANDLES, handles.call), part):
                stages.append({k: _exact_values(handles, arithmetic, v) for k, v in each.items()})
                if kernels.program.loop:
                    handles.foresee(share_done(len(stages), kernels.program), allowance)
            return ExactRun(stages, MPMATH)
        except TooCoarse:
            continue
        except OutOfOperations:
            return None
        except Undecided as error:
            return ExactRun([], MPMATH, problem=str(error) or "a value is beyond mpmath")
    return None


def _exact_values(handles: Handles, arithmetic: Arithmetic, numbers: Values) -> Reals:
    return (
        judged_values(handles, arithmetic, numbers) if numbers.dtype == PAIR else Reals.of(numbers)
    )


def by_balls(kernels: ExactKernels, part: Part) -> ExactRun:
    executor = _OverBalls(kernels)
    doubts = executor.doubts
    formats: Mapping[str, Format] = kernels.program.formats() | part.subject.formats()
    stages = []
    for each in _run(executor, part):
        if doubts() < 0:
            cause = (
                "a value is undefined, or beyond double-double. Raise judge_seconds to ask mpmath"
            )
            return ExactRun([], BOUNDED, problem=cause)
        stages.append({key: _ball_values(numbers, formats[key]) for key, numbers in each.items()})
    return ExactRun(stages, BOUNDED, ties_note(doubts()))


def loop_by_balls(kernels: ExactKernels, part: Part, seed: int) -> ExactRun:
    """One run of a time loop, for as long as it is of use. With no seed it keeps its bounds."""
    executor = _OverBalls(kernels, seed)
    formats = kernels.program.formats() | part.subject.formats()
    stages: list[dict[str, Reals]] = []
    ties = 0
    for each in _run(executor, part):
        values = {key: _ball_values(numbers, formats[key]) for key, numbers in each.items()}
        if executor.doubts() < 0 or (not seed and unknown_share(values.values()) > FEW):
            break
        ties = executor.doubts()
        stages.append(values)
    return ExactRun(stages, BOUNDED, ties_note(ties))


def _ball_values(balls: Values, fmt: Format) -> Reals:
    return ball_values(balls, fmt) if balls.dtype == BALL else Reals.of(balls)
