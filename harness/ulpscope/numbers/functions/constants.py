"""The named constants of math.h, float.h and CUDA, and what they mean exactly."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import mpmath

from ulpscope.numbers.formats import DOUBLE, FLOAT, FORMATS, Format, Real, binade

# Each takes an mpmath context.
FORMULAS: dict[str, Callable[[Any], mpmath.mpf]] = {
    "pi": lambda mp: +mp.pi,
    "pi/2": lambda mp: mp.pi / 2,
    "pi/4": lambda mp: mp.pi / 4,
    "3pi/4": lambda mp: 3 * mp.pi / 4,
    "1/pi": lambda mp: 1 / mp.pi,
    "2/pi": lambda mp: 2 / mp.pi,
    "2/sqrt(pi)": lambda mp: 2 / mp.sqrt(mp.pi),
    "sqrt(2/pi)": lambda mp: mp.sqrt(2 / mp.pi),
    "sqrt(2)": lambda mp: mp.sqrt(2),
    "sqrt(1/2)": lambda mp: mp.sqrt(0.5),
    "e": lambda mp: +mp.e,
    "log(2)": lambda mp: +mp.ln2,
    "log(10)": lambda mp: +mp.ln10,
    "log(pi)": lambda mp: mp.log(mp.pi),
    "log2(e)": lambda mp: 1 / mp.ln2,
    "log2(10)": lambda mp: mp.ln10 / mp.ln2,
    "log10(e)": lambda mp: 1 / mp.ln10,
    "log10(2)": lambda mp: mp.ln2 / mp.ln10,
}

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


@dataclass(frozen=True)
class Combined:
    """An operation on two finite constants, one of them irrational."""

    operator: str
    left: "Meaning"
    right: "Meaning"


# A number, the key of a formula, or what is made of those.
Meaning = Real | str | Combined
# From this many digits on, a literal that matches pi can hardly mean anything else.
DIGITS_THAT_MEAN_PI = 7


@dataclass(frozen=True)
class Constant:
    """`header` defines it. `limit` is set where the value belongs to the format, as FLT_MAX
    does.
    """

    name: str
    meaning: Meaning
    format: Format
    header: str
    limit: str = ""


_MATH: dict[str, Meaning] = {
    "PI": "pi", "PI_2": "pi/2", "PI_4": "pi/4", "1_PI": "1/pi", "2_PI": "2/pi",
    "2_SQRTPI": "2/sqrt(pi)", "SQRT2": "sqrt(2)", "SQRT1_2": "sqrt(1/2)", "E": "e",
    "LN2": "log(2)", "LN10": "log(10)", "LOG2E": "log2(e)", "LOG10E": "log10(e)",
}  # fmt: skip
_CUDART: dict[str, Meaning] = {
    "PI": "pi", "PIO2": "pi/2", "PIO4": "pi/4", "3PIO4": "3pi/4", "2_OVER_PI": "2/pi",
    "SQRT_2_OVER_PI": "sqrt(2/pi)", "SQRT_TWO": "sqrt(2)", "SQRT_HALF": "sqrt(1/2)",
    "THIRD": Fraction(1, 3), "L2E": "log2(e)", "L2T": "log2(10)", "LG2": "log10(2)",
    "LGE": "log10(e)", "LN2": "log(2)", "LNT": "log(10)", "LNPI": "log(pi)",
    "INF": math.inf, "NAN": math.nan, "ZERO": 0.0, "NEG_ZERO": -0.0, "ONE": Fraction(1),
}  # fmt: skip


def limit_of(fmt: Format, limit: str) -> Real:
    if limit == "EPSILON":
        return Fraction(1, fmt.hidden)
    return fmt.value({"MAX": fmt.largest, "MIN": fmt.hidden, "TRUE_MIN": 1}[limit])


LIMIT_PREFIX = {fmt: fmt.limit_prefix for fmt in FORMATS.values() if fmt.limit_prefix}


def _constants() -> Iterator[Constant]:
    for name, meaning in _MATH.items():
        yield Constant(f"M_{name}", meaning, DOUBLE, "math.h")
    for name, meaning in _CUDART.items():
        yield Constant(f"CUDART_{name}", meaning, DOUBLE, "math_constants.h")
        yield Constant(f"CUDART_{name}_F", meaning, FLOAT, "math_constants.h")
    for fmt, prefix in LIMIT_PREFIX.items():
        for limit in ("EPSILON", "MAX", "MIN", "TRUE_MIN"):
            yield Constant(f"{prefix}_{limit}", limit_of(fmt, limit), fmt, "float.h", limit)
    yield Constant("INFINITY", math.inf, FLOAT, "math.h")
    yield Constant("HUGE_VALF", math.inf, FLOAT, "math.h")
    yield Constant("HUGE_VAL", math.inf, DOUBLE, "math.h")
    yield Constant("NAN", math.nan, FLOAT, "math.h")


CONSTANTS = {constant.name: constant for constant in _constants()}


def approximate(meaning: Meaning, bits: int = 256) -> Real:
    if isinstance(meaning, Combined):
        sides = (Fraction(approximate(each, bits)) for each in (meaning.left, meaning.right))
        return Fraction(OPERATORS[meaning.operator](*sides))
    if not isinstance(meaning, str):
        return meaning
    mp = mpmath.MPContext()
    mp.prec = bits
    _, mantissa, exponent, _ = FORMULAS[meaning](mp)._mpf_
    return int(mantissa) * Fraction(2) ** int(exponent)


def in_parts(meaning: Meaning) -> tuple[float, float, int, bool]:
    """Returns the arguments of exact::literal: (high + low) * 2^e, and whether that is exact."""
    value = approximate(meaning)
    if isinstance(value, float) or not value:
        return float(value), 0.0, 0, True
    e = binade(value)
    mantissa = value / Fraction(2) ** e
    high = float(mantissa)
    low = float(mantissa - Fraction(high))
    return high, low, e, Fraction(high) + Fraction(low) == mantissa


def digits_of_pi(literal: str) -> int:
    """Counts a decimal literal's digits if all are those of pi, rounded or cut. Else returns 0."""
    match = re.fullmatch(r"3\.(14\d*)(?:e[+-]?0+)?[fl]?", literal)
    if match is None:
        return 0
    places = len(match[1])
    scaled = Fraction(approximate("pi", 4 * places + 64)) * 10**places
    return places + 1 if int("3" + match[1]) in (math.floor(scaled), round(scaled)) else 0
