"""The sentences of a verdict against its tables. The figures are read from the recorded H100's."""

from functools import cache

import pandas as pd
import pytest

import ulpscope
from ulpscope.model.findings import note
from ulpscope.model.wording import counted
from ulpscope.paths import RECORDED
from ulpscope.subjects.function.findings import findings as function_findings
from ulpscope.subjects.function.rows import FunctionRow
from ulpscope.subjects.kernel.findings import findings as kernel_findings
from ulpscope.subjects.kernel.rows import REPEATS, KernelRow
from ulpscope.subjects.library.rows import SolutionRow
from ulpscope.subjects.library.solution_findings import of_solutions


@cache
def verdict(name):
    return ulpscope.load(RECORDED / name).verdict


def said(name, words):
    """The one finding that has the words."""
    [sentence] = [each for each in verdict(name) if words in each]
    return sentence


def table(name):
    return pd.read_csv(RECORDED / name / "summary.csv").set_index("variant")


@pytest.mark.parametrize(
    ("name", "measure", "best"),
    [
        ("exp", "largest error", "cuda-float-default-library"),
        ("direction-cosines", "largest error", "cuda-float-default-stable"),
        ("variance", "relative L2 error", "cuda-float-default-two-pass"),
        ("heat", "relative L2 error", "cuda-source-default"),
        ("least-squares", "forward error", "cuda-float-default-qr"),
    ],
)
def test_a_verdict_leads_with_the_best_gpu_variant_and_its_measure(name, measure, best):
    ranked = verdict(name)[0].partition(":")[0]
    assert f"most accurate on the GPU by {measure}" in ranked
    assert best in ranked.split()


def test_fast_math_has_its_cost_its_gain_and_its_inputs():
    plain, fast = (table("exp").loc[f"cuda-float-{e}-library"] for e in ("default", "fast-math"))
    sentence = said("exp", "Fast math takes")
    assert f"from {plain.max_ulp:.6g} ulp to {fast.max_ulp:.6g} ulp" in sentence
    assert f"runs {plain.ns_per_eval / fast.ns_per_eval:.2f} times as fast" in sentence
    assert "x from -10 to 10 (1,000,000 points sampled)" in said("exp", "inputs tried")


def test_the_range_where_fast_math_does_less_harm_is_that_of_the_regions():
    words = said("exp", "less harm").split()
    low, high, ulps = float(words[3]), float(words[5]), float(words[-2])
    bins = pd.read_csv(RECORDED / "exp" / "bins.csv.gz")
    own = bins[(bins.variant == "cuda-float-fast-math-library") & (bins.kind == "region")]
    inside = own[(own.low >= low - 1e-3) & (own.high <= high + 1e-3)]
    assert low < 0 < high
    assert inside.max_ulp.max() == pytest.approx(ulps, rel=1e-5)
    assert ulps < own.max_ulp.max() / 2


def test_the_textbook_direction_cosine_is_said_to_be_a_fifth_off():
    worst = verdict("direction-cosines")[0].partition("least accurate")[2]
    assert "cuda-float-default-textbook" in worst
    assert "20% of the answer" in worst


def test_the_least_accurate_softmax_has_the_most_nans():
    worst = said("softmax", "in half at scale=32").partition("least accurate")[2]
    assert f"plain-half: {table('softmax').special_mismatches.max():,} of 8,192" in worst


def test_every_slow_transform_is_named_with_its_slowdown():
    sentence = said("fft-3d", "prime factor")
    assert sentence.startswith("255x255x255, 310x310x310 and 340x340x340 have")
    slow, fast = (
        table("fft-3d").seconds[f"cuda-float-default-{n}x{n}x{n}"] / n**3 for n in (310, 300)
    )
    assert f"310x310x310 takes {slow / fast:.2f} times as long in float" in sentence
    assert "255x255x255 takes the same time within noise in float" in sentence


def test_a_stage_of_integers_is_not_set_against_the_one_that_adds_most():
    sentence = said("image-pipeline", "adds most")
    assert "warp adds most error to floating-point values" in sentence
    assert "sharpen adds" not in sentence


def test_why_gpu_and_cpu_differ_is_read_from_the_unfused_variant():
    assert "The cause is fused multiply-add" in said("heat", "differ after the last step")
    sentence = said("image-pipeline", "first differ")
    left = table("image-pipeline").loc["cuda-source-fmad-off"].differing.iloc[0]
    assert f"not the whole cause: with -fmad=false, {left:,.0f} of" in sentence
    assert "multiply-add" not in said("border", "do not agree")


