"""Numbered points. A point's inputs follow from its number, so any slice can be made anywhere."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ulpscope.numbers.formats import Format

Indices = NDArray[np.uint64]


class Draw(IntEnum):
    """Mirrors templates/inputs.cu."""

    TABLE = 0
    SEQUENCE = 1
    UNIFORM = 2
    LOG = 3
    NEGATIVE_LOG = 4
    ORDINALS = 5


@dataclass(frozen=True)
class Axis:
    """One input. Digit `number / stride % size` picks its table row, its value, or its stratum."""

    name: str
    format: Format
    draw: Draw
    size: int
    stride: int = 1
    table: bytes = b""  # the values, or the strata
    origin: int = 0  # the first ordinal of a sequence
    seed: int = 0
    limits: tuple[float, float] = (0.0, 0.0)

    @property
    def is_sampled(self) -> bool:
        return self.draw > Draw.SEQUENCE


@dataclass(frozen=True)
class Space:
    """Region r is the points from starts[r] on. Sampled axes take their digits from the cell."""

    axes: tuple[Axis, ...]
    total: int
    cells: int = 1
    starts: tuple[int, ...] = (0,)

    def region_of(self, indices: Indices) -> NDArray[np.intp]:
        return np.searchsorted(np.array(self.starts, np.uint64), indices, side="right") - 1

    def spread(self, count: int) -> Indices:
        """Picks up to `count` points from all over the space, one from each of as many parts."""
        count = min(count, self.total)
        bounds = np.array([self.total * n // max(count, 1) for n in range(count + 1)], np.int64)
        return np.random.default_rng(0).integers(bounds[:-1], bounds[1:]).astype(np.uint64)
