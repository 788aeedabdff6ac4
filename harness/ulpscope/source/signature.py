"""Finds the entry function, and which of its parameters are inputs and which are results."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from tree_sitter import Node

from ulpscope.errors import BadInput, suggestion
from ulpscope.numbers.formats import DOUBLE, Format
from ulpscope.source.declarations import (
    RECORDS,
    aliases_in,
    format_of,
    function_name,
    is_kernel,
    layers,
    parameter_name,
    parameters,
    qualified,
    qualifiers,
    resolved,
)
from ulpscope.source.syntax import (
    Source,
    enclosing,
    field,
    first_syntax_error,
    operands,
    text,
    walk,
)
from ulpscope.source.types import template_arguments, template_parameters

_ENTRY = re.compile(r"\s*((?:\w+::)*\w+)\s*(?:<(.*)>)?\s*(?:\((.*)\))?\s*")
_MOST_ELEMENTS = 64


class IsKernel(Exception):
    """The entry is __global__, and so is no function of scalars."""


@dataclass(frozen=True)
class Entry:
    """`f`, `ns::f`, a template as `f<float, 4>`, or one overload as `f(double)`."""

    name: str
    arguments: tuple[str, ...] = ()
    overload: tuple[str, ...] | None = None

    @staticmethod
    def parse(written: str) -> "Entry":
        match = _ENTRY.fullmatch(written)
        if match is None:
            raise BadInput(
                f'"{written}" is not a function name, like f, ns::f, f<float> or f(double)'
            )
        arguments, overload = (
            tuple(filter(None, map(str.strip, (each or "").split(","))))
            for each in match.groups()[1:]
        )
        return Entry(match[1], arguments, overload if match[3] is not None else None)

    def __str__(self) -> str:
        return self.name + (f"<{', '.join(self.arguments)}>" if self.arguments else "")


@dataclass(frozen=True)
class Input:
    name: str
    format: Format


@dataclass(frozen=True)
class Output:
    """The returned value has no `parameter`."""

    name: str
    format: Format
    parameter: int | None = None
    element: int = 0


@dataclass(frozen=True)
class Parameter:
    format: Format
    passing: str  # value, reference or pointer
    input: int | None
    extent: int = 1


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Parameter, ...]
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    returns: Format | None

    @property
    def formats(self) -> set[Format]:
        return {each.format for each in self.inputs} | {each.format for each in self.outputs}


def _qualified_name(function: Node) -> str:
    return qualified(function_name(function), function)


def _free_functions(source: Source) -> list[Node]:
    found = walk(source.root, "function_definition")
    return [node for node in found if next(enclosing(node, *RECORDS), None) is None]


def find_entry(
    source: Source, entry: Entry, file: str, given: Collection[str]
) -> tuple[Entry, Node, int]:
    """The entry in full, its definition, and how many definitions would have done as well."""
    functions = _free_functions(source)
    found = [f for f in functions if f"::{_qualified_name(f)}".endswith(f"::{entry.name}")]
    if not found:
        raise _absent(source, entry, file, [_qualified_name(each) for each in functions])
    if entry.overload is not None:
        aliases = aliases_in(source.root)
        wanted = [resolved(each.strip("*& "), aliases) for each in entry.overload]
        found = [
            f
            for f in found
            if [resolved(text(field(p, "type")), aliases) for p in parameters(f)] == wanted
        ]
        if not found:
            raise BadInput(f"{file}: no {entry.name}() takes ({', '.join(entry.overload)})")
    if entry.arguments:
        found = [f for f in found if template_parameters(f)] or found

    def misfit(function: Node) -> int:
        names = {parameter_name(each, n) for n, each in enumerate(parameters(function))}
        return len(names ^ set(given))

    best = min(found, key=misfit)
    arguments = entry.arguments
    for parameter in template_parameters(best)[len(arguments) :]:
        if parameter.type == "type_parameter_declaration":
            arguments += ("float",)
        elif not parameter.type.startswith("optional"):
            raise BadInput(
                f"{source.place(best)}: {entry.name} is a template that needs {text(parameter)}. "
                f"Give its arguments in the entry, as in {entry.name}<float, 4>"
            )
    rivals = sum(misfit(each) == misfit(best) for each in found)
    return Entry(_qualified_name(best), arguments, entry.overload), best, rivals


def _absent(source: Source, entry: Entry, file: str, names: list[str]) -> BadInput:
    broken = first_syntax_error(source.root)
    if broken is not None and re.search(rf"\b{entry.name.rpartition(':')[2]}\s*\(", source.text):
        return BadInput(f"{source.place(broken)}: syntax error near `{text(broken).strip()[:40]}`")
    others = ", ".join(dict.fromkeys(name for name in names if name != "main")) or "none"
    hint = suggestion(entry.name, names) or f" Its functions are: {others}"
    return BadInput(f'{file} defines no function "{entry.name}".{hint}')


def read_signature(
    source: Source, function: Node, entry: Entry, given: Collection[str]
) -> Signature:
    """A parameter that can be written is a result, and an input too if its name is in `given`."""
    place, aliases = (
        source.place(function),
        aliases_in(source.root) | template_arguments(function, list(entry.arguments)),
    )
    if is_kernel(function):
        raise IsKernel
    listed: list[Parameter] = []
    inputs: list[Input] = []
    outputs: list[Output] = []
    for n, node in enumerate(parameters(function)):
        name = parameter_name(node, n)
        if node.type.startswith("optional") and name not in given:
            break
        fmt = _scalar(text(field(node, "type")), aliases, f'{place}: parameter "{name}"')
        kinds = {layer.type for layer in layers(field(node, "declarator"))}
        pointer = bool(kinds & {"pointer_declarator", "array_declarator"})
        passing = (
            "pointer" if pointer else "reference" if "reference_declarator" in kinds else "value"
        )
        written = passing != "value" and "const" not in qualifiers(node)
        extent = _extent(source, function, node, name) if pointer else 1
        is_input = not written or name in given
        if is_input and extent > 1:
            raise BadInput(
                f'{place}: "{name}" is an array. Give it a shape, as in {name}=0:1[{extent}]'
            )
        listed.append(Parameter(fmt, passing, len(inputs) if is_input else None, extent))
        inputs += [Input(name, fmt)] * is_input
        if written:
            outputs += [
                Output(f"{name}[{k}]" if extent > 1 else name, fmt, n, k) for k in range(extent)
            ]

    returns = _returned(function, listed, aliases, place)
    if returns:
        outputs.insert(0, Output("result", returns))
    if not outputs:
        raise BadInput(f"{place}: {entry.name} returns nothing and writes through no parameter")
    return Signature(tuple(listed), tuple(inputs), tuple(outputs), returns)


def _scalar(type_name: str, aliases: Mapping[str, str], subject: str) -> Format:
    fmt = format_of(type_name, aliases)
    if fmt is None:
        raise BadInput(
            f"{subject} has type {type_name}, which is no floating-point or integer type. "
            "Wrap the function in one of scalars, or name a kernel that calls it. If a header "
            "defines the type as a scalar, add its folder with -I"
        )
    return fmt


def _returned(
    function: Node, listed: list[Parameter], aliases: Mapping[str, str], place: str
) -> Format | None:
    trailing = next(walk(field(function, "declarator") or function, "trailing_return_type"), None)
    type_name = text(operands(trailing)[0] if trailing else field(function, "type"))
    if type_name == "void":
        return None
    if type_name == "auto":
        # A guess, which the compiler is asked to confirm.
        reals = (each.format for each in listed if not each.format.is_integer)
        return max(reals, key=lambda fmt: fmt.precision, default=DOUBLE)
    return _scalar(type_name, aliases, f"{place}: the result")


def _extent(source: Source, function: Node, parameter: Node, name: str) -> int:
    """How many elements a pointer reaches: its declared size, or its highest literal subscript."""
    sizes = [
        text(field(each, "size"))
        for each in layers(field(parameter, "declarator"))
        if each.type == "array_declarator"
    ]
    if len(sizes) == 1 and sizes[0].isdigit() and int(sizes[0]) <= _MOST_ELEMENTS:
        return int(sizes[0])
    extent = 1
    for use in walk(field(function, "body") or function, "identifier"):
        parent = use.parent
        if text(use) != name or parent is None:
            continue
        offset = "0"
        if parent.type == "subscript_expression":
            offset = text(field(parent, "indices")).strip("[] ")
        elif parent.type == "update_expression":
            offset = ""
        elif text(field(parent, "operator")) in ("+", "+="):
            offset = text(field(parent, "right"))
        if not offset.isdigit() or int(offset) >= _MOST_ELEMENTS:
            raise BadInput(
                f'{source.place(use)}: the length of "{name}" cannot be told. Declare it, as in '
                f"float {name}[4], with at most {_MOST_ELEMENTS} elements"
            )
        extent = max(extent, int(offset) + 1)
    return extent
