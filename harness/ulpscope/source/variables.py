"""The variables in device memory that kernels share with the host."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

from tree_sitter import Node

from ulpscope.errors import BadInput, Problems
from ulpscope.numbers.storage import Pointer, Stored, layout_of, whole_of
from ulpscope.source.declarations import (
    callee,
    declarators,
    global_variables,
    name_of,
    qualified,
    qualifiers,
)
from ulpscope.source.described import Described
from ulpscope.source.syntax import Source, field, operands, text, walk
from ulpscope.source.types import TypeReader


@dataclass(frozen=True)
class Variable:
    """One that nothing in the source sets is `required`. Its `symbol` is that in the -G build."""

    name: str
    path: str
    stored: Stored
    writable: bool
    required: bool
    symbol: str = ""

    def size(self, number_bytes: int) -> int:
        return layout_of(self.stored, number_bytes).size


def _declared(source: Source) -> Iterator[tuple[str, Node, Node]]:
    """Yields the qualified name, declaration and declarator of each that the host could set."""
    for node in global_variables(source.root):
        words = qualifiers(node)
        # The const of a pointer's declaration is that of its target.
        is_pointer = "*" in text(node).partition("=")[0]
        if "__shared__" in words or (words & {"const", "constexpr"} and not is_pointer):
            continue
        for each in declarators(node):
            yield qualified(text(name_of(each)), node), node, each


def _variable_in(place: Node | None) -> str:
    """Returns the name of the variable that an expression such as a[i].x or a + i lies in."""
    while place is not None and place.type != "identifier":
        inner = field(place, "name") or field(place, "argument") or field(place, "value")
        place = inner or next(iter(operands(place)), None)
    return text(place)


def _changed_variables(source: Source) -> set[str]:
    """Returns the names of those that are assigned to, or whose address is taken."""
    places = []
    for node in walk(source.root):
        match node.type:
            case "assignment_expression":
                places.append(field(node, "left"))
            case "update_expression":
                places.append(field(node, "argument"))
            case "pointer_expression" if text(field(node, "operator")) == "&":
                places.append(field(node, "argument"))
            case "call_expression" if callee(node).startswith("atomic"):
                places += operands(field(node, "arguments"))[:1]
    return set(map(_variable_in, places))


def variable_paths(source: Source) -> list[str]:
    return sorted({path for path, _, _ in _declared(source)})


def read_variables(
    source: Source, given: Collection[str], described: Described | None, is_whole: bool
) -> tuple[Variable, ...]:
    """Returns the variables that the host would set, or that a launch may change.

    The cut goes by names, and may have kept one of the host's, which the whole file then lacks.
    """
    found: dict[str, Variable] = {}
    problems = Problems()
    changed = cache(lambda: _changed_variables(source))
    wholes = set(map(whole_of, given))
    for path, node, declarator in _declared(source):
        name = text(name_of(declarator))
        known = described.variables.get(path) if described else None
        is_set = declarator.type == "init_declarator"
        is_constant = "__constant__" in qualifiers(node)
        is_idle = described is not None and not (known and known.is_reached)
        is_absent = is_whole and known is None
        if is_absent or (name not in wholes and (is_idle or (is_set and is_constant))):
            continue
        with problems.noted():
            stored = (known and known.stored) or TypeReader(source, {}).declared(node, declarator)
            if any(isinstance(leaf.kind, Pointer) for leaf in layout_of(stored).leaves):
                if is_set:
                    continue
                raise BadInput(
                    f'{source.place(declarator)}: "{name}" holds a pointer that the host would '
                    "set. Pass the buffer as a parameter"
                )
            required = not (is_set or is_idle) and (is_constant or name not in changed())
            found[path] = Variable(
                name, path, stored, not is_constant, required, known.symbol if known else ""
            )
    problems.report()
    return tuple(found.values())


def with_visible_variables(source: Source) -> Source:
    """Drops `static` from variables, which the host could not then find by name."""
    words = {
        word.id
        for node in global_variables(source.root)
        for word in node.children
        if text(word) == "static" and not qualifiers(node) & {"const", "constexpr"}
    }
    return source.rewritten(lambda node: "" if node.id in words else None)
