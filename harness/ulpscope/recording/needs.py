"""What a kernel needs of a GPU, as its build says."""

import io
import re
import struct
from dataclasses import dataclass
from functools import cache
from math import prod

from elftools.elf.elffile import ELFFile

from ulpscope.build.recipe import Build
from ulpscope.numbers.storage import aligned
from ulpscope.recording.runtime import kernels_of, module_of

# In a cubin's .nv.info: the format and the attribute that give a function's registers.
_REGISTER_COUNT = b"\x04\x2f\x08\x00"
_RESERVED_SHARED_BYTES = 1024
_REGISTERS_OF_A_BLOCK = 65536
_MOST_THREADS = 1024


@dataclass(frozen=True)
class Needs:
    """`shared_bytes` are the static ones, and `architecture` is a number such as 90."""

    registers: int
    shared_bytes: int
    most_threads: int
    architecture: int


@cache
def needs_of(build: Build, key: str) -> Needs:
    module = module_of(build)
    name = kernels_of(module)[key].name
    cubin = ELFFile(io.BytesIO(build.module.read_bytes()))
    symbols = next(cubin.iter_sections("SHT_SYMTAB")).iter_symbols()
    index = next(n for n, each in enumerate(symbols) if each.name == name)
    attributes = cubin.get_section_by_name(".nv.info").data()
    after = attributes.partition(_REGISTER_COUNT + struct.pack("I", index))[2]
    registers = max(int.from_bytes(after[:4], "little"), 1)
    shared = cubin.get_section_by_name(f".nv.shared.{name}")
    shared_bytes = max(shared["sh_size"] - _RESERVED_SHARED_BYTES, 0) if shared else 0
    # Registers are given out eight at a time, and warps four at a time.
    threads = min(_REGISTERS_OF_A_BLOCK // aligned(registers, 8) // 128 * 128, _MOST_THREADS)
    head = rf"\.entry {re.escape(name)}\b[^{{]*\.maxntid ([\d, ]+)"
    if bounds := re.search(head, build.listing("ptx")):
        threads = min(threads, prod(map(int, bounds[1].split(","))))
    return Needs(registers, shared_bytes, threads, int(module.target[3:].rstrip("af")))
