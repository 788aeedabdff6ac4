"""The table's primitives over the judge's values. Special cases follow C's Annex F."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import mpmath
from mpmath import libmp

from ulpscope.exact import functions
from ulpscope.exact.arithmetic import (
    WIDEST_INTEGER,
    Arithmetic,
    Raw,
    Undecided,
    Value,
    exactly,
    is_exact,
    magnitude,
    neg,
    whole,
)
from ulpscope.numbers.functions.constants import FORMULAS
from ulpscope.numbers.functions.table import FUNCTIONS, Function

# A context of our own leaves the user's mpmath precision alone.
_MP = mpmath.MPContext()

# For compositions of a few mpmath functions, each good to an ulp.
_GUARD_BITS = 10

_HIGHEST_ORDER = 100_000
_TAKES_ANY_SIZE = ("log", "log2", "log10", "log1p", "cbrt", "atan", "atan2", "asinh", "acosh")


def _in_context(function: Callable[..., mpmath.mpf]) -> Callable[..., Raw]:
    """Turns a function of mpmath numbers into one of raw numbers followed by a precision."""

    def compute(*arguments: Any) -> Raw:
        _MP.prec = arguments[-1] + _GUARD_BITS
        try:
            result: Raw = function(*map(_MP.make_mpf, arguments[:-1]))._mpf_
        except (libmp.NoConvergence, OverflowError, ValueError):
            raise Undecided from None
        return result

    return compute


@cache
def _exact(name: str) -> Callable[..., mpmath.mpf]:
    """Returns our own function of that name, or else mpmath's."""
    own = functions.BY_NAME.get(name)
    return partial(own, _MP) if own else getattr(_MP, name)


def constant(a: Arithmetic, formula: str) -> Value:
    return a.twice(_in_context(lambda: FORMULAS[formula](_MP)))


def _from_float(x: float) -> Value:
    return exactly(libmp.from_float(float(x)))


def _compute(a: Arithmetic, function: Function, *operands: tuple[Raw, Raw]) -> Value:
    if function.name not in _TAKES_ANY_SIZE and magnitude(operands[-1][1]) > WIDEST_INTEGER:
        raise Undecided
    return a.twice(_in_context(_exact(function.exact)), *operands)


def _unary(function: Function, a: Arithmetic, x: Value) -> Value:
    x = a.settle(x)
    low, high = function.domain
    for edge in (low, high):
        if math.isfinite(edge) and edge:
            x = a.snap(x, libmp.from_int(int(edge)))
    if isinstance(x, float):
        if x in function.values:
            return _from_float(function.values[x])
        if math.isnan(x) or not low <= x <= high or (function.oscillates and x):
            return math.nan
        if function.name in ("acos", "atan") and (x or function.name == "acos"):
            return neg(constant(a, "pi/2")) if x < 0 else constant(a, "pi/2")
        return x
    if x[0] is x[1] and x[0][3] == 1 and 0 <= x[0][2] <= 1:
        known = function.values.get(libmp.to_float(x[0]))
        if known is not None:
            return _from_float(known)
    if libmp.mpf_lt(x[1], libmp.from_float(low)) or libmp.mpf_gt(x[1], libmp.from_float(high)):
        return math.nan
    return _compute(a, function, x)


def _half_turns(function: Function, a: Arithmetic, x: Value) -> Value:
    """Returns sinpi or cospi, which are exact at multiples of one half."""
    halves = a.integer(a.add(x, x)) if is_exact(x) and not isinstance(x, float) else None
    if halves is None:
        return _unary(function, a, x)
    is_sine = function.name == "sinpi"
    quarter = (halves if is_sine else halves + 1) % 4
    value = (0, 1, 0, -1)[quarter]
    return -0.0 if is_sine and halves < 0 and not value else whole(value)


def _gamma(function: Function, a: Arithmetic, x: Value) -> Value:
    if a.proxy(x) <= 0 and a.integer(x) is not None:
        if function.name == "lgamma":
            return math.inf
        return math.copysign(math.inf, a.proxy(x)) if a.proxy(x) == 0 else math.nan
    return _unary(function, a, x)


def _pow(function: Function, a: Arithmetic, x: Value, y: Value) -> Value:
    x = a.settle(x)
    y = a.settle(y)
    if y == 0.0 or x == whole(1):
        return whole(1)
    if math.isnan(a.proxy(x)) or math.isnan(a.proxy(y)):
        return math.nan
    if isinstance(y, float):
        side = a.order(a.fabs(x), whole(1))
        if side == 0:
            return whole(1)
        return math.inf if (side > 0) == (y > 0) else 0.0
    negative = math.copysign(1, a.proxy(x)) < 0
    n = a.integer(y) if negative or is_exact(y) else None
    size = a.fabs(x)
    result: Value
    if isinstance(size, float):
        result = math.inf if (size > 0) == (a.proxy(y) > 0) else 0.0
    elif negative and n is None:
        return math.nan
    elif n is not None and is_exact(size) and abs(n) * size[0][3] <= 4 * a.precision:
        raised = exactly(libmp.mpf_pow_int(size[0], abs(n), 4 * a.precision + 1))
        result = raised if n > 0 else a.div(whole(1), raised)
    else:
        result = _compute(a, function, size, y)
    return neg(result) if negative and n is not None and n % 2 else result


def _atan2(function: Function, a: Arithmetic, y: Value, x: Value) -> Value:
    y = a.settle(y)
    x = a.settle(x)
    if not isinstance(y, float) and not isinstance(x, float):
        return _compute(a, function, y, x)
    angle = math.atan2(a.proxy(y), a.proxy(x))
    if angle == 0 or math.isnan(angle):
        return angle
    return a.mul(constant(a, "pi/4"), whole(round(angle / (math.pi / 4))))


def _bessel(function: Function, a: Arithmetic, order: Value, x: Value) -> Value:
    n = a.integer(order)
    if n is None or abs(n) > _HIGHEST_ORDER:
        raise Undecided
    x = a.settle(x)
    first_kind = function.name == "jn"
    negative = math.copysign(1, a.proxy(x)) < 0
    if math.isnan(a.proxy(x)) or (not first_kind and a.proxy(x) < 0):
        return math.nan
    size = a.fabs(x)
    if isinstance(size, float):
        result = _unary(FUNCTIONS[function.name[0] + ("1" if n else "0")], a, size)
    elif magnitude(size[1]) > WIDEST_INTEGER:
        raise Undecided
    else:
        result = a.twice(_in_context(partial(_exact(function.exact), abs(n))), size)
    return neg(result) if n % 2 and (n < 0) != (negative and first_kind) else result


_RULES: dict[str, Callable[..., Value]] = {
    "sinpi": _half_turns,
    "cospi": _half_turns,
    "tgamma": _gamma,
    "lgamma": _gamma,
    "pow": _pow,
    "atan2": _atan2,
    "jn": _bessel,
    "yn": _bessel,
}


def primitive(function: Function) -> Callable[..., Value]:
    """Returns the exact function, which takes an Arithmetic and then its arguments."""
    return partial(_RULES.get(function.name, _unary), function)
