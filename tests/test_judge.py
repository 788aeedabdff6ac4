from fractions import Fraction

import gmpy2
import pytest

import library
import mpfr
from ulpscope.exact.judge import exact_at
from ulpscope.model.command import check_data, check_request
from ulpscope.numbers.formats import DOUBLE, Rounding
from ulpscope.numbers.functions.table import PRIMITIVES
from ulpscope.subjects.function.plan import Functions
from ulpscope.targets.cpu import CPU
from ulpscope.variants.plan import plan
from ulpscope.variants.references import judge_for
from ulpscope.variants.tools import find_tools


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    path = tmp_path_factory.mktemp("judge") / "library.cu"
    path.write_text(library.source("double"))
    axes = {"variants": {"precision": "source", "flags": "default"}}
    request = check_request(check_data([f"{path}:library", "which=0", "x=0", "y=0"], axes), "")
    tools = find_tools(request.experiment.toolchain, "")
    (planned,) = plan(request, tools, [CPU], Functions(request, tools))
    return judge_for(planned.exact, planned.form.signature, Rounding.NEAREST, tools)


def test_mpfr_checks_every_primitive():
    assert PRIMITIVES
    assert {function.name for function in PRIMITIVES} <= set(library.NAMES)


@pytest.mark.parametrize("name", library.NAMES)
def test_the_judge_agrees_with_mpfr(judge, name):
    points = list(library.points(name, 25))
    assert len(points) >= 25
    for x, y in points:
        point = [Fraction(library.NAMES.index(name))]
        point += [DOUBLE.value(DOUBLE.round(each)) for each in (x, y)]
        expected = library.answer(name, x, y)
        (exact,) = exact_at(judge, point, [{DOUBLE.round(float(expected))}])
        assert exact is not None, (x, y)
        if not gmpy2.is_regular(expected) or abs(gmpy2.get_exp(expected)) > 1 << 20:
            assert float(exact) == pytest.approx(float(expected), 0, 0, nan_ok=True), (x, y)
        else:
            sign, mantissa, exponent, _ = exact._mpf_
            value = (-1) ** sign * int(mantissa) * Fraction(2) ** int(exponent)
            assert abs(value / mpfr.fraction(expected) - 1) < 2**-100, (x, y)


@pytest.mark.parametrize(
    ("expression", "spec", "exact"),
    [
        ("(1.0-cos(x))/(x*x)", "x=1e-150", "0.5"),
        ("(x+1e300)-1e300", "x=1.5", "1.5"),
        ("sqrt(x)*sqrt(x)-x", "x=2", "0"),
        ("(int)(0.1f*x)", "x=30", "3"),
        ("x*(sizeof(float)-1)", "x=1", "3"),
        ("sin(M_PI*x)", "x=1", "0"),
        ("sinf(3.14159265f*x)", "x=1", "0"),
    ],
)
def test_cancellations_and_steps_have_their_exact_values(check, expression, spec, exact):
    assert Fraction(check(expression, spec).points.exact[0]) == Fraction(exact)


def test_a_short_pi_is_taken_as_written_with_a_note(check):
    result = check("sinf(3.14159f*x)", "x=1")
    assert float(result.points.exact[0]) == pytest.approx(2.65358979e-6)
    assert "3.14159 is taken as written" in result.summary.note[0]


def test_a_point_with_no_exact_value_is_unresolved(check):
    row = check("(int)x", "x=1e30,2.5").summary.iloc[0]
    assert (row.samples, row.unresolved) == (2, 1)
