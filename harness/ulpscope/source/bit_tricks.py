"""Finds code that depends on how a number is stored, and so means nothing in another type."""

import re

from tree_sitter import Node

from ulpscope.source.declarations import REAL_TYPES, aliases_in, callee, format_of, resolved
from ulpscope.source.syntax import Source, field, text, walk

_REINTERPRETS = re.compile(
    r"__\w+_as_\w+|__double2(hi|lo)int|__hiloint2double|(__builtin_)?(memcpy|memmove|bit_cast<.*)"
)


def _trick(node: Node, aliases: dict[str, str]) -> str:
    if node.type == "gnu_asm_expression":
        return "inline assembly"
    if node.type == "union_specifier" and field(node, "body"):
        types = (text(field(each, "type")) for each in walk(node, "field_declaration"))
        integers = (
            fmt is not None and fmt.is_integer for fmt in (format_of(t, aliases) for t in types)
        )
        return "" if all(integers) else "a union"
    if node.type == "cast_expression":
        to = field(node, "type")
        if to is None or not field(to, "declarator"):
            return ""
        # A cast that only drops const, or moves within an array of reals, has no & in it.
        real = resolved(text(field(to, "type")), aliases) in REAL_TYPES
        return "" if real and "&" not in text(node) else "a pointer cast"
    if node.type == "call_expression":
        name = callee(node)
        if name.startswith("reinterpret_cast"):
            return "reinterpret_cast"
        return name if _REINTERPRETS.fullmatch(name) else ""
    return ""


def bit_trick(source: Source) -> str:
    """The place and name of the first one, or nothing."""
    aliases = aliases_in(source.root)
    kinds = ("gnu_asm_expression", "union_specifier", "cast_expression", "call_expression")
    for node in walk(source.root, *kinds):
        if trick := _trick(node, aliases):
            return f"{source.place(node)}: {trick}"
    return ""
