"""Logic, shifts and bit fields. Each is made of steps that carry the tags of whole bytes."""

from ulpscope.machine.codes import Op
from ulpscope.machine.lowering.emitter import EQUAL, GREATER, LESS, ZERO, Value
from ulpscope.machine.lowering.forms import Lowering, allow, chosen, type_of
from ulpscope.machine.lowering.integers import plain, sources, width_and_sign
from ulpscope.machine.lowering.names import Names
from ulpscope.machine.lowering.unit import Lacking
from ulpscope.machine.ptx import Instruction

# The selectors of each mode of prmt, by the last two bits of its operand.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _inverted(code: Names, a: Value, width: int) -> Value:
    return code.with_number(Op.XOR, a, -1, width)


def _merged(code: Names, mask: Value, ones: Value, zeros: Value, width: int) -> Value:
    kept = code.value(Op.AND, zeros, _inverted(code, mask, width), width=width)
    return code.value(Op.OR, code.value(Op.AND, ones, mask, width=width), kept, width=width)


def _low_ones(code: Names, count: Value) -> Value:
    return code.with_number(
        Op.ADD, code.value(Op.SHIFT_LEFT, code.number(1), count, width=8), -1, 8
    )


def _not(code: Names, instruction: Instruction) -> None:
    allow(instruction, ())
    (a,) = sources(code, instruction)
    width, _ = width_and_sign(instruction)
    if instruction.opcode == "cnot":
        result = code.select(code.compare(EQUAL, a, ZERO, width), code.number(1), ZERO)
    else:
        result = _inverted(code, a, width)
    code.write(instruction.operands[0], result)


def _by_table(code: Names, table: int, operands: list[Value]) -> Value:
    """Applies a truth table, whose upper half is for the ones of the first operand."""
    half = 1 << len(operands) >> 1
    if not operands:
        return code.number(-table)
    ones, zeros = divmod(table, 1 << half)
    if ones == zeros:
        return _by_table(code, ones, operands[1:])
    if (ones, zeros) == ((1 << half) - 1, 0):
        return operands[0]
    ones, zeros = (_by_table(code, each, operands[1:]) for each in (ones, zeros))
    return _merged(code, operands[0], ones, zeros, 4)


def _lop3(code: Names, instruction: Instruction) -> None:
    allow(instruction, ())
    *operands, table = instruction.operands[1:]
    if not isinstance(table, int):
        raise Lacking("its table is no constant")
    code.write(
        instruction.operands[0], _by_table(code, table % 256, list(map(code.read, operands)))
    )


def _count(code: Names, instruction: Instruction, value: Value) -> Value:
    """Returns a count of bits, which wraps or stops at 32."""
    if chosen(instruction, ("wrap", "clamp")) == "wrap":
        return code.with_number(Op.AND, value, 31)
    return code.extreme(LESS, value, code.number(32))


def _funnel_shift(code: Names, instruction: Instruction) -> None:
    allow(instruction, ("l", "r", "wrap", "clamp"))
    low, high, count = sources(code, instruction)
    op = Op.SHIFT_LEFT if "l" in instruction.modifiers else Op.SHIFT_RIGHT
    both = code.value(op, code.packed([low, high], 4), _count(code, instruction, count), width=8)
    lower, upper = code.pieces(both, 4, 2)
    code.write(instruction.operands[0], upper if op is Op.SHIFT_LEFT else lower)


def _sign_extended(code: Names, value: Value, count: Value) -> Value:
    """Returns the low `count` bits, with the last of them as a sign."""
    spare = code.value(Op.SUBTRACT, code.number(64), code.extreme(LESS, count, code.number(64)))
    raised = code.value(Op.SHIFT_LEFT, value, spare, width=8)
    return code.value(Op.SHIFT_RIGHT, raised, spare, width=8, signed=True)


def _low_field(code: Names, instruction: Instruction, value: Value, count: Value) -> None:
    width, signed = width_and_sign(instruction)
    if signed:
        result = _sign_extended(code, value, count)
    else:
        result = code.value(Op.AND, value, _low_ones(code, count), width=width)
    code.write(instruction.operands[0], result)


