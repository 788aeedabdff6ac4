"""What each kernel of a program takes, from the debugging tables of its file's -G build."""

from collections.abc import Sequence
from functools import cache

from ulpscope.build.cache import built
from ulpscope.errors import Unavailable
from ulpscope.machine.dwarf import DebugTables
from ulpscope.machine.listing import Listing, listing_at, names_of
from ulpscope.machine.ptx import Declaration
from ulpscope.numbers.storage import BYTE, Array
from ulpscope.recording.building import SourceFile
from ulpscope.recording.records import Kernel
from ulpscope.recording.runtime import kernels_of
from ulpscope.recording.symbols import key_of, parameter_types, spelled
from ulpscope.source.declarations import NAMED_INTEGERS


def debug_listing(file: SourceFile) -> Listing:
    return listing_at(built(file.debug).path("ptx"), file.own_files)


class Signatures:
    """Owns the tables of each file, which are slow to read."""

    def __init__(self, files: Sequence[SourceFile]) -> None:
        self._listing = cache(lambda file: debug_listing(files[file]))
        self._tables = cache(
            lambda file: DebugTables(self._listing(file).module.sections, NAMED_INTEGERS)
        )
        self.kernel = cache(self._kernel)

    def _kernel(self, file: int, symbol: str) -> Kernel:
        listing = self._listing(file)
        tables = self._tables(file)
        function = kernels_of(listing.module).get(key_of(symbol))
        if function is None:
            raise Unavailable("the -G build of its file has no such kernel")
        declared = function.parameters
        typed = tables.parameters(function.name) or []
        if len(typed) != len(declared):
            typed = [("", Array(BYTE, each.size)) for each in declared]
        variables = listing.module.variables
        reached = sorted(listing.reached([function.name]) & variables.keys())
        entry = spelled(function.name)
        is_users = bool(listing.lines(function.name))
        others = (e.name for e in kernels_of(listing.module).values() if e is not function)
        namesakes = (each for each in others if names_of(each) == names_of(function.name))
        if is_users and entry in map(spelled, namesakes):
            entry += parameter_types(function.name)
        return Kernel(
            file,
            function.name,
            entry,
            tuple((name or f"argument{n}", stored) for n, (name, stored) in enumerate(typed, 1)),
            tuple(each.align or each.size for each in declared),
            {
                key_of(each): (each, tables.variable(each))
                for each in reached
                if variables[each].space != "shared" and not each.startswith("$")
            },
            is_users,
        )

    def is_initialised(self, kernel: Kernel, key: str) -> bool:
        return bool(self._declaration(kernel, key).initial)

    def is_constant(self, kernel: Kernel, key: str) -> bool:
        return self._declaration(kernel, key).space == "const"

    def _declaration(self, kernel: Kernel, key: str) -> Declaration:
        return self._listing(kernel.file).module.variables[kernel.variables[key][0]]
