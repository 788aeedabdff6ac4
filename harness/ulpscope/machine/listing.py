"""A module of PTX together with the user's files that it was compiled from."""

import os
import re
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from pathlib import Path

from ulpscope.machine.image import Origin
from ulpscope.machine.parser import parse_module
from ulpscope.machine.ptx import Location, MemoryOperand, Operand, OperandGroup

HARNESS_FILE = "<ulpscope>"
_LOCATION = re.compile(r"\.loc\s+(\d+) (\d+)")
_WORD = re.compile(r"[A-Za-z_$][\w$]*")


def names_of(symbol: str) -> list[str]:
    """Returns the scopes and the name of a plain function or variable, from its mangled name."""
    start = re.match(r"_ZZ?N?K?", symbol)
    names: list[str] = []
    place = start.end() if start else len(symbol)
    while length := re.match(r"L?(\d+)", symbol[place:]):
        place += length.end() + int(length[1])
        names.append(symbol[place - int(length[1]) : place])
        if "N" not in symbol[2:4]:
            break
    return [name for name in names if not re.match("_INTERNAL_|_GLOBAL__N", name)] or [symbol]


def variable_name(symbol: str) -> str:
    """Returns the name that the user wrote. In a function, it follows that of the function."""
    if symbol.startswith("_ZZ"):
        for found in reversed(list(re.finditer(r"E(\d+)", symbol))):
            length = int(found[1])
            after = symbol[found.end() :]
            name, rest = after[:length], after[length:]
            if len(name) == length and re.fullmatch(r"(_+\d+_?)?(\$\d+)?", rest):
                return name
    return names_of(symbol)[-1]


def _symbols_in(operand: Operand) -> Iterator[str]:
    if isinstance(operand, MemoryOperand) and operand.base:
        yield operand.base
    elif isinstance(operand, OperandGroup):
        for each in operand.items:
            yield from _symbols_in(each)


class Listing:
    """Owns a parsed module, and tells the user's lines in it from those of libraries."""

    def __init__(self, text: str, files: Collection[str]) -> None:
        self.module = parse_module(text)
        paths = self.module.files
        # The compiler puts its own folder before a relative name.
        own = (path for path in paths.values() if os.path.basename(path) == HARNESS_FILE)
        folder = os.path.dirname(next(own, "")) or os.getcwd()
        known = {os.path.normpath(os.path.join(folder, file)): file for file in files}
        self._own = {
            number: known[full]
            for number, path in paths.items()
            if (full := os.path.normpath(os.path.join(folder, path))) in known
        }
        self.lines = cache(self._lines)

    def origin(self, location: Location) -> Origin | None:
        """Returns the user's file and line, or None for a location in a library."""
        file = self._own.get(location.file)
        return (file, location.line) if file and location.line else None

    def library_origin(self, location: Location) -> Origin:
        return os.path.basename(self.module.files.get(location.file, "")), location.line

    def _lines(self, function: str) -> frozenset[Origin]:
        """Returns the lines of the user's files that one function has code from."""
        found = _LOCATION.findall(self.module.functions[function].body or "")
        origins = (self.origin(Location(int(file), int(line))) for file, line in set(found))
        return frozenset(filter(None, origins))

    def reached(self, roots: Collection[str]) -> set[str]:
        """Returns the functions and variables that these name, directly or not."""
        functions = self.module.functions
        variables = self.module.variables
        found = set(roots)
        waiting = list(roots)
        while waiting:
            symbol = waiting.pop()
            if symbol in functions:
                named = set(_WORD.findall(functions[symbol].body or ""))
            else:
                named = {name for each in variables[symbol].initial for name in _symbols_in(each)}
            new = {name for name in named - found if name in functions or name in variables}
            found |= new
            waiting += new
        return found


@lru_cache(maxsize=16)
def listing_at(path: Path, files: tuple[str, ...] = ()) -> Listing:
    """The listing in a build's file, which never changes."""
    return Listing(path.read_text(errors="replace"), files)
