"""NVIDIA's error bounds, from the CUDA C++ Programming Guide 13.0, "Mathematical Functions".

A bound in ulps counts steps from the correctly rounded result.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from ulpscope.numbers.formats import DOUBLE, FLOAT, Format
from ulpscope.numbers.functions.names import Name, NameKind
from ulpscope.numbers.measures import ABS, REL, STEPS

INF = math.inf


@dataclass(frozen=True)
class Domain:
    """The values of input `on` whose size, or value, lies between the ends, or else outside
    them.
    """

    text: str = "all"
    low: float = -INF
    high: float = INF
    by_size: bool = False
    inside: bool = True
    on: str = "x"

    def holds(self, value: float) -> bool:
        return (self.low <= (abs(value) if self.by_size else value) <= self.high) == self.inside

    @property
    def intervals(self) -> list[tuple[float, float]]:
        if self.text == "all":
            return []
        if self.by_size:
            return [(self.low, self.high), (-self.high, -self.low)]
        return [(self.low, self.high)]


@dataclass(frozen=True)
class Bound:
    """The error by `measure` is at most limit + floor(slope * |x|)."""

    limit: float
    measure: int = STEPS
    domain: Domain = Domain()
    slope: str = "0"

    def at(self, x: float) -> float:
        if self.slope == "0":
            return self.limit
        if not math.isfinite(x):
            return INF
        return self.limit + math.floor(Fraction(self.slope) * Fraction(abs(x)))

    def __str__(self) -> str:
        return f"{self.limit:.3g}" + (f" + floor({self.slope} |x|)" if self.slope != "0" else "")


# For float and for double.
# fmt: off
_ULPS = {
    "rsqrt": (2, 1), "cbrt": (1, 1), "rcbrt": (1, 1), "hypot": (3, 2), "rhypot": (2, 1),
    "norm3d": (3, 2), "rnorm3d": (2, 1), "norm4d": (3, 2), "rnorm4d": (2, 1),
    "exp": (2, 1), "exp2": (2, 1), "exp10": (2, 1), "expm1": (1, 1),
    "log": (1, 1), "log2": (1, 1), "log10": (2, 1), "log1p": (1, 1),
    "sin": (2, 2), "cos": (2, 2), "tan": (4, 2), "sincos": (2, 2),
    "sinpi": (1, 2), "cospi": (1, 2), "sincospi": (1, 2),
    "asin": (2, 2), "acos": (2, 2), "atan": (2, 2), "atan2": (3, 2),
    "sinh": (3, 2), "cosh": (2, 1), "tanh": (2, 1),
    "asinh": (3, 3), "acosh": (4, 3), "atanh": (3, 2), "pow": (4, 2),
    "erf": (2, 2), "erfc": (4, 5), "erfinv": (2, 5), "erfcinv": (4, 6), "erfcx": (4, 4),
    "normcdf": (5, 5), "normcdfinv": (5, 8), "tgamma": (5, 10),
    "cyl_bessel_i0": (6, 6), "cyl_bessel_i1": (6, 6),
}
# fmt: on
_CORRECTLY_ROUNDED = (
    "add sub mul div rcp sqrt fma frexp ldexp scalbn scalbln logb ilogb fmod remainder remquo modf "
    "fdim trunc round rint nearbyint ceil floor lrint lround llrint llround"
).split()

# The orders at which jn and yn are charted. NVIDIA's bound for jn is for this one alone.
ORDERS = {"jn": 128, "yn": 10}


def _below(size: float) -> Domain:
    return Domain(f"|x| < {size:g}", 0, math.nextafter(size, 0), by_size=True)


def _from(size: float) -> Domain:
    return Domain(f"|x| >= {size:g}", size, INF, by_size=True)


def _between(low: float, high: float, inside: bool = True) -> Domain:
    return Domain(f"x {'in' if inside else 'not in'} [{low:g}, {high:g}]", low, high, inside=inside)


def _logarithm(near_one: float, elsewhere: int) -> list[Bound]:
    return [
        Bound(2**near_one, ABS, _between(0.5, 2)),
        Bound(elsewhere, STEPS, _between(0.5, 2, False)),
    ]


_HALF_TURN = Domain("|x| <= pi", 0, math.pi, by_size=True)
_INTRINSICS = {
    "div": [Bound(2, STEPS, Domain("2^-126 <= |y| <= 2^126", 2.0**-126, 2.0**126, True, on="y"))],
    "exp": [Bound(2, slope="1.173")],
    "exp10": [Bound(2, slope="2.97")],
    "log": _logarithm(-21.41, 3),
    "log2": _logarithm(-22, 2),
    "log10": _logarithm(-24, 3),
    "sin": [Bound(2**-21.41, ABS, _HALF_TURN)],
    "cos": [Bound(2**-21.19, ABS, _HALF_TURN)],
    "tanh": [Bound(2**-11, REL)],
}
_APPROXIMATE_BASICS = {"rcp": [Bound(1)], "sqrt": [Bound(1)]}


def documented(name: Name, fmt: Format, fast_math: bool, output: int) -> list[Bound]:
    """Returns NVIDIA's bounds, if it gives any. Fast math turns a call into its intrinsic."""
    function = name.function
    if fmt not in (FLOAT, DOUBLE):
        return []
    if name.kind is NameKind.ROUNDED:
        return [Bound(0)]
    fast = fast_math and fmt == FLOAT and name.kind is not NameKind.APPROXIMATE
    if fast and function.name in _APPROXIMATE_BASICS:
        return _APPROXIMATE_BASICS[function.name]
    if name.kind is NameKind.APPROXIMATE or (fast and function.intrinsic):
        if function.name == "sincos":
            return _INTRINSICS["cos" if output else "sin"]
        return _INTRINSICS.get(function.name, [])
    return _library(function.name, fmt == DOUBLE)


def _library(function: str, double: bool) -> list[Bound]:
    far = 5e-12 if double else 2.2e-6
    if function in ("j0", "j1", "y0", "y1"):
        return [Bound(7 if double else 9, STEPS, _below(8)), Bound(far, ABS, _from(8))]
    if function == "jn":
        return [Bound(far, ABS)]
    if function == "yn":
        n = ORDERS["yn"]
        if double:
            return [Bound(far, ABS, Domain(f"|x| > {1.5 * n:g}", 0, 1.5 * n, True, inside=False))]
        return [Bound(math.ceil(2 + 2.5 * n), STEPS, _below(n)), Bound(far, ABS, _from(n))]
    if function == "lgamma":
        zeros = (-23.0001, -2.2637) if double else (-10.001, -2.264)
        return [Bound(4 if double else 6, STEPS, _between(*zeros, inside=False))]
    if function in _ULPS:
        in_float, in_double = _ULPS[function]
        return [Bound(in_double if double else in_float)]
    return [Bound(0)] if function in _CORRECTLY_ROUNDED else []
