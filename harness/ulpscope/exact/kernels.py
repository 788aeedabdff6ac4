"""The tasks that run kernels exactly: under mpmath, or where that is too slow, over balls."""

import ctypes
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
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
from ulpscope.model.execute import Compiled, execute
from ulpscope.model.memory_image import Bytes, Numbers, same_bits
from ulpscope.model.program import Program
from ulpscope.numbers.formats import Format
from ulpscope.numbers.functions.constants import Meaning
from ulpscope.numbers.reals import Reals, Values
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


def _run(
    recipe: Recipe, program: Program, part: Part, numbers: Numbers, call: Callable[..., None]
) -> Iterator[dict[str, Values]]:
    """After each stage, the numbers of the leaves that it changed."""
    executor = _Exact(recipe, program, numbers, call)
    executor.order = part.order
    state = part.start()
    buffers = (each for each in program.memory.values() if each.variable is None)
    blank = {key for each in buffers for key, _, _ in each.leaves()} - set(state)
    stages = execute(program, executor, state, part.stages)
    del state
    for wrote in stages:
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
        exact = partial(_exact_values, handles, arithmetic)
        try:
            stages = _run(kernels.judge, kernels.program, part, HANDLES, handles.call)
            return ExactRun([{k: exact(v) for k, v in each.items()} for each in stages], MPMATH)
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
    doubts = ctypes.CDLL(str(built(kernels.balls).module)).ulpscope_doubts
    doubts.restype = ctypes.c_int64
    formats: Mapping[str, Format] = kernels.program.formats() | part.subject.formats()
    stages = []

    def call(function: Callable[..., object], *arguments: Any) -> None:
        function(*arguments)

    for each in _run(kernels.balls, kernels.program, part, BALLS, call):
        if doubts() < 0:
            cause = (
                "a value is undefined, or beyond double-double. Raise judge_seconds to ask mpmath"
            )
            return ExactRun([], BOUNDED, problem=cause)
        stages.append({key: _ball_values(numbers, formats[key]) for key, numbers in each.items()})
    return ExactRun(stages, BOUNDED, ties_note(doubts()))


def _ball_values(balls: Values, fmt: Format) -> Reals:
    return ball_values(balls, fmt) if balls.dtype == BALL else Reals.of(balls)
