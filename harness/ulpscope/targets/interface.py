"""What a place to run compiled code must offer. Every argument of our own kernels is a
64-bit word.
"""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from ulpscope.build.recipe import Build

BLOCK = 256


@dataclass(frozen=True)
class Launch:
    """Of a user's kernel."""

    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int = 0

    def for_numbers_of(self, size: int, narrowest: int = 4) -> "Launch":
        """With room for as many wider numbers as there was for those of the `narrowest` size."""
        return Launch(self.grid, self.block, self.shared_bytes * size // narrowest)


@dataclass(frozen=True)
class Texture:
    """One that is no array is plain memory, for tex1Dfetch. Integers may be read `as_fractions`."""

    filter: str
    address: str
    normalized: bool
    is_array: bool
    as_fractions: bool


@dataclass(frozen=True)
class Packed:
    """An argument of a user's kernel."""

    data: bytes
    align: int


# Takes the launch, the order of threads where that can be chosen, and the arguments.
Launcher = Callable[[Launch, int, Sequence[Packed]], None]


class Buffer(Protocol):
    """Memory of the target, freed with the object."""

    @property
    def address(self) -> int: ...

    @property
    def size(self) -> int: ...

    def write(self, data: bytes | memoryview) -> None: ...

    def read(self, size: int, offset: int = 0) -> bytes: ...

    def read_into(self, room: memoryview) -> None: ...

    def clear(self, size: int) -> None: ...


class Kernel(Protocol):
    def __call__(self, threads: int, *arguments: int) -> None:
        """Starts the kernel, which loops over whatever work the threads leave."""


class Target(Protocol):
    @property
    def width(self) -> int:
        """How many threads keep it busy."""

    def allocate(self, size: int) -> Buffer: ...

    def borrow(self, owner: object, address: int, size: int) -> Buffer:
        """Another library's memory, once whatever writes it on any stream is done."""

    def free_memory(self) -> int:
        """The bytes that one task should use at most."""

    def kernel(self, module: Path, name: str) -> Kernel: ...

    def launcher(self, build: Build, number: int) -> Launcher:
        """For the user's kernel that templates/kernels/subject.cu.j2 gives this number."""

    def variable(self, build: Build, number: int, size: int) -> Buffer: ...

    def texture(self, values: Any, axes: int, texture: Texture) -> Buffer:
        """Its address is what a kernel is given. Any further axis of the array holds channels."""

    def stopwatch(self) -> Callable[[], float]:
        """Starts a timer. Calling it waits for the target, and gives the seconds since."""


@cache
def open_target(name: str) -> Target:
    if name == "cuda":
        from ulpscope.targets.cuda import Cuda

        return Cuda()
    from ulpscope.targets.cpu import Cpu

    return Cpu()


@cache
def as_compiled(target: str, build: Build, variable: int, size: int) -> bytes:
    """A variable as its module has it. The first call must come before any launch."""
    return open_target(target).variable(build, variable, size).read(size)


def warm_up(name: str) -> None:
    """A task that leaves a worker ready for the others."""
    open_target(name)
    importlib.import_module(
        "ulpscope.measure.sweep.tasks" if name == "cuda" else "ulpscope.exact.scoring"
    )
