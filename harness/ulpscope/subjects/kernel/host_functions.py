"""Binds a function of the user's, a reference or a CPU version, to the kernels' own inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod

from ulpscope.errors import BadInput, Problems
from ulpscope.inputs.listed import Files
from ulpscope.model.experiment import Request
from ulpscope.model.program import Argument, Program
from ulpscope.numbers.formats import Format
from ulpscope.numbers.reals import rounded
from ulpscope.numbers.storage import Array, Pointer, Stored, layout_of, scalars_of
from ulpscope.source.entry import Entry
from ulpscope.source.kernels import KernelForm, Parameter
from ulpscope.source.signature import RETURNED
from ulpscope.subjects.kernel.binding import Binder

Params = tuple[tuple[str, object], ...]


def likely_outputs(program: Program) -> list[str]:
    """The outputs named; else those that start with no values; else all of the last stage's."""
    last = program.stages[-1]
    blank = [name for name in last.writes if not program.memory[name].fills]
    return list(last.outputs or blank or last.writes)


def _kind(parameter: Parameter) -> tuple[bool, bool]:
    stored = parameter.stored
    inner = stored.target if isinstance(stored, Pointer) else stored
    while isinstance(inner, Array) and not inner.names:
        inner = inner.item
    return isinstance(stored, Pointer), isinstance(inner, Format) and inner.is_integer


def _writes(parameter: Parameter) -> bool:
    return isinstance(parameter.stored, Pointer) and parameter.stored.writable


def _viewed(parameter: Parameter, kernels_own: Stored | None) -> Parameter:
    """A pointer to rows, or to plain numbers, sees the buffer that the kernels have."""
    pointer = parameter.stored
    if not isinstance(pointer, Pointer) or kernels_own is None:
        return parameter
    target = pointer.target
    while isinstance(target, Array) and not target.names and isinstance(kernels_own, Format):
        target = target.item
    formats = scalars_of(target)
    if len(formats) == 1 and formats == scalars_of(kernels_own):
        (fmt,) = formats
        layouts = (layout_of(each) for each in (target, kernels_own))
        if all(
            e.size == fmt.dtype.itemsize * sum(prod(x.shape) for x in e.leaves) for e in layouts
        ):
            target = kernels_own
    return replace(parameter, stored=replace(pointer, target=target))


