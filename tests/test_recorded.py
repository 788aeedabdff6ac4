"""Scores the committed H100 results afresh, so that a stale or an edited table fails."""

import json
from collections import defaultdict
from pathlib import Path

import gmpy2
import pytest

import mpfr
from ulpscope.analysis.atlas.subjects import charted_functions
from ulpscope.analysis.stored import read_csv
from ulpscope.exact.scoring import judge_points
from ulpscope.model.experiment_file import bundled, load
from ulpscope.numbers.formats import FORMATS
from ulpscope.numbers.measures import ULP
from ulpscope.numbers.text import parse_number
from ulpscope.paths import RECORDED
from ulpscope.subjects.function.plan import Functions
from ulpscope.targets.registry import targets_named
from ulpscope.variants.plan import plan
from ulpscope.variants.references import judge_for
from ulpscope.variants.tools import find_tools

pytestmark = pytest.mark.usefixtures("shared_workers")

FUNCTIONS = ["exp", "fma", "direction-cosines", "haversine"]


def is_within(written, resolved):
    if isinstance(written, dict):
        return all(is_within(value, resolved.get(key)) for key, value in written.items())
    if isinstance(written, list):
        return len(written) == len(resolved) and all(map(is_within, written, resolved))
    return written == resolved


@pytest.mark.parametrize("name", bundled())
def test_each_experiment_was_recorded_as_it_now_stands(name):
    about = json.loads((RECORDED / name / "run.json").read_text())
    assert "H100" in about["gpu"]["name"]
    written = load(bundled()[name]).experiment.model_dump(mode="json", exclude_unset=True)
    assert is_within(written, about["experiment"])
    assert set(read_csv(RECORDED / name / "summary.csv").status) == {"ok"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_mpmath_finds_the_recorded_maxima_at_the_recorded_points(name):
    request, summary = load(bundled()[name]), read_csv(RECORDED / name / "summary.csv")
    tools = find_tools(request.experiment.toolchain, "")
    planned = {
        e.variant.name: e
        for e in plan(request, tools, targets_named(None), Functions(request, tools))
    }
    for row in summary[summary.max_ulp >= 0].itertuples():
        own = planned[row.variant]
        judge = judge_for(own.exact, own.form.signature, request.experiment.subject.rounding, tools)
        words = [each.partition("=")[2] for each in row.worst_input.split()]
        point = [parse_number(w).pattern(fmt) for w, fmt in zip(words, judge.inputs, strict=True)]
        got = [parse_number(row.worst_got).pattern(fmt) for fmt in judge.outputs]
        (judged,) = judge_points(judge, [point], [got], [None])
        assert judged.scores[own.outputs.index(row.output)].errors[ULP] == pytest.approx(
            row.max_ulp, rel=1e-12
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["variance", "softmax"])
def test_a_kernels_recorded_results_have_the_recorded_errors(cli, name):
    """The exact values are found again by running the CPU's variants, which share them."""
    cli("run", name, "--target=cpu", "--out=out")
    fresh, recorded = (
        read_csv(folder / name / "summary.csv") for folder in (Path("out"), RECORDED)
    )
    assert set(recorded.answer) == set(fresh.answer)
    for row in recorded.itertuples():
        fmt = FORMATS[row.format]
        got = float(fmt.value(parse_number(row.worst_got).pattern(fmt)))
        error = mpfr.ulp_error(got, gmpy2.mpfr(row.worst_exact, 200), fmt.precision, fmt.emin)
        assert error == pytest.approx(row.max_ulp, rel=1e-9)


def test_the_recorded_results_are_small():
    assert 0 < sum(path.lstat().st_size for path in RECORDED.rglob("*.*")) < 6e6


def recorded_rows(name):
    return read_csv(RECORDED / name / "summary.csv").set_index("variant")


@pytest.mark.parametrize(
    ("length", "in_float", "in_double"), [(256, 1.3e-7, 2e-16), (1009, 3e-7, 6e-16)]
)
def test_cufft_was_recorded_with_its_known_errors(length, in_float, in_double):
    errors = recorded_rows("fft-accuracy").rel_l2
    found = [errors[f"cuda-{fmt}-default-random-{length}"] for fmt in ("float", "double")]
    assert found == pytest.approx([in_float, in_double], rel=0.15, abs=0)


def test_the_recorded_least_squares_blame_the_call_and_not_the_library(cli):
    cli("run", "least-squares", "--target=cpu", "--out=out")
    fresh, recorded = (
        (folder / "least-squares" / "solution.csv").read_text()
        for folder in (Path("out"), RECORDED)
    )
    assert recorded == fresh
    rows = recorded_rows("least-squares")
    assert rows.forward_error["cuda-float-default-qr"] < 1e-4
    assert rows.forward_error["cuda-float-default-qr-n-for-m"] > 1
    assert "first 4 of 30 rows" in rows.diagnosis["cuda-float-default-qr-n-for-m"]


def test_tf32_was_recorded_to_lose_the_half_of_1024_and_a_half():
    errors = recorded_rows("gemm").scaled_error
    assert errors["cuda-float-default-identity-64-tf32"] == pytest.approx(0.5 / 1024.5)
    assert errors["cuda-float-default-identity-64-default"] == 0


@pytest.fixture(scope="module")
def atlas():
    return read_csv(RECORDED / "atlas" / "summary.csv")


def test_the_atlas_has_every_function_and_no_doubts(atlas):
    real = (each for each in charted_functions() if not each.target.imitates)
    charted = [(e.function, e.target.name, e.format.name) for e in real]
    recorded = set(zip(atlas.function, atlas.target, atlas.precision, strict=True))
    assert sorted(recorded) == sorted(charted)
    assert (set(atlas.status), atlas.disagreements.sum()) == ({"ok"}, 0)


def test_mpfr_finds_the_atlas_maxima_at_their_points(atlas):
    rows = {each.function: each.name.function.name for each in charted_functions()}
    checked = defaultdict(int)
    for row in atlas[(atlas.max_ulp > 0) & (atlas.output == "result")].itertuples():
        if rows[row.function] in mpfr.FUNCTIONS and row.format in FORMATS:
            fmt = FORMATS[row.format]
            point = [
                float(parse_number(e.partition("=")[2]).value) for e in row.worst_input.split()
            ]
            got = float(fmt.value(parse_number(row.worst_got).pattern(fmt)))
            exact = mpfr.evaluate(rows[row.function], *point)
            error = mpfr.ulp_error(got, exact, fmt.precision, fmt.emin) if exact else 0
            assert error == pytest.approx(row.max_ulp, rel=1e-9, abs=1e-9), row
            checked[row.format] += 1
    assert min(checked.values()) > 20


@pytest.mark.parametrize(
    ("function", "published"),
    {
        "expf": 1.93099,
        "logf": 0.86416,
        "sinf": 1.49939,
        "tanf": 3.09553,
        "erfcf": 4.48672,
        "tgammaf": 4.33709,
        "__expf": 63.7807,
    }.items(),
)
def test_the_atlas_has_the_published_exhaustive_maxima(atlas, function, published):
    (row,) = atlas[
        (atlas.function == function) & (atlas.variant == "cuda-float-default")
    ].itertuples()
    assert (row.max_ulp, row.coverage) == (pytest.approx(published, rel=6e-6), "exhaustive")
