import pandas as pd
import pytest

pytestmark = pytest.mark.nvcc

SOURCE = """// HEADER
template <class T> __global__ void step(T* x) {
  x[0] = powf(x[1], x[2]);
  x[3] = x[4] / x[5];
  x[6] = x[7] * 0.1;
  x[8] = x[9] * x[10] + x[11];
  x[12] = expf(x[13]);
}
__device__ double precise(double x) { return sin(x) / x; }
template <class T> __device__ T unused(T x) { return x; }
void run(float* x) { step<float><<<1, 1>>>(x); }
"""


def changes(cli, *more):
    status, text = cli("scan", "f.cu", "--out=out", *more)
    assert status == 0, text
    table = pd.read_csv("out/scan/scan.csv")
    return {name: sorted(rows.line) for name, rows in table.groupby("change")}, table, text


@pytest.mark.parametrize("header", ["", '#include "absent.h"'])
def test_fast_math_is_listed_by_line_with_its_hazards(cli, tmp_path, header):
    (tmp_path / "f.cu").write_text(SOURCE.replace("// HEADER", header))
    lines, table, text = changes(cli)
    assert lines == {"approximate": [3, 4, 7], "flush": [3, 4, 5, 6, 7], "fp64": [5]}
    assert "NaN for a negative base" in table.hazard[0]
    assert "no code was made for unused" in text


def test_fusion_is_listed_where_fmad_off_removes_it(cli, tmp_path):
    (tmp_path / "f.cu").write_text(SOURCE)
    lines = changes(cli, "--flags=fmad-off")[0]
    assert 6 in lines["fusion"]
    assert "approximate" not in lines
