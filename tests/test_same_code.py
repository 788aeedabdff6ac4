"""Variants share a run only where their code is known to be the same."""

from unittest.mock import patch

import numpy as np
import pytest

from ulpscope.build.numbered import NO_SASS
from ulpscope.build.recipe import Build
from ulpscope.build.same_code import first_with_same_code
from ulpscope.build.toolchain import cuda_tool
from ulpscope.subjects.function.measurer import Measurer

DEVICES = ["emulated", pytest.param("cuda", marks=pytest.mark.gpu)]
FREE = "mul.f32 a, b, c; add.f32 d, a, e;"
BOUND = "mul.rn.f32 a, b, c; add.rn.f32 d, a, e;"
UNFUSED = {"ptx": BOUND, "sass": "FMUL FADD"}

needs_sass = pytest.mark.skipif(not cuda_tool("nvdisasm"), reason="there is no nvdisasm")


@pytest.mark.parametrize(
    ("first", "second", "shares"),
    [
        ({"ptx": FREE, "sass": "FMUL FADD"}, UNFUSED, True),
        ({"ptx": FREE, "sass": "FFMA"}, UNFUSED, False),
        ({"ptx": f".const .f32 k = 1;\n{BOUND}", "sass": "FMUL FADD"}, UNFUSED, False),
        ({"ptx": FREE}, {"ptx": FREE}, False),
        (UNFUSED | {NO_SASS: "nvdisasm could not read it"}, UNFUSED, False),
    ],
)
def test_the_listings_must_prove_it(tmp_path, first, second, shares):
    builds = [Build(tmp_path / "a"), Build(tmp_path / "b")]
    for build, listings in zip(builds, (first, second), strict=True):
        build.folder.mkdir()
        for kind, text in listings.items():
            build.path(kind).write_text(text)
    assert first_with_same_code(builds) == (0, 0 if shares else 1)


@pytest.mark.nvcc
@needs_sass
@pytest.mark.parametrize("device", DEVICES)
def test_variants_with_the_same_code_share_a_sweep_and_others_do_not(check, device):
    flags = ["ftz", "default", "fmad-off"]
    with patch("ulpscope.subjects.function.runs.Measurer", wraps=Measurer) as measurer:
        result = check("x*3", "x=all:1e-38:1.001e-38", target=device, flags=flags)
    group = measurer.call_args.args[0]
    assert [each.variant.flags for each in group.variants] == flags
    assert group.batch.same_code == (0, 1, 1)
    first, last = np.array([1e-38, 1.001e-38], np.float32).view(np.uint32).tolist()
    rows = result.summary.set_index("flags")
    assert 2048 < rows.samples["default"] == pytest.approx(last - first + 1, abs=1)
    assert rows.misrounded[flags].tolist() == [rows.samples["ftz"], 0, 0]
    assert rows.digest["ftz"] != rows.digest["default"] == rows.digest["fmad-off"]


@pytest.mark.nvcc
@needs_sass
@pytest.mark.parametrize("device", DEVICES)
def test_equal_ptx_is_not_enough_as_ptxas_may_fuse_one_variant_alone(check, write, device):
    subject = write("""
        __device__ float f(float x) {
          float y;
          asm("{.reg .f32 p; mul.f32 p, %1, %1; add.f32 %0, p, 0fBF800000;}" : "=f"(y) : "f"(x));
          return y;
        }
        """)
    flags = ["default", "fmad-off"]
    settings = {"subject": {"reference": "x*x - 1"}, "toolchain": {"sass": False}}
    result = check(subject, "x=all:1.5:1.501", target=device, flags=flags, **settings)
    x = np.arange(*np.array([1.5, 1.501], np.float32).view(np.uint32), dtype=np.uint32)
    x = x.view(np.float32)
    unfused = np.sum(x * x - 1 != (x.astype(float) ** 2 - 1).astype(np.float32))
    rows = result.summary.set_index("flags")
    assert rows.misrounded[flags].tolist() == [0, pytest.approx(unfused, abs=1)]
