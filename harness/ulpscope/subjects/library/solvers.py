"""The ways to solve A x = B on each target. Each gives x, and the library's status."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs, solve_triangular

from ulpscope.model.program import State
from ulpscope.numbers.reals import Values
from ulpscope.subjects.library.calls import Addresses, Call
from ulpscope.subjects.library.device import (
    AS_IT_IS,
    LEFT,
    NON_UNIT,
    TRANSPOSED,
    UPPER,
    library,
    scalar,
)
from ulpscope.targets.cuda import CUDA
from ulpscope.targets.interface import Buffer, Lane


@dataclass(frozen=True)
class Status:
    """The library's `info`. If a method refines, a negative count says that it gave up."""

    info: int
    iterations: int | None = None


Solver = Callable[[Values, Values], tuple[Values, Status]]
SQUARE_ONLY = ("lu", "lu-unpivoted")
_SOME_VECTORS = ord("S")


def _from_svd(u: Values, s: Values, vt: Values, b: Values) -> Values:
    """Singular values below the rounding of the largest are left out."""
    kept = s > s[0] * np.finfo(s.dtype).eps
    return np.asarray(vt[kept].T @ (u[:, kept].T @ b / s[kept, None]))


def _cpu_qr(a: Values, b: Values) -> tuple[Values, Status]:
    geqrf, ormqr, trtrs = get_lapack_funcs(("geqrf", "ormqr", "trtrs"), (a,))
    factored, tau, _, _ = geqrf(a)
    rotated = ormqr("L", "T", factored, tau, b, 64 * b.shape[1])[0]
    n = a.shape[1]
    x, info = trtrs(factored[:n], rotated[:n])
    return x, Status(info)


def _cpu_svd(a: Values, b: Values) -> tuple[Values, Status]:
    u, s, vt, info = get_lapack_funcs("gesvd", (a,))(a, full_matrices=False)
    return _from_svd(u, s, vt, b), Status(info)


def _cpu_normal(a: Values, b: Values) -> tuple[Values, Status]:
    _, x, info = get_lapack_funcs("posv", (a,))(a.T @ a, a.T @ b)
    return x, Status(info)


def _cpu_lu(a: Values, b: Values) -> tuple[Values, Status]:
    _, _, x, info = get_lapack_funcs("gesv", (a,))(a, b)
    return x, Status(info)


def _cpu_unpivoted(a: Values, b: Values) -> tuple[Values, Status]:
    """LAPACK has no such routine."""
    table = np.hstack([a, b])
    n = len(a)
    for k in range(n):
        if not table[k, k]:
            return b, Status(k + 1)
        table[k + 1 :, k:] -= np.outer(table[k + 1 :, k] / table[k, k], table[k, k:])
    return solve_triangular(table[:, :n], table[:, n:], check_finite=False), Status(0)


class _OnGpu:
    """Calls cuSOLVER and cuBLAS in the type of A, and owns the work space that they ask for."""

    def __init__(self, a: Values) -> None:
        self.dtype = a.dtype
        self.one = scalar(1, a.dtype)
        self.zero = scalar(0, a.dtype)
        self._work: list[Buffer] = []

    def call(self, name: str, *arguments: Any, within: str = "cusolverDn") -> Any:
        module, handle = library(within)
        if "gels" not in name:
            name = ("d" if self.dtype == np.float64 else "s") + name
        return getattr(module, name)(handle, *arguments)

    def room(self, values: int) -> int:
        self._work.append(CUDA.device.allocate(8 * values))
        return self._work[-1].address

    def zeros(self, *shape: int) -> Values:
        return np.zeros(shape, self.dtype)

    def run(
        self, routine: Callable[[Addresses], None], matrices: State, writes: Sequence[str]
    ) -> tuple[State, Status]:
        """The matrices that the routine `writes`, and what it reported at the address "info"."""
        arrays = {name: each.T for name, each in matrices.items()} | {"info": np.zeros(1, np.int32)}
        wrote = Call(CUDA, routine, arrays, [*writes, "info"]).run()
        return {name: wrote[name].T for name in writes}, Status(int(wrote["info"][0]))


def _gpu_qr(a: Values, b: Values, rows: int | None = None) -> tuple[Values, Status]:
    gpu = _OnGpu(a)
    lead, n = a.shape
    m = rows or lead
    k = b.shape[1]

    def solve(at: Addresses) -> None:
        tau = gpu.room(n)
        work = gpu.call("geqrf_buffer_size", m, n, at["A"], lead)
        gpu.call("geqrf", m, n, at["A"], lead, tau, gpu.room(work), work, at["info"])
        rotation = (LEFT, TRANSPOSED, m, k, n, at["A"], lead, tau, at["B"], lead)
        work = gpu.call("ormqr_buffer_size", *rotation)
        gpu.call("ormqr", *rotation, gpu.room(work), work, at["info"])
        triangle = (LEFT, UPPER, AS_IT_IS, NON_UNIT, n, k, gpu.one, at["A"], lead)
        gpu.call("trsm", *triangle, at["B"], lead, within="cublas")

    wrote, status = gpu.run(solve, {"A": a, "B": b}, ["B"])
    return wrote["B"][:n], status


