"""What must be supplied before a source compiles on a target: headers, constants and functions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ulpscope.numbers.formats import BFLOAT16, HALF, SHORT_FORMATS, Format, Rounding
from ulpscope.numbers.functions.constants import CONSTANTS, approximate
from ulpscope.numbers.functions.names import Kind, Name
from ulpscope.numbers.text import hex_float
from ulpscope.source.declarations import REAL_TYPES, Words, library_opened
from ulpscope.source.literals import SUFFIXES
from ulpscope.source.obstacles import toolkit_type
from ulpscope.source.preprocess import Headers
from ulpscope.source.swap import called_name
from ulpscope.source.syntax import Source, walk
from ulpscope.templating import inlined

_MODES = {
    Rounding.NEAREST: "FE_TONEAREST",
    Rounding.ZERO: "FE_TOWARDZERO",
    Rounding.UP: "FE_UPWARD",
    Rounding.DOWN: "FE_DOWNWARD",
}
# The toolkit's headers that the host's compiler can build, and those that NVRTC can.
_ON_HOST = re.compile(
    r"cuda_(fp16|bf16|fp8)\.h|cuComplex\.h|thrust/(complex|pair|tuple|functional)\.h|cuda/std/.+"
)
_AT_RUN_TIME = re.compile(
    rf"{_ON_HOST.pattern}|cooperative_groups(/\w+)?\.h|mma\.h|cub/(block|warp|thread)/.+|curand_kernel\.h"
)
_QUIET = ("algorithm", "array", "cmath", "cstdint", "cstdlib", "limits", "type_traits", "utility")
_STANDARD = (
    *_QUIET,
    "cfloat",
    "climits",
    "complex",
    "cstddef",
    "cstring",
    "functional",
    "numbers",
    "numeric",
    "tuple",
)
_SHORT_HEADERS = {HALF: "cuda_fp16.h", BFLOAT16: "cuda_bf16.h"}


@dataclass(frozen=True)
class StandIn:
    """`callee` computes it in the type `working`, in a rounding `mode` if it has one."""

    name: Name
    callee: str
    working: str
    mode: str = ""


@dataclass(frozen=True)
class Support:
    """The variables of templates/subject/source.cu.j2 that depend on what the source uses."""

    headers: Sequence[str] = ()
    inlined: str = ""
    constants: Sequence[tuple[str, str]] = ()
    namespaces: Sequence[str] = ()
    aliases: Sequence[tuple[str, str]] = ()
    extremes: Sequence[str] = ()
    stand_ins: Sequence[StandIn] = ()
    notes: Sequence[str] = ()
    shorts: Sequence[Format] = ()
    settings: Sequence[str] = ()
    uses_toolkit: bool = False


def _stand_in(name: Name, target: str) -> StandIn | None:
    function = name.function
    native = (
        name.kind is not Kind.STAND_IN
        if target == "cuda"
        else (name.kind is Kind.LIBRARY and function.library == "c")
    )
    if native or (target == "cpu" and name.kind is Kind.LIBRARY and function.name == "exp10"):
        return None
    home = {"": "ulp::plain::", "c": "::", "cuda": "::" if target == "cuda" else "ulp::host::"}[
        function.library
    ]
    if function.name == "sincos" and target == "cpu":
        home = "ulp::host::"
    narrow = name.short or name.format in SHORT_FORMATS
    # On the CPU, double makes the second rounding harmless; on the GPU, float is what people use.
    wider = "float" if target == "cuda" or function.exact else "double"
    working = name.operand or (wider if narrow else name.format.c_name if name.format else "")
    mode = _MODES[name.rounding] if name.rounding and not name.result else ""
    if narrow and (target == "cuda" or name.rounding is Rounding.NEAREST):
        mode = ""
    return StandIn(name, home + function.name, working, mode)


def _notes(stand_ins: list[StandIn], target: str) -> list[str]:
    def listed(chosen: list[StandIn]) -> str:
        return ", ".join(re.sub("_as_.*", "", each.name.spelling) for each in chosen)

    real = [each for each in stand_ins if each.name.function.library]
    through_float = [each for each in real if each.name.short or each.name.format in SHORT_FORMATS]
    others = [each for each in stand_ins if each not in through_float]
    made_up = [
        each
        for each in others
        if each.callee.startswith("ulp::host") and each.name.function.name != "sincos"
    ]
    approximate_ones = [each for each in others if each.name.kind is Kind.APPROXIMATE]
    return [
        f"{listed(chosen)}: {reason}"
        for chosen, reason in (
            (
                through_float,
                "no 16-bit version on this target, so computed in a wider type and rounded",
            ),
            (made_up, "not in the C library, so computed in long double by ulpscope"),
            (approximate_ones, "the CPU has no such intrinsic, so the precise operation stands in"),
        )
        if chosen
    ]


def _constant_text(name: str) -> str:
    constant = CONSTANTS[name]
    fmt: Format = constant.format
    digits = hex_float(fmt.round(approximate(constant.meaning)), fmt)
    special = digits.replace("inf", "INFINITY").replace("nan", "NAN")
    return f"{fmt.c_name}({special})" if special != digits else digits + SUFFIXES[fmt]


def _headers(
    source: Source, included: Sequence[str], target: str, nvrtc: bool, uses_toolkit: bool
) -> list[str]:
    """nvcc gets all that the user included. The others get what they can build, if it is used."""
    quiet = list(_QUIET) if "std" in source.words else []
    if target == "cuda" and not nvrtc:
        return [*included, *quiet]
    if nvrtc:
        return [
            *quiet,
            *(e for e in included if _AT_RUN_TIME.fullmatch(e) or (quiet and e == "complex")),
        ]
    standard = [each for each in included if quiet and each in _STANDARD]
    toolkit = ["cuda_runtime.h", *filter(_ON_HOST.fullmatch, included)] if uses_toolkit else []
    if uses_toolkit and "thrust" in source.words:
        # These come with most of Thrust's other headers, which the host's compiler cannot build.
        toolkit += ["thrust/tuple.h", "thrust/pair.h", "thrust/functional.h"]
    if uses_toolkit and re.search(r"half|fp8", source.text):
        toolkit.append("cuda_fp16.h")
    if uses_toolkit and "bfloat16" in source.text:
        toolkit.append("cuda_bf16.h")
    return [*quiet, *standard, *toolkit]


def support_for(
    source: Source,
    entry: str,
    included: Headers,
    target: str,
    traced: bool = False,
    nvrtc: bool = False,
    has_members: bool = False,
    is_whole: bool = False,
) -> Support:
    own = ["formats.h", *["subject/members.h"] * has_members]
    if is_whole:
        return Support(inlined=inlined(tuple(own)))
    words = Words(source.root)
    nodes = list(walk(source.root))
    used = {words.builtin(node) for node in nodes} | set(re.findall(r"\w+", entry))
    called = dict.fromkeys(filter(None, (called_name(node, words) for node in nodes)))
    names = [name for name in called if name.spelling not in words.functions]
    stand_ins = [each for each in (_stand_in(name, target) for name in names) if each]
    types = {REAL_TYPES[word] for word in used & set(REAL_TYPES)} | {name.format for name in names}
    shorts = [fmt for fmt in SHORT_FORMATS if fmt in types] or [HALF] * any(
        name.short for name in names
    )
    on_host = target == "cpu"
    extremes = sorted({"min", "max"} & used) if on_host and not traced else []

    uses_toolkit = on_host and bool(toolkit_type(source))

    own += ["subject/host_cuda.h", "subject/linked_mode.h"] * on_host
    is_kernel = "__global__" in source.text
    groups = "groups" if "cooperative_groups" in source.text else "collectives"
    own += [f"kernels/{groups}.h"] * (on_host and is_kernel)
    own += ["subject/host_math.h"] * any("ulp::host" in each.callee for each in stand_ins)
    own += ["subject/stand_ins.h"] * bool(stand_ins or extremes)
    own += ["subject/host_half.h"] * (on_host and bool(shorts) and not uses_toolkit)
    own += ["subject/mixed_half.h"] * (not traced and (bool(shorts) or "ulp::arm" in source.text))
    own += ["trace/traced.h", "subject/vectors.h"] * traced
    own += ["subject/vectors.h"] * bool(re.search("ulp::(make_v|V)ector", source.text))

    headers = _headers(source, included.included, target, nvrtc, uses_toolkit)
    headers += [_SHORT_HEADERS[fmt] for fmt in shorts if uses_toolkit or not on_host]
    headers += ["tuple"] * is_kernel
    aliases = [
        (word, REAL_TYPES[word].c_name)
        for word in ("half", "nv_bfloat16")
        if on_host and word in used and not uses_toolkit
    ]
    opened = filter(None, map(library_opened, walk(source.root, "using_declaration")))
    constants = [
        (name, _constant_text(name))
        for name in sorted(used)
        if name in CONSTANTS and (nvrtc or name.startswith("CUDART_"))
    ]
    return Support(
        list(dict.fromkeys(headers)),
        inlined(tuple(own)),
        constants,
        list(opened) if on_host or nvrtc else [],
        aliases,
        extremes,
        stand_ins,
        _notes(stand_ins, target),
        shorts,
        included.settings,
        uses_toolkit,
    )
