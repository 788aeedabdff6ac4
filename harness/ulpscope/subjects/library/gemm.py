"""The task that runs one matrix product and scores it."""

import mpmath
import numpy as np

from ulpscope.errors import BadInput, Failed
from ulpscope.measure.array_rows import ArrayResult
from ulpscope.numbers.reals import Values, rounded
from ulpscope.subjects.library import device
from ulpscope.subjects.library.calls import Addresses, Call
from ulpscope.subjects.library.case import Case, against_wider, as_mpf, median_seconds, timed
from ulpscope.subjects.library.rows import ProductRow

# From library_types.h and cublas_api.h. The 16-bit types accumulate in float.
DATA_TYPES = {"float": 0, "double": 1, "half": 2, "bfloat16": 14}
_COMPUTE_TYPES = {"default": 68, "pedantic": 69, "tf32": 77}
_COMPUTE_IN_DOUBLE, _ANY_ALGORITHM = 70, -1
_CHECKED_ENTRIES = 8


def _factors(case: Case) -> tuple[Values, Values]:
    if case.files:
        a, b = (np.atleast_2d(case.files[name].in_format(case.format)) for name in "AB")
        if a.ndim > 2 or b.ndim > 2 or a.shape[1] != len(b):
            raise BadInput(
                f"A is {list(a.shape)} and B is {list(b.shape)}, which cannot be multiplied"
            )
        return a, b
    n = int(case.params["size"])
    random = np.random.default_rng(case.seed)
    if case.params["matrices"] == "identity":
        # Twelve significant bits: one more than TF32 and half have.
        return rounded(np.full((n, n), 1024.5), case.format), rounded(np.eye(n), case.format)
    return rounded(random.normal(size=(n, n)), case.format), rounded(
        random.normal(size=(n, n)), case.format
    )


def _on_gpu(case: Case, a: Values, b: Values) -> tuple[Values, float]:
    cublas, handle = device.library("cublas")
    m, k = a.shape
    n = b.shape[1]
    kind = DATA_TYPES[case.format.name]
    compute = _COMPUTE_IN_DOUBLE if a.dtype == np.float64 else _COMPUTE_TYPES[case.params["method"]]
    shape = (device.AS_IT_IS, device.AS_IT_IS, m, n, k)
    one = device.scalar(1, a.dtype)
    zero = device.scalar(0, a.dtype)

    def multiply(at: Addresses) -> None:
        factors = (one, at["A"], kind, m, at["B"], kind, k)
        cublas.gemm_ex(handle, *shape, *factors, zero, at["C"], kind, m, compute, _ANY_ALGORITHM)

    call = Call(case.target, multiply, {"A": a.T, "B": b.T, "C": np.zeros((n, m), a.dtype)}, ["C"])
    got = np.ascontiguousarray(call.run()["C"].T)
    return got, median_seconds(case.target.device.stopwatch, call.repeat)


def measure(case: Case) -> ArrayResult[ProductRow]:
    a, b = _factors(case)
    if case.target.on_gpu:
        got, seconds = _on_gpu(case, a, b)
    else:
        got = a @ b
        seconds = median_seconds(case.target.device.stopwatch, lambda: a @ b)
    a = a.astype(np.float64)
    b = b.astype(np.float64)
    wide = np.einsum("ik,jk->ij", a.astype(case.wide), b.T.astype(case.wide, "C"))
    scale = np.abs(a) @ np.abs(b)
    with np.errstate(all="ignore"):
        scaled = np.where(scale > 0, np.abs(got.astype(case.wide) - wide) / scale, 0)
    places = [
        int(np.nan_to_num(scaled).argmax()),
        *np.random.default_rng(0).integers(wide.size, size=_CHECKED_ENTRIES),
    ]
    with mpmath.workprec(256):
        checked = max(
            float(
                abs(mpmath.fdot(a[i].tolist(), b[:, j].tolist()) - as_mpf(wide[i, j]))
                / (scale[i, j] or 1)
            )
            for i, j in zip(*np.unravel_index(places, wide.shape), strict=True)
        )
    if not checked < case.roundoff / 32:
        raise Failed(f"the wider product is only good to {checked:.1g} here")
    against = f"a product in {case.wide_name}"
    row = ProductRow(
        output="C",
        against=against,
        reference=f"{against}, checked against mpmath",
        method=case.params["method"],
        size=f"{len(a)}x{len(b)}x{b.shape[1]}",
        scaled_error=float(scaled.max()),
        seconds=timed(seconds),
        gigaflops=round(2 * a.size * b.shape[1] / max(seconds, 1e-9) / 1e9, 1),
    )
    return against_wider(case, row, got, wide)