def _gpu_svd(a: Values, b: Values) -> tuple[Values, Status]:
    gpu = _OnGpu(a)
    m, n = a.shape

    def factor(at: Addresses) -> None:
        work = gpu.call("gesvd_buffer_size", m, n)
        given = (_SOME_VECTORS, _SOME_VECTORS, m, n, at["A"], m)
        factors = (at["S"], at["U"], m, at["VT"], n)
        gpu.call("gesvd", *given, *factors, gpu.room(work), work, gpu.room(n), at["info"])

    matrices = {"A": a, "S": gpu.zeros(n), "U": gpu.zeros(m, n), "VT": gpu.zeros(n, n)}
    wrote, status = gpu.run(factor, matrices, ["S", "U", "VT"])
    return _from_svd(wrote["U"], wrote["S"], wrote["VT"], b), status


def _gpu_normal(a: Values, b: Values) -> tuple[Values, Status]:
    gpu = _OnGpu(a)
    m, n = a.shape
    k = b.shape[1]

    def solve(at: Addresses) -> None:
        gram = gpu.room(n * n)
        for columns, right, product in ((n, at["A"], gram), (k, at["B"], at["X"])):
            factors = (TRANSPOSED, AS_IT_IS, n, columns, m, gpu.one, at["A"], m, right, m)
            gpu.call("gemm", *factors, gpu.zero, product, n, within="cublas")
        work = gpu.call("potrf_buffer_size", UPPER, n, gram, n)
        gpu.call("potrf", UPPER, n, gram, n, gpu.room(work), work, at["info"])
        # It reports elsewhere, so that the status is that of the factoring.
        gpu.call("potrs", UPPER, n, k, gram, n, at["X"], n, gpu.room(1))

    wrote, status = gpu.run(solve, {"A": a, "B": b, "X": gpu.zeros(n, k)}, ["X"])
    return wrote["X"], status


def _gpu_lu(a: Values, b: Values, pivots: bool = True) -> tuple[Values, Status]:
    gpu = _OnGpu(a)
    n, k = b.shape

    def solve(at: Addresses) -> None:
        order = gpu.room(n) if pivots else 0
        work = gpu.call("getrf_buffer_size", n, n, at["A"], n)
        gpu.call("getrf", n, n, at["A"], n, gpu.room(work), order, at["info"])
        # It reports elsewhere, so that the status is that of the factoring.
        gpu.call("getrs", AS_IT_IS, n, k, at["A"], n, order, at["B"], n, gpu.room(1))

    wrote, status = gpu.run(solve, {"A": a, "B": b}, ["B"])
    return wrote["B"], status


def _gpu_gels(a: Values, b: Values) -> tuple[Values, Status]:
    """Factors in the next narrower type and refines. A negative count means that it fell back."""
    gpu = _OnGpu(a)
    m, n = a.shape
    k = b.shape[1]
    name = "ds_gels" if a.dtype == np.float64 else "sh_gels"
    iterations = None

    def solve(at: Addresses) -> None:
        nonlocal iterations
        system = (m, n, k, at["A"], m, at["B"], m, at["X"], m)
        work = gpu.call(f"{name}_buffer_size", *system, 0)
        iterations = gpu.call(name, *system, gpu.room(work // 8 + 1), work, at["info"])

    wrote, status = gpu.run(solve, {"A": a, "B": b, "X": gpu.zeros(m, k)}, ["X"])
    return wrote["X"][:n], Status(status.info, iterations)


SOLVERS: dict[str, dict[Lane, Solver]] = {
    "qr": {Lane.GPU: _gpu_qr, Lane.HOST: _cpu_qr},
    "svd": {Lane.GPU: _gpu_svd, Lane.HOST: _cpu_svd},
    "normal": {Lane.GPU: _gpu_normal, Lane.HOST: _cpu_normal},
    "lu": {Lane.GPU: _gpu_lu, Lane.HOST: _cpu_lu},
    "lu-unpivoted": {Lane.GPU: lambda a, b: _gpu_lu(a, b, pivots=False), Lane.HOST: _cpu_unpivoted},
    "gels": {Lane.GPU: _gpu_gels},
    # A mistake, to be recognised: the number of columns is passed for the number of rows.
    "qr-n-for-m": {
        Lane.GPU: lambda a, b: _gpu_qr(a, b, rows=a.shape[1]),
        Lane.HOST: lambda a, b: _cpu_qr(a[: a.shape[1]], b[: a.shape[1]]),
    },
}
