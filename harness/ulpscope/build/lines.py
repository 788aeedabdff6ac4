"""The instructions that a build with -lineinfo has for each line of the source."""

import re
from collections import defaultdict

Origin = tuple[str, int]

_PTX_FILE = re.compile(r'^\s*\.file\s+(\d+) "(.*?)"', re.MULTILINE)
_PTX_LINE = re.compile(r"^\s*(?:\.loc\s+(\d+) (\d+)\b.*|((?:@!?%\w+ )?[a-z].*);)$", re.MULTILINE)
_SASS_LINE = re.compile(r'//## File "(.*?)", line (\d+)|/\*[0-9a-f]{4,}\*/\s+(.*?)\s*;')


def ptx_by_line(ptx: str) -> dict[Origin, list[str]]:
    files = dict(_PTX_FILE.findall(ptx))
    found = defaultdict(list)
    here = ("", 0)
    for file, line, instruction in _PTX_LINE.findall(ptx):
        if file:
            here = (files.get(file, ""), int(line))
        elif instruction:
            found[here].append(" ".join(instruction.split()))
    return found


def sass_by_line(sass: str) -> dict[Origin, list[str]]:
    found = defaultdict(list)
    here = ("", 0)
    for file, line, instruction in _SASS_LINE.findall(sass):
        if file:
            here = (file, int(line))
        else:
            found[here].append(instruction)
    return found


def of_line(instructions: dict[Origin, list[str]], file: str, line: int) -> list[str]:
    """The compiler puts its own folder before a relative name."""
    tail = "/" + re.sub(r"^(\.{0,2}/)+", "", file)
    return [
        each
        for (name, n), own in instructions.items()
        if n == line and f"/{name}".endswith(tail)
        for each in own
    ]
