"""The primitives that mpmath lacks, gets wrong at the extremes, or computes slowly.

Each takes an mpmath context and arguments that are finite, not zero and inside the domain.
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

from mpmath import libmp, mpf

# Far more than the judge's highest precision takes.
_NEWTON_STEPS = 100


def real_cbrt(mp: Any, x: mpf) -> mpf:
    return mp.sign(x) * mp.cbrt(abs(x))


def exp2(mp: Any, x: mpf) -> mpf:
    return power(mp, mp.mpf(2), x)


def exp10(mp: Any, x: mpf) -> mpf:
    return power(mp, mp.mpf(10), x)


def power(mp: Any, x: mpf, y: mpf) -> mpf:
    """Returns x^y for x > 0. An absolute error in y log x is a relative one in the result."""
    with mp.extraprec(max(mp.mag(y) + mp.mag(mp.mag(x) or 1), 0) + 16):
        return mp.exp(y * mp.log(x))


def log2(mp: Any, x: mpf) -> mpf:
    return mp.log(x) / mp.ln2


def log10(mp: Any, x: mpf) -> mpf:
    return mp.log(x) / mp.ln10


def acosh(mp: Any, x: mpf) -> mpf:
    above = x - 1
    return mp.log1p(above + mp.sqrt(above * (x + 1)))


def lgamma(mp: Any, x: mpf) -> mpf:
    if x > 0:
        return mp.loggamma(x)
    # Near its zeros the two terms cancel; the judge's second precision sees that.
    return mp.log(mp.pi / abs(mp.sinpi(x))) - mp.loggamma(1 - x)


def _is_asymptotic(mp: Any, x: mpf) -> bool:
    """Whether the smallest term of erfc's series, e^(-x^2), is below the last bit."""
    return bool(x > 0 and x * x > mp.prec)


def erfcx(mp: Any, x: mpf) -> mpf:
    if not _is_asymptotic(mp, x):
        return mp.exp(mp.fmul(x, x, exact=True)) * erfc(mp, x)
    term = total = mp.one
    ratio = -1 / (2 * x * x)
    n = 1
    while abs(term) > mp.eps:
        term *= n * ratio
        total += term
        n += 2
    return total / (x * mp.sqrt(mp.pi))


def erfc(mp: Any, x: mpf) -> mpf:
    if x < 0:
        return 2 - erfc(mp, -x)
    if _is_asymptotic(mp, x):
        return erfcx(mp, x) / mp.exp(mp.fmul(x, x, exact=True))
    return mp.erfc(x)


def erf(mp: Any, x: mpf) -> mpf:
    return mp.sign(x) if _is_asymptotic(mp, abs(x)) else mp.erf(x)


def _newton(mp: Any, x: mpf, step: Callable[[mpf], mpf]) -> mpf:
    """Runs Newton's method. It squares the error, so a step below half the digits is the last."""
    for _ in range(_NEWTON_STEPS):
        change = step(x)
        x += change
        if not change or mp.mag(change) < mp.mag(x) - mp.prec // 2 - 8:
            return x
    raise libmp.NoConvergence


def erfinv(mp: Any, y: mpf) -> mpf:
    if abs(y) > 0.5:
        # abs() would round a y that is very near 1 to 1.
        rest = mp.fsub(1, y, exact=True) if y > 0 else mp.fadd(1, y, exact=True)
        return mp.sign(y) * erfcinv(mp, rest)
    slope = mp.sqrt(mp.pi) / 2
    start = y * slope if abs(y) < 1e-5 else mp.mpf(NormalDist(0, 0.5**0.5).inv_cdf((1 + y) / 2))
    return _newton(mp, start, lambda x: (y - mp.erf(x)) * slope * mp.exp(x * x))


def erfcinv(mp: Any, y: mpf) -> mpf:
    if y > 0.5:
        return erfinv(mp, mp.fsub(1, y, exact=True))
    target = mp.log(y)
    slope = mp.sqrt(mp.pi) / 2

    def step(x: mpf) -> mpf:
        tail = erfcx(mp, x)
        return (mp.log(tail) - x * x - target) * tail * slope

    normal = y > 1e-300
    start = -NormalDist(0, 0.5**0.5).inv_cdf(float(y) / 2) if normal else mp.sqrt(-target)
    return _newton(mp, mp.mpf(start), step)


