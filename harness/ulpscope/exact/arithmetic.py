"""Real arithmetic that knows how many of its digits are right.

Each value is computed twice in step, at p and at 2p bits, and every inexact result is moved by a
seeded jitter of up to one ulp. The gap between the two is the error of the first, so where it is
small the second is right to about p more bits. Rounding alone would not do: both precisions round
cos(1e-150) to 1, and would agree that 1 - cos(1e-150) is 0.
"""

import math
import random
from collections.abc import Callable
from itertools import cycle

from mpmath import libmp

from ulpscope.numbers.formats import Real

Raw = tuple[int, int, int, int]  # mpmath's (sign, mantissa, exponent, bit count)

# Signed zeros, infinities and NaN are floats. A pair of one object with itself is exact.
Value = float | tuple[Raw, Raw]

_JITTER_BITS = 32
_JITTERS = [
    random.Random(n).getrandbits(_JITTER_BITS + 1) - (1 << _JITTER_BITS) | 1 for n in range(1021)
]

# Where the two precisions share this many bits, the sign and size of a value are known.
_SETTLED_BITS = 20

# No value is called zero while it could be one that a double can hold.
_TIE_BITS = 1024

# A whole number with more bits than this is not written out.
WIDEST_INTEGER = 1 << 16

# The lower precision must be right to this many bits. The answer is the higher one's.
AGREED_BITS = 73


class TooCoarse(Exception):
    """The point must be evaluated again with more bits."""


class Undecided(Exception):
    """The point has no exact value, or none that can be found."""


def magnitude(x: Raw) -> float:
    """Returns the least e with |x| < 2^e."""
    return x[2] + x[3] if x[1] else -math.inf


def exactly(x: Raw) -> Value:
    return (x, x) if x[1] else float(libmp.to_float(x))


def whole(n: int) -> Value:
    return exactly(libmp.from_int(n))


def is_exact(x: Value) -> bool:
    return isinstance(x, float) or x[0] is x[1]


def agreement(x: tuple[Raw, Raw]) -> float:
    """Returns how many leading bits the two precisions share."""
    if x[0] is x[1]:
        return math.inf
    return magnitude(x[1]) - magnitude(libmp.mpf_sub(x[0], x[1], 8)) if x[1][1] else -math.inf


def neg(x: Value) -> Value:
    if isinstance(x, float):
        return -x
    low = libmp.mpf_neg(x[0])
    return low, low if x[0] is x[1] else libmp.mpf_neg(x[1])


def _rough_proxy(x: Value) -> float:
    """Returns a float as it is, and otherwise +-1 by the sign, which need not be certain."""
    if isinstance(x, float):
        return x
    return -1.0 if x[1][0] else 1.0


