"""What a target is, and what its device must offer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from ulpscope.build.recipe import Build

BLOCK = 256


@dataclass(frozen=True)
class Launch:
    """How a user's kernel is launched."""

    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int = 0

    def for_numbers_of(self, size: int, narrowest: int = 4) -> "Launch":
        """The launch with shared memory for as many wider numbers as it had `narrowest` ones."""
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


class Device(Protocol):
    """Where a target's code runs. Every argument of our own kernels is a 64-bit word."""

    @property
    def width(self) -> int:
        """How many threads keep it busy."""

    def allocate(self, size: int) -> Buffer: ...

    def borrow(self, owner: object, address: int, size: int) -> Buffer:
        """Another library's memory, once whatever writes it on any stream is done."""

    def free_memory(self) -> int:
        """The bytes that one task should use at most."""

    def kernel(self, module: Path, name: str, in_bulk: bool = False) -> Kernel:
        """One that is run `in_bulk` may be run twice, and raises no doubts."""

    def launcher(self, build: Build, number: int) -> Launcher:
        """The launcher of the kernel that templates/kernels/subject.cu.j2 gives this number."""

    def variable(self, build: Build, number: int, size: int) -> Buffer: ...

    def texture(self, values: Any, axes: int, texture: Texture) -> Buffer:
        """Its address is what a kernel is given. Any further axis of the array holds channels."""

    def doubts(self, build: Build) -> list[str]:
        """Why the bits that this build has just given may not be those of the real hardware."""

    def stopwatch(self) -> Callable[[], float]:
        """Starts a timer. Calling it waits for the target, and gives the seconds since."""


class Lane(Enum):
    """The hardware that a task needs. Each lane has its own worker processes."""

    GPU = "GPU"
    HOST = "host"


@dataclass(frozen=True)
class Pace:
    """How much work a target is given at a time.

    A kernel is run `repeats` times. A function is timed on `timed_points` for about
    `timed_seconds`. A round of a search has `search_boxes` of `search_points` each.
    """

    repeats: int
    timed_points: int
    timed_seconds: float
    search_boxes: int
    search_points: int


@dataclass(frozen=True)
class Imitation:
    """The code is that of the `original` target, and `label` stands for the GPU's name.

    ulpscope's own code, such as a screen, is built for the `host`, which shares its memory.
    """

    original: "Target"
    label: str
    host: "Target"


@dataclass(frozen=True)
class Target:
    """A place to run a subject. Two targets are equal if their names are.

    Code that `is_device_code` is built by nvcc or NVRTC, and other code by the host's compiler.
    A flag set that is not in `flag_sets` has no meaning here. The subject's flags follow
    `base_flags`, and ulpscope's own code is always built with `strict_flags`.

    One that `imitates` another has no times.
    """

    name: str
    lane: Lane = field(compare=False)
    is_device_code: bool = field(compare=False)
    flag_sets: Mapping[str, tuple[str, ...]] = field(compare=False, repr=False)
    default_sets: tuple[str, ...] = field(compare=False, repr=False)
    base_flags: tuple[str, ...] = field(compare=False, repr=False)
    strict_flags: tuple[str, ...] = field(compare=False, repr=False)
    pace: Pace = field(compare=False, repr=False)
    open: Callable[[], Device] = field(compare=False, repr=False)
    imitates: Imitation | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return self.name

    @property
    def on_gpu(self) -> bool:
        return self.lane is Lane.GPU

    @property
    def device(self) -> Device:
        """This process's device, which is opened when it is first asked for."""
        return _opened(self)


@cache
def _opened(target: Target) -> Device:
    return target.open()


@cache
def as_compiled(target: Target, build: Build, variable: int, size: int) -> bytes:
    """The bytes of a variable as its module has them. The first call must precede any launch."""
    return target.device.variable(build, variable, size).read(size)
