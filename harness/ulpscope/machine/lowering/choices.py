"""Comparisons, selections, branches and calls."""

from ulpscope.machine.codes import Event, Op, Type
from ulpscope.machine.lowering.emitter import EQUAL, GREATER, LESS, UNORDERED, ZERO, Value
from ulpscope.machine.lowering.forms import (
    Lowering,
    allow,
    both_results,
    chosen,
    lanes_of,
    type_of,
    types_of,
)
from ulpscope.machine.lowering.integers import ORDERS
from ulpscope.machine.lowering.names import Names, Slot
from ulpscope.machine.lowering.unit import Lacking
from ulpscope.machine.ptx import Identifier, Instruction, Operand, OperandGroup

_ORDERS = {
    **ORDERS,
    **{f"{name}u": wanted | UNORDERED for name, wanted in ORDERS.items()},
    "num": LESS | EQUAL | GREATER,
    "nan": UNORDERED,
}
_JOINS = {"and": Op.AND, "or": Op.OR, "xor": Op.XOR}


def _holds(code: Names, wanted: int, kind: Type, a: Value, b: Value) -> Value:
    if kind.shape.precision:
        return code.compare_reals(wanted, kind, a, b)
    return code.compare(wanted, a, b, kind.shape.size, kind.shape.is_signed)


def _comparisons(code: Names, instruction: Instruction, with_opposite: bool) -> list[Value]:
    """Compares each value in the registers, and joins that with the last operand if asked to."""
    allow(instruction, (*_ORDERS, *_JOINS, "ftz"))
    kind, count = lanes_of(type_of(instruction))
    wanted = _ORDERS[chosen(instruction, _ORDERS)]
    left, right = (
        code.pieces(code.read(each, type_of(instruction)), kind.shape.size, count)
        for each in instruction.operands[1:3]
    )
    results = [_holds(code, wanted, kind, a, b) for a, b in zip(left, right, strict=True)]
    if with_opposite and count == 1:
        results.append(code.opposite(results[0]))
    if join := chosen(instruction, _JOINS, ""):
        other = code.read(instruction.operands[3], "pred")
        results = [code.value(_JOINS[join], each, other, width=1) for each in results]
    return results


def _set_predicate(code: Names, instruction: Instruction) -> None:
    results = [each for each in both_results(instruction.operands[0]) if each is not None]
    code.write_all(results, _comparisons(code, instruction, with_opposite=len(results) > 1))


def _set(code: Names, instruction: Instruction) -> None:
    holds = _comparisons(code, instruction, with_opposite=False)
    shape = lanes_of(types_of(instruction)[0])[0].shape
    # True is 1.0 in a real type, and all ones in an integer.
    if shape.precision:
        bias = (1 << shape.exponent_bits - 1) - 1
        one = bias << shape.precision - 1
    else:
        one = -1
    results = [code.select(each, code.number(one), ZERO) for each in holds]
    code.write(instruction.operands[0], code.packed(results, 2))


def _select(code: Names, instruction: Instruction) -> None:
    allow(instruction, ("ftz",))
    to, a, b, test = instruction.operands
    values = [code.read_data(each, types_of(instruction)[0]) for each in (a, b)]
    if instruction.opcode == "selp":
        predicate = code.read(test, "pred")
    else:
        kind, _ = lanes_of(type_of(instruction))
        value = code.read(test, type_of(instruction))
        predicate = _holds(code, GREATER | EQUAL, kind, value, ZERO)
    code.write(to, code.select(predicate, *values))


def _label_name(operand: Operand) -> str:
    if not isinstance(operand, Identifier):
        raise Lacking("a branch goes to no label")
    return operand.text


def branch(code: Names, instruction: Instruction) -> None:
    """Lowers a bra together with its guard."""
    target = code.label(_label_name(instruction.operands[0]))
    guard = instruction.guard
    if guard is None:
        target.branches.append(code.emit(Op.BRANCH))
    else:
        predicate = code.read(Identifier(guard.text), "pred")
        target.branches.append(code.emit(Op.BRANCH_IF, predicate, mode=not guard.negated))


def _jump_table(code: Names, instruction: Instruction) -> None:
    index = code.read(instruction.operands[0])
    for n, name in enumerate(code.label(_label_name(instruction.operands[1])).label.targets):
        is_it = code.compare(EQUAL, index, code.number(n))
        code.label(name).branches.append(code.emit(Op.BRANCH_IF, is_it, mode=True))
    code.emit(Op.STOP, 0, mode=Event.TRAP)


def _call(code: Names, instruction: Instruction) -> None:
    operands = list(instruction.operands)
    results = operands.pop(0) if isinstance(operands[0], OperandGroup) else OperandGroup("(", ())
    arguments = operands[1] if len(operands) > 1 else None
    assert isinstance(results, OperandGroup)
    slots = [code.slot(each) for each in results.items] or [Slot(0, 0)]
    if isinstance(arguments, OperandGroup):
        slots += map(code.slot, arguments.items)
    listed = code.unit.add_list(word for each in slots for word in (each.offset, each.size))
    code.emit(Op.CALL, code.read(operands[0], "u64"), listed, len(slots) - 1)


def call_giving_zero(code: Names, instruction: Instruction) -> None:
    """Gives zero in place of a call of a function that takes nothing."""
    results = instruction.operands[0]
    if not isinstance(results, OperandGroup):
        raise Lacking("it has no result")
    slot = code.slot(results.items[0])
    code.emit(Op.STORE_FRAME, b=slot.offset, c=ZERO, width=slot.size)


def alone(op: Op, mode: int = 0) -> Lowering:
    """Returns the lowering of an instruction whose operands do not matter."""

    def lower(code: Names, instruction: Instruction) -> None:
        code.emit(op, mode=mode)

    return lower


LOWERINGS: dict[str, Lowering] = {
    "setp": _set_predicate,
    "set": _set,
    **dict.fromkeys(("selp", "slct"), _select),
    "brx": _jump_table,
    "call": _call,
    "ret": alone(Op.RETURN),
    "exit": alone(Op.EXIT),
    **dict.fromkeys(("trap", "brkpt"), alone(Op.STOP, Event.TRAP)),
    "nanosleep": alone(Op.YIELD),
}
