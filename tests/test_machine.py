"""Libraries, tensor cores and textures: the PTX machine against NumPy, and the GPU against it."""

import itertools
from pathlib import Path

import mpmath
import numpy as np
import pytest

from exact import by_machine, on_gpu, outputs, request_of, saved
from marks import slow

pytestmark = pytest.mark.nvcc

SOURCES = Path(__file__).parent / "sources"
RANDOM = np.random.default_rng(1)
X = RANDOM.integers(64, 256, 128) / 128
A, B = RANDOM.integers(-5, 6, (2, 16, 16)).astype(float)
Z = X[0] + 1j * X[1]
LIBRARY_RESULTS = {
    "norm": np.linalg.norm(X[:64]),
    "exponentials": np.exp(X[:64]).sum(),
    "scanned": X[:40].sum() / 3,
    "median": X[7] / 3,
    "tile_scan": X[8:13].sum() / 3,
    "pairs": (X * np.exp(X))[:8].sum(),
    "squares": (X[:8] ** 2).sum() / 9,
    "largest": X[:64].max() / 3,
    "swapped": X[:64].sum() / 3,
    "fetched": X[:64].sum() / 7,
    "modulus": abs(Z * Z / (X[2] + 1j * X[3])),
    "real_part": np.exp(Z / 3).real,
    "eight_bits": 2 * X[5] / 3,
    "strided": X[7:64:8].sum() / 3,
    "inverse_root": 3**0.5 / X[0],
    "table": 0.1 * X[0] + 0.7 * X[1],
}


def libraries(folder, **settings):
    given = saved(folder, x=X[:64]) | {"out": "0[1]"}
    return request_of(SOURCES / "libraries.cu:everything", given, 64, **settings)


def products(folder):
    given = saved(folder, a=A, b=B) | {"products": "[8,8,8]"}
    return request_of(SOURCES / "tensor_cores.cu:multiply", given, 32)


def copies(folder):
    return request_of(
        SOURCES / "tensor_cores.cu:copy_in", saved(folder, x=X) | {"y": "[4,128]"}, 32
    )


@pytest.mark.parametrize(("seconds", "method"), [slow(60, "mpmath"), (0, "double-double")])
def test_library_code_has_its_exact_values(pool, tmp_path, seconds, method):
    run = by_machine(pool, libraries(tmp_path, judge_seconds=seconds))
    found = {name.removeprefix("out."): value.item() for name, value in outputs(run).items()}
    assert found == pytest.approx(LIBRARY_RESULTS, rel=1e-14)
    assert run.method.startswith(method)

    lines = (SOURCES / "libraries.cu").read_text().splitlines()
    trick = next(n for n, line in enumerate(lines, 1) if "0x5f3759df" in line)
    note = run.notes[0]
    assert "the bits of a number are read at" in note
    assert f"libraries.cu:{trick}, so" in note
    with mpmath.workprec(200):
        root = run.stages[0]["out.inverse_root"].number(0)
        assert abs(root * X[0] / mpmath.sqrt(3) - 1) < 1e-30


def test_tensor_cores_multiply(pool, tmp_path):
    found = outputs(by_machine(pool, products(tmp_path)))["products"].reshape(8, 8, 8)
    assert [(each == (A @ B.T)[:8, :8]).all() for each in found] == [True] * 8


def test_asynchronous_copies_arrive(pool, tmp_path):
    expected = np.stack([X, X, X, X * (np.arange(128) % 2 == 0)])[:, ::-1] / 3
    found = outputs(by_machine(pool, copies(tmp_path)))["y"]
    assert found.ravel() == pytest.approx(expected.ravel(), rel=1e-15)