def test_results_that_repeat_are_not_said_to_agree():
    assert "from one run to the next" in said("variance", "No variant")
    assert "cuda-float-default-one-pass and cpu-float" in said("variance", "do not agree")


def test_a_variant_that_varies_is_identical_to_none():
    varying = table("summation").query("varying > 0").index
    assert "cpu-float-default-values-1024-atomic" in varying
    assert [each for each in varying if each in said("summation", "Bit-identical")] == []


def test_a_much_faster_variant_that_is_nearly_as_good_is_named():
    rows = table("summation").filter(like="cuda-float-default-products-1048576", axis=0)
    best = rows.max_rel.idxmin()
    fastest = rows[rows.max_rel < 1e-7].seconds.idxmin()
    gain = rows.seconds[best] / rows.seconds[fastest]
    assert gain > 10
    sentence = said("summation", "terms=products n=1048576")
    assert f"{fastest} runs {gain:.3g} times as fast" in sentence


def test_sentences_that_would_differ_only_in_their_figures_are_one():
    assert "bfloat16 and e4m3 storage" in said("layer-norm", "0.026")
    times = table("gemm").seconds
    cases = (f"cuda-float-default-{inputs}-768" for inputs in ("normal", "identity"))
    least = min(times[f"{each}-default"] / times[f"{each}-tf32"] for each in cases)
    assert f"runs {least:.3g} times as fast at 768x768x768" in said("gemm", "TF32 rounds")
    assert "same time within noise at 64x64x64" in said("gemm", "TF32 rounds")


def test_an_answer_with_no_right_digit_is_not_just_called_good():
    rows = table("conditioning")
    sound = (rows.stable & (rows.forward_error < 0.01)) | (rows.stable & (rows["rank"] == 24))
    assert f"and {sound.sum() - 3} more" in said("conditioning", "As good as")


def function_rows(**changed):
    alike = {"target": "cuda", "format": "float", "output": "result", "samples": 9, "max_ulp": 1}
    return [
        FunctionRow(variant="a", flags="default", digest="a", ns_per_eval=1, **alike),
        FunctionRow(variant="b", flags="fast-math", digest="b", **(alike | changed)),
    ]


@pytest.mark.parametrize(
    ("time", "words"),
    [(0.92, "same time within noise"), (0.5, "runs 2 times as fast"), (2, "takes 2 times as long")],
)
def test_a_time_within_noise_is_no_gain(time, words):
    found = {e.kind: str(e) for e in function_findings(function_rows(ns_per_eval=time), [])}
    assert words in found["fast-math"]


def test_fast_math_that_makes_nans_is_not_said_to_improve_the_error():
    rows = function_rows(max_ulp=0.5, special_mismatches=4)
    ranking, fast_math, *_ = map(str, function_findings(rows, []))
    assert "largest error is a:" in ranking
    assert "to 4 results NaN or infinite" in fast_math


def test_fast_math_is_weighed_for_a_kernel_too():
    alike = {"target": "cuda", "output": "y", "format": "float", "samples": 9, "max_ulp": 3}
    rows = [
        KernelRow(
            variant=e, flags=e, digest=e, rel_l2=error, seconds=time, repeatability=REPEATS, **alike
        )
        for e, error, time in (("default", 1e-7, 40e-6), ("fast-math", 3e-6, 25e-6))
    ]
    sentence = next(str(each) for each in kernel_findings(rows, []) if each.kind == "fast-math")
    assert sentence.index("1e-07") < sentence.index("3e-06")
    assert "same time within noise" in sentence


@pytest.mark.parametrize("target", ["user", "cuda"])
def test_one_of_many_equally_good_solutions_is_not_also_called_bad(target):
    row = SolutionRow(
        variant="v",
        target=target,
        format="float",
        forward_error=3,
        backward_error=1e-8,
        expected_error=1e-6,
        special_mismatches=0,
        stable=False,
        rank_deficient=True,
        diagnosis="A is rank deficient, so very different answers are equally good",
    )
    [sentence] = map(str, of_solutions([row], []))
    assert "rank deficient" in sentence
    assert "not as good" not in sentence
    assert "Less accurate" not in sentence


def test_a_count_has_no_decimal_point():
    assert counted(43444.0, "point") == "43,444 points"
    assert str(note("count", "{count:,} values", count=43444.0)) == "43,444 values"
