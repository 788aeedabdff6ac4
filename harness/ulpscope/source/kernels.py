"""What a kernel takes: its parameters, and the device variables that it shares with the host."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from ulpscope.errors import BadInput
from ulpscope.numbers.storage import Array, Pointer, Stored, layout_of
from ulpscope.source.cut import cut, for_device
from ulpscope.source.declarations import (
    declarators,
    function_name,
    global_variables,
    is_kernel,
    layers,
    name_of,
    parameter_name,
    parameters,
    qualified,
    qualifiers,
)
from ulpscope.source.signature import Entry, find_entry
from ulpscope.source.syntax import Source, field, one_line, text, walk
from ulpscope.source.types import Types, template_arguments, template_parameters

RETURNED = "result"


@dataclass(frozen=True)
class Parameter:
    name: str
    stored: Stored

    def sizes(self, number_bytes: int) -> Iterator[tuple[bool, int]]:
        """Its size and, marked true, that of what it points at, for the compiler to confirm."""
        yield False, layout_of(self.stored, number_bytes).size
        if isinstance(self.stored, Pointer) and not self.stored.texture:
            yield True, layout_of(self.stored.target, number_bytes).size


@dataclass(frozen=True)
class Kernel:
    """A plain function is `wrapped` in a kernel of one thread."""

    entry: Entry
    parameters: tuple[Parameter, ...]
    wrapped: bool = False


@dataclass(frozen=True)
class Variable:
    """A variable in device memory. One that nothing in the source sets is `required`."""

    name: str
    path: str
    stored: Stored
    writable: bool
    required: bool

    def size(self, number_bytes: int) -> int:
        return layout_of(self.stored, number_bytes).size


@dataclass(frozen=True)
class KernelForm:
    """The kernels of a pipeline as one variant has them, with all that they reach."""

    source: Source
    kernels: tuple[Kernel, ...]
    variables: tuple[Variable, ...]
    notes: tuple[str, ...] = ()


def cut_kernels(
    whole: Source, named: Sequence[Entry], file: str, given: Collection[str]
) -> KernelForm:
    entries, notes, rivals = [], [], []
    for each in named:
        entry, function, _ = find_entry(whole, each, file, given)
        entries.append(entry)
        notes += [f"{each.name} is a template, taken as {entry}"] * (
            entry.arguments != each.arguments
        )
        # An overloaded kernel has no one address.
        rivals += [
            other.parent if template_parameters(other) and other.parent else other
            for other in walk(whole.root, "function_definition")
            if other != function
            and is_kernel(other)
            and function_name(other) == function_name(function)
        ]
    source, on_host = for_device(cut(whole.without(rivals), " ".join(map(str, entries))))
    for n, entry in enumerate(entries):
        source, entries[n] = _as_kernel(source, entry, n, given)
    form = read_form(_with_visible_variables(source), entries, given)
    return replace(form, notes=(*notes, *on_host))


def read_form(source: Source, entries: Sequence[Entry], given: Collection[str]) -> KernelForm:
    kernels = tuple(_read_kernel(source, each, given) for each in entries)
    return KernelForm(source, kernels, _read_variables(source, given))


def _is_reference(parameter: Node) -> bool:
    return any(e.type == "reference_declarator" for e in layers(field(parameter, "declarator")))


def _as_kernel(
    source: Source, entry: Entry, n: int, given: Collection[str]
) -> tuple[Source, Entry]:
    """A kernel as it is, and a plain function with a kernel that calls it once."""
    entry, function, _ = find_entry(source, entry, "", given)
    if is_kernel(function):
        return source, entry
    arguments = template_arguments(function, list(entry.arguments))

    def spelled(code: str) -> str:
        return re.sub(r"\w+", lambda word: arguments.get(word[0], word[0]), one_line(code))

    listed = parameters(function)
    declared = [spelled(text(each).partition("=")[0].replace("&", "*")) for each in listed]
    passed = ["*" * _is_reference(each) + parameter_name(each, k) for k, each in enumerate(listed)]
    call, returned = f"{entry}({', '.join(passed)})", spelled(text(field(function, "type")))
    if returned != "void":
        call, declared = f"*{RETURNED} = {call}", [*declared, f"{returned}* {RETURNED}"]
    wrapper = f"\n__global__ void ulpscope_call{n}({', '.join(declared)}) {{ {call}; }}"
    lines = source.text.count("\n") + 1
    origins = (*source.origins[:lines], source.origins[function.start_point[0]])
    return Source(source.text + wrapper, origins), Entry(f"ulpscope_call{n}")


def _read_kernel(source: Source, entry: Entry, given: Collection[str]) -> Kernel:
    entry, function, _ = find_entry(source, entry, "", given)
    types = Types(source, template_arguments(function, list(entry.arguments)))
    listed = []
    for n, node in enumerate(parameters(function)):
        stored, name = types.declared(node, field(node, "declarator")), parameter_name(node, n)
        if isinstance(stored, Array) and "[" in text(node):
            stored = Pointer(stored.item, "const" not in qualifiers(node))
        targets = (e.kind.target for e in layout_of(stored).leaves if isinstance(e.kind, Pointer))
        if any(isinstance(e.kind, Pointer) for each in targets for e in layout_of(each).leaves):
            raise BadInput(
                f'{source.place(node)}: "{name}" points at pointers. Wrap {entry.name} in a kernel '
                "that takes the buffers themselves"
            )
        listed.append(Parameter(name, stored))
    return Kernel(entry, tuple(listed), entry.name.startswith("ulpscope_call"))


def _read_variables(source: Source, given: Collection[str]) -> tuple[Variable, ...]:
    """Those that the host would set, or that a launch may change."""
    found = []
    for node in global_variables(source.root):
        words = qualifiers(node)
        if words & {"const", "constexpr", "__shared__"}:
            continue
        for each in declarators(node):
            name, is_set = text(name_of(each)), each.type == "init_declarator"
            changes = rf"(&|\+\+|--|atomic\w+\s*\()\s*{name}\b"
            changes += rf"|\b{name}\b(\[[^;]*?\]|\.\w+)*\s*([-+*/|&^]?=[^=]|\+\+|--)"
            written = "__constant__" not in words and len(re.findall(changes, source.text)) > is_set
            if is_set and "__constant__" in words and name not in given:
                continue
            path = qualified(name, node)
            stored = Types(source, {}).declared(node, each)
            if any(isinstance(leaf.kind, Pointer) for leaf in layout_of(stored).leaves):
                raise BadInput(
                    f'{source.place(each)}: "{name}" holds a pointer that the host would set. '
                    "Pass the buffer as a parameter"
                )
            writable = "__constant__" not in words
            found.append(Variable(name, path, stored, writable, not (is_set or written)))
    return tuple(found)


def _with_visible_variables(source: Source) -> Source:
    """Without `static` on variables, which the host could not then find by name."""
    words = {
        word.id
        for node in global_variables(source.root)
        for word in node.children
        if text(word) == "static" and not qualifiers(node) & {"const", "constexpr"}
    }
    return source.rewritten(lambda node: "" if node.id in words else None)
