"""Reads signatures, layouts and reach from the -G build of templates/probe.cu.j2."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import count, takewhile

from ulpscope.machine.dwarf import DebugTables
from ulpscope.machine.listing import Listing, names_of
from ulpscope.machine.ptx import Procedure
from ulpscope.numbers.storage import Array, Pointer, Stored, Struct
from ulpscope.source.declarations import NAMED_INTEGERS
from ulpscope.source.described import Described, DescribedEntry, DescribedVariable

# The red of a barrier, as in bar.red.popc, is no atomic.
_ATOMIC = re.compile(r"\b(atom|red)\.(?!popc|and\.pred|or\.pred)")


def _labels(listing: Listing, stem: str) -> list[str]:
    every = (f"ulpscope_{stem}{n}" for n in count())
    return list(takewhile(listing.module.variables.__contains__, every))


def _parameters(types: DebugTables, function: Procedure) -> tuple[tuple[str, Stored], ...] | None:
    """Returns a kernel's parameters, aligned as it declares them: the tables leave that out."""
    found = types.parameters(function.name) if function.is_kernel else None
    if found is None or len(found) != len(function.parameters):
        return None
    listed = []
    for (name, stored), declared in zip(found, function.parameters, strict=True):
        if isinstance(stored, Struct | Array):
            stored = replace(stored, align=declared.align or 1)
        listed.append((name, stored))
    return tuple(listed)


def _listed(stored: Stored | None) -> Iterator[Stored | None]:
    """Yields the items of a ulpscope_List, which ends in a member named ulpscope_end."""
    rest = stored.target if isinstance(stored, Pointer) else None
    while isinstance(rest, Struct) and "ulpscope_end" not in (members := dict(rest.members)):
        yield members.get("ulpscope_first")
        rest = members["ulpscope_rest"]


def describe(listing: Listing, variables: Collection[str]) -> Described:
    """Returns what the build says. `variables` has the qualified names of the user's own."""
    module = listing.module
    types = DebugTables(module.sections, NAMED_INTEGERS)
    symbols = [module.named_by(label) for label in _labels(listing, "kernel")]
    reached = listing.reached(symbols)
    functions = [module.functions[name] for name in reached if name in module.functions]
    paths = {
        "::".join(names_of(symbol)): symbol
        for symbol in module.variables
        if not symbol.startswith("_ZZ")
    }
    used = (module.variables[name] for name in reached if name in module.variables)
    return Described(
        tuple(DescribedEntry(e, _parameters(types, module.functions[e])) for e in symbols),
        {
            path: DescribedVariable(symbol, types.variable(symbol), symbol in reached)
            for path, symbol in paths.items()
            if path in variables
        },
        tuple(tuple(_listed(types.variable(label))) for label in _labels(listing, "types")),
        frozenset(line for each in functions for line in listing.lines(each.name)),
        any(each.space == "shared" and each.is_extern for each in used),
        any(_ATOMIC.search(e.body or "") for e in functions),
    )
