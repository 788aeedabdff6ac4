"""C types as they lie in memory: scalars, arrays, structs and pointers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ulpscope import limits
from ulpscope.errors import BadInput
from ulpscope.numbers.formats import BFLOAT16, FORMATS, Format, IntegerFormat, integer

_POINTER_BYTES = 8


@dataclass(frozen=True)
class Pointer:
    """A texture is a pointer that the kernel can only read through."""

    target: "Stored"
    writable: bool
    texture: bool = False


@dataclass(frozen=True)
class Array:
    """`align` is that of one of CUDA's vector types."""

    item: "Stored"
    length: int
    align: int = 1


@dataclass(frozen=True)
class Struct:
    members: tuple[tuple[str, "Stored"], ...]
    align: int = 1


Stored = Format | Pointer | Array | Struct


@dataclass(frozen=True)
class Leaf:
    """Scalars of one format that lie side by side, or a pointer. `path` is like ".mass"."""

    path: str
    kind: Format | Pointer
    offset: int = 0
    shape: tuple[int, ...] = ()


@dataclass(frozen=True)
class Layout:
    size: int
    align: int
    leaves: tuple[Leaf, ...]


def dtype_of(fmt: Format) -> np.dtype[Any]:
    if isinstance(fmt, IntegerFormat):
        size = max((fmt.most - fmt.least).bit_length() // 8, 1)
        return np.dtype(f"{'i' if fmt.least else 'u'}{size}")
    if fmt == BFLOAT16:
        import ml_dtypes

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    return np.dtype(f"f{fmt.storage_bytes}")


def format_of_dtype(dtype: np.dtype[Any]) -> Format:
    if dtype.kind in "iu":
        return integer(dtype.name, 8 * dtype.itemsize, signed=dtype.kind == "i")
    return next(fmt for fmt in FORMATS.values() if dtype_of(fmt) == dtype)


def aligned(offset: int, align: int) -> int:
    return -(-offset // align) * align


def layout_of(stored: Stored, number_bytes: int = 0) -> Layout:
    """In a reference, every real is a number of `number_bytes`."""
    if isinstance(stored, Pointer):
        return Layout(_POINTER_BYTES, _POINTER_BYTES, (Leaf("", stored),))
    if isinstance(stored, Format):
        swapped, size = number_bytes and not stored.is_integer, dtype_of(stored).itemsize
        return Layout(
            number_bytes if swapped else size, 8 if swapped else size, (Leaf("", stored),)
        )
    if isinstance(stored, Array):
        return _array_layout(stored, number_bytes)
    size, align, leaves = 0, stored.align, list[Leaf]()
    for name, member in stored.members:
        inner = layout_of(member, number_bytes)
        size, align = aligned(size, inner.align), max(align, inner.align)
        leaves += _moved(inner, f".{name}", size)
        size += inner.size
    return Layout(max(aligned(size, align), 1), align, tuple(leaves))


def _array_layout(array: Array, number_bytes: int) -> Layout:
    inner = layout_of(array.item, number_bytes)
    first, size = inner.leaves[0], inner.size * array.length
    if first.path or isinstance(first.kind, Pointer):
        if array.length * len(inner.leaves) > limits.MEMBERS:
            raise BadInput(
                f"an array of {limits.counted(array.length)} structs in the source has more "
                f"members than the limit of {limits.as_power(limits.MEMBERS)}. Pass it as a buffer"
            )
        places = range(array.length)
        leaves = (leaf for n in places for leaf in _moved(inner, f"[{n}]", n * inner.size))
        return Layout(size, inner.align, tuple(leaves))
    own = 1 if number_bytes and not first.kind.is_integer else array.align
    return Layout(
        size, max(inner.align, own), (replace(first, shape=(array.length, *first.shape)),)
    )


def _moved(layout: Layout, prefix: str, offset: int) -> Iterator[Leaf]:
    return (replace(e, path=prefix + e.path, offset=offset + e.offset) for e in layout.leaves)
