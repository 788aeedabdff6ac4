"""Seeded operands that reach the corners of an instruction: ties, limits and special values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ulpscope.numbers.formats import Format

Words = NDArray[np.uint64]
# So many neighbouring points are of one kind, as a warp's matrix product takes them all at once.
_RUN = 32


@dataclass(frozen=True)
class _Kind:
    """Exponents lie within `spread` of 0, or with `at_limits` of the least and the greatest.

    One value in `special` is a special one. A `sparse` fraction ends in all zeros or all ones.
    """

    spread: int
    special: int = 1 << 32
    sparse: bool = False
    at_limits: bool = False


_KINDS = (
    _Kind(spread=4),
    _Kind(spread=4, special=1),
    _Kind(spread=1024),
    _Kind(spread=1),
    _Kind(spread=160, sparse=True),
    _Kind(spread=12, sparse=True),
    _Kind(spread=2, special=2, at_limits=True),
    _Kind(spread=8, special=32),
    _Kind(spread=2, sparse=True, at_limits=True),
    _Kind(spread=32),
)


def _specials(fmt: Format) -> Words:
    """Zero, the ends of the subnormals, the neighbours of one, ties, infinity and three NaNs."""
    unit = 1 << fmt.precision - 1
    one = ((1 << fmt.exponent_bits - 1) - 1) * unit
    infinity = ((1 << fmt.exponent_bits) - 1) * unit
    small = [0, 0, 1, unit - 1, unit, unit + 1]
    moderate = [one - unit, one - 2, one - 1, one, one + 1, one + unit // 2, one + unit * 5 // 4]
    large = [infinity - 1, infinity, infinity + unit // 2, infinity + 1, infinity + unit - 1]
    return np.array([*small, *moderate, *large], np.uint64)


def _reals(fmt: Format, kind: _Kind, random: Words) -> Words:
    """Makes a value of each column of four random words."""
    bits, size, shape, choice = random
    places = np.uint64(fmt.precision - 1)
    top = (1 << fmt.exponent_bits) - 1
    spread = min(kind.spread, top // 2)
    field = top // 2 - spread + size % (2 * spread + 1)
    if kind.at_limits:
        near = size % (spread + 1)
        field = np.choose(((size >> 32) % 4).astype(int), [near, near, top - 1 - near, field])
    fraction = bits >> 64 - places
    if kind.sparse:
        tail = (np.uint64(1) << shape % (places + 1)) - 1
        fraction = np.where(shape >> 32 & 3, fraction & ~tail, fraction | tail)
    specials = _specials(fmt)
    special = specials[(choice >> 32) % len(specials)]
    values = np.where(choice % kind.special == 0, special, field << places | fraction)
    return np.asarray(values | (bits & 1) << 8 * fmt.storage_bytes - 1, np.uint64)


def _integers(random: Words) -> Words:
    """Of every length and both signs, and many of them ending in zeros."""
    bits, size, shape, choice = random
    values = (bits | 1 << 63) >> size % 64 << np.where(shape >> 32 & 1, shape % 40, 0)
    return np.asarray(np.where(choice & 1, -values, values), np.uint64)


@lru_cache(maxsize=8)
def _column(fmt: Format, place: int, count: int, seed: int) -> Words:
    random = np.random.PCG64([seed, place]).random_raw((4, count // _RUN, _RUN))
    if fmt.is_integer:
        return _integers(random).ravel()
    runs = np.empty(random.shape[1:], np.uint64)
    for number, kind in enumerate(_KINDS):
        runs[number :: len(_KINDS)] = _reals(fmt, kind, random[:, number :: len(_KINDS)])
    return runs.ravel()


def drawn(formats: Sequence[Format], count: int, seed: int) -> Words:
    """Returns a row of bit patterns for each format. `count` is a multiple of 32."""
    return np.array([_column(fmt, n, count, seed) for n, fmt in enumerate(formats)], np.uint64)
