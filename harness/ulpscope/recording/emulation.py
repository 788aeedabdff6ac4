"""Runs the kernels of a program that has the stand-in in place of the CUDA runtime."""

import mmap
import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import astuple, replace
from functools import cache

import numpy as np

from ulpscope.build.recipe import Build, Compiler
from ulpscope.build.toolchain import cores
from ulpscope.errors import TimedOut, Unavailable
from ulpscope.machine.codes import Event
from ulpscope.machine.emulator import Emulator, Shape
from ulpscope.machine.engine import Bytes, Region, Schedule, pages
from ulpscope.machine.listing import listing_at
from ulpscope.machine.lowering.unit import Unit
from ulpscope.recording.needs import needs_of
from ulpscope.recording.records import Allocation, Variable
from ulpscope.recording.runtime import Runtime, Started, kernels_of, module_of
from ulpscope.recording.symbols import key_of, spelled, without_arguments
from ulpscope.recording.textures import texture_region

# Address space, of which only what the program uses takes memory.
_ARENA_BYTES = 1 << 38
# As a GPU does, the stand-in lets a kernel stray this far beyond its last allocation.
_MARGIN = 1 << 20
# A little more than one core of the machine does.
_STEPS_A_SECOND = 400_000_000


def _initialised(build: Build) -> tuple[str, ...]:
    return tuple(name for name, each in module_of(build).variables.items() if each.initial)


class Emulation:
    """Owns the memory that it shares with the program, and what kernels have printed."""

    def __init__(self, builds: Sequence[Build], cxx: Compiler, files: ExitStack) -> None:
        self.doubts: dict[str, None] = {}
        self.files = {
            name: os.memfd_create(name) for name in ("ULPSCOPE_ARENA", "ULPSCOPE_PRINTED")
        }
        for each in self.files.values():
            files.callback(os.close, each)
        os.ftruncate(self.files["ULPSCOPE_ARENA"], _ARENA_BYTES)
        self._arena = np.frombuffer(mmap.mmap(self.files["ULPSCOPE_ARENA"], 0), np.uint8)
        self.start = 0
        self._builds = builds
        self._cxx = cxx
        self._emulator = cache(self._new_emulator)

    def _bytes(self, allocation: Allocation) -> Bytes:
        return self._arena[allocation.address - self.start :][: allocation.size]

    def set_variables(self, file: int, runtime: Runtime) -> None:
        """Gives a file's variables the values that they were compiled with."""
        build = self._builds[file]
        unit = Unit(listing_at(build.path("ptx")), None)
        for symbol, declared in unit.listing.module.variables.items():
            if allocation := runtime.variable(Variable(file, key_of(symbol))):
                initial = unit.variable(declared).initial if declared.initial else bytearray()
                self._bytes(allocation)[:] = 0
                self._bytes(allocation)[: len(initial)] = np.frombuffer(initial, np.uint8)

    def _new_emulator(self, file: int, key: str) -> Emulator:
        build = self._builds[file]
        symbol = kernels_of(module_of(build))[key].name
        return Emulator(replace(build, kernels=(symbol,), variables=_initialised(build)), self._cxx)

    def _textures(self, arguments: Sequence[bytes], runtime: Runtime) -> Iterator[Region]:
        """Those in its arguments. One that has none there may find any in memory."""
        live = runtime.textures
        given = [e for e in live if any(struct.pack("Q", e) in own for own in arguments)]
        for handle in given or [each for each in live if live[each].dtype]:
            own = live[handle]
            yield texture_region(handle, own.texels(runtime.channel), len(own.shape), own.texture)

    def launch(self, started: Started, runtime: Runtime, seconds: float) -> None:
        assert started.file is not None
        emulator = self._emulator(started.file, key_of(started.symbol))
        for symbol, region in emulator.engine.variables.items():
            if allocation := runtime.variable(Variable(started.file, key_of(symbol))):
                region.data = self._bytes(allocation)
        arguments = runtime.arguments(started)
        ends = (each.address + each.size - self.start for each in runtime.allocations[-1:])
        data = self._arena[: max(ends, default=0) + _MARGIN]
        tags = pages(4 * len(data)).view(np.uint32)
        lent = [*self._textures(arguments, runtime), Region("", 0, data, tags, lent_at=self.start)]
        how = Schedule(
            cores(),
            most_steps=int(seconds * _STEPS_A_SECOND),
            print_file=self.files["ULPSCOPE_PRINTED"],
        )
        shape = Shape(started.shape.grid, started.shape.block, started.shape.shared_bytes)
        if not emulator.launch_within(emulator.kernel(0), shape, arguments, lent, how):
            raise TimedOut
        self.doubts |= dict.fromkeys(emulator.doubts())
        if emulator.engine.found(Event.READ_OUTSIDE):
            self.doubts["a kernel reads out of bounds"] = None

    def needs(self, file: int | None, symbol: str) -> tuple[int, ...]:
        if file is None:
            name = without_arguments(spelled(symbol))
            raise Unavailable(f"it uses the kernel {name}, which is in none of the .cu files named")
        return astuple(needs_of(self._builds[file], key_of(symbol)))
