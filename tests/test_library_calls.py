"""How calls of NVIDIA's libraries are laid out, tested with stand-ins on the host."""

import numpy as np
import pytest

from library_stand_ins import Algebra, Transforms, array_at
from ulpscope.files.saved import Saved
from ulpscope.numbers.formats import FORMATS
from ulpscope.subjects.library import device, fft, gemm, solvers
from ulpscope.subjects.library.calls import Call
from ulpscope.subjects.library.case import Case
from ulpscope.targets.cpu import CPU
from ulpscope.targets.interface import Lane, Target

RANDOM = np.random.default_rng(2)
STAND_IN = Target(**vars(CPU) | {"name": "stand-in", "lane": Lane.GPU})


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    def library(name):
        return (Transforms() if name == "cufft" else Algebra()), 0

    monkeypatch.setattr(device, "library", library)
    monkeypatch.setattr(solvers, "library", library)
    monkeypatch.setattr(solvers, "CUDA", STAND_IN)


def test_each_run_starts_from_the_arrays_and_leaves_them_alone():
    def double(at):
        array_at(at["x"], np.float32, 2, 3)[:] *= 2

    x = np.arange(6, dtype=np.float32).reshape(3, 2).T
    call = Call(CPU, double, {"x": x}, ["x"])
    assert call.run()["x"].tolist() == [[0, 4, 8], [2, 6, 10]]
    call.repeat()
    assert call.run()["x"].tolist() == [[0, 4, 8], [2, 6, 10]]
    assert x.tolist() == [[0, 2, 4], [1, 3, 5]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sides", [1, 3])
@pytest.mark.parametrize(
    ("method", "rows"), [("qr", 9), ("svd", 9), ("normal", 9), ("gels", 9), ("lu", 4)]
)
def test_a_solver_finds_the_solution(method, rows, sides, dtype):
    a = (RANDOM.integers(-3, 4, (rows, 4)) + 12 * np.eye(rows, 4)).astype(dtype)
    x = RANDOM.integers(1, 9, (4, sides)).astype(dtype)
    got, status = solvers.SOLVERS[method][Lane.GPU](a, a @ x)
    assert got.dtype == dtype
    np.testing.assert_allclose(got, x, rtol=500 * np.finfo(dtype).eps)
    assert status == solvers.Status(0, 3 if method == "gels" else None)


@pytest.mark.parametrize("method", ["lu", "normal"])
def test_a_solver_keeps_the_status_of_its_factoring(method):
    singular = np.array([[1.0, 0.0], [0.0, 0.0]])
    _, status = solvers.SOLVERS[method][Lane.GPU](singular, np.ones((2, 1)))
    assert status.info == 2


@pytest.mark.parametrize("name", ["half", "bfloat16", "float", "double"])
def test_a_product_of_small_integers_is_exact(name):
    files = {
        "A": Saved(RANDOM.integers(-4, 5, (2, 3)).astype(float), "a.npy"),
        "B": Saved(RANDOM.integers(-4, 5, (3, 5)).astype(float), "b.npy"),
    }
    row = gemm.measure(Case("it", STAND_IN, FORMATS[name], {"method": "default"}, files, 0)).summary
    assert (row.samples, row.max_abs, row.special_mismatches) == (10, 0, 0)


@pytest.mark.parametrize("direction", ["forward", "inverse", "round-trip"])
@pytest.mark.parametrize(("kind", "name"), [("complex", "float"), ("real", "double")])
def test_a_transform_is_that_of_its_input(kind, name, direction):
    params = {"size": "4x6", "kind": kind, "direction": direction, "signal": "random"}
    row = fft.measure(Case("it", STAND_IN, FORMATS[name], params, {}, 0)).summary
    assert row.special_mismatches == 0
    assert row.over_expected < 3
    assert min(row.plan_seconds, row.copy_in_seconds, row.copy_out_seconds) > 0
