import itertools
import math
from fractions import Fraction

import gmpy2
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulpscope.errors import BadInput
from ulpscope.numbers.formats import (
    ALL_FORMATS,
    BFLOAT16,
    DOUBLE,
    E4M3,
    E5M2,
    FLOAT,
    FORMATS,
    HALF,
    LONG_DOUBLE,
    Rounding,
    integer,
)
from ulpscope.numbers.text import hex_float, parse_number, shortest

MODES = {
    Rounding.NEAREST: gmpy2.RoundToNearest,
    Rounding.ZERO: gmpy2.RoundToZero,
    Rounding.UP: gmpy2.RoundUp,
    Rounding.DOWN: gmpy2.RoundDown,
}
FP8 = [(E4M3, ml_dtypes.float8_e4m3fn), (E5M2, ml_dtypes.float8_e5m2)]
formats = st.sampled_from(list(FORMATS.values()))
each_fp8 = pytest.mark.parametrize(("fmt", "dtype"), FP8, ids=["e4m3", "e5m2"])


def fp8_values(dtype):
    """The value of each of the 256 patterns, according to ml_dtypes."""
    with np.errstate(invalid="ignore"):
        return np.arange(256, dtype=np.uint8).view(dtype).astype(np.float64)


def fp8_grid(dtype):
    """The finite values from 0 up, and then the one that a wider exponent would give next."""
    grid = [Fraction(x) for x in fp8_values(dtype)[:128] if math.isfinite(x)]
    return [*grid, 2 * grid[-1] - grid[-2]]


def around_the_fp8_grid(dtype):
    """Positive numbers that a float holds: each value and midpoint, those beside, and overflows."""
    grid = fp8_grid(dtype)
    midpoints = [(a + b) / 2 for a, b in itertools.pairwise(grid)]
    centres = [*grid[1:], *midpoints, 2 * grid[-1], 1024 * grid[-1]]
    return [x * (1 + Fraction(nudge, 1 << 16)) for x in centres for nudge in (-1, 0, 1)]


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


@each_fp8
def test_every_fp8_pattern_is_what_ml_dtypes_says(fmt, dtype):
    expected = fp8_values(dtype)
    values = [float(fmt.value(bits)) for bits in range(256)]
    np.testing.assert_array_equal(values, expected)
    assert np.signbit(values).tolist() == [False] * 128 + [True] * 128
    assert [fmt.is_finite(bits) for bits in range(256)] == np.isfinite(expected).tolist()
    assert [fmt.is_nan(bits) for bits in range(256)] == np.isnan(expected).tolist()
    ordered = np.unique(expected[np.isfinite(expected)]).tolist()
    finite = np.flatnonzero(np.isfinite(expected)).tolist()
    places = [ordered.index(expected[bits]) - ordered.index(0) for bits in finite]
    assert [fmt.steps(bits) for bits in finite] == places


@pytest.mark.parametrize("fmt", ALL_FORMATS, ids=lambda fmt: fmt.name)
def test_a_formats_limits_are_those_of_its_dtype(fmt):
    limits = ml_dtypes.finfo(fmt.dtype)
    assert (
        fmt.pack([fmt.largest]).hex()[: fmt.hex_digits]
        == (np.array(limits.max).tobytes().hex()[: fmt.hex_digits])
    )
    assert (fmt.emin, fmt.emax) == (limits.minexp, limits.maxexp - 1)
    assert (fmt.precision, fmt.storage_bytes) == (limits.nmant + 1, fmt.dtype.itemsize)


def test_e4m3_ends_at_448_with_no_infinity():
    assert E4M3.value(E4M3.largest) == 448
    assert [E4M3.round(x) for x in (math.inf, -math.inf, math.nan)] == [0x7F, 0xFF, 0x7F]
    with pytest.raises(ValueError, match="no infinity"):
        _ = E4M3.infinity


@each_fp8
def test_fp8_rounds_to_nearest_as_ml_dtypes_does(fmt, dtype):
    sizes = [*around_the_fp8_grid(dtype), 0.0, math.inf, math.nan]
    numbers = [*sizes, *(-x for x in sizes)]
    expected = np.array([float(x) for x in numbers], np.float32).astype(dtype).view(np.uint8)
    assert [fmt.round(x) for x in numbers] == expected.tolist()


@each_fp8
def test_fp8_rounds_in_a_direction_to_the_neighbour_on_that_side(fmt, dtype):
    finite = fp8_grid(dtype)[:-1]
    for x in around_the_fp8_grid(dtype):
        # A positive pattern is its place in the grid, and the one after the grid is an overflow.
        inward = sum(each <= x for each in finite) - 1
        outward = sum(each < x for each in finite)
        modes = (Rounding.ZERO, Rounding.DOWN, Rounding.UP)
        assert [fmt.round(x, mode) for mode in modes] == [inward, inward, outward]
        assert [fmt.round(-x, mode) ^ 0x80 for mode in modes] == [inward, outward, inward]


@each_fp8
def test_every_fp8_pattern_is_printed_as_its_value(fmt, dtype):
    expected = fp8_values(dtype)
    exactly = [float.fromhex(hex_float(bits, fmt)) for bits in range(256)]
    np.testing.assert_array_equal(exactly, expected)
    briefly = np.array([float(shortest(bits, fmt)) for bits in range(256)])
    np.testing.assert_array_equal(briefly.astype(dtype).astype(np.float64), expected)


def test_the_digits_that_round_trip_are_those_of_float_h():
    assert [fmt.round_trip_digits for fmt in (HALF, FLOAT, DOUBLE)] == [5, 9, 17]


def test_the_host_lacks_the_short_formats_and_the_device_long_double():
    assert [fmt for fmt in ALL_FORMATS if fmt.is_short] == [E4M3, E5M2, HALF, BFLOAT16]
    assert [fmt for fmt in ALL_FORMATS if not fmt.on_device] == [LONG_DOUBLE]
    short = integer("short", 16, signed=True)
    assert (short.is_short, short.on_device, short.dtype) == (False, True, np.int16)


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
