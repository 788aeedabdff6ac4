"""Reads the modifiers of an instruction."""

from collections.abc import Callable, Collection

from ulpscope.machine.codes import Type
from ulpscope.machine.lowering.names import Names
from ulpscope.machine.lowering.unit import Lacking
from ulpscope.machine.ptx import SIZES, Instruction, Operand, OperandGroup

Lowering = Callable[[Names, Instruction], None]


def types_of(instruction: Instruction) -> list[str]:
    return [each for each in instruction.modifiers if each in SIZES]


def type_of(instruction: Instruction) -> str:
    """Returns the last type that it names, which is that of its operands."""
    if not (types := types_of(instruction)):
        raise Lacking("its type is not known")
    return types[-1]


def is_real(type_name: str) -> bool:
    return type_name[0] in "fte" or type_name.startswith("bf")


def lanes_of(type_name: str) -> tuple[Type, int]:
    """Returns the type of each value in a register, and how many there are."""
    name = type_name.removesuffix("x2").replace("tf32", "f32")
    name = name if is_real(name) else name.replace("b", "u")
    return Type[name.upper()], 2 if type_name.endswith("x2") else 1


def chosen(instruction: Instruction, choices: Collection[str], default: str | None = None) -> str:
    found = next((each for each in instruction.modifiers if each in choices), default)
    if found is None:
        raise Lacking("its form is not known")
    return found


def allow(instruction: Instruction, known: Collection[str]) -> None:
    """Refuses any modifier that is not `known`, since passing over one could change a result."""
    for each in instruction.modifiers:
        if each not in known and each not in SIZES:
            raise Lacking(f"the modifier .{each}")


def both_results(operand: Operand) -> tuple[Operand, Operand | None]:
    """Returns the two results of a|b, or else the one result and None."""
    if isinstance(operand, OperandGroup) and operand.kind == "|":
        return operand.items[0], operand.items[1]
    return operand, None
