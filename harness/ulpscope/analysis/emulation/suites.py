"""What is compared: lists of probes, with their flags and their points."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ulpscope.analysis.atlas.subjects import Charted, charted_functions, charted_source
from ulpscope.analysis.emulation.expressions import expression_probes
from ulpscope.analysis.emulation.instructions import (
    instruction_probes,
    on_every_float,
    on_every_input,
)
from ulpscope.analysis.emulation.probes import Probe, Span
from ulpscope.build.numbered import NUMBERED_PTX
from ulpscope.build.recipe import Recipe
from ulpscope.numbers.formats import FLOAT, INT
from ulpscope.targets.cuda import CUDA
from ulpscope.templating import render
from ulpscope.variants.tools import Tools

# Enough for the toolkit's headers to be a small part of a build.
_PROBES_IN_A_FILE = 50
_EVERY_WORD = Span(digests=1 << 16, each=1 << 16)
_APPROXIMATE = (
    *(
        f"{name}.approx{ftz}.f32"
        for name in "rcp rsqrt sqrt ex2 lg2 sin cos".split()
        for ftz in (".ftz", "")
    ),
    *("tanh.approx.f32", "rcp.approx.ftz.f64", "rsqrt.approx.ftz.f64"),
)
_APPROXIMATE_SHORT = (
    "ex2.approx.f16",
    "ex2.approx.ftz.bf16",
    "tanh.approx.f16",
    "tanh.approx.bf16",
)
_FUNCTIONS = ("expf(x)", "logf(x)", "sinf(x)", "tanhf(x)", "erfcf(x)", "powf(x, 2.5f)")


@dataclass(frozen=True, eq=False)
class ProbeFile:
    """Probes that are built together, with one flag set."""

    probes: tuple[Probe, ...]
    flags: str
    span: Span

    def recipe(self, tools: Tools) -> Recipe:
        source = render("emulation/probes.cu.j2", probes=self.probes)
        flags = (*CUDA.base_flags, *CUDA.flag_sets[self.flags])
        return Recipe(
            tools.compiler(CUDA), source, flags, tools.arch, listings=("ptx", NUMBERED_PTX)
        )


def files_of(probes: Iterable[Probe], flag_sets: Sequence[str], span: Span) -> list[ProbeFile]:
    listed = tuple(probes)
    return [
        ProbeFile(listed[n : n + _PROBES_IN_A_FILE], flags, span)
        for flags in flag_sets
        for n in range(0, len(listed), _PROBES_IN_A_FILE)
    ]


def _charted(each: Charted) -> Probe:
    """A second result, which comes through a pointer, is folded in."""
    formats = tuple(
        INT if kind == "i" else each.format for kind, _ in each.parameters if kind in "ri"
    )
    arguments = [f"a{n}" for n in range(len(formats))]
    real = each.format.c_name
    match each.name.function.name:
        case "sincos" | "sincospi":
            body = f"{real} sine, cosine; charted(a0, &sine, &cosine); return both(sine, cosine);"
        case "modf" | "frexp" as name:
            second = real if name == "modf" else "int"
            body = f"{second} more; auto first = charted(a0, &more); return both(first, more);"
        case _:
            body = f"return charted({', '.join(arguments)});"
    if each.name.function.name in ("jn", "yn"):
        # Their time grows with the order.
        body = "return charted(a0 & 15, a1);"
    return Probe(f"{each.function} in {each.format.name}", formats, body, charted_source(each))


def _atlas_probes() -> Iterator[Probe]:
    return (_charted(each) for each in charted_functions() if each.target is CUDA)


def brief_suite() -> list[ProbeFile]:
    """The approximate instructions that every GPU has, and some expressions in float."""
    forms = [form for form in _APPROXIMATE if form.endswith("f32") and "tanh" not in form]
    probes = [each for each in instruction_probes() if each.name in forms]
    floats = (each for each in expression_probes(40, seed=1) if each.operands[0] is FLOAT)
    return files_of([*probes, *floats], ["default", "fast-math"], Span(5120))


def suite(name: str, seed: int) -> list[ProbeFile]:
    match name:
        case "instructions":
            return files_of(instruction_probes(), ["default"], Span(5120, seed=seed))
        case "approximate":
            short = files_of(map(on_every_input, _APPROXIMATE_SHORT), ["default"], Span(1 << 16))
            return files_of(map(on_every_input, _APPROXIMATE), ["default"], _EVERY_WORD) + short
        case "functions":
            return files_of(map(on_every_float, _FUNCTIONS), ["default", "fast-math"], _EVERY_WORD)
        case "atlas":
            return files_of(_atlas_probes(), CUDA.default_sets, Span(1 << 10, 1 << 12, seed=seed))
    flag_sets = [*CUDA.default_sets, "approx-div"]
    return files_of(expression_probes(2000, seed), flag_sets, Span(320, seed=seed))


SUITES = ("instructions", "expressions", "atlas", "approximate", "functions")
