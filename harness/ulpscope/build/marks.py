"""Listings in which a comment says what line of the source the instructions below it come from.

The comments take the place of the compiler's own locations, so marked PTX still assembles.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache

from ulpscope.build.lines import PTX_FILE, Origin
from ulpscope.build.listings import subject_ptx, subject_sass
from ulpscope.build.recipe import Build

MARK = "//# "
WRAPPER = "ulpscope's wrapper"
NO_LINE = "no line of the source"

_LONGEST_LINE = 160
_WRAPPER_FILES = ("<ulpscope>", "kernel.cu")
_PTX_PLACE = re.compile(r"\s*\.loc\s+(\d+ \d+ \d+)(?:.*inlined_at (\d+ \d+ \d+))?")
_SASS_PLACE = re.compile(r'\s*//## File "(.*?)", line (\d+)')

FUNCTION = re.compile(r"(\.(visible|weak) )?\.(entry|func)\s|\.text\..*:$")
LABEL = re.compile(r"(\$|\.L_x)[\w$]+:")
# Or a later line of one: a call has its function and each argument on a line of their own.
INSTRUCTION = re.compile(
    r"(\s*/\*[0-9a-f]{4,}\*/\s+|(?!\S+:$)\s*\{?\s*(?=[@a-z_]))(@\S+\s+)?(?P<opcode>\S+)"
)
_ON_REALS = re.compile(r"(?!(ld|st)\.)[a-z].*\.b?f(16|32|64)|[FDH](?!EPBAR)[A-Z2]+\b|MUFU")

# The mark of a line of a file, as the compiler names that. Other files than the user's have none.
Marker = Callable[[str, int], str]


def _marker(lines: Mapping[Origin, str]) -> Marker:
    files = sorted({file for file, _ in lines}, key=len, reverse=True)

    @cache
    def own_file(path: str) -> str:
        """The compiler puts its own folder before a relative name. That is no library's folder."""
        whole = "/" + os.path.normpath(path)
        for file in files:
            tail = "/" + re.sub(r"^(\.{0,2}/)+", "", os.path.normpath(file))
            if whole.endswith(tail) and "/include/" not in whole.removesuffix(tail) + "/":
                return file
        return ""

    def mark(path: str, number: int) -> str:
        file = own_file(path)
        if (file, number) not in lines:
            return NO_LINE if file else WRAPPER if os.path.basename(path) in _WRAPPER_FILES else ""
        text = " ".join(lines[file, number].split())
        text = text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}..."
        # ptxas refuses other characters, even in a comment.
        return f"{os.path.basename(file)}:{number}  {text}".encode("ascii", "replace").decode()

    return mark


def _inner(own: str, caller: str) -> str:
    """Code that is inlined from a library, or from our stand-ins, is at the line that called it."""
    return own if own not in ("", WRAPPER) else caller or own


def _placed_ptx(ptx: str, mark: Marker) -> Iterator[tuple[str, str]]:
    paths = dict(PTX_FILE.findall(ptx))
    marks: dict[str, str] = {}
    here = ""
    for line in ptx.split("\n"):
        if found := _PTX_PLACE.match(line):
            file, number, _ = found[1].split()
            own = mark(paths.get(file, ""), int(number))
            here = marks[found[1]] = _inner(own, marks.get(found[2], ""))
        elif not PTX_FILE.match(line):
            here = "" if FUNCTION.match(line) else here
            yield line, here


def _placed_sass(sass: str, mark: Marker) -> Iterator[tuple[str, str]]:
    """A location is a line for each function that it is inlined in, with the innermost first."""
    here = ""
    is_inlined = False
    for line in sass.split("\n"):
        if found := _SASS_PLACE.match(line):
            own = mark(found[1], int(found[2]))
            here = _inner(here, own) if is_inlined else own
            is_inlined = " inlined at " in line
        else:
            here = "" if FUNCTION.match(line) else here
            yield line, here


def _marked(placed: Iterable[tuple[str, str]]) -> str:
    kept: list[str] = []
    last = ""
    for line, mark in placed:
        if FUNCTION.match(line):
            last = ""
        elif found := INSTRUCTION.match(line):
            # What the compiler moves may get any line, and arithmetic must not pass for ours.
            if not mark or (mark == WRAPPER and _ON_REALS.match(found["opcode"])):
                mark = NO_LINE
            if mark != last:
                kept.append(f"\t{MARK}{mark}")
            last = mark
        kept.append(line)
    return "\n".join(kept)


def marked_listings(
    build: Build, lines: Mapping[Origin, str], kernels: Sequence[str] = ()
) -> dict[str, str]:
    """The "ptx" and the "sass" of the subject, or of these kernels. `lines` is the user's text."""
    ptx = build.listing("ptx")
    mark = _marker(lines)
    return {
        "ptx": _marked(_placed_ptx(subject_ptx(ptx, kernels), mark)),
        "sass": _marked(_placed_sass(subject_sass(build.listing("sass"), ptx, kernels), mark)),
    }