def _hankel(mp: Any, n: int, x: mpf) -> tuple[mpf, mpf]:
    """Returns J and Y for large x (NIST DLMF 10.17.3 and 10.17.4)."""
    sums = [mp.zero] * 4
    term = mp.one
    k = 0
    while abs(term) > mp.eps:
        sums[k % 4] += term
        term *= (4 * n * n - (2 * k + 1) ** 2) / (8 * (k + 1) * x)
        k += 1
    p = sums[0] - sums[2]
    q = sums[1] - sums[3]
    cos, sin = mp.cos_sin(x)
    cos, sin = cos + sin, sin - cos
    for _ in range(n % 4):
        cos, sin = sin, -cos
    scale = 1 / mp.sqrt(mp.pi * x)
    return scale * (p * cos - q * sin), scale * (p * sin + q * cos)


def _is_far(mp: Any, n: int, x: mpf) -> bool:
    """Whether Hankel's terms fall from the start, to e^(-2x), which is below the last bit."""
    return bool(x > mp.prec / 2 + n * n)


def jn(mp: Any, n: int, x: mpf) -> mpf:
    """Returns J_n(x) for n >= 0 and x > 0."""
    return _hankel(mp, n, x)[0] if _is_far(mp, n, x) else mp.besselj(n, x, maxprec=1 << 17)


def yn(mp: Any, n: int, x: mpf) -> mpf:
    """Returns Y_n(x) for n >= 0 and x > 0. The upward recurrence is stable."""
    if _is_far(mp, n, x):
        return _hankel(mp, n, x)[1]
    if n < 2:
        return _neumann_series(mp, n, x)
    lower = yn(mp, 0, x)
    upper = yn(mp, 1, x)
    for order in range(1, n):
        lower, upper = upper, 2 * order / x * upper - lower
    return upper


def _neumann_series(mp: Any, n: int, x: mpf) -> mpf:
    """Returns Y0 or Y1 (NIST DLMF 10.8.1). The terms reach e^x before they cancel."""
    with mp.extraprec(math.ceil(1.5 * float(x)) + 16):
        term = (x / 2) ** n
        ratio = -x * x / 4
        weight = 2 * (mp.log(x / 2) + mp.euler) - n
        total = -2 * n / x
        k = 0
        while k <= x or abs(term) > mp.eps * abs(total):
            total += term * weight
            k += 1
            term *= ratio / (k * (k + n))
            weight -= mp.mpf(2 * k + n) / (k * (k + n))
        return total / mp.pi


def j0(mp: Any, x: mpf) -> mpf:
    return jn(mp, 0, abs(x))


def j1(mp: Any, x: mpf) -> mpf:
    return mp.sign(x) * jn(mp, 1, abs(x))


def y0(mp: Any, x: mpf) -> mpf:
    return yn(mp, 0, x)


def y1(mp: Any, x: mpf) -> mpf:
    return yn(mp, 1, x)


def i0(mp: Any, x: mpf) -> mpf:
    return mp.besseli(0, abs(x))


def i1(mp: Any, x: mpf) -> mpf:
    return mp.sign(x) * mp.besseli(1, abs(x))


# By the name that Function.exact gives.
BY_NAME: dict[str, Callable[..., mpf]] = {
    "real_cbrt": real_cbrt,
    "exp2": exp2,
    "exp10": exp10,
    "power": power,
    "log2": log2,
    "log10": log10,
    "acosh": acosh,
    "lgamma": lgamma,
    "erfcx": erfcx,
    "erfc": erfc,
    "erf": erf,
    "erfinv": erfinv,
    "erfcinv": erfcinv,
    "jn": jn,
    "yn": yn,
    "j0": j0,
    "j1": j1,
    "y0": y0,
    "y1": y1,
    "i0": i0,
    "i1": i1,
}
