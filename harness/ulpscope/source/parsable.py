"""Readies preprocessed text for a parser that cannot tell a type's name from a variable's."""

import re
from collections.abc import Callable
from functools import cache

from tree_sitter import Node

from ulpscope import limits
from ulpscope.errors import BadInput
from ulpscope.source.declarations import layers, variables_in
from ulpscope.source.syntax import Source, enclosing, field, text, walk

_MOST_FAILED_TRIES = 8


def parsable(written: str) -> Source:
    """Returns the source, with parentheses wherever the parser would misread it."""
    # It would read sizeof(float) - 1 as the size of (float)-1.
    source = Source.from_directives(
        re.sub(r"\bsizeof\s*\([^()]*\)(?=\s*[-+*&])", r"(\g<0>)", written)
    )
    check_nesting(source)
    variables = cache(variables_in)

    def is_local(name: Node) -> bool:
        return any(text(name) in variables(each) for each in enclosing(name, "function_definition"))

    return unambiguous(source, is_local)


def check_nesting(source: Source) -> None:
    def too_deep(node: Node, what: str, limit: int) -> BadInput:
        return BadInput(
            f"{source.place(node)}: {what} are nested deeper than the limit of {limit:,}. Keep "
            "parts in variables"
        )

    stack = [(source.root, 0, 0)]
    brackets = 0
    while stack:
        node, depth, choices = stack.pop()
        if node.type in ("(", "[", "{"):
            brackets += 1
        elif node.type in (")", "]", "}"):
            brackets -= 1
        elif node.type == "conditional_expression":
            choices += 1
        if brackets > limits.SOURCE_BRACKETS:
            raise too_deep(node, "brackets", limits.SOURCE_BRACKETS)
        if depth > limits.SOURCE_DEPTH:
            raise too_deep(node, "operations or statements", limits.SOURCE_DEPTH)
        if choices > limits.CHOICE_DEPTH:
            raise too_deep(node, "?: operators", limits.CHOICE_DEPTH)
        stack += [(child, depth + 1, choices) for child in reversed(node.children)]


def unambiguous(source: Source, is_variable: Callable[[Node], bool]) -> Source:
    """Puts parentheses around each variable that was taken for a type or a template.

    (a * (b * c)) + d looks like a cast to a function type, and a < b && c > (d) like a call.
    """
    tries = 0
    while names := {
        name.id
        for node in walk(source.root, "cast_expression", "template_function")
        if (name := _mistaken(node, is_variable))
    }:
        changed = source.rewritten(lambda node: f"(({text(node)}))" if node.id in names else None)
        # Where the parser is lost for another reason, more brackets never help.
        if changed.root.has_error:
            tries += 1
        if tries > _MOST_FAILED_TRIES:
            break
        source = changed
    return source


def _mistaken(node: Node, is_variable: Callable[[Node], bool]) -> Node | None:
    if node.type == "template_function":
        name = field(node, "name")
        is_qualified = node.parent is not None and node.parent.type == "qualified_identifier"
        return name if name and not is_qualified and is_variable(name) else None
    described = field(node, "type")
    name = described and field(described, "type")
    if described is None or name is None or name.type != "type_identifier":
        return None
    kinds = [each.type for each in layers(field(described, "declarator"))]
    to_function = kinds[-1:] == ["abstract_function_declarator"]
    return name if to_function or is_variable(name) else None
