"""PTX and SASS: the subject's own part, and counts of the instructions that matter."""

import re

_TIMING_KERNEL = "ulpscope_time"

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


def subject_ptx(ptx: str) -> str:
    """Without the timing kernel, whose loop repeats the subject, and without debugging tables."""
    ptx = _without_timing_kernel(ptx).replace(f"\t// .globl\t{_TIMING_KERNEL}\n", "")
    ptx = re.split(r"^\s*\.section\s+\.debug", ptx, maxsplit=1, flags=re.MULTILINE)[0]
    return re.sub(r'^(\s*\.file\s+\d+ ")/[^"]*/', r"\1", ptx, flags=re.MULTILINE)


def _without_timing_kernel(ptx: str) -> str:
    start = ptx.find(f".visible .entry {_TIMING_KERNEL}(")
    if start < 0:
        return ptx
    depth = 0
    for brace in re.compile(r"[{}]").finditer(ptx, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return ptx[:start] + ptx[brace.end() :].lstrip("\n")
    return ptx


def subject_sass(sass: str) -> str:
    sections = re.split(r"^(?=//-+ )", sass, flags=re.MULTILINE)
    kept = "".join(each for each in sections if _TIMING_KERNEL not in each.partition("\n")[0])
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
        opcodes = opcode.findall(listing)
        for kind, pattern in kinds.items() if listing else ():
            counts[f"{label}_{kind}"] = sum(map(bool, map(re.compile(pattern).match, opcodes)))
    return counts
