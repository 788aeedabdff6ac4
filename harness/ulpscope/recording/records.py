"""What a recording holds. The contents of memory are files, which are named by their digests."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpscope.limits import MIB
from ulpscope.machine.engine import Bytes
from ulpscope.model.wording import grouped
from ulpscope.numbers.formats import Format
from ulpscope.numbers.reals import Values
from ulpscope.numbers.storage import Stored
from ulpscope.targets.interface import Launch, Texture

Digest = str


@dataclass(frozen=True)
class Store:
    """A folder in which equal contents are kept once."""

    folder: Path

    def put(self, data: bytes | bytearray | Bytes) -> Digest:
        view = memoryview(data)  # type: ignore[arg-type]
        digest = hashlib.sha256(view).hexdigest()[:32]
        if not (self.folder / digest).exists():
            with NamedTemporaryFile(dir=self.folder, delete=False) as file:
                file.write(view)
            Path(file.name).replace(self.folder / digest)
        return digest

    def get(self, digest: Digest) -> Bytes:
        """The contents. Changing them changes no file."""
        path = self.folder / digest
        # A mapping holds a file open, and a program may have thousands of small allocations.
        if path.stat().st_size < MIB:
            return np.fromfile(path, np.uint8)
        return np.asarray(np.memmap(path, np.uint8, "c"))


@dataclass(frozen=True)
class Variable:
    """A variable of the device, in the file with this number. `key` is that of its symbol."""

    file: int
    key: str


@dataclass(frozen=True, order=True)
class Allocation:
    """An address may be used again, but no two allocations of a run have the same number.

    The host can write to one that `is_shared` without calling CUDA.
    """

    number: int
    address: int
    size: int
    is_shared: bool = False
    variable: Variable | None = None


Contents = Mapping[Allocation, Digest]


@dataclass(frozen=True)
class Rows:
    """Rows of bytes in an allocation. The first is at `offset`, and they lie `pitch` apart."""

    allocation: Allocation
    offset: int
    pitch: int
    width: int
    count: int

    def of(self, array: NDArray[Any]) -> NDArray[Any]:
        """A view of an array that has an item for each byte of the allocation."""
        size = array.itemsize
        shape = (self.count, self.width)
        return np.ndarray(shape, array.dtype, array, self.offset * size, (self.pitch * size, size))


@dataclass(frozen=True)
class Copy:
    """With no `source`, the bytes came from the host."""

    to: Rows
    source: Rows | None


@dataclass(frozen=True)
class Free:
    allocation: Allocation


@dataclass(frozen=True)
class Kernel:
    """`symbol` is its name in the -G build of its file, and `entry` that in the source."""

    file: int
    symbol: str
    entry: str
    parameters: tuple[tuple[str, Stored], ...] = field(compare=False)
    aligns: tuple[int, ...] = field(compare=False)
    # By key, the symbol and the type of each variable that it can reach.
    variables: Mapping[str, tuple[str, Stored | None]] = field(compare=False)
    is_users: bool = field(compare=False)


@dataclass(frozen=True)
class View:
    """Values of one format, as a pointer sees an allocation.

    There are `count` elements, which lie `stride` bytes apart, and each has values of this `shape`.
    The pointer gives the first of them the index `first`.
    """

    name: str
    allocation: Allocation
    format: Format
    offset: int
    stride: int
    count: int
    shape: tuple[int, ...] = ()
    first: int = 0

    def items(self, array: NDArray[Any]) -> NDArray[Any]:
        """A view of an array with an item for each byte: by element, by value and by byte."""
        width = self.format.dtype.itemsize
        size = array.itemsize
        strides = (self.stride * size, width * size, size)
        shape = (self.count, prod(self.shape), width)
        return np.ndarray(shape, array.dtype, array, self.offset * size, strides)

    def values(self, data: Bytes) -> Values:
        """A view of the values, by element and by place in it."""
        dtype = self.format.dtype
        shape = (self.count, prod(self.shape))
        return np.ndarray(shape, dtype, data, self.offset, (self.stride, dtype.itemsize))

    def label(self, place: int) -> str:
        """The name of a value, by its place among all of them."""
        element, *inner = np.unravel_index(place, (self.count, *self.shape))
        return f"{self.name}[{', '.join(map(str, (element + self.first, *inner)))}]"


@dataclass(frozen=True)
class Texels:
    """A texture's contents. Any axis of `shape` beyond its `axes` holds channels."""

    digest: Digest
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    axes: int
    texture: Texture

    def values(self, store: Store) -> Values:
        return store.get(self.digest).view(self.dtype).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class RecordedLaunch:
    """Launches are numbered from 1. `since` is what the host did after the one recorded before.

    `before` and `after` have all that it can reach. `textures` go by argument and offset.
    """

    number: int
    kernel: Kernel
    shape: Launch
    arguments: tuple[bytes, ...]
    since: tuple[Copy | Free, ...]
    before: Contents
    after: Contents
    views: tuple[View, ...]
    holding_pointers: frozenset[Allocation]
    textures: Mapping[tuple[int, int], Texels]

    @property
    def views_by_allocation(self) -> dict[Allocation, list[View]]:
        return grouped(self.views, lambda each: each.allocation)

    @property
    def blocks(self) -> int:
        return prod(self.shape.grid)

    @property
    def size(self) -> int:
        """The bytes that it can reach."""
        return sum(each.size for each in self.before)


@dataclass
class Recording:
    """`counts` has how often each kernel was launched, and `left_out` why some are not here.

    A kernel whose source was not given is known by its name alone.
    """

    store: Store
    launches: list[RecordedLaunch] = field(default_factory=list)
    counts: Counter[Kernel | str] = field(default_factory=Counter)
    left_out: dict[Kernel | str, str] = field(default_factory=dict)
