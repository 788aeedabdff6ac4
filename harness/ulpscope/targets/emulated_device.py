"""The host's memory, on which the PTX machine runs device code and the processor runs ours."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ulpscope.build.numbered import NUMBERED_PTX
from ulpscope.build.recipe import Build
from ulpscope.build.toolchain import find_cxx
from ulpscope.machine.emulator import Emulator, Shape
from ulpscope.machine.engine import Region, pages
from ulpscope.numbers.storage import format_of_dtype
from ulpscope.targets.cpu_device import CpuDevice, HostBuffer
from ulpscope.targets.interface import BLOCK, Kernel, Launch, Launcher, Packed, Texture
from ulpscope.targets.samplers import sampler_of

# Races are watched for among values of at least this many bytes.
_GRAIN = 4


class EmulatedDevice(CpuDevice):
    def __init__(self) -> None:
        self._regions = WeakKeyDictionary[HostBuffer, Region]()
        self._emulator = lru_cache(maxsize=32)(lambda build: Emulator(build, find_cxx()))

    def allocate(self, size: int) -> HostBuffer:
        buffer = HostBuffer(pages(size))
        tags = pages(4 * size).view(np.uint32)
        self._regions[buffer] = Region("a buffer", 0, buffer.array, tags, lent_at=buffer.address)
        return buffer

    def _lent(self, grain: int) -> list[Region]:
        regions = list(self._regions.values())
        for each in regions:
            each.grain = grain
        return regions

    def kernel(self, module: Path, name: str, in_bulk: bool = False) -> Kernel:
        build = Build(module.parent)
        if not build.path(NUMBERED_PTX).exists():
            return super().kernel(module, name)
        emulator = self._emulator(build)
        start = emulator.launch_in_bulk if in_bulk else emulator.launch

        def launch(threads: int, *arguments: int) -> None:
            shape = Shape((-(-threads // BLOCK), 1, 1), (min(threads, BLOCK), 1, 1))
            words = [(each % (1 << 64)).to_bytes(8, "little") for each in arguments]
            start(name, shape, words, self._lent(grain=0))

        return launch

    def launcher(self, build: Build, number: int) -> Launcher:
        emulator = self._emulator(build)
        name = emulator.kernel(number)

        def launch(how: Launch, order: int, arguments: Sequence[Packed]) -> None:
            shape = Shape(how.grid, how.block, how.shared_bytes, contrary=order % 2 == 1)
            emulator.launch(name, shape, [each.data for each in arguments], self._lent(_GRAIN))

        return launch

    def variable(self, build: Build, number: int, size: int) -> HostBuffer:
        return HostBuffer(self._emulator(build).variable(number).data[:size])

    def texture(self, values: Any, axes: int, texture: Texture) -> HostBuffer:
        buffer = self.allocate(values.nbytes)
        buffer.write(values.tobytes())
        self._regions[buffer].sampler = sampler_of(
            texture, format_of_dtype(values.dtype), values.shape[:axes], prod(values.shape[axes:])
        )
        return buffer

    def doubts(self, build: Build) -> list[str]:
        return list(self._emulator(build).doubts())
