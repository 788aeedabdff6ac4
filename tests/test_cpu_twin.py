"""The user's own CPU version, and whether it is the same formula as the device code."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ulpscope
from marks import slow

pytestmark = pytest.mark.usefixtures("shared_workers")

KERNELS = """
__global__ void area(const float* r, float* a, int n) {
  int i = threadIdx.x;
  a[i] = 3.14159f * r[i] * r[i] * 0.1f;
}
__global__ void square(const float* r, float* a) {
  a[threadIdx.x] = r[threadIdx.x] * r[threadIdx.x];
}
__global__ void sum(const float* a, float* total, int n) {
  float s = 0;
  for (int i = 0; i < n; i++) s += a[i];
  *total = s;
}
__global__ void mix(const float* r, float* a, int n, int k) {
  int i = threadIdx.x;
  a[i] = 0.7f * r[i] + 0.3f * r[(i + 1) % n];
}
__global__ void digit(const float* r, unsigned char* a, int n) {
  a[threadIdx.x] = threadIdx.x == 1 ? 165 : int(10 * r[threadIdx.x]);
}
__device__ float gap(float x, float y) { return x * x - y * y; }
"""
HOST = """
#include <cmath>
#include <cstdlib>
#include <vector>
void in_double(double* to, const double* radius, int count) {
  for (int i = 0; i < count; i++) to[i] = 0.314159 * (radius[i] * radius[i]);
}
void with_pi(const float* r, float* a, int n) {
  for (int i = 0; i < n; i++) a[i] = M_PI * r[i] * r[i] * 0.1;
}
void too_few(const float* r, float* a, int n) {
  for (int i = 0; i < n - 1; i++) a[i] = 0.314159f * r[i] * r[i];
}
void digit(const float* r, unsigned char* a, int n) {
  for (int i = 1; i < n; i++) a[i] = i == 1 ? 165 : int(10 * r[i]);
}
float norm(const float* r, int n) {
  float s = 0;
  for (int i = n - 1; i >= 0; i--) s += r[i] * r[i];
  return s;
}
float in_vector(const float* r, int n) {
  std::vector<float> t(r, r + n);
  return norm(t.data(), n);
}
float in_heap(const float* r, int n) {
  float* t = (float*)malloc(n * sizeof(float));
  for (int i = 0; i < n; i++) t[i] = r[i];
  float s = norm(t, n);
  free(t);
  return s;
}
void mix(const float* r, float* a, int n, int k) {
  for (int i = 0; i < n; i++) a[i] = r[i] + 0.3f * (r[(i + 1) % n] - r[i]);
}
void late(const float* r, float* a, int n, int k) {
  mix(r, a, n, k);
  if (k >= 4) a[3] = r[3];
}
void beyond(const float* r, float* a, int n, int k) {
  for (int i = 0; i < n; i++) a[i] = 0.7f * r[i] + 0.3f * r[i + 1];
}
void more(const float* r, float* a, int n, float scale) {}
float alone(float a) { return a; }
float factored(float a, float b) { return (a - b) * (a + b); }
float clipped(float a, float b) { return a > 2 ? a : (a - b) * (a + b); }
"""
R = np.random.default_rng(1).uniform(1, 2, 32).astype(np.float32)
LAUNCH = "grid = 1\nblock = 32\n"
STAGES = f'[[stages]]\nentry = "square"\n{LAUNCH}[[stages]]\nentry = "sum"\ngrid = 1\nblock = 1\n'
INPUTS = '[inputs]\nn = 32\nr.file = "r.npy"\na.shape = [32]\n'
SAME = "and the device code are the same formula on these inputs"
OTHER = "and the device code are not the same formula, so their difference is a bug"


@pytest.fixture
def run(cli):
    """Gives the exit status, and the first sentence of the stored verdict or else the message."""

    def ran(cpu, rest, top="", target="cpu"):
        np.save("r.npy", R)
        Path("k.cu").write_text(KERNELS)
        Path("c.cpp").write_text(HOST)
        Path("twin.toml").write_text(
            f'{top}\n[variants]\nflags = "default"\n'
            f'[subject]\nsource = "k.cu"\ncpu = "{cpu}"\n{rest}'
        )
        status, text = cli("run", "twin.toml", "--out=out", f"--target={target}")
        return status, " ".join(text.split()) if status == 2 else ulpscope.load("out").verdict[0]

    return ran


def kernel(entry, more=""):
    return f'entry = "{entry}"\n{LAUNCH}{more}\n{INPUTS}'


def table(name):
    return pd.read_csv(f"out/twin/{name}.csv", dtype={"exact": str, "cpu_exact": str})


def test_the_bundled_border_is_a_bug_at_the_last_column_but_one(cli):
    picture = np.random.default_rng(1).integers(0, 256, (48, 64)).astype(np.float32) + 0.5
    picture[:, 63] = picture[:, 62] + 1
    np.save("p.npy", picture)
    cli("run", "border", "picture=@p.npy", "--target=cpu", "--out=out")
    left, own, right = picture[0, 61:]
    verdict = ulpscope.load("out").verdict[0]
    assert f"border.cpp:smooth {OTHER}" in verdict
    assert "48 of 3,072 values of smoothed differ" in verdict
    assert (
        f"smoothed[0, 62], which is {(left + 2 * own + right) / 4:g} in the device code and is "
        f"{(left + 3 * own) / 4:g} on the CPU"
    ) in verdict


def test_a_version_in_double_with_other_names_is_the_same_formula(run):
    status, verdict = run("c.cpp:in_double", kernel("area"), top="budget.max_ulp = 2")
    assert (status, f"c.cpp:in_double {SAME}" in verdict) == (0, True)
    assert "has a in double, and not in float" in verdict
    got = 0.314159 * (R.astype(float) * R.astype(float))
    exact = [Fraction("0.314159") * Fraction(float(each)) ** 2 for each in R]
    errors = [abs(Fraction(a) - b) for a, b in zip(got, exact, strict=True)]
    assert table("summary").max_abs[0] == pytest.approx(float(max(errors)), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("entry", "function", "first"), [("area", "too_few", "a[31]"), slow("digit", "digit", "a[0]")]
)
def test_an_element_that_one_side_alone_writes_is_a_bug_that_no_budget_allows(
    run, entry, function, first
):
    status, verdict = run(f"c.cpp:{function}", kernel(entry), top="budget.max_ulp = 100")
    assert (status, OTHER in verdict) == (1, True)
    assert "1 of 32 values of a differ (1 with a value on one side only)" in verdict
    assert f"The first is {first}" in verdict


@pytest.mark.slow
def test_a_constant_with_fewer_digits_is_named_and_not_called_a_bug(run, has_nvcc):
    status, verdict = run("c.cpp:with_pi", kernel("area"), top="budget.max_ulp = 2")
    assert "has the constant 3.14159 where the CPU has 3.141592653589793" in verdict
    assert (status, "bug" in verdict) == (0, False)
    assert table("formulas").rel_linf[0] == pytest.approx(np.pi / 3.14159 - 1, rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("function", ["norm", "in_vector", "in_heap"])
def test_one_function_stands_for_a_whole_pipeline(run, function, has_nvcc):
    status, verdict = run(f"c.cpp:{function}", f"{STAGES}{INPUTS}total.shape = [1]")
    assert (status, SAME in verdict) == (0, True)
    exact = sum(Fraction(float(each)) ** 2 for each in R)
    assert table("summary").worst_exact[0] == pytest.approx(float(exact), rel=1e-15)


@pytest.mark.slow
def test_in_a_time_loop_the_first_step_that_differs_is_named(run):
    top = 'steps = 40\nswap = [["r", "a"]]'
    rest = kernel("mix", 'arguments.k = "step"')
    assert "at the scored steps up to 40" in run("c.cpp:mix", rest, top)[1]
    verdict = run("c.cpp:late", rest, top)[1]
    assert "1 of 32 values of a differ after step 5" in verdict
    assert "The first is a[3]" in verdict


@pytest.mark.slow
def test_a_version_that_reads_past_the_end_fails_and_is_still_compared(run, has_nvcc):
    status, verdict = run("c.cpp:beyond", kernel("mix", "arguments.k = 0"))
    assert (status, OTHER in verdict, "The first is a[31]" in verdict) == (3, True, True)


@pytest.mark.slow
def test_a_function_of_numbers_has_a_cpu_version_too(run):
    rest = 'entry = "gap"\n[inputs]\nx = [1.5, 3]\ny = 0.5'
    assert SAME in run("c.cpp:factored", rest)[1]
    verdict = run("c.cpp:clipped", rest)[1]
    assert OTHER in verdict
    assert "at x=3 y=0.5, which is 8.75 in the device code and is 3 on the CPU" in verdict


@pytest.mark.parametrize(
    ("cpu", "rest", "message"),
    [
        ("c.cpp", kernel("area"), 'as "file.cpp:function"'),
        ("c.py:f", kernel("area"), "a function in C or C++"),
        ("d.cpp:f", kernel("area"), 'there is no file "d.cpp"'),
        ("c.cpp:nrm", kernel("area"), 'Did you mean "norm"?'),
        ("c.cpp:more", kernel("area"), 'more takes "scale", and the subject has nothing like it'),
        ("c.cpp:norm", kernel("area"), 'returns one value, and "a" has 32'),
        ("c.cpp:alone", 'entry = "gap"\n[inputs]\nx = 1\ny = 1', "must take and give as many"),
    ],
)
def test_a_cpu_version_that_does_not_fit_is_refused_with_the_cause(run, cpu, rest, message):
    status, text = run(cpu, rest)
    assert status == 2
    assert message in text


@pytest.mark.nvcc
@pytest.mark.parametrize("target", [slow("emulated"), pytest.param("cuda", marks=pytest.mark.gpu)])
def test_device_rows_are_compared_with_the_cpu_version(run, target):
    top = 'steps = 40\nswap = [["r", "a"]]'
    status, verdict = run("c.cpp:mix", kernel("mix", "arguments.k = 0"), top, f"{target},cpu")
    assert (status, SAME in verdict) == (0, True)
    growth = table("growth")
    assert growth[growth.variant.str.startswith(target)].peer_rel_l2.between(1e-9, 1e-5).all()
