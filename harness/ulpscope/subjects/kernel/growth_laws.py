"""Which law, if any, an error follows as the steps go on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

# A relative error of this size leaves no decimal digit.
NO_DIGIT = 0.1
_LEAST_POINTS = 5
# A power must hold over a tenfold range of steps. The scored steps may fall a little short of it.
_LEAST_SPAN = 8
# The root mean square of ln(error / fit) that a power may leave, and how far the exponents of the
# two halves of its range may differ.
_SCATTER, _BEND = 0.25, 0.35
# A law is said to hold from an earlier step only where it fits this well.
_CLOSE = 0.1
# Over a hundredfold range of steps, a trend shows through this much, as that of a wave's error.
_WIDE_SCATTER = 0.4
# How far an exponent may be from 0, 1/2 or 1 and go by that name.
_NEAR = 0.15
# An exponential must multiply the error so many times, and stay this near, beside all its rise.
_LEAST_RISE, _EXPONENTIAL_SCATTER = 30, 0.15


class Shape(Enum):
    LEVEL = "level"
    FALLS = "falls"
    ROOT = "root"
    LINEAR = "linear"
    POWER = "power"
    EXPONENTIAL = "exponential"


@dataclass(frozen=True)
class Law:
    """It holds from the step `first` to `last`.

    `rate` is the exponent of a power of the step, or what one step adds to ln(error).
    """

    shape: Shape
    first: int
    last: int
    rate: float

    def reaches(self, goal: float, error: float) -> float:
        """The step at which the `error` of its last step would have grown to the `goal`."""
        rise = math.log(goal / error)
        if self.shape is Shape.EXPONENTIAL:
            return self.last + rise / self.rate
        if self.shape in (Shape.LEVEL, Shape.FALLS):
            return math.inf
        return self.last * math.exp(min(rise / self.rate, 700))


def _line(x: Doubles, y: Doubles) -> tuple[float, float]:
    """The slope of the least-squares line, and the root mean square of what it leaves."""
    x = x - x.mean()
    y = y - y.mean()
    slope = float(x @ y / (x @ x))
    return slope, float(np.sqrt(np.mean(np.square(y - slope * x))))


def _exponential(steps: Doubles, logs: Doubles) -> Law | None:
    rate, scatter = _line(steps, logs)
    _, as_power = _line(np.log(steps), logs)
    rise = rate * (steps[-1] - steps[0])
    fits = rise > math.log(_LEAST_RISE) and scatter < _EXPONENTIAL_SCATTER * rise
    # Over a short range the two can hardly be told apart, but rounding gives no power so steep.
    is_steep = rise > 5 * math.log(steps[-1] / steps[0])
    if fits and (scatter < 0.6 * as_power or (is_steep and scatter < 1.5 * as_power)):
        return Law(Shape.EXPONENTIAL, int(steps[0]), int(steps[-1]), rate)
    return None


def _power(steps: Doubles, logs: Doubles, most_scatter: float = _SCATTER) -> Law | None:
    x = np.log(steps)
    exponent, scatter = _line(x, logs)
    half = len(x) // 2
    early, late = (_line(x[part], logs[part])[0] for part in (slice(half + 1), slice(half, None)))
    if scatter > most_scatter or abs(early - late) > _BEND * max(abs(exponent), 1):
        return None
    named = {0: Shape.LEVEL, 0.5: Shape.ROOT, 1: Shape.LINEAR}
    other = Shape.POWER if exponent > 0 else Shape.FALLS
    shape = next((each for at, each in named.items() if abs(exponent - at) <= _NEAR), other)
    return Law(shape, int(steps[0]), int(steps[-1]), exponent)


def law_of(scored: Sequence[int], errors: Sequence[float]) -> Law | None:
    """The law that the errors follow up to the last of them, if they show one. All are positive."""
    steps = np.array(scored, np.float64)
    logs = np.log(np.array(errors, np.float64))

    def ending(span: float) -> tuple[Doubles, Doubles] | None:
        first = min(int(np.searchsorted(steps, steps[-1] / span)), len(steps) - _LEAST_POINTS)
        return (steps[first:], logs[first:]) if first >= 0 else None

    if len(steps) < _LEAST_POINTS:
        return None
    for span in (10, 3):
        if (part := ending(span)) and (law := _exponential(*part)):
            return law
    decade = ending(10)
    if decade and steps[-1] >= _LEAST_SPAN * decade[0][0] and (law := _power(*decade)):
        for span in (1000, 300, 100, 30):
            wider = (part := ending(span)) and _power(*part, _CLOSE)
            if wider and wider.shape is law.shape and abs(wider.rate - law.rate) < _NEAR / 2:
                return wider
        return law
    part = ending(3)
    if part and steps[-1] >= 2.5 * part[0][0] and np.ptp(part[1]) < math.log(1.15):
        return Law(Shape.LEVEL, int(part[0][0]), int(steps[-1]), 0)
    part = ending(1000)
    if part and steps[-1] >= 100 * part[0][0] and (law := _power(*part, _WIDE_SCATTER)):
        # A recent turn must not be lost among the many early steps.
        recent = decade and _line(np.log(decade[0]), decade[1])[0]
        if recent is not None and law.shape is not Shape.LEVEL and abs(recent - law.rate) < _BEND:
            return law
    return None
