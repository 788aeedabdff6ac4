"""The tasks that run kernels exactly: under mpmath, or where that is too slow, over balls."""

import ctypes
from collections.abc import Callable, Iterator, Mapping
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
from ulpscope.model.memory_image import (
    Numbers,
    guard_bytes,
    image_of,
    leaves_of,
    packed,
    same_bits,
)
from ulpscope.model.program import Program
from ulpscope.numbers.formats import Format
from ulpscope.numbers.functions.constants import Meaning
from ulpscope.numbers.reals import Reals, Values
from ulpscope.targets.cpu import Cpu, check_shared_variables, launch_arguments
from ulpscope.targets.interface import as_compiled


def _pairs(values: Values) -> Values:
    reals, pairs = Reals.of(values), np.empty(values.shape, PAIR)
    pairs["high"], pairs["low"] = reals.doubles(), np.ldexp(reals.low, reals.exponent)
    return pairs


def _balls(values: Values) -> Values:
    reals, balls = Reals.of(values), np.zeros(values.shape, BALL)
    balls["high"], balls["low"] = 2 * reals.high, 2 * reals.low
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


def _run(
    recipe: Recipe, program: Program, part: Part, numbers: Numbers, call: Callable[..., None]
) -> Iterator[dict[str, Values]]:
    """After each stage, the numbers of the leaves that it changed."""
    build, state = built(recipe), part.start()
    library = ctypes.CDLL(str(build.module))
    sizes = {
        m.variable: m.size(numbers.size) for m in program.memory.values() if m.variable is not None
    }
    for variable, size in sizes.items():
        Cpu().variable(build, variable, size).write(as_compiled("cpu", build, variable, size))
    call(library.ulpscope_begin)
    stages = [program.stages[n] for n in part.stages]
    used = {leaf for s in stages for a in s.arguments for leaf in a.leaves if isinstance(leaf, str)}
    images, addresses = {}, {}
    for name, memory in program.memory.items():
        if memory.variable is not None:
            place = Cpu().variable(build, memory.variable, sizes[memory.variable])
            place.write(image_of(memory, state, numbers, place.read(place.size)).data)
            images[name] = place.array
        elif name in used:
            images[name] = image_of(memory, state, numbers)
            addresses[name] = images[name].ctypes.data + guard_bytes(memory, numbers)
    blank = {
        key for m in program.memory.values() if m.variable is None for key, _, _ in m.leaves()
    } - set(state)
    del state
    for n, stage in zip(part.stages, stages, strict=True):

        def writable(names: tuple[str, ...] = stage.writes) -> dict[str, Values]:
            every = (leaves_of(program.memory[name], images[name], numbers) for name in names)
            return {key: values for each in every for key, values in each.items()}

        before, arguments = writable(), [packed(e, addresses, numbers) for e in stage.arguments]
        launch = stage.launch.for_numbers_of(numbers.size, narrowest=2)
        words, pointers = launch_arguments(launch, part.order, arguments)
        call(library[f"ulpscope_kernel{n}"], words, pointers)
        check_shared_variables(words)
        # A handle may be reused for another value, so one that looks the same counts as changed.
        yield {
            key: after
            for key, after in writable().items()
            if key in blank
            or not same_bits(before[key], after).all()
            or (after.dtype == PAIR and np.isnan(after["low"]).any())
        }
        blank -= set(before)


def by_mpmath(kernels: ExactKernels, part: Part, operations: int) -> ExactRun | None:
    """None if mpmath would have more than so many operations to do."""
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
    method, stages = BOUNDED, []

    def call(function: Callable[..., object], *arguments: Any) -> None:
        function(*arguments)

    for each in _run(kernels.balls, kernels.program, part, BALLS, call):
        if doubts() < 0:
            cause = (
                "a value is undefined, or beyond double-double. Raise judge_seconds to ask mpmath"
            )
            return ExactRun([], method, problem=cause)
        stages.append({key: _ball_values(numbers, formats[key]) for key, numbers in each.items()})
    return ExactRun(stages, method, ties_note(doubts()))


def _ball_values(balls: Values, fmt: Format) -> Reals:
    return ball_values(balls, fmt) if balls.dtype == BALL else Reals.of(balls)
