"""Backward errors, and the usual mistakes under which a wrong answer has a small one.

The digits of an answer to the wrong problem are often noise, so solving that problem again would
not reproduce them. That it nearly solves the problem can be tested.
"""

from collections.abc import Iterator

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


def _misreadings(a: Values, b: Values) -> Iterator[tuple[str, Values, Values, bool]]:
    """Each with the problem that is then solved, and whether that depends on rounding."""
    (m, n), k = a.shape, b.shape[1]
    if m > n:
        yield f"only the first {n} of {m} rows were used", a[:n], b[:n], False
    for right in (b, _read(b.ravel(), m, k, m)):
        yield (
            "a row-major matrix was passed as column-major",
            _read(a.ravel(), m, n, m),
            right,
            False,
        )
    for rows, lead in {(n, n), (m, n), (m, m - 1), (m, m + 1), (m - 1, m - 1)} - {(m, m)}:
        for right in (b[:rows], _read(b.ravel("F"), rows, k, lead)) if rows >= n else ():
            yield (
                f"the leading dimension was {lead}, not {m}",
                _read(a.ravel("F"), rows, n, lead),
                right,
                False,
            )
    geqrf, ormqr = get_lapack_funcs(("geqrf", "ormqr"), (a,))
    factored, tau, _, _ = geqrf(a)
    rotated = ormqr("L", "N", factored, tau, b, 64 * k)[0]
    yield "Q was applied in place of its transpose", np.triu(factored[:n]), rotated[:n], True


def likely_mistake(a: Values, b: Values, x: Values, allowed: float) -> tuple[str, Values] | None:
    """The mistake, and the matrix that was used. `allowed` is the backward error of a good
    answer.
    """
    own, condition = backward_error(a, b, x), np.linalg.cond(a)
    found = [
        (error, words, left)
        for words, left, right, rounds in _misreadings(a, b)
        if (error := backward_error(left, right, x))
        <= min(allowed * (condition if rounds else 1), own / 30)
    ]
    return min(found, key=lambda each: each[0])[1:] if found else None
