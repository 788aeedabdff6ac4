"""What must be supplied before a source compiles on a target: headers, constants and functions."""

import re
from dataclasses import dataclass

from ulpscope.functions.constants import CONSTANTS, approximate
from ulpscope.functions.names import Kind, Name
from ulpscope.numbers.formats import BFLOAT16, HALF, SHORT_FORMATS, Format, Rounding
from ulpscope.numbers.text import hex_float
from ulpscope.source.declarations import REAL_TYPES, Words
from ulpscope.source.literals import SUFFIXES
from ulpscope.source.swap import called_name
from ulpscope.source.syntax import Source, walk
from ulpscope.templating import inlined

_MODES = {
    Rounding.NEAREST: "FE_TONEAREST",
    Rounding.ZERO: "FE_TOWARDZERO",
    Rounding.UP: "FE_UPWARD",
    Rounding.DOWN: "FE_DOWNWARD",
}
# Headers that the preprocessor left empty, and what shows that device code needs one after all.
_DEVICE_HEADERS = {
    r"cuComplex\.h": "cu(Float|Double)?C",
    r"cooperative_groups(/\w+)?\.h": "cooperative_groups",
    r"mma\.h": "wmma",
    r"cuda_fp16\.h": "half2",
    r"cuda_bf16\.h": "bfloat162",
    r"curand_kernel\.h": "curand",
    r"cub/.+": "cub::",
    r"thrust/(complex|pair|tuple|functional)\.h": "thrust::",
}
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

    headers: list[str]
    inlined: str
    constants: list[tuple[str, str]]
    aliases: list[tuple[str, str]]
    extremes: list[str]
    stand_ins: list[StandIn]
    notes: list[str]
    shorts: list[Format]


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
    mode = _MODES[name.rounding] if name.rounding and not name.result and not narrow else ""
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


def support_for(
    source: Source,
    entry: str,
    included: tuple[str, ...],
    target: str,
    traced: bool = False,
    nvrtc: bool = False,
) -> Support:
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

    own = ["formats.h"]
    own += ["subject/host_cuda.h", "subject/linked_mode.h"] * on_host
    is_kernel = "__global__" in source.text
    groups = "groups" if "cooperative_groups" in source.text else "collectives"
    own += [f"kernels/{groups}.h"] * (on_host and is_kernel)
    own += ["subject/host_math.h"] * any("ulp::host" in each.callee for each in stand_ins)
    own += ["subject/stand_ins.h"] * bool(stand_ins or extremes)
    own += ["subject/host_half.h"] * (on_host and bool(shorts))
    own += ["subject/mixed_half.h"] * (not traced and (bool(shorts) or "ulp::arm" in source.text))
    own += ["trace/traced.h", "subject/vectors.h"] * traced
    own += ["subject/vectors.h"] * bool(re.search("ulp::(make_v|V)ector", source.text))

    headers = [] if on_host else [_SHORT_HEADERS[fmt] for fmt in shorts]
    headers += ["tuple"] * is_kernel
    for pattern, word in () if on_host else _DEVICE_HEADERS.items():
        headers += [
            h for h in included if re.fullmatch(pattern, h) and re.search(word, source.text)
        ]
    if re.search(r"\bstd\b", source.text):
        quiet = ("algorithm", "array", "cmath", "cstdint", "cstdlib", "limits", "utility")
        headers += [h for h in dict.fromkeys(quiet + included) if h in quiet or h == "complex"]
    aliases = [
        (word, REAL_TYPES[word].c_name)
        for word in ("half", "nv_bfloat16")
        if on_host and word in used
    ]
    constants = [
        (name, _constant_text(name))
        for name in sorted(used)
        if name in CONSTANTS and (nvrtc or name.startswith("CUDART_"))
    ]
    return Support(
        headers,
        inlined(tuple(own)),
        constants,
        aliases,
        extremes,
        stand_ins,
        _notes(stand_ins, target),
        shorts,
    )
