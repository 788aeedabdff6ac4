"""What an exact run of kernels gives, whichever way it was made."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import mpmath
import numpy as np
from numpy.typing import NDArray

from ulpscope.exact.arithmetic import Arithmetic, certain
from ulpscope.exact.handles import Handles
from ulpscope.model.program import Program, State
from ulpscope.numbers.array_measures import differing
from ulpscope.numbers.formats import DOUBLE, Format
from ulpscope.numbers.reals import Reals, Values, split

Mask = NDArray[np.bool_]
MPMATH, BOUNDED = "mpmath", "double-double with error bounds"
PERTURBED = "double-double, by two perturbed runs that agree"
# The Number of numbers/handle.h, and that of numbers/ball.h.
PAIR = np.dtype([("high", "f8"), ("low", "f8")])
BALL = np.dtype(
    [("high", "f8"), ("low", "f8"), ("exponent", "i8"), ("radius", "f8"), ("radius_exponent", "i8")]
)
# A whole kernel is too dear to try at each precision. The second is the least that settles ties.
PRECISIONS = (112, 1024, 2304, 4608)
# A ball is known if it is narrower than 2^-16 ulp.
SPARE_BITS = 16
# Two perturbed runs must agree this well. Each may be off by more than their gap, though seldom by
# much.
AGREED_BITS = SPARE_BITS + 8
# The judge's answers that differ by more, relatively, are not the same answer.
_SAME = 2.0**-60


@dataclass(frozen=True)
class ExactRun:
    """For each stage that was run, the leaves that it changed. With a `problem`, none is known.

    `raced` marks, by stage and leaf, the elements that depend on the order of threads. It is None
    where that was not tested. `causes` says likewise why elements have no value. A run that
    `is_unable` has a problem that is its own, and no fault of the kernel's. `notes` speak of the
    answers, and `stray_reads` of the kernel. The `check_notes` are those of the `notes` that speak
    of the machine's check.
    """

    stages: list[dict[str, Reals]]
    method: str
    notes: tuple[str, ...] = ()
    problem: str = ""
    raced: dict[tuple[int, str], Mask] | None = None
    causes: dict[tuple[int, str], str] = field(default_factory=dict)
    stray_reads: tuple[str, ...] = ()
    is_unable: bool = False
    check_notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Part:
    """Some stages of `subject`, in one order of threads, after `state` has replaced its values.

    One that `is_large` is known to be too much for mpmath.
    """

    subject: Program
    state: State
    stages: range
    order: int = 0
    is_large: bool = False

    def start(self) -> State:
        return self.subject.initial() | self.state


def ties_note(count: int) -> tuple[str, ...]:
    note = f"{count:,} comparisons or roundings within 2^-70 of their edge were taken to lie on it"
    return (note,) if count > 0 else ()


def judged_values(handles: Handles, arithmetic: Arithmetic, pairs: Values) -> Reals:
    high = pairs["high"]
    low = pairs["low"]
    exponent = np.zeros(pairs.shape, np.int32)
    for place in zip(*np.nonzero(np.isnan(low)), strict=True):
        value = certain(arithmetic, handles.value(high[place], low[place]))
        number = value if isinstance(value, float) else mpmath.mp.make_mpf(value[1])
        high[place], low[place], exponent[place], _ = split(number)
    return Reals.of_pairs(high, low, exponent)


def _ulp_exponents(high: Values, exponent: Values, fmt: Format) -> Values | int:
    """The exponent of half an ulp at high * 2^exponent, with |high| in [1, 2)."""
    if fmt.is_integer:
        return 0
    return np.maximum(np.where(high == 0, fmt.emin, exponent), fmt.emin) - fmt.precision


def ball_values(balls: Values, fmt: Format) -> Reals:
    # The exponents are ints, followed by padding.
    exponent, radius_exponent = (
        balls[name].astype(np.int32) for name in ("exponent", "radius_exponent")
    )
    high = balls["high"]
    radius = balls["radius"]
    overflowed = np.isinf(high) & (radius != 0)
    unit = _ulp_exponents(high, exponent, fmt)
    narrow = (radius == 0) | (np.isfinite(radius) & (radius_exponent < unit - SPARE_BITS))
    too_large = overflowed & (radius_exponent > (64 if fmt.is_integer else fmt.emax))
    return Reals.of_pairs(high, balls["low"], exponent).where(
        np.where(overflowed, too_large, narrow)
    )


def apart(one: Reals, other: Reals, fmt: Format, bits: int | None = SPARE_BITS - 2) -> Mask:
    """Where both are known, and differ by over 2^-bits ulp, or with None by over _SAME."""
    finite = np.isfinite(one.high) & np.isfinite(other.high)
    if bits is None:
        far = (
            np.abs(one.minus(other, np.where(one.high == 0, other.exponent, one.exponent))) > _SAME
        )
    else:
        far = np.abs(one.minus(other, _ulp_exponents(one.high, one.exponent - 1, fmt) - bits)) > 1
        # A ball that has overflowed stands for any value beyond the format.
        beyond = [
            np.isinf(e.high) | (e.exponent > (64 if fmt.is_integer else fmt.emax + 1))
            for e in (one, other)
        ]
        finite |= beyond[0] & beyond[1] & (one.high * other.high > 0)
    return np.asarray(
        one.known & other.known & np.where(finite, far, differing(one.high, other.high))
    )


def differences(
    one: ExactRun, other: ExactRun, program: Program, start: Callable[[], State]
) -> dict[tuple[int, str], Mask]:
    """Where two runs differ, by stage and leaf. An unchanged leaf is as it was at the `start`."""
    formats = program.formats()
    found = {}
    start = cache(start)
    bits = None if one.method == other.method == MPMATH else SPARE_BITS - 2
    latest: tuple[dict[str, Reals], ...] = ({}, {})
    # A time loop's runs may end at different steps.
    for n, both in enumerate(zip(one.stages, other.stages, strict=program.loop is None)):
        for own, changes in zip(latest, both, strict=True):
            own |= changes
        for key in both[0] | both[1]:
            if all(key in own for own in latest) or key in start():
                a, b = (
                    own[key] if key in own else Reals.of(np.asarray(start()[key])) for own in latest
                )
                found[n, key] = apart(a, b.reshape(a.high.shape), formats.get(key, DOUBLE), bits)
    return {key: mask for key, mask in found.items() if mask.any()}


def with_other_order(
    forward: ExactRun, backward: ExactRun, program: Program, start: Callable[[], State]
) -> ExactRun:
    if forward.problem or backward.problem:
        return forward
    return replace(forward, raced=differences(forward, backward, program, start))
