"""Lowers kernels, and every function that they can reach."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from ulpscope.machine.codes import Event, Mark, Op
from ulpscope.machine.image import Image, KernelEntry
from ulpscope.machine.listing import Listing, names_of
from ulpscope.machine.lowering import (
    bits,
    choices,
    copies,
    integers,
    matrices,
    memory,
    reals,
    warps,
)
from ulpscope.machine.lowering.emitter import Emitted
from ulpscope.machine.lowering.forms import Lowering
from ulpscope.machine.lowering.library import replacement
from ulpscope.machine.lowering.names import Names, Slot
from ulpscope.machine.lowering.unit import Constants, Lacking, Unit
from ulpscope.machine.parser import parse_body
from ulpscope.machine.ptx import (
    Declaration,
    Identifier,
    Instruction,
    Label,
    Location,
    Procedure,
    PtxError,
    Scope,
)
from ulpscope.machine.records import INSTRUCTION, marked

_LOWERINGS = {
    opcode: lower
    for family in (integers, bits, reals, choices, memory, copies, warps, matrices)
    for opcode, lower in family.LOWERINGS.items()
}
# A float with many digits, or a rough instruction. In libdevice, they make an approximation.
_APPROXIMATES = re.compile(r"\b0f\w{5}(?!000|FFF)|\b0d\w{7}(?!0{9}|F{9})|\.approx\b")
# These mark places for a debugger, and no branch goes to them.
_DEBUG_LABELS = ("$L__tmp", "$L__func")
_NOW = re.compile(r"_ZN4cuda\w*chrono\w*3nowEv")


class Lowerer(Names):
    """Owns one function while it is lowered for an exact arithmetic."""

    def __init__(self, unit: Unit, code: list[Emitted], function: Procedure) -> None:
        super().__init__(unit, code)
        self.function = function
        self._location = Location(0, 0)
        # A library's own kernel has no line of the user's to be placed at.
        self._has_own_lines = function.is_kernel and not unit.listing.lines(function.name)
        for each in (*function.results, *function.parameters):
            self.declare(each)
        self.declare(Declaration(integers.CARRY.text, "reg", "u32"))
        self.result = (
            self.slot(Identifier(function.results[0].name)) if function.results else Slot(0, 0)
        )
        self.parameters = [self.slot(Identifier(each.name)) for each in function.parameters]
        self.variables = range(self.frame_top, self.frame_top)

    def row(self) -> tuple[int, ...]:
        """Lowers it, and gives the engine's record of it."""
        first = self.target()
        try:
            self.body()
        except (Lacking, PtxError) as error:
            del self.code[first:]
            self._stop(str(error))
        self.emit(Op.RETURN)
        if self.function.is_kernel:
            for step in self.code[first:]:
                if step.op is Op.RETURN:
                    step.op = Op.EXIT
        start = self.target() if self.maybe_unset else first
        for register, origin in self.maybe_unset.items():
            self.move(register, self.unit.constant(-1, marked(Mark.UNSET, self.unit.site(origin))))
        self.emit(Op.BRANCH, b=first)
        slots = (self.result, *self.parameters)
        listed = self.unit.add_list(word for each in slots for word in (each.offset, each.size))
        variables = (self.variables.start, self.variables.stop)
        return start, self.registers, self.frame_bytes, listed, *variables

    def body(self) -> None:
        name = self.function.name
        body = self.function.body
        if not self.unit.listing.lines(name) and (replace := replacement(name)):
            replace(self, self.result, self.parameters)
        elif body is None or (".loc" not in body and _APPROXIMATES.search(body)):
            raise Lacking(f"the function {'::'.join(names_of(name))}")
        else:
            self.statements(parse_body(body))

    def _stop(self, what: str) -> None:
        self.unit.messages.append(what)
        self.emit(Op.STOP, len(self.unit.messages) - 1, mode=Event.LACKING)

    def statements(self, scope: Scope) -> None:
        with self.scope():
            labels = [each for each in scope.statements if isinstance(each, Label)]
            for label in labels:
                self.declare(label)
            for each in scope.statements:
                match each:
                    case Instruction():
                        self._instruction(each)
                    case Location():
                        self.locate(each)
                    case Label():
                        self.label(each.name).place = self.target()
                        if not each.name.startswith(_DEBUG_LABELS):
                            self.stretch += 1
                    case Declaration():
                        self._variable(each)
                    case Scope():
                        self.statements(each)
            for target in (self.label(label.name) for label in labels):
                for step in target.branches:
                    step.b = target.place

    def _variable(self, variable: Declaration) -> None:
        self.declare(variable)
        if variable.space == "local":
            self.variables = range(self.variables.start, max(self.variables.stop, self.frame_top))
            if variable.name.startswith("__local_depot"):
                self.stack = self.slot(Identifier(variable.name))

    def locate(self, location: Location) -> None:
        """Moves to a location. A library's inlined code is placed at the user's last line."""
        self._location = location
        origin = self.unit.listing.origin(location)
        if location.line:
            self.in_library = origin is None
        if self._has_own_lines:
            origin = self.unit.listing.library_origin(location)
        self.origin = origin or self.origin

    def _instruction(self, instruction: Instruction) -> None:
        self.forget_temporaries()
        if instruction.opcode == "bra":
            choices.branch(self, instruction)
        elif instruction.guard:
            self.stretch += 1
            with self.only_if(self.read(instruction.guard, "pred")):
                self._unguarded(instruction)
            self.stretch += 1
        else:
            self._unguarded(instruction)

    def _reads_clock_to_pause(self, instruction: Instruction) -> bool:
        """Whether libcu++ reads the time only to choose how long to sleep. Here, none passes."""
        return (
            instruction.opcode == "call"
            and "thread_poll_with_backoff" in self.function.name
            and any(
                isinstance(e, Identifier) and _NOW.fullmatch(e.text) for e in instruction.operands
            )
        )

    def lowering(self, instruction: Instruction) -> Lowering | None:
        if self._reads_clock_to_pause(instruction):
            return choices.call_giving_zero
        if reals.is_arithmetic(instruction):
            return reals.arithmetic
        return _LOWERINGS.get(instruction.opcode)

    def _unguarded(self, instruction: Instruction) -> None:
        first = len(self.code)
        lower = self.lowering(instruction)
        try:
            if lower is None:
                raise Lacking("")
            lower(self, instruction)
        except (Lacking, LookupError, ValueError, TypeError) as error:
            # The last three come of operands or types that this form of it does not have.
            del self.code[first:]
            what = f"the instruction {instruction}"
            if isinstance(error, Lacking) and str(error):
                what += f" ({error})"
            if self.in_library:
                file, line = self.unit.listing.library_origin(self._location)
                what += f", in {file}:{line}"
            self._stop(what)


