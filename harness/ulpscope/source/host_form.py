"""Rewrites device code so that it runs under templates/kernels/threads.h."""

import re

from tree_sitter import Node

from ulpscope.source.declarations import (
    PARAMETERS,
    declarators,
    is_dynamic_shared,
    name_of,
    qualifiers,
)
from ulpscope.source.syntax import (
    Rule,
    Source,
    enclosing,
    field,
    rewrite,
    rewrite_inside,
    text,
    walk,
)


def for_host(source: Source) -> Source:
    volatile = {
        (_scope(node), text(name_of(each)))
        for node in walk(source.root, "declaration", *PARAMETERS)
        if "volatile" in qualifiers(node)
        for each in declarators(node)
    }

    def is_volatile(node: Node) -> bool:
        scope = _scope(node)
        words = (text(each) for each in walk(node, "identifier"))
        return any((scope, word) in volatile or (None, word) in volatile for word in words)

    def rule(node: Node) -> str | None:
        if node.type == "declaration" and is_dynamic_shared(node):
            return " ".join(_dynamic_shared(node, each) for each in declarators(node))
        if node.type == "declaration" and "__shared__" in qualifiers(node):
            return _guarded(node, rule)
        if text(node) == "static" and node.parent and "__shared__" in qualifiers(node.parent):
            return ""
        if node.type == "assignment_expression" and _writes_memory(node) and is_volatile(node):
            # Every lane reads, then every lane writes.
            left, right = (rewrite(field(node, side) or node, rule) for side in ("left", "right"))
            return f"ulp::in_step({left} {text(field(node, 'operator'))} ulp::in_step({right}))"
        is_wait = node.parent is not None and node.parent.type == "while_statement"
        if node.type == "condition_clause" and is_wait and is_volatile(node):
            return f"(ulp::in_step{rewrite_inside(node, rule)})"
        return None

    return source.rewritten(rule)


def _scope(node: Node) -> int | None:
    return next((each.id for each in enclosing(node, "function_definition")), None)


def _writes_memory(assignment: Node) -> bool:
    """Whether it may be seen by other threads. A volatile scalar only restrains the compiler."""
    return any(mark in text(assignment) for mark in "[*")


def _guarded(declaration: Node, rule: Rule) -> str:
    """Renames __shared__ variables, and makes their own names refer to guarded memory."""
    names = {name.id: text(name) for e in declarators(declaration) if (name := name_of(e))}
    renamed = rewrite_inside(
        declaration, lambda node: f"ulpscope_{text(node)}" if node.id in names else rule(node)
    )
    return renamed + "".join(
        f" __shared__ auto& {name} = ulp::guarded(ulpscope_{name}, [] {{}});"
        for name in names.values()
    )


def _dynamic_shared(declaration: Node, declarator: Node) -> str:
    name = text(name_of(declarator))
    stars, rows = re.split(rf"\b{name}\b\s*(?:\[[^]]*\])?", text(declarator), maxsplit=1)
    kind = text(field(declaration, "type")) + stars.strip()
    if rows:
        return f"{kind} (*{name}){rows} = ulp::dynamic_shared<{kind}{rows}>();"
    return f"{kind}* {name} = ulp::dynamic_shared<{kind}>();"
