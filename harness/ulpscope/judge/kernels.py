"""The tasks that run kernels exactly: under mpmath, or where that is too slow, over balls."""

import ctypes
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import mpmath
import numpy as np

from ulpscope.arrays.reals import Reals, Values, split
from ulpscope.build.cache import built
from ulpscope.build.recipe import Recipe
from ulpscope.functions.constants import Meaning
from ulpscope.inputs.memory_image import (
    Numbers,
    guard_bytes,
    image_of,
    leaves_of,
    packed,
    same_bits,
)
from ulpscope.inputs.program import Program, State
from ulpscope.judge.arithmetic import Arithmetic, TooCoarse, Undecided
from ulpscope.judge.exact import certain
from ulpscope.judge.machine import Machine, OutOfOperations
from ulpscope.numbers.formats import Format
from ulpscope.numbers.storage import layout_of
from ulpscope.targets.cpu import Cpu, check_shared_variables, launch_arguments
from ulpscope.targets.interface import as_compiled

# A whole kernel is too dear to try at each precision. The second is the least that settles ties.
_PRECISIONS = (112, 1024, 2304, 4608)
# A ball is known if it is narrower than 2^-16 ulp.
_SPARE_BITS = 16
_PAIR = np.dtype([("high", "f8"), ("low", "f8")])
_BALL = np.dtype(
    [("high", "f8"), ("low", "f8"), ("exponent", "i8"), ("radius", "f8"), ("radius_exponent", "i8")]
)


def _pairs(values: Values) -> Values:
    reals, pairs = Reals.of(values), np.empty(values.shape, _PAIR)
    pairs["high"], pairs["low"] = reals.doubles(), np.ldexp(reals.low, reals.exponent)
    return pairs


def _balls(values: Values) -> Values:
    reals, balls = Reals.of(values), np.zeros(values.shape, _BALL)
    balls["high"], balls["low"] = 2 * reals.high, 2 * reals.low
    balls["exponent"] = np.where(np.isfinite(reals.high) & (reals.high != 0), reals.exponent - 1, 0)
    return balls


HANDLES, BALLS = Numbers(_PAIR, _pairs), Numbers(_BALL, _balls)


@dataclass(frozen=True, eq=False)
class ExactKernels:
    """The kernels of a reference, with their own types. They start from a subject's values."""

    judge: Recipe
    balls: Recipe
    literals: tuple[Meaning, ...]
    program: Program


@dataclass(frozen=True)
class ExactRun:
    """For each stage that was run, the leaves that it changed. With a `problem`, none is known."""

    stages: list[dict[str, Reals]]
    method: str
    note: str = ""
    problem: str = ""


@dataclass(frozen=True, eq=False)
class Part:
    """Some stages of `subject`, in one order of threads, after `state` has replaced its values."""

    subject: Program
    state: State
    stages: range
    order: int = 0


def _run(
    recipe: Recipe, program: Program, part: Part, numbers: Numbers, call: Callable[..., None]
) -> Iterator[dict[str, Values]]:
    """After each stage, the numbers of the leaves that it changed."""
    build, state = built(recipe), part.subject.initial() | part.state
    library = ctypes.CDLL(str(build.module))
    sizes = {
        m.variable: layout_of(m.stored, numbers.size).size
        for m in program.memory.values()
        if m.variable is not None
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
        launch = stage.launch.for_numbers_of(numbers.size)
        words, pointers = launch_arguments(launch, part.order, arguments)
        call(library[f"ulpscope_kernel{n}"], words, pointers)
        check_shared_variables(words)
        # A handle may be reused for another value, so one that looks the same counts as changed.
        yield {
            key: after
            for key, after in writable().items()
            if key in blank
            or not same_bits(before[key], after).all()
            or (after.dtype == _PAIR and np.isnan(after["low"]).any())
        }
        blank -= set(before)


def by_mpmath(kernels: ExactKernels, part: Part, operations: int) -> ExactRun | None:
    """None if mpmath would have more than so many operations to do."""
    machine = Machine(kernels.literals)
    machine.allowance = operations
    for precision in _PRECISIONS:
        arithmetic = Arithmetic(precision)
        machine.begin(arithmetic, [], 0)
        exact = partial(_exact_values, machine, arithmetic)
        try:
            stages = _run(kernels.judge, kernels.program, part, HANDLES, machine.call)
            return ExactRun([{k: exact(v) for k, v in each.items()} for each in stages], "mpmath")
        except TooCoarse:
            continue
        except OutOfOperations:
            return None
        except Undecided as error:
            return ExactRun([], "mpmath", problem=str(error) or "a value is beyond mpmath")
    return None


def _exact_values(machine: Machine, arithmetic: Arithmetic, numbers: Values) -> Reals:
    if numbers.dtype != _PAIR:
        return Reals.of(numbers)
    high, low, exponent = numbers["high"], numbers["low"], np.zeros(numbers.shape, np.int32)
    for place in zip(*np.nonzero(np.isnan(low)), strict=True):
        value = certain(arithmetic, machine.value(high[place], low[place]))
        number = value if isinstance(value, float) else mpmath.mp.make_mpf(value[1])
        high[place], low[place], exponent[place], _ = split(number)
    return Reals.of_pairs(high, low, exponent)


def by_balls(kernels: ExactKernels, part: Part) -> ExactRun:
    doubts = ctypes.CDLL(str(built(kernels.balls).module)).ulpscope_doubts
    doubts.restype = ctypes.c_int64
    formats: Mapping[str, Format] = kernels.program.formats() | part.subject.formats()
    method, stages = "double-double with error bounds", []

    def call(function: Callable[..., object], *arguments: Any) -> None:
        function(*arguments)

    for each in _run(kernels.balls, kernels.program, part, BALLS, call):
        if doubts() < 0:
            cause = (
                "a value is undefined, or beyond double-double. Raise judge_seconds to ask mpmath"
            )
            return ExactRun([], method, problem=cause)
        stages.append({key: _ball_values(numbers, formats[key]) for key, numbers in each.items()})
    ties = (
        f"{doubts():,} comparisons or roundings within 2^-70 of their edge were taken to lie on it"
    )
    return ExactRun(stages, method, ties * (doubts() > 0))


def _ball_values(balls: Values, fmt: Format) -> Reals:
    if balls.dtype != _BALL:
        return Reals.of(balls)
    # The exponents are ints, followed by padding.
    exponent, radius_exponent = (
        balls[name].astype(np.int32) for name in ("exponent", "radius_exponent")
    )
    high, radius = balls["high"], balls["radius"]
    overflowed = np.isinf(high) & (radius != 0)
    unit = (
        0
        if fmt.is_integer
        else np.maximum(np.where(high == 0, fmt.emin, exponent), fmt.emin) - fmt.precision
    )
    narrow = (radius == 0) | (np.isfinite(radius) & (radius_exponent < unit - _SPARE_BITS))
    too_large = overflowed & (radius_exponent > (64 if fmt.is_integer else fmt.emax))
    return Reals.of_pairs(high, balls["low"], exponent).where(
        np.where(overflowed, too_large, narrow)
    )
