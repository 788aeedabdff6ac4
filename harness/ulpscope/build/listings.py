"""PTX and SASS: the subject's own part, and counts of the instructions that matter."""

import re
from collections.abc import Sequence

_TIMING_KERNEL = "ulpscope_time"

_DEFINITION = re.compile(
    r"^(?:\.(?:visible|weak) )?\.(?:entry|func)\s+(?:\([^()]*\)\s*)?(?P<name>[\w$]+)[^;{]*\{",
    re.MULTILINE,
)
_BRACE = re.compile(r"[{}]")
_WORD = re.compile(r"[A-Za-z_$][\w$]*")
_LABELLED = re.compile(r"\bulpscope_kernel\d+ = (?:generic\()?([\w$]+)")
_INITIAL = re.compile(r"^\.(?:global|const|visible)[^\n=]*\.u64[^\n=]*= ([^;]*);", re.MULTILINE)
_PTX_OPCODE = re.compile(r"^\s*\{?\s*(?:@!?%?\w+\s+)?([a-z][a-z0-9]*(?:\.\w+)+)\s", re.MULTILINE)
_SASS_OPCODE = re.compile(r"/\*[0-9a-f]{4,}\*/\s+(?:@!?U?P\w+\s+)?([A-Z][^;]*);")

_PTX_KINDS = {
    "fma": r"(fma|mad)\..*(f16|f32|f64)",
    "approx": r".*\.(approx|full)\b",
    "ftz": r".*\.ftz\b",
    "f64": r"(?!(ld|st|mov)\.).*\.f64\b",
}
_SASS_KINDS = {
    # An HFMA2 of -RZ and RZ only loads a constant.
    "fma": r"[FD]FMA|HFMA2(?!.*-RZ, RZ,)",
    "approx": r"MUFU",
    "ftz": r"\S*\.FTZ",
    "f64": r"D(ADD|MUL|FMA|SETP|MNMX)|\S*(\.F64|64H)",
}
INSTRUCTION_COLUMNS = tuple(f"{kind}_{name}" for kind in ("ptx", "sass") for name in _PTX_KINDS)


def function_blocks(ptx: str) -> dict[str, tuple[int, int]]:
    """Where each function's definition begins and ends."""
    found = {}
    for head in _DEFINITION.finditer(ptx):
        depth = 0
        for brace in _BRACE.finditer(ptx, head.end() - 1):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                found[head["name"]] = (head.start(), brace.end())
                break
    return found


def _idle(ptx: str, blocks: dict[str, tuple[int, int]], kernels: Sequence[str]) -> set[str]:
    """The timing kernel, whose loop repeats the subject, and all that the subject never calls."""
    waiting = [
        name for name in ("ulpscope_run", *kernels, *_LABELLED.findall(ptx)) if name in blocks
    ]
    idle = set(blocks) if waiting else {_TIMING_KERNEL} & set(blocks)
    # A function whose address is in a variable may be called through that.
    waiting += [name for each in _INITIAL.findall(ptx) for name in _WORD.findall(each)]
    while waiting:
        if (name := waiting.pop()) in idle:
            idle.remove(name)
            waiting += idle.intersection(_WORD.findall(ptx, *blocks[name]))
    return idle


def subject_ptx(ptx: str, kernels: Sequence[str] = ()) -> str:
    """The PTX of the subject, or of these kernels, without debugging tables."""
    ptx = re.split(r"^\s*\.section\s+\.debug", ptx, maxsplit=1, flags=re.MULTILINE)[0]
    blocks = function_blocks(ptx)
    kept = []
    place = 0
    idle = _idle(ptx, blocks, kernels)
    for start, end in sorted(blocks[name] for name in idle):
        kept.append(ptx[place:start].lstrip("\n") if place else ptx[:start])
        place = end
    ptx = "".join(kept) + (ptx[place:].lstrip("\n") if place else ptx)
    return re.sub(r"\t// \.globl\t(\S+)\n", lambda line: "" if line[1] in idle else line[0], ptx)


def subject_sass(sass: str, ptx: str, kernels: Sequence[str] = ()) -> str:
    idle = _idle(ptx, function_blocks(ptx), kernels) if sass else set()
    sections = re.split(r"^(?=//-+ )", sass, flags=re.MULTILINE)
    kept = "".join(
        e for e in sections if not idle.intersection(_WORD.findall(e.partition("\n")[0]))
    )
    return re.sub(r"(?<=\*/) {2,}", "  ", kept)


def computes_nothing(ptx: str) -> bool:
    """Whether it stores floating-point constants alone: no arithmetic on them, and no value
    read.
    """
    opcodes = _PTX_OPCODE.findall(ptx)
    works = re.compile(
        r"(ld|atom|red|tex)\.(?!param)|ld\.param\.f|(?!(st|mov)\.).*\.b?f(16|32|64)|call"
    )
    return bool(opcodes) and not any(map(works.match, opcodes))


def instruction_counts(ptx: str, sass: str) -> dict[str, int]:
    """Static counts, slow paths included. A listing that is absent has none."""
    counts = {}
    for label, listing, opcode, kinds in (
        ("ptx", ptx, _PTX_OPCODE, _PTX_KINDS),
        ("sass", sass, _SASS_OPCODE, _SASS_KINDS),
    ):
        if not listing:
            continue
        opcodes = opcode.findall(listing)
        for kind, pattern in kinds.items():
            counts[f"{label}_{kind}"] = sum(map(bool, map(re.compile(pattern).match, opcodes)))
    return counts
