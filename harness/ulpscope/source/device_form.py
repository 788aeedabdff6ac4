"""Makes device code of functions and variables that were written for the host."""

import re

from tree_sitter import Node

from ulpscope.source.declarations import (
    SPACES,
    called_names,
    declarators,
    function_declarator,
    function_name,
    global_variables,
    layers,
    qualifiers,
)
from ulpscope.source.entry import declarations_of
from ulpscope.source.syntax import Source, contains, is_inside, rewrite_inside, walk


def for_device(source: Source) -> tuple[Source, list[str]]:
    """Adds __device__ to all that lacks it. A note names the host functions, if there were any."""
    functions = [
        node
        for node in walk(source.root, "function_definition", "declaration", "field_declaration")
        if function_declarator(node)
        and not qualifiers(node) & set(SPACES)
        and not is_inside(node, "compound_statement")
        and not any(
            child.type in ("default_method_clause", "delete_method_clause")
            for child in node.children
        )
    ]
    launchers = _launchers(source, functions)
    left_alone = {node.id for each in launchers for node in declarations_of(each)}
    functions = [each for each in functions if each.id not in left_alone]
    variables = [node for node in global_variables(source.root) if _is_host_memory(node)]
    marked = {node.id for node in functions + variables}

    def rule(node: Node) -> str | None:
        return "__device__ " + rewrite_inside(node, rule) if node.id in marked else None

    names = ", ".join(dict.fromkeys(map(function_name, functions)))
    note = f"no device code as written, so built with __device__ added: {names}"
    return source.rewritten(rule), [note] if functions else []


def _launchers(source: Source, functions: list[Node]) -> list[Node]:
    """Returns those that launch a kernel or call the runtime, or call one that does.

    They cannot be device code, and were kept only for a name that they share with some.
    """
    defined = list(walk(source.root, "function_definition"))
    own = set(map(function_name, defined))
    on_device = {function_name(each) for each in defined if qualifiers(each) & set(SPACES)}
    found: list[Node] = []

    def launches(function: Node) -> bool:
        called = called_names(function)
        return (
            contains(function, "kernel_call_syntax")
            or any(re.fullmatch(r"cuda[A-Z]\w+", name) and name not in own for name in called)
            or any(function_name(each) in called - on_device for each in found)
        )

    while more := [each for each in functions if each not in found and launches(each)]:
        found += more
    return found


def _is_host_memory(declaration: Node) -> bool:
    """Whether only the host can read it. Device code may read a constant scalar anywhere."""
    words = qualifiers(declaration)
    is_array = any(
        n.type == "array_declarator" for d in declarators(declaration) for n in layers(d)
    )
    return not words & set(SPACES) and (is_array or not words & {"const", "constexpr"})
