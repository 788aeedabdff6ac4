"""The libraries that are loaded into a program, in front of the CUDA runtime."""

import re
from collections.abc import Collection
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from ulpscope.build.cache import built
from ulpscope.build.preprocessors import toolkit_folders
from ulpscope.build.recipe import Compiler, Recipe
from ulpscope.errors import BadInput
from ulpscope.paths import TEMPLATES, shown
from ulpscope.recording.channel import Command, Report
from ulpscope.templating import render

_RECORDER = ("orders", "launches", "memory")
_STAND_IN = ("stand_in_memory", "stand_in_copies", "stand_in_launches", "stand_in_device")
_FLAGS = ("-std=gnu++17", "-O1", "-fvisibility=default", "-pthread", "-ldl")

_RUNTIME = re.compile(r"(__)?cuda[A-Z]\w+|cu[A-Z]\w+")
_LIBRARY = re.compile(r"(cublas|cufft|cusolver|cusparse|curand|cudnn|cutensor|npp|nccl)\w+")
# These run kernels that the recorder cannot see.
_UNSEEN = re.compile(r"cudaGraphLaunch|cuLaunch\w+")
# With --default-stream per-thread, a program calls these twins. Here its streams take turns anyway.
_PER_THREAD = re.compile(r"(\w*cuda\w+)_pt(ds|sz)")
# The real runtime answers these with no GPU.
_WITHOUT_GPU = re.compile(
    r"cudaGetError(Name|String)|cudaCreateChannelDesc|\w+GetStatus(Name|String)"
)
# These compute nothing, and give nothing back that the program needs.
_HINTS = re.compile(
    r"cuda(Func(Set\w+)|Device(Set\w+)|SetDeviceFlags|Stream(Destroy|Query|WaitEvent"
    r"|SetAttribute)|EventQuery|Mem(Prefetch|Advise)\w*|Host(Register|Unregister)|Profiler\w+)"
)
_SETTINGS = re.compile(
    r"[a-z]+(Lt|Dn|Sp)?(Create|Destroy|Set(Stream|MathMode|Workspace|PointerMode))\w*"
)


def library_recipe(is_stand_in: bool, cxx: Compiler, nvcc: Compiler, arch: str) -> Recipe:
    parts = _STAND_IN if is_stand_in else _RECORDER
    source = render(
        "recorder/library.cpp.j2",
        enums={each.__name__: list(each.__members__) for each in (Report, Command)},
        parts=[(TEMPLATES / "recorder" / f"{each}.cpp").read_text() for each in parts],
    )
    folders = (f"-I{each}" for each in toolkit_folders(nvcc, arch))
    # The three libraries call each other, and so are whole only once loaded.
    return Recipe(cxx, source, (*_FLAGS, *folders, "-Wl,-z,undefs"), stamp=nvcc.version)


def _symbols(path: Path, are_defined: bool) -> set[str]:
    with path.open("rb") as file:
        tables = ELFFile(file).iter_sections("SHT_DYNSYM")
        symbols = (each for table in tables for each in table.iter_symbols())
        return {e.name for e in symbols if (e["st_shndx"] != "SHN_UNDEF") == are_defined}


def check_runtime(executable: Path) -> None:
    """Nothing can stand in front of a runtime that is linked statically."""
    try:
        imports = _symbols(executable, are_defined=False)
    except (ELFError, OSError) as error:
        raise BadInput(f"{shown(executable)} cannot be read as a program: {error}") from None
    if "__cudaRegisterFatBinary" not in imports and b"\0.nv_fatbin\0" in executable.read_bytes():
        raise BadInput(
            f"{shown(executable)} has the CUDA runtime built in. Link it with nvcc's -cudart shared"
        )


def _calls_recipe(imports: Collection[str], stand_in: Path | None, cxx: Compiler) -> Recipe:
    """With a stand-in, every function that it lacks is reported, and that ends the run."""
    plain_names = {e: found[1] for e in sorted(imports) if (found := _PER_THREAD.fullmatch(e))}
    names = sorted({plain_names.get(e, e) for e in imports if not _WITHOUT_GPU.fullmatch(e)})
    settings = [e for e in names if _LIBRARY.fullmatch(e) and _SETTINGS.fullmatch(e)]
    reported = [e for e in names if _LIBRARY.fullmatch(e) and e not in settings]
    ignored = []
    if stand_in:
        known = _symbols(stand_in, are_defined=True)
        lacking = [each for each in names if _RUNTIME.fullmatch(each) and each not in known]
        ignored = [*settings, *filter(_HINTS.fullmatch, lacking)]
        reported += [each for each in lacking if each not in ignored]
    else:
        reported += filter(_UNSEEN.fullmatch, names)
    source = render(
        "recorder/calls.cpp.j2", ignored=ignored, reported=reported, plain_names=plain_names
    )
    return Recipe(cxx, source, (*_FLAGS, "-Wl,-z,undefs"))


def preloads(
    executable: Path, is_emulated: bool, cxx: Compiler, nvcc: Compiler, arch: str
) -> list[Path]:
    """The libraries, in the order in which they are asked for a function."""
    recorder = built(library_recipe(False, cxx, nvcc, arch)).module
    stand_in = built(library_recipe(True, cxx, nvcc, arch)).module if is_emulated else None
    calls = built(_calls_recipe(_symbols(executable, are_defined=False), stand_in, cxx)).module
    return [recorder, calls, *([stand_in] if stand_in else [])]
