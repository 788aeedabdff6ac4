"""The screens' functions against MPFR: their accuracy, and the error that they claim."""

import math
import struct

import gmpy2
import pytest

import library
import mpfr
from ulpscope.build.cache import built
from ulpscope.model.experiment import Toolchain
from ulpscope.numbers.functions.table import PRIMITIVES
from ulpscope.targets.registry import TARGETS
from ulpscope.variants.references import strict_recipe
from ulpscope.variants.tools import find_tools

PROBE = """
#define ULP_WIDE
#include "numbers/ball_functions.h"
using namespace ulp;
ULP_KERNEL probe(u64 which, u64 count, const double* in, double* out) {
  for (u64 i = ULP_THREAD; i < count; i += ULP_THREADS) {
    Wide x = in[2 * i], y = in[2 * i + 1], r;
    Radius claimed = 0.0;
    switch (which) { %s }
    double fields[] = {r.m.hi, r.m.lo, double(r.e), claimed.m, double(claimed.e)};
    memcpy(out + 5 * i, fields, sizeof fields);
  }
}
"""


def case(n, function):
    arguments = {"r": "x", "rr": "x, y", "ir": "7, x"}[function.arguments]
    order = ", 7" * (function.arguments == "ir")
    slack = f" + math::{function.slack}_slack(x{order})" if function.slack else ""
    return (
        f"case {n}: r = math::{function.name}({arguments}); "
        f"claimed = function_error(r, {function.screen_ulps}){slack}; break;\n"
    )


def probed(pool, target, which, points):
    tools = find_tools(Toolchain(), pool.gpu() if target == "cuda" else "")
    source = PROBE % "".join(case(*each) for each in enumerate(PRIMITIVES))
    module = built(strict_recipe(source, TARGETS[target], tools)).module
    return pool.submit(
        TARGETS[target].lane, launched, target, module, which, points, here=True
    ).result()


def launched(target, module, which, points):
    device = TARGETS[target].device
    given, results = device.allocate(16 * len(points)), device.allocate(40 * len(points))
    given.write(b"".join(struct.pack("dd", *point) for point in points))
    kernel = device.kernel(module, "probe")
    kernel(len(points), which, len(points), given.address, results.address)
    return struct.iter_unpack("5d", results.read(results.size))


@pytest.mark.parametrize("function", PRIMITIVES, ids=lambda function: function.name)
def test_wide_functions_hold_75_bits_and_their_claimed_error(pool, target, function):
    points = library.points(function.name, 300)
    results = probed(pool, target, PRIMITIVES.index(function), points)
    for (x, y), (high, low, exponent, claim, claim_exponent) in zip(points, results, strict=True):
        expected = library.answer(function.name, x, y)
        if not gmpy2.is_regular(expected) or abs(gmpy2.get_exp(expected)) > 1 << 11:
            rounded = high * 2.0 ** min(exponent, 1023) * (math.inf if exponent > 1023 else 1)
            if gmpy2.is_zero(expected) and function.slack:
                rounded = 0
            assert rounded == pytest.approx(float(expected), 0, 0, nan_ok=True), (x, y)
            continue
        with mpfr.precise():
            error = abs((gmpy2.mpfr(high) + low) * gmpy2.exp2(exponent) - expected)
            assert error <= claim * gmpy2.exp2(claim_exponent), (x, y)
            # Beside a zero, a Bessel function or lgamma has an absolute error, which it claims.
            assert error <= 2**-75 * abs(expected) or (function.slack and error < 2**-90), (x, y)
