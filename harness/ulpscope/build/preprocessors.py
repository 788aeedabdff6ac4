"""How each target's compiler runs its preprocessor."""

import os
import re
import shlex
from dataclasses import dataclass, replace
from functools import cache

from ulpscope.build.children import call
from ulpscope.build.facts import remembered
from ulpscope.build.recipe import Compiler
from ulpscope.errors import BadInput

# Those of nvcc 13.0, for where there is none to ask.
_WITHOUT_NVCC = ("-DCUDART_VERSION=13000", "-DCUDA_VERSION=13000")
_NVCC_MACROS = (
    "-D__CUDACC__",
    "-D__NVCC__",
    "-D__CUDACC_VER_MAJOR__=13",
    "-D__CUDACC_VER_MINOR__=0",
)
_OWN_FLAGS = ("-D", "-U", "-I", "-include")


@dataclass(frozen=True)
class Preprocessor:
    """`toolkit` has the folders of CUDA's headers."""

    program: str
    options: tuple[str, ...]
    first_header: str
    toolkit: tuple[str, ...] = ()

    def is_in_toolkit(self, path: str) -> bool:
        return os.path.realpath(path).startswith(tuple(each + os.sep for each in self.toolkit))


def bear_on_preprocessing(flags: tuple[str, ...]) -> bool:
    return any(each.startswith(_OWN_FLAGS) for each in flags)


@cache
def _of_nvcc(nvcc: Compiler, arch: str, flags: tuple[str, ...]) -> Preprocessor:
    return remembered(("preprocessor", nvcc, arch, flags), lambda: _asked(nvcc, arch, flags))


def _asked(nvcc: Compiler, arch: str, flags: tuple[str, ...]) -> Preprocessor:
    done = call(nvcc.path, "--dryrun", "-E", "-x", "cu", f"-arch={arch}", *flags, os.devnull)
    lines = [each for each in done.stderr.splitlines() if each.startswith("#$") and " -E " in each]
    if not lines:
        raise BadInput(f"{nvcc.path} cannot preprocess: {done.stderr.strip()}")
    program, *words = shlex.split(lines[0][2:])
    first = words.index("cuda_runtime.h")
    options = tuple(
        e for e in words[: first - 1] + words[first + 1 :] if e not in ("-E", os.devnull)
    )
    return Preprocessor(program, options, "cuda_runtime.h")


@cache
def toolkit_folders(nvcc: Compiler, arch: str) -> tuple[str, ...]:
    words = (each.removeprefix("-I") for each in _of_nvcc(nvcc, arch, ()).options)
    return tuple(
        os.path.realpath(each) for each in words if each[:1] == os.sep and os.path.isdir(each)
    )


def for_device(
    cxx: Compiler, nvcc: Compiler | None, arch: str, flags: tuple[str, ...]
) -> Preprocessor:
    if nvcc:
        own = _of_nvcc(nvcc, arch, flags)
        return replace(own, toolkit=toolkit_folders(nvcc, arch))
    kept = tuple(each for each in flags if each.startswith(_OWN_FLAGS[:3]))
    device = [f"-D__CUDA_ARCH__={re.sub(r'[^0-9]', '', arch)}0"]
    if "-G" in flags:
        device.append("-D__CUDACC_DEBUG__")
    options = ("-std=gnu++17", *_WITHOUT_NVCC, *_NVCC_MACROS, *device, *kept)
    return Preprocessor(cxx.path, options, "math.h")


def for_host(
    cxx: Compiler, nvcc: Compiler | None, arch: str, flags: tuple[str, ...], under_nvcc: bool
) -> Preprocessor:
    """`under_nvcc` is for the host's half of what nvcc builds, which has nvcc's macros."""
    if nvcc is None:
        options = ("-std=gnu++17", *_WITHOUT_NVCC, *(_NVCC_MACROS if under_nvcc else ()), *flags)
        return Preprocessor(cxx.path, options, "math.h")
    toolkit = toolkit_folders(nvcc, arch)
    device_only = (
        "-D__CUDA_ARCH__",
        "-D__CUDA_ARCH_FEAT",
        "-D__CUDA_ARCH_SPECIFIC",
        "-D__CUDA_ARCH_FAMILY",
    )
    macros = [
        e
        for e in _of_nvcc(nvcc, arch, ()).options
        if e.startswith("-D") and not e.startswith(device_only)
    ]
    options = (
        "-std=gnu++17",
        *(macros if under_nvcc else []),
        *(f"-I{each}" for each in toolkit),
        *flags,
    )
    return Preprocessor(cxx.path, options, "cuda_runtime.h", toolkit)


def files_in(rule: str) -> list[str]:
    """The words of a rule that -M has written, with its escapes undone."""
    words = re.findall(r"(?:\\.|\S)+", rule.replace("\\\n", " "))
    return [re.sub(r"\\(.)", r"\1", each) for each in words]
