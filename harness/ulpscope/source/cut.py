"""Keeps what the entry function reaches by name, and drops the rest of the file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from ulpscope.source.declarations import (
    LIBRARY_NAMESPACES,
    OPERATOR,
    RECORDS,
    bare,
    declarators,
    function_declarator,
    function_name,
    name_of,
    parameters,
    variables_in,
)
from ulpscope.source.syntax import Source, enclosing, field, text, walk

_SCOPES = ("namespace_definition", "linkage_specification")
_WORDS = ("identifier", "type_identifier", "field_identifier", "namespace_identifier")
_PACKING = re.compile(r"#\s*pragma\s+pack\b")
# The name of what changes the meaning of other code, though nothing names it.
_ALWAYS = "<always>"


@dataclass(frozen=True)
class _Item:
    """A declaration, wanted when any of `names` is. A method is an item of its own."""

    node: Node
    names: frozenset[str]
    uses: frozenset[str]
    owner: str = ""


def _top_level(node: Node) -> Iterator[Node]:
    for child in node.named_children:
        body = field(child, "body") if child.type in _SCOPES else None
        if body is None:
            yield child
        elif body.type == "declaration_list":
            yield from _top_level(body)
        else:
            yield child


def _core(node: Node) -> Node:
    """Returns the declaration inside any template or extern "C" wrapper."""
    while node.type in ("template_declaration", "linkage_specification"):
        node = node.named_children[-1]
    return node


def _words(node: Node, skipped: list[Node]) -> set[str]:
    def outside(word: Node) -> bool:
        return not any(each.start_byte <= word.start_byte < each.end_byte for each in skipped)

    words = [word for word in walk(node, *_WORDS) if outside(word)]
    # A prototype's parameters are its own too.
    local = variables_in(node) if function_declarator(_core(node)) else set()
    return {text(w) for w in words if w.type != "identifier" or not _is_local(w, local)}


def _is_local(word: Node, local: set[str]) -> bool:
    return text(word) in local and (
        word.parent is None or word.parent.type != "qualified_identifier"
    )


def _declared(core: Node) -> set[str]:
    if function_declarator(core):
        name = function_name(core)
        if not name.startswith("operator"):
            return {name}
        # An operator goes with the types that it takes, and a literal's with the one that it gives.
        typed = filter(None, [field(core, "type")]) if '""' in name else parameters(core)
        return {name, *(text(word) for each in typed for word in walk(each, "type_identifier"))}
    names = {bare(name_of(each)) for each in declarators(core)}
    kinds = (*RECORDS, "enum_specifier", "enumerator", "alias_declaration")
    own = [core, *filter(None, [field(core, "type")])]
    inner = (n for each in own for n in walk(each, *kinds) if n == each or n.type == "enumerator")
    defined = (n for n in inner if n == core or field(n, "body") or n.type == "enumerator")
    return (names | {bare(field(n, "name")) for n in defined}) - {""}


def _methods(core: Node) -> Iterator[Node]:
    """Yields the named member functions. Constructors and operators stay with their class."""
    record = core if core.type in RECORDS else field(core, "type")
    body = field(record, "body") if record and record.type in RECORDS else None
    if body is None:
        return
    for member in body.named_children:
        method = _core(member)
        named = field(method, "type") and not function_name(method).startswith("operator")
        if method.type == "function_definition" and named:
            yield member


def _names_of(node: Node, namespace_aliases: set[str]) -> set[str]:
    """Returns the names whose use makes a top-level declaration wanted."""
    core = _core(node)
    if _PACKING.match(text(node)):
        return {_ALWAYS}
    if core.type == "namespace_alias_definition":
        return {text(field(core, "name"))}
    if core.type == "using_declaration":
        words = text(core).rstrip("; ").replace(":", " ").split()
        opened = words[2] if words[1] == "namespace" else ""
        used = opened if opened in LIBRARY_NAMESPACES else words[-1]
        return {used, _ALWAYS} if opened in namespace_aliases else {used}
    names = _declared(core)
    name = name_of(field(core, "declarator"))
    if name is not None and name.type == "qualified_identifier" and not field(core, "type"):
        # A constructor that is defined outside its class goes with the class.
        names.add(bare(field(name, "scope")))
    return names


def _items(root: Node) -> Iterator[_Item]:
    defined = {function_name(node) for node in walk(root, "function_definition")}
    aliases = {text(field(node, "name")) for node in walk(root, "namespace_alias_definition")}
    for node in _top_level(root):
        core = _core(node)
        if node.type == "comment" or (
            function_declarator(core)
            and function_name(core) not in defined
            and core.type != "type_definition"
        ):
            continue
        methods = list(_methods(core))
        names = _names_of(node, aliases)
        yield _Item(node, frozenset(names), frozenset(_words(node, methods)))
        for method in methods:
            yield _Item(
                method,
                frozenset({function_name(_core(method))}),
                frozenset(_words(method, [])),
                min(names, default=""),
            )


def cut(source: Source, entry: str) -> Source:
    """Keeps what `entry` reaches. It is written as it is called, with its template arguments."""
    items = list(_items(source.root))
    named = re.findall(rf"{OPERATOR}|\w+", entry)
    wanted = {_ALWAYS, "std", "cooperative_groups", *LIBRARY_NAMESPACES, *named}
    kept: dict[int, Node] = {}
    while reached := [
        item
        for item in items
        if item.node.id not in kept
        and item.names & wanted
        and (not item.owner or item.owner in wanted)
    ]:
        for item in reached:
            kept[item.node.id] = item.node
            around = (text(field(each, "name")) for each in enclosing(item.node, *_SCOPES))
            wanted |= item.uses | set(re.findall(r"\w+", " ".join(around)))

    for node in list(kept.values()):
        while (above := node.prev_sibling) and above.type == "comment" and _adjoins(above, node):
            kept[above.id] = above
            node = above
    scopes = {scope.id for node in kept.values() for scope in enclosing(node, *_SCOPES)}
    scopes |= {scope.id for scope in _named_namespaces(source, kept.values())}
    candidates = [
        *_top_level(source.root),
        *(item.node for item in items),
        *walk(source.root, *_SCOPES),
    ]
    dropped = [node for node in candidates if node.id not in kept and node.id not in scopes]
    ends = [n.next_sibling for n in dropped if n.next_sibling and n.next_sibling.type == ";"]
    return source.without(dropped + ends)


def _named_namespaces(source: Source, kept: Iterable[Node]) -> Iterator[Node]:
    """Yields the namespaces that are opened or aliased, which must exist even if empty."""
    naming = (
        e for node in kept for e in walk(node, "using_declaration", "namespace_alias_definition")
    )
    words = {word for each in naming for word in re.findall(r"\w+", text(each))}
    for node in walk(source.root, "namespace_definition"):
        if text(field(node, "name")).rpartition(":")[2].strip() in words:
            yield from (node, *enclosing(node, *_SCOPES))


def _adjoins(comment: Node, below: Node) -> bool:
    before = comment.prev_sibling
    trails = before is not None and before.end_point[0] == comment.start_point[0]
    return below.start_point[0] - comment.end_point[0] <= 1 and not trails