@dataclass(frozen=True)
class HostFunctions:
    """`role` says what the function is, and `place` where it was named."""

    request: Request
    files: Files
    role: str
    place: str

    def bound(
        self, own: KernelForm, entry: Entry, form: KernelForm, program: Program, params: Params
    ) -> tuple[Program, str]:
        """A program of one stage, which in a time loop stands for one step; and in words, the
        parameters that were matched in order.
        """
        problems = Problems()
        keys, last = self.request.experiment.launches[-1]
        arguments, in_order = self._matched(own, form, program)
        stage = last.model_copy(
            update={"entry": str(entry), "arguments": arguments, "outputs": None}
        )
        (kernel,) = own.kernels
        buffers = (program.memory.get(arguments.get(e.name, e.name)) for e in kernel.parameters)
        seen = (
            _viewed(each, memory.stored if memory and memory.variable is None else None)
            for each, memory in zip(kernel.parameters, buffers, strict=True)
        )
        binder = Binder(self.request, self.files, dict(params), dict(form.types), problems)
        signature = replace(kernel, parameters=tuple(seen))
        bound = binder.program([(keys, stage)], [signature], own.variables)
        problems.report()
        pairs = ", ".join(f"{name} is {arguments[name]}" for name in in_order)
        return replace(bound, loop=program.loop), pairs

    def _matched(
        self, own: KernelForm, form: KernelForm, program: Program
    ) -> tuple[dict[str, str], list[str]]:
        """Parameters go by name. The others take the subject's that are left, and are listed."""
        given = self.request.given
        passed = [
            (str(stage.arguments.get(each.name, each.name)), each)
            for (_, stage), kernel in zip(
                self.request.experiment.launches, form.kernels, strict=True
            )
            for each in kernel.parameters
        ]
        taken = dict(passed)
        wanted = own.kernels[0].parameters
        matched = {e.name: e.name for e in wanted if e.name in taken and e.name not in given}
        for each in (e for e in wanted if e.name not in taken and e.name not in given):
            namesakes = {name for name, theirs in passed if theirs.name == each.name}
            if len(namesakes) == 1:
                matched[each.name] = namesakes.pop()
        used = {*matched.values(), *(each.name for each in wanted)}
        left = {name: each for name, each in taken.items() if name not in used}
        for variable in form.variables:
            # What the device has in constant memory, the host is mostly passed.
            is_own = any(each.name == variable.name for each in own.variables)
            if isinstance(variable.stored, Array) and not (is_own or variable.name in used):
                pointer = Pointer(variable.stored.item, variable.writable)
                left[variable.name] = Parameter(variable.name, pointer)
        others = [e for e in wanted if e.name not in matched and e.name not in (*taken, *given)]
        outputs = likely_outputs(program)
        in_order = self._in_order(others, left, outputs, heeds_const=False)
        if any(in_order[each.name] in outputs and not _writes(each) for each in others):
            in_order = self._in_order(others, left, outputs, heeds_const=True)
        return matched | in_order, [name for name in in_order if name != RETURNED]

    def _in_order(
        self,
        wanted: list[Parameter],
        offered: Mapping[str, Parameter],
        outputs: list[str],
        heeds_const: bool,
    ) -> dict[str, str]:
        left = list(offered)
        matched = {}
        for each in wanted:
            alike = [name for name in left if _kind(offered[name]) == _kind(each)]
            if not alike:
                raise BadInput(
                    f'{self.place}: {self.role} takes "{each.name}", and the subject has nothing '
                    "like it. Give it an input of that name"
                )
            if heeds_const or each.name == RETURNED:
                alike = [name for name in alike if (name in outputs) == _writes(each)] or alike
            matched[each.name] = alike[0]
            left.remove(alike[0])
        return matched


def with_values_of(own: Program, kernels: Program, rounds: bool) -> Program:
    """The function's program, with the very values that the kernels start from.

    Unless it `rounds`, scalars that are too wide for their parameters keep all their digits.
    """
    formats = kernels.formats()
    shapes = own.shapes()
    if other := [key for key, fmt in own.formats().items() if formats.get(key, fmt) != fmt]:
        state = kernels.initial()
        own = own.starting_from(
            {k: state[k] for k in other if k in state and state[k].size == prod(shapes[k])}
        )
    theirs = {each.name: each for stage in kernels.stages for each in stage.arguments}
    (stage,) = own.stages
    arguments = (_with_scalars_of(e, theirs.get(e.name, e), rounds) for e in stage.arguments)
    return replace(own, stages=(replace(stage, arguments=tuple(arguments)),))


def _with_scalars_of(own: Argument, other: Argument, rounds: bool) -> Argument:
    places = {leaf.path: (n, leaf) for n, leaf in enumerate(layout_of(other.stored).leaves)}
    leaves = list(own.leaves)
    by_step = dict(own.by_step)
    for n, leaf in enumerate(layout_of(own.stored).leaves):
        k, theirs = places.get(leaf.path, (0, leaf))
        fmt = leaf.kind
        if theirs.kind == fmt or theirs.shape != leaf.shape:
            continue
        if isinstance(fmt, Format) and isinstance(theirs.kind, Format):
            values = other.leaves[k]
            if fmt.is_integer or theirs.kind.is_integer or isinstance(values, str):
                continue
            leaves[n] = rounded(values, fmt) if rounds else values
            if k in other.by_step:
                by_step[n] = rounded(other.by_step[k], fmt) if rounds else other.by_step[k]
    return replace(own, leaves=tuple(leaves), by_step=by_step)