def _extract(code: Names, instruction: Instruction) -> None:
    allow(instruction, ())
    a, *field = sources(code, instruction)
    width, signed = width_and_sign(instruction)
    start, count = (code.extended(each, 1) for each in field)
    _low_field(
        code, instruction, code.value(Op.SHIFT_RIGHT, a, start, width=width, signed=signed), count
    )


def _extend(code: Names, instruction: Instruction) -> None:
    allow(instruction, ("wrap", "clamp"))
    a, count = sources(code, instruction)
    _low_field(code, instruction, a, _count(code, instruction, count))


def _insert(code: Names, instruction: Instruction) -> None:
    allow(instruction, ())
    a, b, *field = sources(code, instruction)
    width, _ = width_and_sign(instruction)
    start, count = (code.extended(each, 1) for each in field)
    mask = code.value(Op.SHIFT_LEFT, _low_ones(code, count), start, width=width)
    placed = code.value(Op.SHIFT_LEFT, a, start, width=width)
    code.write(instruction.operands[0], _merged(code, mask, placed, b, width))


def _mask(code: Names, instruction: Instruction) -> None:
    allow(instruction, ("wrap", "clamp"))
    start, count = (_count(code, instruction, each) for each in sources(code, instruction))
    code.write(instruction.operands[0], code.value(Op.SHIFT_LEFT, _low_ones(code, count), start))


def _find_highest(code: Names, instruction: Instruction) -> None:
    allow(instruction, ("shiftamt",))
    (a,) = sources(code, instruction)
    width, signed = width_and_sign(instruction)
    if signed:
        a = code.value(Op.XOR, a, code.compare(LESS, a, ZERO, width, signed), width=width)
    result = code.value(Op.LEADING_ZEROS, a, width=width)
    if "shiftamt" in instruction.modifiers:
        result = code.select(code.compare(GREATER, a, ZERO, width), result, code.number(-1))
    else:
        result = code.value(Op.SUBTRACT, code.number(8 * width - 1), result)
    code.write(instruction.operands[0], result)


def _permute(code: Names, instruction: Instruction) -> None:
    allow(instruction, _PERMUTATIONS)
    a, b, selectors = sources(code, instruction)
    if mode := chosen(instruction, _PERMUTATIONS, ""):
        table = sum(each << 16 * n for n, each in enumerate(_PERMUTATIONS[mode]))
        place = code.with_number(Op.MULTIPLY, code.with_number(Op.AND, selectors, 3), 16)
        selectors = code.value(Op.SHIFT_RIGHT, code.number(table), place, width=8)
    code.write(instruction.operands[0], code.value(Op.PERMUTE, a, b, selectors))


def _move(code: Names, instruction: Instruction) -> None:
    allow(instruction, ())
    to, source = instruction.operands
    value = code.read_data(source, type_of(instruction))
    parts = code.items(to)
    size = width_and_sign(instruction)[0] // len(parts)
    if len(parts) > 1:
        code.write_all(
            parts, [code.extended(e, size) for e in code.pieces(value, size, len(parts))]
        )
    else:
        code.write(parts[0], value)


LOWERINGS: dict[str, Lowering] = {
    "and": plain(Op.AND),
    "or": plain(Op.OR),
    "xor": plain(Op.XOR),
    "shl": plain(Op.SHIFT_LEFT),
    "shr": plain(Op.SHIFT_RIGHT),
    "popc": plain(Op.COUNT_ONES),
    "clz": plain(Op.LEADING_ZEROS),
    "brev": plain(Op.REVERSE),
    "fns": plain(Op.NTH_ONE),
    **dict.fromkeys(("not", "cnot"), _not),
    "lop3": _lop3,
    "shf": _funnel_shift,
    "bfe": _extract,
    "bfi": _insert,
    "szext": _extend,
    "bmsk": _mask,
    "bfind": _find_highest,
    "prmt": _permute,
    "mov": _move,
}
