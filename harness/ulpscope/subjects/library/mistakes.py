"""Backward errors, and the usual mistakes under which a wrong answer has a small one.

The digits of an answer to the wrong problem are often noise, so solving that problem again would
not reproduce them. That it nearly solves the problem can be tested.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import get_lapack_funcs

from ulpscope.numbers.reals import Values


def backward_error(a: Values, b: Values, x: Values) -> float:
    """The relative change of A and b that makes x a least-squares solution, for the worst column.

    This is Karlson and Walden's estimate, which for a square system is the usual scaled residual.
    """
    if not np.isfinite(x).all():
        return np.inf
    _, s, vt = np.linalg.svd(a.astype(float), full_matrices=False)
    a, b, x = (each.astype(np.longdouble) for each in (a, b, x))
    residual = b - a @ x
    with np.errstate(all="ignore"):
        scale = np.sqrt((x * x).sum(axis=0) + (b * b).sum(axis=0) / s[0] ** 2)
        damped = np.sqrt(s[:, None] ** 2 + (residual * residual).sum(axis=0) / scale**2)
        errors = np.sqrt(np.square(vt @ (a.T @ residual) / damped).sum(axis=0)) / (scale * s[0])
    return float(np.nan_to_num(errors).max())


def _read(memory: Values, rows: int, columns: int, lead: int) -> Values:
    padded = np.concatenate([memory, np.zeros(rows + lead * columns)])
    return np.asarray(padded[np.arange(rows)[:, None] + lead * np.arange(columns)])


@dataclass(frozen=True)
class Mistake:
    """`a` and `b` are the problem that is solved under it, which may itself have been rounded."""

    words: str
    a: Values
    b: Values
    is_rounded: bool = False
    drops_equations: bool = False


def _mistakes(a: Values, b: Values) -> Iterator[Mistake]:
    m, n = a.shape
    k = b.shape[1]
    if m > n:
        yield Mistake(
            f"only the first {n} of {m} rows were used", a[:n], b[:n], drops_equations=True
        )
    for right in (b, _read(b.ravel(), m, k, m)):
        yield Mistake(
            "a row-major matrix was passed as column-major", _read(a.ravel(), m, n, m), right
        )
    for rows, lead in {(n, n), (m, n), (m, m - 1), (m, m + 1), (m - 1, m - 1)} - {(m, m)}:
        if rows < n:
            continue
        left = _read(a.ravel("F"), rows, n, lead)
        for right in (b[:rows], _read(b.ravel("F"), rows, k, lead)):
            yield Mistake(f"the leading dimension was {lead}, not {m}", left, right)
    geqrf, ormqr = get_lapack_funcs(("geqrf", "ormqr"), (a,))
    factored, tau, _, _ = geqrf(a)
    rotated = ormqr("L", "N", factored, tau, b, 64 * k)[0]
    yield Mistake(
        "Q was applied in place of its transpose",
        np.triu(factored[:n]),
        rotated[:n],
        is_rounded=True,
    )


def likely_mistake(a: Values, b: Values, x: Values, allowed: float) -> Mistake | None:
    """The mistake that best accounts for x. `allowed` is the backward error of a good answer."""
    own = backward_error(a, b, x)
    condition = np.linalg.cond(a)
    fitting = []
    for each in _mistakes(a, b):
        error = backward_error(each.a, each.b, x)
        if error <= min(allowed * condition if each.is_rounded else allowed, own / 30):
            fitting.append((error, each))
    return min(fitting, key=lambda pair: pair[0])[1] if fitting else None
