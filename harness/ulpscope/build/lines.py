"""The instructions that a build with -lineinfo has for each line of the source."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from ulpscope.build.listings import function_blocks

Origin = tuple[str, int]

PTX_FILE = re.compile(r'^\s*\.file\s+(\d+) "(.*?)"', re.MULTILINE)
_PTX_LINE = re.compile(r"^\s*(?:\.loc\s+(\d+) (\d+)\b.*|((?:@!?%\w+ )?[a-z].*);)$", re.MULTILINE)
_PTX_STATEMENT = re.compile(
    r"^\s*(?:\.loc\s+(?P<place>\d+ \d+ \d+)(?:.*inlined_at (?P<caller>\d+ \d+ \d+))?"
    r"|\{?\s*(?:@!?%?\w+\s+)?(?P<opcode>[a-z]\w*\.[\w.:]+)[ \t](?P<operands>.*))",
    re.MULTILINE,
)
_SASS_LINE = re.compile(r'//## File "(.*?)", line (\d+)|/\*[0-9a-f]{4,}\*/\s+(.*?)\s*;')


@dataclass(frozen=True, slots=True)
class Instruction:
    """`function` is where the function that holds it begins.

    Its `operands` are its registers and its constants of type float. The first is its result.
    """

    origin: Origin
    function: Origin
    opcode: str
    operands: tuple[str, ...]


def ptx_functions(ptx: str, own_file: Callable[[str], str]) -> list[list[Instruction]]:
    """Returns each function's instructions. `own_file` names a file, or is empty for a library's.

    Code that is inlined from a library is placed at the user's line that called it.
    """
    files = {number: own_file(name) for number, name in PTX_FILE.findall(ptx)}
    functions = []
    for start, end in function_blocks(ptx).values():
        instructions = []
        origins: dict[str, Origin] = {}
        here = first = ("", 0)
        for found in _PTX_STATEMENT.finditer(ptx, start, end):
            if found["opcode"]:
                operands = tuple(re.findall(r"%\w+|\b0f\w{8}", found["operands"]))
                instructions.append(Instruction(here, first, found["opcode"], operands))
                continue
            number, line, _ = found["place"].split()
            file = files.get(number, "")
            here = (file, int(line)) if file else origins.get(found["caller"], ("", 0))
            first = first if origins else here
            origins[found["place"]] = here
        functions.append(instructions)
    return functions


def ptx_by_line(ptx: str) -> dict[Origin, list[str]]:
    files = dict(PTX_FILE.findall(ptx))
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
