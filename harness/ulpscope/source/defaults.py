"""The default arguments of a function or a kernel."""

import re

from tree_sitter import Node

from ulpscope.numbers.formats import Format, IntegerFormat
from ulpscope.numbers.storage import Array, Pointer, Stored
from ulpscope.numbers.text import hex_float
from ulpscope.source.declarations import callee, parameters
from ulpscope.source.entry import declarations_of
from ulpscope.source.literals import real_literal, whole_literal
from ulpscope.source.syntax import field, operands, text

_WORDS = {"nullptr": "0", "NULL": "0", "false": "0", "true": "1", "{}": "0"}
# The minus of -1u, or of -0x80000000, gives no negative number.
_MAY_BE_UNSIGNED = re.compile(r"-(0.+|.*u.*)", re.IGNORECASE)
_MAKES_VECTOR = re.compile(r"make_(u?(char|short|int|long|longlong)|float|double)[1-4]")


def defaults_of(function: Node) -> dict[int, Node]:
    """Returns the defaults by their parameters' places, from the definition or a prototype."""
    found: dict[int, Node] = {}
    for declaration in declarations_of(function):
        for n, each in enumerate(parameters(declaration)):
            if default := field(each, "default_value"):
                found.setdefault(n, default)
    return found


def _number(node: Node, stored: Stored) -> str | None:
    """Returns the value of a literal, as C++ converts it to the type `stored`."""
    if literal := real_literal(node):
        return literal.sign + hex_float(literal.format.round(literal.value), literal.format)
    whole = whole_literal(node)
    if whole is None or _MAY_BE_UNSIGNED.fullmatch(text(node)):
        return _WORDS.get(text(node))
    if isinstance(stored, IntegerFormat):
        count = stored.most - stored.least + 1
        whole = int(whole != 0) if count == 2 else (whole - stored.least) % count + stored.least
    return str(whole)


def plain_values(default: Node, stored: Stored) -> tuple[str, ...]:
    """Returns the numbers of a default that is a literal, a null pointer or a vector of literals.

    Any other would have to be run to be known, and gives none.
    """
    parts: list[Node] = []
    if isinstance(stored, Format | Pointer):
        parts = [default]
    elif isinstance(stored, Array) and stored.names:
        is_made = default.type == "call_expression" and _MAKES_VECTOR.fullmatch(callee(default))
        arguments = operands(field(default, "arguments"))
        if is_made and len(arguments) == stored.length:
            parts = arguments
    kind = stored.item if isinstance(stored, Array) else stored
    numbers = [number for each in parts if (number := _number(each, kind)) is not None]
    return tuple(numbers) if len(numbers) == len(parts) else ()