@pytest.mark.gpu
def test_the_gpu_is_as_near_as_its_types_allow(pool, tmp_path):
    assert on_gpu(pool, products(tmp_path)).max_abs["products"] == 0
    assert on_gpu(pool, copies(tmp_path)).max_ulp["y"] <= 0.5
    errors = on_gpu(pool, libraries(tmp_path)).max_rel
    coarse = {"out.pairs": 2**-9, "out.squares": 2**-6, "out.eight_bits": 2**-4}
    assert len(errors) == len(LIBRARY_RESULTS)
    assert [name for name, error in errors.items() if error > coarse.get(name, 1e-6)] == []


MODES = list(itertools.product(["clamp", "border", "wrap", "mirror"], ["point", "linear"]))
SHAPES = [(5,), (3, 4), (2, 3, 4)]
TEXELS = [RANDOM.integers(1, 100, shape).astype(np.float32) for shape in SHAPES]
# Fractions of a texture's extent. None is on the edge of a texel, where the hardware may differ.
PLACES = (RANDOM.integers(-700, 1500, (32, 3)) * 2 + 1) / 2048


def fetched(texels, place, address, kind):
    """`place` is in texels, with x first."""
    padded = np.pad(
        texels,
        20,
        {"clamp": "edge", "border": "constant", "wrap": "wrap", "mirror": "symmetric"}[address],
    ).astype(float)
    for at in place[: texels.ndim][::-1] + 20:
        low, weight = divmod(at - 0.5, 1) if kind == "linear" else (at // 1, 0)
        padded = (1 - weight) * padded[int(low)] + weight * padded[int(low) + 1]
    return padded


def textures(folder):
    """With what each should give. Wrapping and mirroring need normalised coordinates."""
    given, lines, expected = saved(folder, places=PLACES), [], []
    for n, (texels, (address, kind)) in enumerate(itertools.product(TEXELS, MODES)):
        normalized, extent = address in ("wrap", "mirror") or n % 3 == 0, texels.shape[::-1]
        how = {"filter": kind, "address": address, "normalized": normalized}
        given[f"t{n}"] = saved(folder, **{f"t{n}": texels})[f"t{n}"] | how
        at = ", ".join(f"p[{k}] * {1 if normalized else e}" for k, e in enumerate(extent))
        lines.append(f"y[{32 * n} + threadIdx.x] = tex{texels.ndim}D<float>(t{n}, {at});\n")
        expected += [fetched(texels, p[: texels.ndim] * extent, address, kind) for p in PLACES]
    parameters = "".join(f"cudaTextureObject_t t{n}, " for n in range(len(lines)))
    (folder / "k.cu").write_text(
        f"__global__ void k({parameters}const float* places, float* y) {{\n"
        f"const float* p = places + 3 * threadIdx.x;\n{''.join(lines)}}}\n"
    )
    return request_of(f"{folder}/k.cu:k", given | {"y": f"[{len(lines)},32]"}, 32), expected


def test_textures_are_interpolated_exactly(pool, tmp_path):
    request, expected = textures(tmp_path)
    assert outputs(by_machine(pool, request))["y"].ravel() == pytest.approx(expected, rel=1e-14)


@pytest.mark.gpu
def test_the_gpu_interpolates_with_weights_of_eight_bits(pool, tmp_path):
    row = on_gpu(pool, textures(tmp_path)[0]).loc["y"]
    assert 0 < row.max_abs < 3 * 100 / 256, row.worst_input


def test_a_linear_texture_has_its_texels_at_the_halves(pool, tmp_path):
    (tmp_path / "k.cu").write_text(
        "__global__ void k(cudaTextureObject_t ramp, const float* at, float* y) {\n"
        "  y[threadIdx.x] = tex1D<float>(ramp, at[threadIdx.x]);\n}\n"
    )
    ramp = {"pattern": "index", "shape": [2], "filter": "linear"}
    request = request_of(f"{tmp_path}/k.cu:k", {"ramp": ramp, "at": [0.6, 1.0], "y": "[2]"}, 2)
    assert outputs(by_machine(pool, request))["y"].tolist() == [float(np.float32(0.6)) - 0.5, 0.5]
