"""The named flag sets, and what each means to nvcc and to the host compiler."""

import re
import shlex

from ulpscope.build.recipe import Compiler
from ulpscope.build.toolchain import accepts, is_x86, processor_features
from ulpscope.errors import BadInput, Unavailable, suggestion

_PRECISE_BASICS = ("-ftz=false", "-prec-div=true", "-prec-sqrt=true")

# A set that a target lacks has no meaning there.
FLAG_SETS: dict[str, dict[str, tuple[str, ...]]] = {
    "default": {"cuda": (), "cpu": ()},
    "fmad-off": {"cuda": ("-fmad=false",), "cpu": ("-ffp-contract=off",)},
    "fast-math": {"cuda": ("--use_fast_math",), "cpu": ("-ffast-math",)},
    "ftz": {"cuda": ("-ftz=true",)},
    "approx-div": {"cuda": ("-prec-div=false",)},
    "approx-sqrt": {"cuda": ("-prec-sqrt=false",)},
    "approx-calls": {"cuda": ("--use_fast_math", *_PRECISE_BASICS)},
    "debug": {"cuda": ("-G",)},
    "fma": {"cpu": ("-mfma",) * is_x86() + ("-ffp-contract=fast",)},
    "x87": {"cpu": ("-mfpmath=387",)},
}

DEFAULT_FLAGS = {"cuda": ["default", "fmad-off", "fast-math"], "cpu": ["default", "fma"]}

BASE_FLAGS = {"cuda": ("-std=c++17",), "cpu": ("-std=gnu++17", "-O2")}

# What the harness's own code is built with, whatever the subject gets.
STRICT_FLAGS = {
    "cuda": ("-std=c++17", "-fmad=false", *_PRECISE_BASICS, "--expt-relaxed-constexpr"),
    "cpu": ("-std=gnu++17", "-O2", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing")
    + (("-mfma", "-mavx2") if {"fma", "avx2"} <= processor_features() else ()),
}


def is_raw(label: str) -> bool:
    return label.startswith("-")


def flags_for(label: str, target: str) -> tuple[str, ...] | None:
    """The compiler's flags, or None if the set has no meaning on the target."""
    if is_raw(label):
        if found := re.search(r"[$`]", label):
            raise BadInput(
                f"flags {label}: {found[0]} is refused, as nvcc hands its flags to a shell"
            )
        try:
            return tuple(shlex.split(label))
        except ValueError as error:
            raise BadInput(f"flags {label}: {error}") from None
    names = [name.strip() for name in label.split("+")]
    for name in names:
        if name not in FLAG_SETS:
            hint = suggestion(name, FLAG_SETS) or f" They are {', '.join(FLAG_SETS)}."
            raise BadInput(f'"{name}" is no flag set.{hint} Raw flags start with -')
    if any(target not in FLAG_SETS[name] for name in names):
        return None
    # nvcc refuses a flag that is given twice; the later set wins.
    flags = (flag for name in names for flag in FLAG_SETS[name][target])
    return tuple({re.sub("=.*", "", flag): flag for flag in flags}.values())


def require_support(flags: tuple[str, ...], compiler: Compiler, target: str) -> None:
    if "-mfma" in flags and processor_features() and "fma" not in processor_features():
        raise Unavailable("this processor has no fused multiply-add")
    if "-mfpmath=387" in flags and not accepts(compiler, flags, cuda=False):
        raise Unavailable(f"{compiler.name} has no x87 mode for this processor")
