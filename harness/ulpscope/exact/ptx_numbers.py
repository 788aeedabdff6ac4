"""The machine's exact arithmetics, as Python sees them. Their other half is
templates/machine/exact.h.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_bool, c_double, c_int, c_uint32, c_uint64
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpscope.build.cache import built
from ulpscope.build.recipe import Recipe
from ulpscope.exact.arithmetic import Arithmetic
from ulpscope.exact.exact_runs import BALL, PAIR
from ulpscope.exact.handles import Handles
from ulpscope.exact.ptx_code import PtxCode
from ulpscope.machine.codes import Type
from ulpscope.machine.engine import Engine, Region, pointer
from ulpscope.machine.image import Image
from ulpscope.machine.listing import Listing
from ulpscope.machine.lowering.functions import lower
from ulpscope.numbers.functions.constants import Meaning, in_parts


@lru_cache(maxsize=32)
def image_of(code: PtxCode, kernels: tuple[str, ...], variables: tuple[str, ...] = ()) -> Image:
    listing = Listing(built(code.ptx).listing("ptx"), code.files)
    return lower(listing, kernels, variables, code.constants)


@cache
def _loaded(recipe: Recipe) -> ctypes.CDLL:
    library = ctypes.CDLL(str(built(recipe).module))
    library.exact_arithmetic.restype = ctypes.c_void_p
    return library


@cache
def _module(recipe: Recipe) -> Path:
    return built(recipe).module


_cached_parts = lru_cache(maxsize=1 << 16)(in_parts)


class MachineNumbers:
    """Owns an engine with an exact arithmetic. A number's type in NumPy is `dtype`."""

    def __init__(self, code: PtxCode, image: Image, recipe: Recipe, dtype: np.dtype[Any]) -> None:
        self.library = _loaded(recipe)
        self._dtype = dtype
        self.literals: list[Meaning] = []
        self.engine = Engine(_module(code.engine), image, self.library.exact_arithmetic())

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Must surround every call of the library that may compute."""
        yield

    def set_constants(self) -> None:
        for key, data in self.engine.image.data.items():
            for each in data.literals:
                self.set_exactly(self.engine.variables[key], each.offset, each.type, each.meaning)

    def set_exactly(self, region: Region, offset: int, kind: Type, meaning: Meaning) -> None:
        """Makes the value that lies at `offset` stand for `meaning`."""
        size = kind.shape.size
        bits = region.data[offset : offset + size].view(f"u{size}").astype(np.uint64)
        (name,) = self.engine.name_numbers(region.tags_at(offset, size), kind, bits)
        # The cache would take one zero for the other.
        split = in_parts if isinstance(meaning, float) else _cached_parts
        high, low, e, is_exact = split(meaning)
        self.literals.append(meaning)
        parts = (c_double(high), c_double(low), c_int(e), c_bool(is_exact))
        with self.answering():
            self.library.exact_set_literal(c_uint32(int(name)), len(self.literals) - 1, *parts)

    def set_doubles(
        self, region: Region, offset: int, stride: int, kind: Type, values: NDArray[np.float64]
    ) -> None:
        """Makes values that lie `stride` bytes apart, from `offset` on, stand for `values`."""
        size = kind.shape.size
        count = len(values)
        bits = np.ndarray(count, f"u{size}", region.data, offset, (stride,)).astype(np.uint64)
        names = self.engine.name_numbers(region.tags_at(offset, size, count, stride), kind, bits)
        values = np.ascontiguousarray(values)
        self.library.exact_set_doubles(c_uint64(count), pointer(names), pointer(values))

    def read(self, operands: NDArray[Any]) -> NDArray[Any]:
        results = np.zeros(len(operands), self._dtype)
        with self.answering():
            self.library.exact_read(c_uint64(len(operands)), pointer(operands), pointer(results))
        return results


class JudgeNumbers(MachineNumbers):
    """Computes with mpmath. `handles` may serve one after another, and keeps its allowance."""

    def __init__(
        self, code: PtxCode, image: Image, handles: Handles, arithmetic: Arithmetic
    ) -> None:
        super().__init__(code, image, code.handles, PAIR)
        self.handles = handles
        self.arithmetic = arithmetic
        handles.literals = self.literals
        handles.begin(arithmetic, [], 0)
        handles.call(self.library.exact_begin)
        self.set_constants()

    @contextmanager
    def answering(self) -> Iterator[None]:
        with self.handles.answering():
            yield


class BallNumbers(MachineNumbers):
    """With a `seed`, results are moved at random within their bounds, which are then dropped."""

    def __init__(self, code: PtxCode, image: Image, seed: int = 0) -> None:
        super().__init__(code, image, code.balls, BALL)
        self.seed = seed
        self.library.exact_begin(c_uint64(seed))
        self.library.exact_ties.restype = ctypes.c_int64
        self.set_constants()

    @property
    def ties(self) -> int:
        return int(self.library.exact_ties())
