"""The host processor: one core of it, as each worker has one."""

import ctypes
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpscope.build.recipe import Build
from ulpscope.errors import Failed, Unavailable
from ulpscope.targets.interface import Kernel, Launch, Launcher, Packed, Texture


class HostBuffer:
    def __init__(self, array: NDArray[np.uint8], owner: object = None) -> None:
        self.array = array
        self.address = array.ctypes.data
        self.size = len(array)
        self._owner = owner

    def write(self, data: bytes | memoryview) -> None:
        self.array[: len(data)] = np.frombuffer(data, np.uint8)

    def read(self, size: int, offset: int = 0) -> bytes:
        return self.array[offset : offset + size].tobytes()

    def read_into(self, room: memoryview) -> None:
        room[:] = self.array[: len(room)].data

    def clear(self, size: int) -> None:
        self.array[:size] = 0


@cache
def _library(module: Path) -> ctypes.CDLL:
    # Before GCC 13, loading a library linked with -ffast-math turns on flush-to-zero for good.
    libm = ctypes.CDLL(None)
    environment = ctypes.create_string_buffer(256)
    libm.fegetenv(environment)
    library = ctypes.CDLL(str(module))
    libm.fesetenv(environment)
    return library


def launch_arguments(launch: Launch, order: int, arguments: Sequence[Packed]) -> tuple[Any, Any]:
    """What ulp::launch takes."""
    buffers: list[Any] = [ctypes.create_string_buffer(each.data) for each in arguments]
    pointers = (ctypes.POINTER(ctypes.c_char) * len(buffers))(*buffers)
    return (ctypes.c_uint64 * 10)(*launch.grid, *launch.block, order, launch.shared_bytes), pointers


def check_shared_variables(words: Any) -> None:
    """Raises if the launch that was given these launch_arguments left a variable's bounds."""
    if words[-1]:
        raise Failed(
            "a block wrote outside a __shared__ variable. Check its size against the block's"
        )


class CpuDevice:
    width = 1

    def allocate(self, size: int) -> HostBuffer:
        return HostBuffer(np.empty(size, np.uint8))

    def borrow(self, owner: object, address: int, size: int) -> HostBuffer:
        return HostBuffer(
            np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address)), owner
        )

    def free_memory(self) -> int:
        """Results are screened while they are still in the cache."""
        return 4 << 20

    def kernel(self, module: Path, name: str, in_bulk: bool = False) -> Kernel:
        function = getattr(_library(module), name)
        function.restype = None

        def launch(threads: int, *arguments: int) -> None:
            function(*map(ctypes.c_uint64, arguments))

        return launch

    def launcher(self, build: Build, number: int) -> Launcher:
        function = _library(build.module)[f"ulpscope_kernel{number}"]

        def launch(how: Launch, order: int, arguments: Sequence[Packed]) -> None:
            words, pointers = launch_arguments(how, order, arguments)
            function(words, pointers)
            check_shared_variables(words)
            if words[-2]:
                raise Failed(
                    f"a block wrote past its {how.shared_bytes} bytes of dynamic shared memory. "
                    "Raise shared_bytes"
                )

        return launch

    def variable(self, build: Build, number: int, size: int) -> HostBuffer:
        pointer = ctypes.POINTER(ctypes.c_uint8).in_dll(
            _library(build.module), f"ulpscope_variable{number}"
        )
        return HostBuffer(np.ctypeslib.as_array(pointer, (size,)))

    def texture(self, values: Any, axes: int, texture: Texture) -> HostBuffer:
        raise Unavailable("a CPU has no textures")

    def doubts(self, build: Build) -> list[str]:
        return []

    def stopwatch(self) -> Callable[[], float]:
        start = time.thread_time()
        return lambda: time.thread_time() - start
