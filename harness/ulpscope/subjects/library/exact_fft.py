"""The exact Fourier transform, unnormalised in both directions as cuFFT's is."""

import math
from functools import cache

import mpmath
import numpy as np
import scipy.fft

from ulpscope.errors import Failed
from ulpscope.numbers.reals import Reals, Values
from ulpscope.subjects.library.case import as_mpf

# mpmath sums directly, in this many multiplications at most.
_MOST_PRODUCTS = 70_000
_BITS = 256
_IMPULSES, _BINS = 8, 32


def suits_mpmath(size: tuple[int, ...]) -> bool:
    return math.prod(size) * sum(size) <= _MOST_PRODUCTS


def transform(x: Values, size: tuple[int, ...], real: bool, inverse: bool, workers: int) -> Values:
    """SciPy's, in the precision of `x`."""
    if inverse:
        back = scipy.fft.irfftn if real else scipy.fft.ifftn
        return np.asarray(back(x, size, norm="forward", workers=workers))
    return np.asarray((scipy.fft.rfftn if real else scipy.fft.fftn)(x, workers=workers))


def mirrored(values: Values) -> Values:
    """The conjugate at minus each index."""
    axes = tuple(range(values.ndim))
    return np.conj(np.roll(np.flip(values, axes), 1, axes) if axes else values)


def by_mpmath(x: Values, size: tuple[int, ...], real: bool, inverse: bool) -> Reals:
    """A complex result has a last axis of two."""
    whole = x
    if real and inverse:
        whole = np.zeros(size, x.dtype)
        whole[..., : x.shape[-1]] = x
        whole[..., x.shape[-1] :] = mirrored(whole)[..., x.shape[-1] :]
    with mpmath.workprec(_BITS):
        values = np.array([mpmath.mpc(as_mpf(z.real), as_mpf(z.imag)) for z in whole.flat]).reshape(
            size
        )
        for axis, n in enumerate(size):
            roots = np.array(
                [mpmath.expjpi(mpmath.mpf(2 * k if inverse else -2 * k) / n) for k in range(n)]
            )
            values = np.moveaxis(
                np.tensordot(roots[np.outer(range(n), range(n)) % n], values, (1, axis)), 0, axis
            )
        values = values[..., : size[-1] // 2 + 1] if real and not inverse else values
        parts = [
            p for z in values.flat for p in ([z.real] if real and inverse else [z.real, z.imag])
        ]
        # What is left of terms that cancel exactly.
        noise = mpmath.ldexp(max(map(abs, parts)), 56 - _BITS)
        numbers = [p if abs(p) > noise else mpmath.mpf(0) for p in parts]
    return Reals.of_numbers(numbers, values.shape if real and inverse else (*values.shape, 2))


@cache
def wide_error(length: int, wide: type) -> float:
    """How far the wider transform of this length is from mpmath's, on a few impulses at a
    few bins.
    """
    random = np.random.default_rng(length)
    places = np.unique(random.integers(length, size=_IMPULSES))
    x: Values = np.zeros(length, wide)
    x[places] = random.normal(size=len(places))
    found = scipy.fft.fft(x + 0j)
    with mpmath.workprec(_BITS):
        gaps = [
            abs(
                mpmath.mpc(as_mpf(found[k].real), as_mpf(found[k].imag))
                - sum(
                    as_mpf(x[j]) * mpmath.expjpi(mpmath.mpf(-2 * j * k) / length)
                    for j in places.tolist()
                )
            )
            for k in random.integers(length, size=_BINS).tolist()
        ]
    error = float(mpmath.norm(gaps)) / math.sqrt(_BINS) / float(np.sqrt(x @ x))
    if error > 32 * np.finfo(wide).eps or (wide is np.longdouble and np.finfo(wide).nmant < 63):
        raise Failed(f"the wider transform of length {length} is only good to {error:.1g} here")
    return error
