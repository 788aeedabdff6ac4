"""How a variant's own code is built."""

import shlex
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeVar

from ulpscope.build.nvrtc import find_nvrtc
from ulpscope.build.recipe import Recipe
from ulpscope.errors import Unavailable
from ulpscope.numbers.formats import DOUBLE, LONG_DOUBLE, Format
from ulpscope.source.host_form import for_host, gpu_only
from ulpscope.templating import render
from ulpscope.variants.flags import BASE_FLAGS, flags_for, require_support
from ulpscope.variants.plan import Planned
from ulpscope.variants.stand_ins import support_for
from ulpscope.variants.tools import Tools

P = TypeVar("P", bound=Planned)


def check_formats(formats: Collection[Format], target: str) -> None:
    if LONG_DOUBLE in formats and target == "cuda":
        raise Unavailable("device code has no long double")
    if LONG_DOUBLE in formats and LONG_DOUBLE.precision == DOUBLE.precision:
        raise Unavailable("long double is double on this machine")


def with_recipe(
    planned: P, tools: Tools, template: str = "", more: Mapping[str, object] | None = None
) -> P:
    """Or with the reason that it is skipped. Another `template` may be given `more` variables."""
    code = planned.code
    assert code is not None
    source, entry = code.source, ", ".join(map(str, code.entries))
    target, cuda = planned.variant.target, planned.variant.target == "cuda"
    at_run_time = planned.variant.compiler == "nvrtc"
    flags = flags_for(planned.variant.flags, target) or ()
    try:
        compiler = find_nvrtc() if at_run_time else tools.compiler(target)
        require_support(flags, compiler, target)
    except Unavailable as error:
        return replace(planned, skipped=str(error))
    if not cuda and "kernels" in code.variables:
        if found := gpu_only(source):
            return replace(planned, skipped=f"{found} has no form on a CPU")
        source = for_host(source)
    own_standard = any(flag.lstrip("-").startswith("std") for flag in flags)
    flags = tuple(f for f in BASE_FLAGS[target] if not (own_standard and "std" in f)) + flags
    if cuda and "std" in source.text and not at_run_time:
        flags += ("--expt-relaxed-constexpr",)
    support = support_for(source, entry, code.headers, target, bool(template), at_run_time)
    how = ["--cubin", f"-arch={tools.arch}"] if cuda else ["-shared", "-fPIC", "-x", "c++"]
    command = shlex.join([compiler.name, *how, *flags, "kernel.cu"])
    text = render(
        template or code.template,
        entry=entry,
        target=target,
        command=command,
        text=source.located(),
        **code.variables,
        **(more or {}),
        **vars(support),
    )
    timing = ("-DULPSCOPE_TIMING",) * ("ULPSCOPE_TIMING" in text and not (cuda and tools.no_cuda))
    return replace(
        planned,
        recipe=Recipe(compiler, text, flags + timing, tools.arch * cuda, tools.listings * cuda),
        skipped=tools.no_cuda if cuda else "",
        notes=tuple(dict.fromkeys([*planned.notes, *support.notes])),
    )
