"""The exact answers of a time loop, however its error bounds grow.

A loop's ExactRun has an entry for each stage of each scored step, with all that the stage may
write. It ends early where the exact answer is lost.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ulpscope.exact.exact_runs import PERTURBED, SPARE_BITS, ExactRun, apart
from ulpscope.model.program import Program
from ulpscope.numbers.formats import Format
from ulpscope.numbers.reals import Reals

T = TypeVar("T")

# Bounds that leave more than this share of the results unknown are taken to have grown too fast.
FEW = 0.01
# The runs are moved by far more than they round, so their gap is mostly well above their error.
_AGREED_BITS = SPARE_BITS + 4
# Runs that began 2^-100 apart and are now this far apart, beside their largest value, have
# separated. If they agree again later, that is chance: both may have settled in the wrong place.
_SEPARATED = 2.0**-30


def unknown_share(leaves: Iterable[Reals]) -> float:
    return max((1 - each.known.mean() for each in leaves), default=0)


def steps_reached(run: ExactRun, program: Program) -> int:
    """How many of the scored steps it has."""
    return len(run.stages) // len(program.stages)


def share_done(entries: int, program: Program) -> float:
    """The share of its steps that a loop has begun, once it has given so many entries."""
    assert program.loop is not None
    return program.loop.scored[(entries - 1) // len(program.stages)] / program.loop.steps


def part_of(run: ExactRun, entries: range) -> ExactRun:
    def moved(marks: Mapping[tuple[int, str], T]) -> dict[tuple[int, str], T]:
        return {(n - entries.start, key): v for (n, key), v in marks.items() if n in entries}

    return replace(
        run,
        stages=run.stages[entries.start : entries.stop],
        raced=None if run.raced is None else moved(run.raced),
        causes=moved(run.causes),
    )


def at_step(run: ExactRun, program: Program, index: int) -> ExactRun:
    """One of the scored steps, as a run of its stages."""
    assert program.loop is not None
    count = len(program.stages)
    reached = steps_reached(run, program)
    if run.problem or index < reached:
        return part_of(run, range(index * count, (index + 1) * count))
    lost = program.loop.scored[reached]
    cause = (
        f"the exact answer is lost by step {lost:,}, where 100 bits no longer settle it. A larger "
        "judge_seconds lets mpmath try thousands of bits"
    )
    return ExactRun([], run.method, run.notes, cause, stray_reads=run.stray_reads)


def _have_separated(one: Mapping[str, Reals], other: Mapping[str, Reals]) -> bool:
    both = {
        key: v.known & other[key].known & np.isfinite(v.high) & np.isfinite(other[key].high)
        for key, v in one.items()
    }
    exponents = (v.exponent[both[key] & (v.high != 0)] for key, v in one.items())
    top = max((int(each.max()) for each in exponents if each.size), default=0)
    return any(
        (np.abs(v.minus(other[key], top))[both[key]] > _SEPARATED).any() for key, v in one.items()
    )


def _agreed(
    one: ExactRun, other: ExactRun, program: Program, formats: Mapping[str, Format]
) -> ExactRun:
    stages = []
    for own, theirs in zip(one.stages, other.stages, strict=False):
        if _have_separated({k: v for k, v in own.items() if not formats[k].is_integer}, theirs):
            break
        stages.append(
            {
                key: v.where(theirs[key].known & ~apart(v, theirs[key], formats[key], _AGREED_BITS))
                for key, v in own.items()
            }
        )
    whole_steps = range(len(stages) - len(stages) % len(program.stages))
    return part_of(replace(one, stages=stages, method=PERTURBED), whole_steps)


def _unknown(run: ExactRun) -> int:
    """How many elements lack a value, other than for a race."""
    raced = run.raced or {}
    entries = ((n, key, v) for n, each in enumerate(run.stages) for key, v in each.items())
    return sum(int((~v.known & ~raced.get((n, key), np.False_)).sum()) for n, key, v in entries)


def over_balls(
    runs: Callable[[list[int]], list[ExactRun]], program: Program, formats: Mapping[str, Format]
) -> ExactRun:
    """`runs` gives a run for each seed: with bounds for 0, and perturbed for 1 and 2."""
    assert program.loop is not None
    (bounded,) = runs([0])
    is_whole = steps_reached(bounded, program) == len(program.loop.scored)
    if bounded.problem or (is_whole and not _unknown(bounded)):
        return bounded
    one, other = runs([1, 2])
    if one.problem or other.problem:
        return one if one.problem else other
    if bounded.raced and not one.raced:
        # Only the bounded run takes atomics in both orders.
        return bounded
    perturbed = _agreed(one, other, program, formats)
    return max(bounded, perturbed, key=lambda run: (steps_reached(run, program), -_unknown(run)))
