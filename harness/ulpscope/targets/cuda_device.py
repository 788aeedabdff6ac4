"""Memory and launches on a GPU, through PyCUDA."""

import atexit
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from ulpscope.build.recipe import Build
from ulpscope.targets.cuda_textures import create_texture
from ulpscope.targets.gpus import load_driver, primary_context
from ulpscope.targets.interface import BLOCK, Kernel, Launch, Launcher, Packed, Texture


class DeviceBuffer:
    def __init__(self, driver: Any, owner: Any, address: int, size: int) -> None:
        self._driver = driver
        self._owner = owner
        self.address = address
        self.size = size

    def write(self, data: bytes | memoryview) -> None:
        if data:
            self._driver.memcpy_htod(self.address, data)

    def read(self, size: int, offset: int = 0) -> bytes:
        data = bytearray(size)
        if size:
            self._driver.memcpy_dtoh(data, self.address + offset)
        return bytes(data)

    def read_into(self, room: memoryview) -> None:
        self._driver.memcpy_dtoh(room, self.address)

    def clear(self, size: int) -> None:
        self._driver.memset_d8(self.address, 0, size)


def _named(build: Build, label: str) -> str:
    """The mangled name of what the module holds the address of."""
    found = re.search(rf"\bulpscope_{label} = (?:generic\()?([\w$]+)", build.listing("ptx"))
    assert found is not None
    return found[1]


class CudaDevice:
    def __init__(self) -> None:
        self._driver = load_driver()
        device = self._driver.Device(0)
        if self._driver.Context.get_current() is None:
            primary_context().push()
            atexit.register(primary_context().pop)
        self.width: int = device.multiprocessor_count * device.max_threads_per_multiprocessor
        self._module = lru_cache(maxsize=128)(self._load)

    def _load(self, module: Path) -> Any:
        return self._driver.module_from_buffer(module.read_bytes())

    def allocate(self, size: int) -> DeviceBuffer:
        allocation = self._driver.mem_alloc(max(size, 1))
        return DeviceBuffer(self._driver, allocation, int(allocation), size)

    def borrow(self, owner: object, address: int, size: int) -> DeviceBuffer:
        self._driver.Context.synchronize()
        return DeviceBuffer(self._driver, owner, address, size)

    def free_memory(self) -> int:
        return min(int(self._driver.mem_get_info()[0]) // 2, 6 << 30)

    def kernel(self, module: Path, name: str, in_bulk: bool = False) -> Kernel:
        function = self._module(module).get_function(name)

        def launch(threads: int, *arguments: int) -> None:
            function.prepare("Q" * len(arguments))
            function.prepared_call((-(-threads // BLOCK), 1), (BLOCK, 1, 1), *arguments)

        return launch

    def launcher(self, build: Build, number: int) -> Launcher:
        name = build.kernels[number] if build.kernels else _named(build, f"kernel{number}")
        function = self._module(build.module).get_function(name)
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
        name = build.variables[number] if build.kernels else _named(build, f"variable{number}")
        address, _ = module.get_global(name)
        return DeviceBuffer(self._driver, module, int(address), size)

    def texture(self, values: Any, axes: int, texture: Texture) -> DeviceBuffer:
        return DeviceBuffer(self._driver, *create_texture(self._driver, values, axes, texture), 0)

    def doubts(self, build: Build) -> list[str]:
        return []

    def stopwatch(self) -> Callable[[], float]:
        start = self._driver.Event().record()

        def seconds() -> float:
            end = self._driver.Event().record().synchronize()
            return float(end.time_since(start)) / 1000

        return seconds
