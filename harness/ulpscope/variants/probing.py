"""Asks nvcc how it builds a source, and what the entries in it take."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache

from ulpscope.build.cache import built, identity_of
from ulpscope.build.children import OverLimit
from ulpscope.build.compile import CompileError
from ulpscope.build.facts import recall, remember
from ulpscope.build.recipe import Compiler, Recipe
from ulpscope.build.toolchain import strict_host_flags
from ulpscope.errors import BadInput
from ulpscope.exact.ptx_code import PtxCode
from ulpscope.machine.codes import ENUMS, PLAIN_FUNCTIONS
from ulpscope.machine.recipes import engine_recipe
from ulpscope.numbers.functions.table import PRIMITIVES
from ulpscope.source.described import Described
from ulpscope.source.entry import Entry, find_entry
from ulpscope.source.folding import fold_constants
from ulpscope.source.syntax import Source
from ulpscope.source.types import template_arguments
from ulpscope.templating import render
from ulpscope.variants.plan import Code, Surroundings
from ulpscope.variants.recipes import debug_recipe
from ulpscope.variants.tools import Tools

_MAY_NEED_20 = re.compile(r"\b(std|concept|requires|consteval|constinit|auto)\b|<=>")


@dataclass(frozen=True, eq=False)
class Probed:
    """`surroundings` are those in which it built. Otherwise nothing is `described`.

    `failure` is why nvcc did not build it, or why it did not build the whole file.
    """

    surroundings: Surroundings
    described: Described | None = None
    ptx: Recipe | None = None
    failure: str = ""


def _attempts(code: Code) -> Iterator[Surroundings]:
    standards = ["17", "20"] if _MAY_NEED_20.search(code.source.text) else ["17"]
    for whole in dict.fromkeys([code.surroundings.whole, ""]):
        for standard in standards:
            yield replace(code.surroundings, whole=whole, standard=standard)


def _described(
    recipe: Recipe, files: tuple[str, ...], variables: Collection[str]
) -> Described | str:
    """What the PTX says, or the compiler's first error. Either is kept for the next run."""
    key = ("described", identity_of(recipe), files, sorted(variables))
    found: Described | str | None = recall(key)
    if found is not None:
        return found
    # Only a run with something new to read pays for these.
    from ulpscope.machine.listing import Listing
    from ulpscope.source.describe import describe

    try:
        found = describe(Listing(built(recipe).listing("ptx"), files), variables)
    except CompileError as error:
        found = str(error)
        if not re.search(r":\d+: ", found):
            # With no line, it may be the machine's fault and not the source's.
            return found
    remember(key, found)
    return found


def probe(code: Code, tools: Tools, variables: Collection[str] = ()) -> Probed:
    """The whole file is tried before its cut. `variables` are those to describe, if they exist."""
    cut_only = replace(code.surroundings, whole="")
    failures: dict[str, str] = {}
    if tools.nvcc is None:
        return Probed(cut_only, failure=tools.no_nvcc)
    for around in _attempts(code):
        recipe = debug_recipe(replace(code, surroundings=around), tools)
        try:
            found = _described(recipe, around.files, variables)
        except OverLimit as error:
            raise BadInput(f"{around.files[0]}: {error}") from None
        if isinstance(found, Described):
            was_cut = code.surroundings.whole and not around.whole
            failure = failures[code.surroundings.whole] if was_cut else ""
            return Probed(around, found, recipe, failure)
        failures.setdefault(around.whole, found)
    causes = "; with only what the entry reaches, ".join(dict.fromkeys(failures.values()))
    return Probed(cut_only, failure=f"nvcc cannot build it ({causes})")


@cache
def _machine(cxx: Compiler) -> tuple[Recipe, Recipe, Recipe]:
    """The engine, and its arithmetic over mpmath and over balls."""
    handles, balls = (
        render(
            "machine/exact.cpp.j2",
            **ENUMS,
            judge=judge,
            primitives=PRIMITIVES,
            functions=PLAIN_FUNCTIONS,
        )
        for judge in (True, False)
    )
    flags = strict_host_flags()
    return (
        engine_recipe(cxx),
        Recipe(cxx, handles, (*flags, "-O1")),
        Recipe(cxx, balls, flags),
    )


def machine_recipes(tools: Tools) -> tuple[Recipe, ...]:
    """The parts of the machine that every check needs."""
    return _machine(tools.cxx)[:2] if tools.nvcc else ()


def ptx_code(
    ptx: Recipe, source: Source, entries: Collection[Entry], files: tuple[str, ...], tools: Tools
) -> PtxCode:
    arguments: dict[str, str] = {}
    for entry in (each for each in entries if each.arguments):
        arguments |= template_arguments(find_entry(source, entry, "", ())[1], list(entry.arguments))
    return PtxCode(ptx, files, fold_constants(source, arguments), *_machine(tools.cxx))
