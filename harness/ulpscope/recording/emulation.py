"""Runs the kernels of a program that has the stand-in in place of the CUDA runtime."""

import io
import mmap
import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

import numpy as np
from elftools.elf.elffile import ELFFile

from ulpscope.build.recipe import Build, Compiler
from ulpscope.build.toolchain import cores
from ulpscope.errors import TimedOut, Unavailable
from ulpscope.machine.codes import Event
from ulpscope.machine.emulator import Emulator, Shape
from ulpscope.machine.engine import Bytes, Region, Schedule, pages
from ulpscope.machine.listing import listing_at
from ulpscope.machine.lowering.unit import Unit
from ulpscope.recording.records import Allocation, Variable
from ulpscope.recording.runtime import Runtime, Started, kernels_of, module_of
from ulpscope.recording.symbols import key_of
from ulpscope.recording.textures import texture_region

# Address space, of which only what the program uses takes memory.
_ARENA_BYTES = 1 << 38
# As a GPU does, the stand-in lets a kernel stray this far beyond its last allocation.
_MARGIN = 1 << 20
# A little more than one core of the machine does.
_STEPS_A_SECOND = 400_000_000
# In a cubin's .nv.info: the format and the attribute that give a function's registers.
_REGISTER_COUNT = b"\x04\x2f\x08\x00"
_RESERVED_SHARED_BYTES = 1024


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
        for symbol in _initialised(build):
            initial = unit.variable(unit.listing.module.variables[symbol]).initial
            if allocation := runtime.variable(Variable(file, key_of(symbol))):
                self._bytes(allocation)[: len(initial)] = np.frombuffer(initial, np.uint8)

    def _new_emulator(self, file: int, key: str) -> Emulator:
        build = self._builds[file]
        symbol = kernels_of(module_of(build))[key].name
        return Emulator(replace(build, kernels=(symbol,), variables=_initialised(build)), self._cxx)

    def _textures(self, started: Started, runtime: Runtime) -> Iterator[Region]:
        """Those in its arguments. One that has none there may find any in memory."""
        live = runtime.textures
        given = [e for e in live if any(struct.pack("Q", e) in own for own in started.arguments)]
        for handle in given or [each for each in live if live[each].dtype]:
            own = live[handle]
            yield texture_region(handle, own.texels(runtime.channel), len(own.shape), own.texture)

    def launch(self, started: Started, runtime: Runtime, seconds: float) -> None:
        if started.file is None:
            raise Unavailable("its kernel is in none of the .cu files that were named")
        emulator = self._emulator(started.file, key_of(started.symbol))
        for symbol, region in emulator.engine.variables.items():
            if allocation := runtime.variable(Variable(started.file, key_of(symbol))):
                region.data = self._bytes(allocation)
        ends = (each.address + each.size - self.start for each in runtime.allocations[-1:])
        data = self._arena[: max(ends, default=0) + _MARGIN]
        tags = pages(4 * len(data)).view(np.uint32)
        lent = [*self._textures(started, runtime), Region("", 0, data, tags, lent_at=self.start)]
        how = Schedule(
            cores(),
            most_steps=int(seconds * _STEPS_A_SECOND),
            print_file=self.files["ULPSCOPE_PRINTED"],
        )
        shape = Shape(started.shape.grid, started.shape.block, started.shape.shared_bytes)
        if not emulator.launch_within(emulator.kernel(0), shape, started.arguments, lent, how):
            raise TimedOut
        self.doubts |= dict.fromkeys(emulator.doubts())
        if emulator.engine.found(Event.READ_OUTSIDE):
            self.doubts["a kernel reads out of bounds"] = None

    def needs(self, file: int | None, symbol: str) -> tuple[int, int, int, int]:
        """A kernel's registers, static shared bytes, most threads and architecture."""
        if file is None:
            raise Unavailable("it asks about a kernel that is in none of the .cu files named")
        module = module_of(self._builds[file])
        name = kernels_of(module)[key_of(symbol)].name
        cubin = ELFFile(io.BytesIO(self._builds[file].module.read_bytes()))
        symbols = next(cubin.iter_sections("SHT_SYMTAB")).iter_symbols()
        index = next(n for n, each in enumerate(symbols) if each.name == name)
        attributes = cubin.get_section_by_name(".nv.info").data()
        after = attributes.partition(_REGISTER_COUNT + struct.pack("I", index))[2]
        registers = int.from_bytes(after[:4], "little")
        shared = cubin.get_section_by_name(f".nv.shared.{name}")
        shared_bytes = max(shared["sh_size"] - _RESERVED_SHARED_BYTES, 0) if shared else 0
        # Registers are given out eight at a time, and warps four at a time.
        threads = min(65536 // (-(-max(registers, 1) // 8) * 8) // 128 * 128, 1024)
        return registers, shared_bytes, threads, int(module.target[3:].rstrip("af"))
