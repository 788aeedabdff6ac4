"""The ways to solve A x = B on each target. Each gives x, and the library's status."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs, solve_triangular

from ulpscope.numbers.reals import Values
from ulpscope.subjects.library.device import (
    AS_IT_IS,
    LEFT,
    NON_UNIT,
    TRANSPOSED,
    UPPER,
    get,
    library,
    put,
    room,
    scalar,
)
from ulpscope.targets.interface import Lane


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
    """Owns copies of A and B on the device, and the word that cuSOLVER reports in."""

    def __init__(self, a: Values, b: Values) -> None:
        self.m, self.n = a.shape
        self.k = b.shape[1]
        self.dtype = a.dtype
        self._buffers = [put(a), put(b), put(np.zeros(1, np.int32))]
        self.a, self.b, self.info = (each.address for each in self._buffers)
        self.one = scalar(1, a.dtype)
        self.zero = scalar(0, a.dtype)

    def call(self, name: str, *arguments: Any, within: str = "cusolverDn") -> Any:
        module, handle = library(within)
        if "gels" not in name:
            name = ("d" if self.dtype == np.float64 else "s") + name
        return getattr(module, name)(handle, *arguments)

    def room(self, values: int) -> int:
        self._buffers.append(room(8 * values))
        return self._buffers[-1].address

    def read(self, address: int, *shape: int) -> Values:
        return get(
            next(each for each in self._buffers if each.address == address), shape, self.dtype
        )

    def status(self) -> Status:
        return Status(int(get(self._buffers[2], (1,), np.int32)[0]))


def _gpu_qr(a: Values, b: Values, rows: int | None = None) -> tuple[Values, Status]:
    g = _OnGpu(a, b)
    lead, n = a.shape
    m = rows or g.m
    tau = g.room(g.n)
    work = g.call("geqrf_buffer_size", m, n, g.a, lead)
    g.call("geqrf", m, n, g.a, lead, tau, g.room(work), work, g.info)
    rotation = (LEFT, TRANSPOSED, m, g.k, n, g.a, lead, tau, g.b, lead)
    work = g.call("ormqr_buffer_size", *rotation)
    g.call("ormqr", *rotation, g.room(work), work, g.info)
    g.call(
        "trsm",
        LEFT,
        UPPER,
        AS_IT_IS,
        NON_UNIT,
        n,
        g.k,
        g.one,
        g.a,
        lead,
        g.b,
        lead,
        within="cublas",
    )
    return g.read(g.b, lead, g.k)[:n], g.status()


def _gpu_svd(a: Values, b: Values) -> tuple[Values, Status]:
    g = _OnGpu(a, b)
    m, n = a.shape
    s = g.room(n)
    u = g.room(m * n)
    vt = g.room(n * n)
    work = g.call("gesvd_buffer_size", m, n)
    g.call(
        "gesvd",
        _SOME_VECTORS,
        _SOME_VECTORS,
        m,
        n,
        g.a,
        m,
        s,
        u,
        m,
        vt,
        n,
        g.room(work),
        work,
        g.room(n),
        g.info,
    )
    return _from_svd(g.read(u, m, n), g.read(s, n), g.read(vt, n, n), b), g.status()


def _gpu_normal(a: Values, b: Values) -> tuple[Values, Status]:
    g = _OnGpu(a, b)
    m, n = a.shape
    gram = g.room(n * n)
    x = g.room(n * g.k)
    for columns, right, product in ((n, g.a, gram), (g.k, g.b, x)):
        g.call(
            "gemm",
            TRANSPOSED,
            AS_IT_IS,
            n,
            columns,
            m,
            g.one,
            g.a,
            m,
            right,
            m,
            g.zero,
            product,
            n,
            within="cublas",
        )
    work = g.call("potrf_buffer_size", UPPER, n, gram, n)
    g.call("potrf", UPPER, n, gram, n, g.room(work), work, g.info)
    status = g.status()
    g.call("potrs", UPPER, n, g.k, gram, n, x, n, g.info)
    return g.read(x, n, g.k), status


def _gpu_lu(a: Values, b: Values, pivots: bool = True) -> tuple[Values, Status]:
    g = _OnGpu(a, b)
    n = len(a)
    order = g.room(n) if pivots else 0
    g.call("getrf", n, n, g.a, n, g.room(g.call("getrf_buffer_size", n, n, g.a, n)), order, g.info)
    status = g.status()
    g.call("getrs", AS_IT_IS, n, g.k, g.a, n, order, g.b, n, g.info)
    return g.read(g.b, n, g.k), status


def _gpu_gels(a: Values, b: Values) -> tuple[Values, Status]:
    """Factors in the next narrower type and refines. A negative count means that it fell back."""
    g = _OnGpu(a, b)
    m, n = a.shape
    name = "ds_gels" if a.dtype == np.float64 else "sh_gels"
    x = g.room(m * g.k)
    system = (m, n, g.k, g.a, m, g.b, m, x, m)
    work = g.call(f"{name}_buffer_size", *system, 0)
    iterations = g.call(name, *system, g.room(work // 8 + 1), work, g.info)
    return g.read(x, m, g.k)[:n], Status(g.status().info, iterations)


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
