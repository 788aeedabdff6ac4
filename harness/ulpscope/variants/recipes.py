"""How a variant's own code is built."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from ulpscope.build.nvrtc import find_nvrtc
from ulpscope.build.preprocessors import toolkit_folders
from ulpscope.build.recipe import Compiler, Recipe
from ulpscope.errors import Unavailable
from ulpscope.numbers.formats import DOUBLE, LONG_DOUBLE, Format
from ulpscope.numbers.functions.constants import CONSTANTS
from ulpscope.source.bit_tricks import bit_trick
from ulpscope.source.host_form import for_host
from ulpscope.source.obstacles import gpu_only, toolkit_type
from ulpscope.targets.flags import BASE_FLAGS, flags_for, require_support
from ulpscope.templating import render
from ulpscope.variants.plan import Code, Planned
from ulpscope.variants.stand_ins import support_for
from ulpscope.variants.tools import Tools

P = TypeVar("P", bound=Planned)

# With this macro, libraries add checks of their own, and a user's #ifdef could take another branch.
_AS_IF_OPTIMISED = "#undef __CUDACC_DEBUG__\n"
# nvcc would otherwise only warn of a call that the device cannot make, and leave it out.
_DEBUG_FLAGS = ("-G", "-Werror=cross-execution-space-call")


def check_formats(formats: Collection[Format], target: str) -> None:
    if LONG_DOUBLE in formats and target == "cuda":
        raise Unavailable("device code has no long double")
    if LONG_DOUBLE in formats and LONG_DOUBLE.precision == DOUBLE.precision:
        raise Unavailable("long double is double on this machine")


def _recipe(
    code: Code,
    target: str,
    compiler: Compiler,
    own_flags: tuple[str, ...],
    tools: Tools,
    traced: bool = False,
) -> tuple[Recipe, Sequence[str]]:
    """With the notes on what had to be supplied."""
    source, around, cuda = code.source, code.surroundings, target == "cuda"
    entry, at_run_time = ", ".join(map(str, code.entries)), compiler.kind == "nvrtc"
    whole = around.whole if compiler.kind == "nvcc" and not traced else ""
    flags = tuple(each.replace("++17", f"++{around.standard}") for each in BASE_FLAGS[target])
    if any(flag.lstrip("-").startswith("std") for flag in own_flags):
        flags = tuple(each for each in flags if "std" not in each)
    flags += own_flags
    if compiler.kind == "nvcc" and "std" in (whole or source.text):
        flags += ("--expt-relaxed-constexpr",)
    if "__has_include" in whole:
        flags += tuple(f"-I{each}" for each in around.folders)
    if not cuda and bit_trick(source):
        flags += ("-fno-strict-aliasing",)
    if not cuda and "kernels" in code.variables:
        source = for_host(source)
    has_members = bool(code.variables.get("has_members"))
    support = support_for(
        source, entry, around.headers, target, traced, at_run_time, has_members, bool(whole)
    )
    if support.uses_toolkit and tools.nvcc:
        flags += tuple(f"-I{each}" for each in toolkit_folders(tools.nvcc, tools.arch))
    how = ["--cubin", f"-arch={tools.arch}"] if cuda else ["-shared", "-fPIC", "-x", "c++"]
    text = render(
        code.template,
        **{"preamble": "", **code.variables},
        entry=entry,
        target=target,
        command=shlex.join([compiler.name, *how, *flags, "kernel.cu"]),
        text=source.located(),
        whole=whole,
        own_macros=[e for e in around.headers.defined if e not in CONSTANTS and e[0] != "_"],
        **vars(support),
    )
    arch, stamp = tools.arch if cuda else "", around.headers.stamp
    return Recipe(compiler, text, flags, arch, stamp=stamp, seconds=tools.seconds), support.notes


def debug_recipe(code: Code, tools: Tools) -> Recipe:
    """The PTX in which each operation is one instruction, and each math function a call."""
    own = code.surroundings.flags
    flags = tuple(dict.fromkeys((*own, *_DEBUG_FLAGS))) if "-G" in own else (*own, *_DEBUG_FLAGS)
    code = replace(
        code, variables={**code.variables, "preamble": "" if "-G" in own else _AS_IF_OPTIMISED}
    )
    return replace(_recipe(code, "cuda", tools.compiler("cuda"), flags, tools)[0], ptx_only=True)


def _check_cpu_form(code: Code, tools: Tools) -> None:
    if "kernels" in code.variables and (found := gpu_only(code.source)):
        raise Unavailable(f"{found} has no form on a CPU")
    if tools.nvcc is None and (found := toolkit_type(code.source)):
        raise Unavailable(f"{found} needs CUDA's headers, and {tools.no_nvcc}")


def with_recipe(
    planned: P, tools: Tools, template: str = "", more: Mapping[str, object] | None = None
) -> P:
    """Or with the reason that it is skipped. Another `template` may be given `more` variables."""
    code, target = planned.code, planned.variant.target
    assert code is not None
    code = replace(
        code, template=template or code.template, variables={**code.variables, **(more or {})}
    )
    cuda, flags = target == "cuda", flags_for(planned.variant.flags, target) or ()
    try:
        compiler = find_nvrtc() if planned.variant.compiler == "nvrtc" else tools.compiler(target)
        require_support(flags, compiler, target)
        if not cuda:
            _check_cpu_form(code, tools)
    except Unavailable as error:
        return replace(planned, skipped=str(error))
    recipe, notes = _recipe(code, target, compiler, flags, tools, traced=bool(template))
    if "ULPSCOPE_TIMING" in recipe.source and not (cuda and tools.no_cuda):
        recipe = replace(recipe, flags=(*recipe.flags, "-DULPSCOPE_TIMING"))
    return replace(
        planned,
        recipe=replace(recipe, listings=tools.listings if cuda else ()),
        skipped=tools.no_cuda if cuda else "",
        notes=tuple(dict.fromkeys([*planned.notes, *notes])),
    )
