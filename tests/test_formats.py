import math
from fractions import Fraction

import gmpy2
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulpscope.errors import BadInput
from ulpscope.numbers.formats import BFLOAT16, DOUBLE, FLOAT, FORMATS, HALF, Rounding
from ulpscope.numbers.text import hex_float, parse_number, shortest

MODES = {
    Rounding.NEAREST: gmpy2.RoundToNearest,
    Rounding.ZERO: gmpy2.RoundToZero,
    Rounding.UP: gmpy2.RoundUp,
    Rounding.DOWN: gmpy2.RoundDown,
}
formats = st.sampled_from(list(FORMATS.values()))


@st.composite
def near_the_grid(draw):
    """A format, and a number on or beside one of its values or midpoints, often at an extreme."""
    fmt = draw(formats)
    edges = [fmt.emin - fmt.precision, fmt.emin - 1, fmt.emin, 0, fmt.emax, fmt.emax + 1]
    binade = draw(st.sampled_from(edges) | st.integers(fmt.emin - fmt.precision, fmt.emax))
    top = 4 * fmt.hidden
    halves = draw(st.sampled_from([top // 2, top - 1]) | st.integers(top // 2, top))
    nudge = draw(st.sampled_from([0, 1, -1])) * Fraction(1, 3 << 70)
    return fmt, draw(st.sampled_from([1, -1])) * (halves + nudge) * Fraction(2) ** binade * 2 / top


@given(near_the_grid(), st.sampled_from(list(Rounding)))
def test_rounding_agrees_with_mpfr(case, mode):
    fmt, value = case
    limits = {"emin": fmt.emin - fmt.precision + 2, "emax": fmt.emax + 1}
    with gmpy2.context(precision=fmt.precision, subnormalize=True, round=MODES[mode], **limits):
        expected = gmpy2.mpfr(gmpy2.mpq(value))
    bits = fmt.round(value, mode)
    assert fmt.value(bits) == expected
    assert bool(bits & fmt.sign) == (value < 0)


@pytest.mark.parametrize(("fmt", "dtype"), [(HALF, np.float16), (BFLOAT16, ml_dtypes.bfloat16)])
def test_every_short_pattern_has_the_value_numpy_gives_it(fmt, dtype):
    with np.errstate(invalid="ignore"):
        expected = np.arange(1 << 16, dtype=np.uint16).view(dtype).astype(np.float64)
    np.testing.assert_array_equal([float(fmt.value(bits)) for bits in range(1 << 16)], expected)


@given(formats, st.data())
def test_printed_values_read_back_to_the_same_bits(fmt, data):
    bits = data.draw(st.integers(0, fmt.infinity)) | data.draw(st.sampled_from([0, fmt.sign]))
    assert parse_number(hex_float(bits, fmt)).pattern(fmt) == bits
    assert parse_number(shortest(bits, fmt)).pattern(fmt) == bits


def test_a_decimal_is_rounded_once():
    # Through double this lands on the midpoint 1 + 2^-24, and then on 1.
    assert parse_number("1.00000005960464477539062500000001").pattern(FLOAT) == 0x3F800001


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0x1.8p-3", 0.1875),
        ("1e-3f", float(np.float32(1e-3))),
        ("bits:0x3f800000", 1.0),
        ("1.0D-3", 1e-3),
        ("\N{MINUS SIGN}2", -2.0),
        ("-inf", -math.inf),
    ],
)
def test_spellings_of_numbers(text, value):
    assert DOUBLE.value(parse_number(text).pattern(DOUBLE)) == value


def test_bare_hex_is_refused_as_ambiguous():
    with pytest.raises(BadInput, match="bits:0x3f160a3e"):
        parse_number("0x3f160a3e")
