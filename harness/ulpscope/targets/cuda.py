"""A GPU, through PyCUDA. It uses the primary context, which other CUDA libraries share."""

import atexit
import ctypes
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ulpscope.build.recipe import Build
from ulpscope.errors import Unavailable
from ulpscope.targets.cuda_textures import PITCH_ALIGNMENT, create_texture
from ulpscope.targets.interface import BLOCK, Kernel, Launch, Launcher, Packed

INSTALL_PYCUDA = "pip install 'pycuda>=2025.1.2'"


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: str
    memory_mib: int
    driver_cuda: str
    pycuda: str


def has_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _driver() -> Any:
    if not has_driver():
        raise Unavailable("no GPU: the NVIDIA driver was not found")
    try:
        from pycuda import driver
    except ImportError as error:
        raise Unavailable(
            f"PyCUDA cannot be imported ({error}). Install it with: {INSTALL_PYCUDA}"
        ) from None
    try:
        driver.init()
        driver.Device(0)
    except driver.Error as error:
        raise Unavailable(f"no GPU: {error}") from None
    return driver


def describe_gpu() -> Gpu:
    driver = _driver()
    import pycuda

    device = driver.Device(0)
    major, minor = divmod(driver.get_driver_version() // 10, 100)
    arch = "sm_{}{}".format(*device.compute_capability())
    return Gpu(
        device.name(), arch, device.total_memory() >> 20, f"{major}.{minor}", pycuda.VERSION_TEXT
    )


class DeviceBuffer:
    def __init__(self, driver: Any, owner: Any, address: int, size: int) -> None:
        self._driver, self._owner, self.address, self.size = driver, owner, address, size

    def write(self, data: bytes | memoryview) -> None:
        if data:
            self._driver.memcpy_htod(self.address, data)

    def read(self, size: int, offset: int = 0) -> bytes:
        data = bytearray(size)
        if size:
            self._driver.memcpy_dtoh(data, self.address + offset)
        return bytes(data)

    def clear(self, size: int) -> None:
        self._driver.memset_d8(self.address, 0, size)


def _named(build: Build, label: str) -> str:
    """The mangled name of what the module holds the address of."""
    found = re.search(rf"\bulpscope_{label} = (?:generic\()?([\w$]+)", build.listing("ptx"))
    assert found is not None
    return found[1]


class Cuda:
    def __init__(self) -> None:
        self._driver = _driver()
        device = self._driver.Device(0)
        self._context = device.retain_primary_context()
        self._context.push()
        atexit.register(self._context.pop)
        self.width: int = device.multiprocessor_count * device.max_threads_per_multiprocessor
        self._module = lru_cache(maxsize=128)(self._load)

    def _load(self, module: Path) -> Any:
        return self._driver.module_from_buffer(module.read_bytes())

    def allocate(self, size: int) -> DeviceBuffer:
        allocation = self._driver.mem_alloc(max(size, 1))
        return DeviceBuffer(self._driver, allocation, int(allocation), size)

    def free_memory(self) -> int:
        return min(int(self._driver.mem_get_info()[0]) // 2, 6 << 30)

    def kernel(self, module: Path, name: str) -> Kernel:
        function = self._module(module).get_function(name)

        def launch(threads: int, *arguments: int) -> None:
            function.prepare("Q" * len(arguments))
            function.prepared_call((-(-threads // BLOCK), 1), (BLOCK, 1, 1), *arguments)

        return launch

    def launcher(self, build: Build, number: int) -> Launcher:
        function = self._module(build.module).get_function(_named(build, f"kernel{number}"))
        largest = self._driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES

        def launch(how: Launch, order: int, arguments: Sequence[Packed]) -> None:
            data = b""
            for each in arguments:
                data += bytes(-len(data) % each.align) + each.data
            if how.shared_bytes > function.get_attribute(largest):
                function.set_attribute(largest, how.shared_bytes)
            function.prepare([f"{len(data)}s"])
            function.prepared_call(how.grid, how.block, data, shared_size=how.shared_bytes)

        return launch

    def variable(self, build: Build, number: int, size: int) -> DeviceBuffer:
        module = self._module(build.module)
        address, _ = module.get_global(_named(build, f"variable{number}"))
        return DeviceBuffer(self._driver, module, int(address), size)

    def texture(self, values: Any, axes: int, filtering: str) -> DeviceBuffer:
        rows = [each.tobytes() for each in values] if axes > 1 else [values.tobytes()]
        pitch = len(rows[0]) + -len(rows[0]) % PITCH_ALIGNMENT * (axes > 1)
        texels = self.allocate(pitch * len(rows))
        texels.write(b"".join(each.ljust(pitch) for each in rows))
        channels, extent = math.prod(values.shape[axes:]), values.shape[:axes]
        handle = create_texture(
            texels.address, values.dtype.str[1:], channels, extent, pitch, filtering == "linear"
        )
        return DeviceBuffer(self._driver, texels, handle, 0)

    def stopwatch(self) -> Callable[[], float]:
        start = self._driver.Event().record()

        def seconds() -> float:
            end = self._driver.Event().record().synchronize()
            return float(end.time_since(start)) / 1000

        return seconds
