"""The host processor: one core of it, as each worker has one."""

import ctypes
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from ulpscope.targets.interface import Kernel


class HostBuffer:
    def __init__(self, size: int) -> None:
        self._bytes = np.empty(size, np.uint8)
        self.address, self.size = self._bytes.ctypes.data, size

    def write(self, data: bytes) -> None:
        self._bytes[: len(data)] = np.frombuffer(data, np.uint8)

    def read(self, size: int, offset: int = 0) -> bytes:
        return self._bytes[offset : offset + size].tobytes()

    def clear(self, size: int) -> None:
        self._bytes[:size] = 0


@cache
def _library(module: Path) -> ctypes.CDLL:
    # Before GCC 13, loading a library linked with -ffast-math turns on flush-to-zero for good.
    libm, environment = ctypes.CDLL(None), ctypes.create_string_buffer(256)
    libm.fegetenv(environment)
    library = ctypes.CDLL(str(module))
    libm.fesetenv(environment)
    return library


class Cpu:
    width = 1

    def allocate(self, size: int) -> HostBuffer:
        return HostBuffer(size)

    def free_memory(self) -> int:
        """Results are screened while they are still in the cache."""
        return 4 << 20

    def kernel(self, module: Path, name: str) -> Kernel:
        function = getattr(_library(module), name)
        function.restype = None

        def launch(threads: int, *arguments: int) -> None:
            function(*map(ctypes.c_uint64, arguments))

        return launch

    def stopwatch(self) -> Callable[[], float]:
        start = time.thread_time()
        return lambda: time.thread_time() - start