class Arithmetic:
    """Owns the jitter of one evaluation at one precision."""

    def __init__(self, precision: int) -> None:
        self.precision = precision
        self.settles_ties = precision >= _TIE_BITS
        self._least = self._most = 0.0
        self._jitters = cycle(_JITTERS)

    def twice(self, compute: Callable[..., Raw], *operands: tuple[Raw, Raw]) -> Value:
        """Returns compute(*operands, bits) at both precisions, as an inexact value."""
        p = self.precision
        low = self._jitter(compute(*[x[0] for x in operands], p), p)
        high = self._jitter(compute(*[x[1] for x in operands], 2 * p), 2 * p)
        return (low, high) if low[1] or high[1] else 0.0

    def _jitter(self, x: Raw, bits: int) -> Raw:
        sign, mantissa, exponent, length = x
        if not mantissa:
            return x
        shift = bits + _JITTER_BITS - length
        mantissa = mantissa << shift if shift > 0 else mantissa >> 1 - shift << 1
        mantissa += next(self._jitters)
        return sign, mantissa, exponent - shift, mantissa.bit_length()

    def number(self, value: Real) -> Value:
        if isinstance(value, float):
            return value
        top = value.numerator
        bottom = value.denominator
        if bottom & bottom - 1 == 0:
            return exactly(libmp.from_man_exp(top, 1 - bottom.bit_length()))
        return self.twice(lambda bits: libmp.from_rational(top, bottom, bits))

    # Steps: an answer that jumps at an edge needs to know which side of it a value is on.

    def settle(self, x: Value) -> Value:
        """Returns `x` once its sign and size are certain. Noise that keeps shrinking is zero."""
        if isinstance(x, float) or agreement(x) >= _SETTLED_BITS:
            return x
        if self.is_noise(x) and self._is_deep():
            return 0.0
        raise TooCoarse

    def is_noise(self, x: tuple[Raw, Raw]) -> bool:
        return magnitude(x[1]) <= magnitude(x[0]) - self.precision + 40

    def _is_deep(self) -> bool:
        """Whether the precision would show a term of fourth order in the smallest value seen."""
        return self.settles_ties and self.precision >= 2 * (self._most - self._least) + 128

    def notice(self, *operands: Value) -> None:
        """Keeps the range of the sizes that have been seen."""
        for x in operands:
            if not isinstance(x, float) and agreement(x) >= _SETTLED_BITS:
                size = magnitude(x[1])
                self._least = min(self._least, size)
                self._most = max(self._most, size)

    def beyond(self, x: tuple[Raw, Raw], edge: Raw) -> Value:
        """Returns x - edge, with no new error to speak of."""
        low = libmp.mpf_sub(x[0], edge, 4 * self.precision)
        if x[0] is x[1]:
            return exactly(low)
        return low, libmp.mpf_sub(x[1], edge, 4 * self.precision)

    def snap(self, x: Value, edge: Raw) -> Value:
        """Returns `edge` if that is what x is; otherwise x, known to be on one side of it."""
        if isinstance(x, float) or x[0] is x[1]:
            return x
        return exactly(edge) if self.settle(self.beyond(x, edge)) == 0.0 else x

    def snap_to_whole(self, x: Value) -> Value:
        if isinstance(x, float) or x[0] is x[1]:
            return x
        if agreement(x) < magnitude(x[1]) + _SETTLED_BITS and magnitude(x[1]) > -2:
            raise TooCoarse
        return self.snap(x, libmp.mpf_nint(x[1]))

    def proxy(self, x: Value) -> float:
        """Returns a float of the same sign and class, for IEEE 754 to give special results."""
        return _rough_proxy(self.settle(x))

    # Operations

    def add(self, x: Value, y: Value) -> Value:
        if isinstance(x, float):
            if isinstance(y, float):
                return x + y
            return y if x == 0 else x
        if isinstance(y, float):
            return x if y == 0 else y
        if x[0] is x[1] and y[0] is y[1] and abs(x[0][2] - y[0][2]) < 2 * self.precision:
            total = libmp.mpf_add(x[0], y[0])
            if total[3] <= 4 * self.precision:
                return exactly(total)
        return self.twice(libmp.mpf_add, x, y)

    def sub(self, x: Value, y: Value) -> Value:
        return self.add(x, neg(y))

    def mul(self, x: Value, y: Value) -> Value:
        if isinstance(x, float) or isinstance(y, float):
            if 0.0 in (x, y) and not (isinstance(x, float) and isinstance(y, float)):
                return _rough_proxy(x) * _rough_proxy(y)
            return self.proxy(x) * self.proxy(y)
        if x[0] is x[1] and y[0] is y[1] and x[0][3] + y[0][3] <= 4 * self.precision:
            return exactly(libmp.mpf_mul(x[0], y[0]))
        return self.twice(libmp.mpf_mul, x, y)

    def div(self, x: Value, y: Value) -> Value:
        y = self.settle(y)
        if isinstance(x, float) or isinstance(y, float):
            top = self.proxy(x)
            bottom = self.proxy(y)
            return top / bottom if bottom else top * math.copysign(math.inf, bottom)
        if x[0] is x[1] and y[0] is y[1] and x[0][1] % y[0][1] == 0:
            return exactly(libmp.mpf_div(x[0], y[0], x[0][3] + 1))
        return self.twice(libmp.mpf_div, x, y)

    def fabs(self, x: Value) -> Value:
        if isinstance(x, float):
            return abs(x)
        low = libmp.mpf_abs(x[0])
        return low, low if x[0] is x[1] else libmp.mpf_abs(x[1])

    def sqrt(self, x: Value) -> Value:
        x = self.settle(x)
        if self.proxy(x) < 0:
            return math.nan
        if isinstance(x, float):
            return x
        if x[0] is x[1]:
            root = libmp.mpf_sqrt(x[0], x[0][3] + 2)
            if libmp.mpf_mul(root, root) == x[0]:
                return exactly(root)
        return self.twice(libmp.mpf_sqrt, x)

    def floor(self, x: Value) -> Value:
        x = self.snap_to_whole(x)
        return x if isinstance(x, float) else exactly(libmp.mpf_floor(x[1]))

    def fmod(self, x: Value, y: Value) -> Value:
        x = self.settle(x)
        y = self.settle(y)
        if isinstance(x, float) or isinstance(y, float):
            top = self.proxy(x)
            bottom = self.proxy(y)
            return x if math.isfinite(top) and abs(bottom) > 0 else math.nan
        if abs(x[1][2] - y[1][2]) > WIDEST_INTEGER:
            raise Undecided
        if x[0] is x[1] and y[0] is y[1]:
            scale = min(x[0][2], y[0][2])
            left = (x[0][1] << x[0][2] - scale) % (y[0][1] << y[0][2] - scale)
            rest = exactly(libmp.from_man_exp(left, scale))
        else:
            size = self.fabs(x)
            step = self.fabs(y)
            rest = self.sub(size, self.mul(self.floor(self.div(size, step)), step))
        return neg(rest) if x[1][0] else rest

    def order(self, x: Value, y: Value) -> int:
        """Returns the sign of x - y as -1, 0 or 1, or 2 when either is NaN."""
        if isinstance(x, float) and x == y:
            return 0
        gap = self.proxy(self.sub(x, y))
        if math.isnan(gap):
            return 2
        if gap == 0:
            return 0
        return 1 if gap > 0 else -1

    def binade(self, x: Value) -> int:
        x = self.settle(x)
        if not isinstance(x, float):
            x = self.snap(x, libmp.mpf_pos(x[1], 1, libmp.round_nearest))
        if isinstance(x, float) or abs(magnitude(x[1])) > 1 << 30:
            raise Undecided
        return int(magnitude(x[1])) - 1

    def integer(self, x: Value) -> int | None:
        """Returns `x` if it is a whole number."""
        x = self.snap_to_whole(x)
        if isinstance(x, float):
            return 0 if x == 0 else None
        if x[0] is not x[1] or x[0][2] < 0:
            return None
        if magnitude(x[0]) > WIDEST_INTEGER:
            raise Undecided
        return int(libmp.to_int(x[0]))


def certain(a: Arithmetic, x: Value) -> Value:
    """Returns `x`, if it is known well enough to score with."""
    x = a.settle(x)
    if not isinstance(x, float) and agreement(x) < AGREED_BITS:
        raise TooCoarse
    return x
