"""The formats of inputs and results, as bit patterns. Mirrors templates/formats.h."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from functools import cached_property

import numpy as np

# A Fraction cannot hold a signed zero, an infinity or NaN, so exactly those are floats.
Real = Fraction | float


class Rounding(Enum):
    NEAREST = "nearest"
    ZERO = "zero"
    UP = "up"
    DOWN = "down"


def is_negative(value: Real) -> bool:
    return math.copysign(1, value) < 0 if isinstance(value, float) else value < 0


def binade(value: Fraction) -> int:
    """floor(log2 |value|)."""
    top, bottom = abs(value.numerator), value.denominator
    guess = top.bit_length() - bottom.bit_length()
    return guess - (top << max(-guess, 0) < bottom << max(guess, 0))


@dataclass(frozen=True)
class Format:
    """An IEEE 754 binary format. Bit patterns leave the leading bit implicit, x87's too."""

    name: str
    c_name: str
    traits: str
    storage_bytes: int
    precision: int
    exponent_bits: int

    @property
    def is_integer(self) -> bool:
        return False

    @cached_property
    def emax(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @cached_property
    def emin(self) -> int:
        return 1 - self.emax

    @cached_property
    def hidden(self) -> int:
        return 1 << self.precision - 1

    @cached_property
    def sign(self) -> int:
        return self.hidden << self.exponent_bits

    @cached_property
    def infinity(self) -> int:
        return self.sign - self.hidden

    @property
    def drawn_as(self) -> "Format":
        """The format whose values ranges are drawn from, and whose ordinals count them."""
        return DOUBLE if self.storage_bytes > 8 else self

    def is_finite(self, bits: int) -> bool:
        return bits & self.sign - 1 < self.infinity

    def is_nan(self, bits: int) -> bool:
        return bits & self.sign - 1 > self.infinity

    def same(self, a: int, b: int) -> bool:
        """All NaNs are alike."""
        return a == b or (self.is_nan(a) and self.is_nan(b))

    def steps(self, bits: int) -> int:
        """The signed number of steps from zero."""
        return self.sign - bits if bits & self.sign else bits

    def ordinal(self, bits: int) -> int:
        """The place of a pattern among all of them in order of value, from the negative NaNs up."""
        return 2 * self.sign - 1 - bits if bits & self.sign else bits | self.sign

    def from_ordinal(self, ordinal: int) -> int:
        return ordinal ^ self.sign if ordinal & self.sign else 2 * self.sign - 1 - ordinal

    def parts(self, bits: int) -> tuple[int, int]:
        """A finite value as (m, e), meaning m * 2^e."""
        field, fraction = divmod(bits & self.sign - 1, self.hidden)
        significand = fraction | self.hidden if field else fraction
        quantum = max(field, 1) - self.emax - (self.precision - 1)
        return -significand if bits & self.sign else significand, quantum

    def value(self, bits: int) -> Real:
        m, e = self.parts(bits)
        if m == 0 or not self.is_finite(bits):
            size = math.nan if self.is_nan(bits) else math.inf if m else 0.0
            return math.copysign(size, -1 if bits & self.sign else 1)
        return Fraction(m << e) if e >= 0 else Fraction(m, 1 << -e)

    def round(self, value: Real, rounding: Rounding = Rounding.NEAREST) -> int:
        """The bit pattern of `value`, rounded once."""
        negative = is_negative(value)
        sign = self.sign if negative else 0
        if isinstance(value, float) and not math.isfinite(value):
            return sign | self.infinity | (self.hidden >> 1 if math.isnan(value) else 0)
        if value == 0:
            return sign
        exact = Fraction(value)
        exponent = max(binade(exact), self.emin)
        shift = self.precision - 1 - exponent
        divisor = exact.denominator << max(-shift, 0)
        whole, rest = divmod(abs(exact.numerator) << max(shift, 0), divisor)
        outward = rounding is (Rounding.DOWN if negative else Rounding.UP)
        if rounding is Rounding.NEAREST:
            whole += 2 * rest + (whole & 1) > divisor
        else:
            whole += outward and rest > 0
        limit = self.infinity - (rounding is not Rounding.NEAREST and not outward)
        # A carry out of the significand moves into the exponent field, as it should.
        return sign | min((exponent - self.emin) * self.hidden + whole, limit)

    def stored(self, bits: int) -> int:
        """The pattern as it lies in memory, where x87 spells out the leading bit."""
        if self.precision != 64:
            return bits
        top, fraction = divmod(bits, self.hidden)
        return top << 64 | (self.hidden if top & 0x7FFF else 0) | fraction

    def from_stored(self, stored: int) -> int:
        if self.precision != 64:
            return stored
        return (stored >> 64 & 0xFFFF) << 63 | stored & self.hidden - 1

    def pack(self, patterns: Iterable[int]) -> bytes:
        return b"".join(self.stored(b).to_bytes(self.storage_bytes, "little") for b in patterns)

    def unpack(self, data: bytes) -> list[int]:
        width = self.storage_bytes
        if width <= 8:
            return list(np.frombuffer(data, f"<u{width}").tolist())
        words = (data[start : start + width] for start in range(0, len(data), width))
        return [self.from_stored(int.from_bytes(word, "little")) for word in words]


@dataclass(frozen=True)
class IntegerFormat(Format):
    """A C integer type. Whatever its range, it travels as 64 bits."""

    least: int
    most: int

    @property
    def is_integer(self) -> bool:
        return True

    def is_finite(self, bits: int) -> bool:
        return True

    def is_nan(self, bits: int) -> bool:
        return False

    def steps(self, bits: int) -> int:
        return bits - (1 << 64) if bits >> 63 and self.least < 0 else bits

    def ordinal(self, bits: int) -> int:
        return bits ^ 1 << 63

    def from_ordinal(self, ordinal: int) -> int:
        return ordinal ^ 1 << 63

    def parts(self, bits: int) -> tuple[int, int]:
        return self.steps(bits), 0

    def value(self, bits: int) -> Real:
        return Fraction(self.steps(bits))

    def round(self, value: Real, rounding: Rounding = Rounding.NEAREST) -> int:
        """The pattern of `value`, clamped to the type's range."""
        rule = {Rounding.UP: math.ceil, Rounding.DOWN: math.floor}.get(rounding, math.trunc)
        return int(rule(min(max(value, self.least), self.most))) % (1 << 64)


def integer(c_name: str, bits: int, signed: bool) -> IntegerFormat:
    least = -(1 << bits - 1) if signed else 0
    return IntegerFormat(c_name, c_name, "Integer", 8, 0, 0, least, least + (1 << bits) - 1)


HALF = Format("half", "__half", "Half", 2, 11, 5)
BFLOAT16 = Format("bfloat16", "__nv_bfloat16", "Bfloat16", 2, 8, 8)
FLOAT = Format("float", "float", "Float", 4, 24, 8)
DOUBLE = Format("double", "double", "Double", 8, 53, 11)
LONG_DOUBLE = Format(
    "long-double",
    "long double",
    "LongDouble",
    np.dtype(np.longdouble).itemsize,
    np.finfo(np.longdouble).nmant + 1,
    np.finfo(np.longdouble).nexp,
)
INT = integer("int", 32, signed=True)

FORMATS = {fmt.name: fmt for fmt in (HALF, BFLOAT16, FLOAT, DOUBLE, LONG_DOUBLE)}
SHORT_FORMATS = (HALF, BFLOAT16)
