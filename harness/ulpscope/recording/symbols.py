"""The mangled names of kernels and variables, across builds and for people."""

import re
import shutil
from functools import cache

from ulpscope.build.children import call

# These parts of a name differ from one build of a file to the next.
_UNSTEADY = re.compile(r"(\d+)(?=_GLOBAL__N_|_INTERNAL_|CUB_\d|THRUST_\d)")
_NAMELESS_SCOPE = re.compile(r"\(anonymous namespace\)::")


def key_of(symbol: str) -> str:
    """The symbol without what differs between builds of the same source."""
    while found := _UNSTEADY.search(symbol):
        # The digits may begin with the end of the name before, as in 3v1229_GLOBAL__N_.
        length = int(found[1][-2:])
        symbol = f"{symbol[: found.end() - 2]}#{symbol[found.end() + length :]}"
    return symbol


@cache
def spelled(symbol: str) -> str:
    """The name as the source would spell it, with its scopes and template arguments."""
    tool = shutil.which("c++filt")
    name = call(tool, "--no-params", symbol).stdout.strip() if tool else ""
    return _NAMELESS_SCOPE.sub("", name or symbol)


def parameter_types(symbol: str) -> str:
    """What tells a kernel from its overloads, as "(float*, int)"."""
    tool = shutil.which("c++filt")
    whole = call(tool, symbol).stdout.strip() if tool else ""
    found = re.search(r"\([^()]*\)$", _NAMELESS_SCOPE.sub("", whole))
    return re.sub(r" (const|restrict|volatile)\b", "", found[0]) if found else ""


def without_arguments(entry: str) -> str:
    """The name with no template arguments, in any of its scopes, and no parameters."""
    while (shorter := re.sub(r"<[^<>]*>", "", entry)) != entry:
        entry = shorter
    return entry.partition("(")[0].strip()


def bare_name(entry: str) -> str:
    """The name with no scopes either."""
    return without_arguments(entry).rpartition("::")[2]


def is_named(entry: str, name: str) -> bool:
    """Whether the name is the entry's. It may leave out outer scopes, and template arguments."""
    spellings = (f"::{each}".replace(" ", "") for each in (entry, without_arguments(entry)))
    return any(each.endswith(f"::{name}".replace(" ", "")) for each in spellings)