def lower(
    listing: Listing, kernels: Sequence[str], variables: Sequence[str], constants: Constants
) -> Image:
    """Returns the image of these kernels. The `variables` get memory even if none uses them."""
    return image_of(Unit(listing, constants), Lowerer, kernels, variables)


def image_of(
    unit: Unit,
    lowerer_for: Callable[[Unit, list[Emitted], Procedure], Lowerer],
    kernels: Sequence[str],
    variables: Sequence[str],
) -> Image:
    code: list[Emitted] = []
    entries = {}
    rows: list[tuple[int, ...]] = []
    # With the variables first, the addresses that they hold are the same whatever the kernels.
    for name in (*variables, *kernels):
        unit.address_of(name)
    while len(rows) < len(unit.functions):
        function = unit.listing.module.functions[list(unit.functions)[len(rows)]]
        lowerer = lowerer_for(unit, code, function)
        if function.name in kernels:
            places = tuple((each.offset, each.size) for each in lowerer.parameters)
            entries[function.name] = KernelEntry(len(rows), places)
        rows.append(lowerer.row())
    return Image(
        np.array([step.row() for step in code], INSTRUCTION),
        np.array(rows, np.uint32),
        np.array(unit.lists, np.uint32),
        {"": unit.pool, **unit.data},
        entries,
        tuple(unit.sites),
        tuple(unit.messages),
        tuple(unit.doubtful),
        tuple(unit.unread),
        unit.has_ordered_atomics,
    )
