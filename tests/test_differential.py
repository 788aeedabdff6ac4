"""Random expressions: the screen against the judge against MPFR."""

import math
import random
from collections import Counter

import gmpy2 as g
import numpy as np
import pandas as pd
import pytest

import expressions
import mpfr
from ulpscope.measure.sweep.tasks import SMALL_RUN

# NumPy's type, the precision, and the least exponent.
FORMATS = {"float": (np.float32, 24, -126), "double": (np.float64, 53, -1022)}
TREES = 30


def cases(real, seed, count):
    """Expressions, and points (which, x, y, exact) at which MPFR is sure of them."""
    generator, points = random.Random(f"{real} {seed}"), []
    trees = [expressions.random_tree(generator, generator.randint(2, 4)) for _ in range(TREES)]

    def draw():
        if generator.random() < 0.1:
            return generator.randint(-8, 8) / 2
        scale = 2.0 ** generator.choice([0, 0, 0, 2, 2, 5, -4, -20])
        return float(FORMATS[real][0](generator.uniform(-0.5, 1) * scale))

    while len(points) < count:
        which, x, y = generator.randrange(TREES), draw(), draw()
        if (exact := expressions.exact(trees[which], x, y)) is not None:
            points.append((which, x, y, exact))
    return trees, points


def expected(got, exact, real):
    """The outcome, the error in ulps, and whether `got` is misrounded."""
    dtype, precision, emin = FORMATS[real]
    with g.ieee(np.finfo(dtype).bits):
        nearest = float(+exact)
    if not (math.isfinite(got) and math.isfinite(nearest)):
        same = got == nearest or (math.isnan(got) and math.isnan(nearest))
        return "special_match" if same else "special_mismatch", math.nan, not same
    if exact == 0:
        return ("false_nonzero", math.nan, True) if got else ("scored", 0.0, False)
    return "scored", mpfr.ulp_error(got, exact, precision, emin), got != nearest


def checked(check, folder, points, target="cpu"):
    rows = "".join(f"{which},{x.hex()},{y.hex()}\n" for which, x, y, _ in points)
    (folder / "points.csv").write_text(f"which,x,y\n{rows}")
    inputs = (f"{name}=@{folder}/points.csv" for name in ("which", "x", "y"))
    return check(f"{folder}/f.cu:f", *inputs, target=target)


def judged(check, folder, points, target="cpu"):
    """A row for each point. A small run has no screen, and lists them all."""
    parts = (points[n : n + SMALL_RUN] for n in range(0, len(points), SMALL_RUN))
    listed = pd.concat(checked(check, folder, each, target).points for each in parts)
    rows = {
        tuple(float.fromhex(w[2:]).hex() if w[0] in "xy" else w for w in row.input.split()): row
        for row in listed.itertuples()
    }
    return [rows[f"which={which}", x.hex(), y.hex()] for which, x, y, _ in points]


@pytest.mark.parametrize("real", FORMATS)
def test_screen_judge_and_mpfr_agree_on_random_expressions(check, tmp_path, target, real):
    trees, points = cases(real, seed=1, count=SMALL_RUN + 500)
    (tmp_path / "f.cu").write_text(expressions.source(trees, real))

    scores, rows = [], judged(check, tmp_path, points, target)
    for (which, x, y, exact), row in zip(points, rows, strict=True):
        case = f"{trees[which].code('')} at x={x.hex()} y={y.hex()}"
        scores.append(expected(float(FORMATS[real][0](row.got)), exact, real))
        assert row.outcome == scores[-1][0], case
        if row.outcome == "scored":
            assert row.ulp == pytest.approx(scores[-1][1], rel=1e-9, abs=1e-12), case
            with mpfr.precise():
                assert abs(g.mpfr(row.exact) - exact) <= abs(exact) * 1e-28, case

    swept = checked(check, tmp_path, points, target).summary.iloc[0]
    outcomes = Counter(outcome for outcome, _, _ in scores)
    ulps = [ulp for outcome, ulp, _ in scores if outcome == "scored"]
    assert len(ulps) > len(points) / 2
    assert swept.screen != "none"
    assert swept.audited > 200
    assert (swept.samples, swept.disagreements, swept.unresolved) == (len(points), 0, 0)
    assert swept.misrounded == sum(misrounded for _, _, misrounded in scores)
    assert swept.special_mismatches == outcomes["special_mismatch"]
    assert swept.false_nonzeros == outcomes["false_nonzero"]
    assert swept.max_ulp == pytest.approx(max(ulps), rel=1e-9)
    assert swept.mean_ulp == pytest.approx(np.mean(ulps), rel=1e-4)


def test_an_inverse_is_judged_nearer_to_its_pole_than_the_first_precision(check):
    exact = check("erfcinv(2.0 - x)", "x=0x1p-148").points.exact[0]
    with mpfr.precise():
        assert abs(g.erfc(-g.mpfr(exact)) * 2**148 - 1) < 1e-25


def test_the_screen_takes_a_pole_of_lgamma_for_infinity_and_not_for_an_overflow(check, target):
    row = check("lgammaf(floorf(x)) * 0", "x=-9:-1", target=target, samples=3000).summary.iloc[0]
    assert (row.special_mismatches, row.disagreements, row.unresolved) == (0, 0, 0)


def test_the_screen_does_not_take_a_large_inexact_exponent_for_an_integer(check, target):
    """The subject's exponent is whole and the exact one is not, so only the latter gives NaN."""
    words = ("powf(-2.0f, x * sqrtf(2.0f))", "x=1e25:1e30")
    row = check(*words, target=target, samples=2200).summary.iloc[0]
    assert (row.special_mismatches, row.disagreements) == (row.samples, 0)


def test_the_screen_does_not_take_lgamma_beside_one_for_zero(check, target):
    row = check("lgamma(1.0 + x)", "x=1e-32:1e-30", target=target, samples=2200).summary.iloc[0]
    assert (row.misrounded, row.disagreements) == (row.samples, 0)


def test_variables_are_not_taken_for_types_or_templates(check, tmp_path):
    body = "(y * (y * y)) + (x < y && y > (x) ? 0.5f : x)"
    (tmp_path / "f.cu").write_text(f"__device__ float f(float x, float y) {{ return {body}; }}")
    for subject in (body, f"{tmp_path}/f.cu:f"):
        assert float(check(subject, "x=1", "y=2").points.exact[0]) == 8.5
