"""Finds code that depends on how a number is stored, and so means nothing in another type."""

import re

from tree_sitter import Node

from ulpscope.numbers.formats import Format
from ulpscope.numbers.storage import Stored
from ulpscope.source.declarations import (
    PARAMETERS,
    aliases_in,
    callee,
    declarators,
    format_of,
    global_variables,
    is_dynamic_shared,
    name_of,
    resolved,
)
from ulpscope.source.syntax import Source, enclosing, field, text, walk
from ulpscope.source.types import vector_type

_REINTERPRETS = re.compile(
    r"__\w+_as_\w+|__double2(hi|lo)int|__hiloint2double|(__builtin_)?(memcpy|memmove|bit_cast<.*)"
)
_INTEGERS = "integers"


def _contents(type_name: str, aliases: dict[str, str]) -> Stored | str:
    """Returns what a type is made of. float and float4 are made of the same."""
    name = resolved(type_name, aliases)
    fmt = vector.item if (vector := vector_type(name)) else format_of(name, {})
    if isinstance(fmt, Format) and fmt.is_integer:
        return _INTEGERS
    return fmt or name


def _declaration_of(word: Node, root: Node) -> tuple[Node, Node] | None:
    nearby = (
        each
        for function in enclosing(word, "function_definition")
        for each in walk(function, "declaration", *PARAMETERS)
    )
    for node in (*nearby, *global_variables(root)):
        for each in declarators(node):
            if text(name_of(each)) == text(word):
                return node, each
    return None


def _points_at_dynamic_shared(word: Node | None, root: Node) -> bool:
    """Whether a variable is dynamic shared memory, or a pointer that was derived from it."""
    found = _declaration_of(word, root) if word else None
    if word is None or found is None:
        return False
    declaration, declarator = found
    if is_dynamic_shared(declaration):
        return True
    value = field(declarator, "value")
    is_earlier = value is not None and value.end_byte <= word.start_byte
    is_pointer = "*" in text(declarator)
    return is_earlier and is_pointer and _points_at_dynamic_shared(_first_variable(value), root)


def _first_variable(node: Node | None) -> Node | None:
    words = walk(node, "identifier") if node else ()
    return next((each for each in words if not text(each).endswith("_cast")), None)


def holds_integers(operand: Node, root: Node) -> bool:
    """Whether the first variable in an expression is made of them alone."""
    word = _first_variable(operand)
    found = _declaration_of(word, root) if word else None
    return bool(found and _contents(text(field(found[0], "type")), aliases_in(root)) == _INTEGERS)


def _keeps_meaning(cast: Node, to: Node, operand: Node, root: Node) -> bool:
    """Whether memory is still read as what it holds. Dynamic shared memory holds nothing yet,
    and nor does what malloc gives.
    """
    if operand.type == "call_expression" and callee(operand) in ("malloc", "calloc"):
        return True
    word = _first_variable(operand)
    found = word and _declaration_of(word, root)
    if not found:
        return False
    aliases = aliases_in(root)
    declared_type = text(field(found[0], "type"))
    held = _contents(declared_type, aliases)
    if held == _contents(text(field(to, "type")), aliases):
        return True
    is_offset = text(operand).strip("()&").removesuffix("[0]") != text(word)
    counts_bytes = is_offset and held == _INTEGERS and "char" in resolved(declared_type, aliases)
    kept = cast.parent is not None and cast.parent.type in ("init_declarator", "return_statement")
    return kept and not counts_bytes and _points_at_dynamic_shared(word, root)


def _trick(node: Node, root: Node) -> str:
    if node.type == "gnu_asm_expression":
        return "inline assembly"
    if node.type == "union_specifier":
        types = (text(field(each, "type")) for each in walk(node, "field_declaration"))
        return "" if all(_contents(t, aliases_in(root)) == _INTEGERS for t in types) else "a union"
    to = field(node, "type")
    operand = field(node, "value")
    if node.type == "call_expression":
        if not callee(node).startswith("reinterpret_cast"):
            return callee(node) if _REINTERPRETS.fullmatch(callee(node)) else ""
        to = next(walk(node, "type_descriptor"), None)
        operand = field(node, "arguments")
    if to is None or operand is None or not field(to, "declarator"):
        return ""
    return "" if _keeps_meaning(node, to, operand, root) else "a pointer cast"


def bit_trick(source: Source) -> str:
    """Returns the place and the name of the first bit trick, or nothing if there is none."""
    kinds = ("gnu_asm_expression", "union_specifier", "cast_expression", "call_expression")
    for node in walk(source.root, *kinds):
        if trick := _trick(node, source.root):
            return f"{source.place(node)}: {trick}"
    return ""
