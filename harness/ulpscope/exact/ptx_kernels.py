"""The tasks that run kernels exactly from their PTX: under mpmath, or over balls on every core."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from ulpscope.build.toolchain import cores
from ulpscope.exact import exact_runs
from ulpscope.exact.arithmetic import Arithmetic, TooCoarse, Undecided
from ulpscope.exact.exact_runs import BOUNDED, MPMATH, PERTURBED, PRECISIONS, ExactRun, Mask, Part
from ulpscope.exact.handles import Handles, OutOfOperations
from ulpscope.exact.ptx_code import PtxKernels
from ulpscope.exact.ptx_memory import OnMachine
from ulpscope.exact.ptx_numbers import BallNumbers, JudgeNumbers, MachineNumbers, image_of
from ulpscope.exact.time_loops import FEW, share_done, unknown_share
from ulpscope.machine.codes import Event, Mark
from ulpscope.machine.engine import NO_LIMIT, Engine, Schedule
from ulpscope.machine.image import Image
from ulpscope.machine.records import SITE_BITS, mark_and_site, marked
from ulpscope.machine.remarks import cause_of, problem, remarks, stray_reads
from ulpscope.model.execute import execute
from ulpscope.model.program import Program
from ulpscope.numbers.reals import Reals

# One core takes this many steps in the time that mpmath takes over one operation.
_STEPS_AN_OPERATION = 500


def _image(kernels: PtxKernels) -> Image:
    return image_of(kernels.code, kernels.kernels, tuple(kernels.variables.values()))


class _TooLong(Exception):
    """The run has used up its steps."""


@dataclass(frozen=True)
class _Pass:
    """One run in one order. `poisons` has those of each leaf that has any, by stage."""

    run: ExactRun
    poisons: dict[tuple[int, str], np.ndarray]
    engine: Engine


def _run(kernels: PtxKernels, part: Part, numbers: MachineNumbers, how: Schedule) -> _Pass:
    engine = numbers.engine
    method = MPMATH if isinstance(numbers, JudgeNumbers) else BOUNDED
    formats = kernels.program.formats() | part.subject.formats()
    executor = OnMachine(numbers, kernels, how)
    stages = []
    poisons = {}
    is_loop = kernels.program.loop is not None
    allowance = numbers.handles.allowance if isinstance(numbers, JudgeNumbers) else 0
    for n, changes in enumerate(execute(kernels.program, executor, part.start(), part.stages)):
        if engine.found(Event.TOO_LONG):
            raise _TooLong
        if changes is None and is_loop and method == BOUNDED and engine.found(Event.UNKNOWN_BRANCH):
            break
        if changes is None:
            is_unable = bool(engine.found(Event.LACKING, Event.OUT_OF_NAMES))
            return _Pass(
                ExactRun([], method, problem=problem(engine), is_unable=is_unable), {}, engine
            )
        changed = {}
        for key, values, poison in changes:
            if isinstance(numbers, JudgeNumbers) and values.dtype.names:
                changed[key] = exact_runs.judged_values(numbers.handles, numbers.arithmetic, values)
            elif values.dtype.names:
                changed[key] = exact_runs.ball_values(values, formats[key])
            else:
                changed[key] = Reals.of(values)
            if poison.any():
                poisons[n, key] = poison
        if is_loop and isinstance(numbers, JudgeNumbers):
            numbers.handles.foresee(share_done(n + 1, kernels.program), allowance)
        if is_loop and isinstance(numbers, BallNumbers) and not numbers.seed:
            known = (
                v.where(_kinds(poisons[n, k]) != Mark.UNKNOWN) if (n, k) in poisons else v
                for k, v in changed.items()
            )
            if unknown_share(known) > FEW:
                break
        stages.append(changed)
    ties = exact_runs.ties_note(numbers.ties) if isinstance(numbers, BallNumbers) else ()
    run = ExactRun(
        stages, method, (*remarks(engine), *ties), stray_reads=tuple(stray_reads(engine))
    )
    return _Pass(run, poisons, engine)


def _kinds(poisons: np.ndarray) -> np.ndarray:
    return np.asarray(poisons >> SITE_BITS + 3)


def _without_value(values: Reals, mask: Mask, is_integer: bool) -> Reals:
    """A real is then NaN, as it is wherever there is no real answer."""
    if is_integer:
        return values.where(~mask)
    high = np.where(mask, np.nan, values.high)
    low = np.where(mask, 0, values.low)
    return Reals(
        high, low, np.where(mask, 0, values.exponent).astype(np.int32), values.known | mask
    )


def _garbage_branches(engine: Engine) -> list[int]:
    poisons = (each.other for each in engine.found(Event.POISONED_BRANCH))
    return [each for each in poisons if mark_and_site(each)[0] is not Mark.RACED]


def _merged(kernels: PtxKernels, part: Part, passes: list[_Pass]) -> ExactRun:
    """An element that is poisoned in either order, or differs between them, has no value."""
    first = passes[0]
    # A time loop may be lost sooner in one order.
    reached = min(len(each.run.stages) for each in passes)
    formats = kernels.program.formats()
    stages = [dict(each) for each in first.run.stages[:reached]]
    raced: dict[tuple[int, str], Mask] = {}
    causes: dict[tuple[int, str], str] = {}

    def spoil(place: tuple[int, str], mask: Mask, kind: Mark, cause: str) -> None:
        n, key = place
        if n >= len(stages) or key not in stages[n] or not mask.any():
            return
        if kind is Mark.RACED:
            raced[place] = raced.get(place, False) | mask
        if kind in (Mark.RACED, Mark.UNKNOWN):
            stages[n][key] = stages[n][key].where(~mask)
        else:
            stages[n][key] = _without_value(stages[n][key], mask, formats[key].is_integer)
        if cause:
            causes.setdefault(place, cause)

    for each in passes:
        for place, poisons in each.poisons.items():
            # What was never written is not the contrary order's to speak of.
            spoil(place, (poisons == marked(Mark.UNSET)) & (each is first), Mark.UNSET, "")
            for kind in (Mark.RACED, Mark.UNSET, Mark.OUTSIDE, Mark.ABSENT, Mark.UNKNOWN):
                if (mask := (_kinds(poisons) == kind) & (poisons != marked(Mark.UNSET))).any():
                    spoil(place, mask, kind, cause_of(each.engine, int(poisons[mask][0])))
    if len(passes) > 1:
        so_far = replace(first.run, stages=stages)
        garbage = _garbage_branches(first.engine)
        races = first.engine.found(Event.RACE)
        for place, mask in exact_runs.differences(
            so_far, passes[1].run, kernels.program, part.start
        ).items():
            mask &= (
                ~np.isnan(stages[place[0]][place[1]].high) if place[1] in stages[place[0]] else True
            )
            if garbage and not races:
                spoil(place, mask, Mark.UNSET, f"a branch on {cause_of(first.engine, garbage[0])}")
            else:
                cause = cause_of(first.engine, marked(Mark.RACED, races[0].site)) if races else ""
                spoil(place, mask, Mark.RACED, cause)
    return replace(first.run, stages=stages, raced=raced, causes=causes)


def _in_both_orders(
    kernels: PtxKernels,
    part: Part,
    start: Callable[[], MachineNumbers],
    how: Schedule,
    signs: tuple[Event, ...] = (Event.RACE, Event.ATOMIC, Event.POISONED_BRANCH),
) -> ExactRun:
    """The contrary order is run only after `signs` that it could give something else."""
    first = _run(kernels, part, start(), how)
    engine = first.engine
    if how.workers > 1 and (first.run.problem or engine.found(Event.RACE)):
        # Which of two racing blocks comes first must not be left to the host's threads.
        return _in_both_orders(kernels, part, start, replace(how, workers=1), signs)
    if first.run.problem:
        return first.run
    passes = [first]
    if engine.found(*signs):
        # A block that waits for an earlier one would now wait for ever.
        contrary = replace(how, contrary=True, most_steps=4 * engine.steps + 10**7)
        with suppress(_TooLong):
            passes.append(_run(kernels, part, start(), contrary))
        if len(passes) == 1 or passes[1].run.problem:
            found = _merged(kernels, part, passes[:1])
            doubts = [
                f"a branch rests on {cause_of(engine, each)}"
                for each in _garbage_branches(engine)[:1]
            ]
            return replace(found, stray_reads=(*found.stray_reads, *doubts))
    return _merged(kernels, part, passes)


def by_mpmath(kernels: PtxKernels, part: Part, operations: int) -> ExactRun | None:
    """The exact run, or None if it would take as long as so many operations of mpmath."""
    image = _image(kernels)
    how = Schedule(most_steps=operations * _STEPS_AN_OPERATION)
    handles = Handles([], rounds=True)
    left = operations
    for precision in PRECISIONS:

        def start(precision: int = precision, left: int = left) -> MachineNumbers:
            handles.allowance = left
            return JudgeNumbers(kernels.code, image, handles, Arithmetic(precision))

        try:
            return _in_both_orders(kernels, part, start, how)
        except TooCoarse:
            left = handles.allowance
        except (OutOfOperations, _TooLong):
            return None
        except Undecided as error:
            return ExactRun([], MPMATH, problem=str(error) or "a value is beyond mpmath")
    return None


def _unknown_share(run: ExactRun) -> float:
    if run.problem:
        return 1
    raced = run.raced or {}
    masks = [
        ~v.known & ~raced.get((n, k), np.False_)
        for n, each in enumerate(run.stages)
        for k, v in each.items()
        if v.known.size
    ]
    return max((mask.sum() / prod(mask.shape) for mask in masks), default=0)


def _agreed(
    one: ExactRun, other: ExactRun, part: Part, program: Program
) -> Iterator[dict[str, Reals]]:
    formats = program.formats() | part.subject.formats()
    for own, theirs in zip(one.stages, other.stages, strict=True):
        yield {
            key: values.where(
                theirs[key].known
                & ~exact_runs.apart(values, theirs[key], formats[key], exact_runs.AGREED_BITS)
            )
            if key in theirs
            else values.where(np.zeros_like(values.known))
            for key, values in own.items()
        }


def loop_by_balls(kernels: PtxKernels, part: Part, seed: int) -> ExactRun:
    """One run of a time loop, for as long as it is of use. With no seed it keeps its bounds."""
    image = _image(kernels)
    how = Schedule(cores(), most_steps=NO_LIMIT)
    start = partial(BallNumbers, kernels.code, image, seed)
    if seed:
        # Another order is perturbed otherwise, and in a chaotic system that would pass for a race.
        return _in_both_orders(kernels, part, start, how, (Event.RACE, Event.POISONED_BRANCH))
    return _in_both_orders(kernels, part, start, how)


def by_balls(kernels: PtxKernels, part: Part) -> ExactRun:
    image = _image(kernels)
    how = Schedule(cores(), most_steps=NO_LIMIT)
    engines: list[Engine] = []

    def run(seed: int) -> ExactRun:
        def start() -> MachineNumbers:
            numbers = BallNumbers(kernels.code, image, seed)
            engines[:] = [numbers.engine]
            return numbers

        return _in_both_orders(kernels, part, start, how)

    bounded = run(0)
    is_fault = bounded.problem and not engines[0].found(Event.UNKNOWN_BRANCH)
    if is_fault or _unknown_share(bounded) <= FEW:
        return bounded
    one = run(1)
    other = run(2)
    if one.problem or other.problem:
        return bounded
    perturbed = replace(
        one, stages=list(_agreed(one, other, part, kernels.program)), method=PERTURBED
    )
    return perturbed if _unknown_share(perturbed) < _unknown_share(bounded) else bounded
