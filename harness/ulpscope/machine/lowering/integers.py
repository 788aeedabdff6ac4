"""Integer arithmetic."""

from ulpscope.machine.codes import Op
from ulpscope.machine.lowering.emitter import EQUAL, GREATER, LESS, ZERO, Value
from ulpscope.machine.lowering.forms import Lowering, allow, chosen, lanes_of, type_of, types_of
from ulpscope.machine.lowering.names import Names
from ulpscope.machine.ptx import Identifier, Instruction, size_of

# Declared in every function, under a name that PTX cannot spell.
CARRY = Identifier("the carry flag")


def sources(code: Names, instruction: Instruction) -> list[Value]:
    return [code.read(each, type_of(instruction)) for each in instruction.operands[1:]]


def width_and_sign(instruction: Instruction) -> tuple[int, bool]:
    return size_of(type_of(instruction)), type_of(instruction)[0] == "s"


def saturated(code: Names, value: Value, width: int, signed: bool) -> Value:
    """Clamps a value of 64 bits with a sign to the range of a narrower type."""
    least = -(1 << 8 * width - 1) if signed else 0
    value = code.extreme(GREATER, value, code.number(least), 8, signed=True)
    return code.extreme(LESS, value, code.number(least + (1 << 8 * width) - 1), 8, signed=True)


def _with_carry(code: Names, instruction: Instruction, op: Op, a: Value, b: Value) -> Value:
    """Returns a + b or a - b, with the carry taken in or given out as the instruction says."""
    width = width_and_sign(instruction)[0]
    terms = [b]
    if instruction.opcode.endswith("c"):
        terms.append(code.read(CARRY))
    carry = ZERO
    for term in terms:
        result = code.value(op, a, term, width=width)
        if "cc" in instruction.modifiers:
            wrapped = code.compare(LESS if op is Op.ADD else GREATER, result, a, width)
            carry = code.select(wrapped, code.number(1), carry)
        a = result
    if "cc" in instruction.modifiers:
        code.move(code.destination(CARRY), carry)
    return a


def _sum(code: Names, instruction: Instruction) -> None:
    allow(instruction, ("cc", "sat"))
    op = Op.ADD if instruction.opcode.startswith("add") else Op.SUBTRACT
    a, b = sources(code, instruction)
    if "sat" in instruction.modifiers:
        wide = code.value(op, code.extended(a, 4, True), code.extended(b, 4, True), width=8)
        result = saturated(code, wide, 4, signed=True)
    elif type_of(instruction).endswith("x2"):
        pairs = zip(code.pieces(a, 2, 2), code.pieces(b, 2, 2), strict=True)
        result = code.packed([code.value(op, x, y, width=2) for x, y in pairs], 2)
    else:
        result = _with_carry(code, instruction, op, a, b)
    code.write(instruction.operands[0], result)


def _product(code: Names, instruction: Instruction) -> None:
    allow(instruction, ("lo", "hi", "wide", "cc"))
    width, signed = width_and_sign(instruction)
    part = chosen(instruction, ("lo", "hi", "wide"))
    a, b, *addend = sources(code, instruction)
    if instruction.opcode.endswith("24"):
        a, b = (code.extended(each, 3, signed) for each in (a, b))
        result = code.value(Op.MULTIPLY, a, b, width=8)
        if part == "hi":
            result = code.with_number(Op.SHIFT_RIGHT, result, 16, 8)
    elif part == "wide":
        factor = instruction.operands[2]
        a = code.extended(a, width, signed)
        # The size of an element is the usual factor, and needs no extending.
        if not (isinstance(factor, int) and 0 <= factor < 1 << 15):
            b = code.extended(b, width, signed)
        width *= 2
        result = code.value(Op.MULTIPLY, a, b, width=width)
    else:
        op = Op.MULTIPLY_HIGH if part == "hi" else Op.MULTIPLY
        result = code.value(op, a, b, width=width, signed=signed)
    if addend and part == "wide":
        result = code.value(Op.ADD, result, addend[0], width=width)
    elif addend:
        result = _with_carry(code, instruction, Op.ADD, result, addend[0])
    code.write(instruction.operands[0], result)


def plain(op: Op) -> Lowering:
    """Returns the lowering of an instruction that the engine has as it is."""

    def lower(code: Names, instruction: Instruction) -> None:
        allow(instruction, ())
        width, signed = width_and_sign(instruction)
        result = code.value(op, *sources(code, instruction), width=width, signed=signed)
        code.write(instruction.operands[0], result)

    return lower


def _distance(code: Names, a: Value, b: Value, width: int, signed: bool) -> Value:
    larger, smaller = (code.extreme(side, a, b, width, signed) for side in (GREATER, LESS))
    return code.value(Op.SUBTRACT, larger, smaller, width=width)


def _sign_change(code: Names, instruction: Instruction) -> None:
    allow(instruction, ())
    (a,) = sources(code, instruction)
    width, _ = width_and_sign(instruction)
    if instruction.opcode == "abs":
        code.write(instruction.operands[0], _distance(code, a, ZERO, width, signed=True))
    else:
        code.write(instruction.operands[0], code.value(Op.SUBTRACT, ZERO, a, width=width))


def _sum_of_distance(code: Names, instruction: Instruction) -> None:
    allow(instruction, ())
    a, b, c = sources(code, instruction)
    width, signed = width_and_sign(instruction)
    result = code.value(Op.ADD, _distance(code, a, b, width, signed), c, width=width)
    code.write(instruction.operands[0], result)


def _extreme(code: Names, instruction: Instruction) -> None:
    allow(instruction, ("relu",))
    kind, count = lanes_of(type_of(instruction))
    width = kind.shape.size
    signed = kind.shape.is_signed
    side = LESS if instruction.opcode == "min" else GREATER
    operands = [code.pieces(each, width, count) for each in sources(code, instruction)]
    results = []
    for a, b in zip(*operands, strict=True):
        result = code.extreme(side, a, b, width, signed)
        if "relu" in instruction.modifiers:
            result = code.extreme(GREATER, result, ZERO, width, signed)
        results.append(result)
    code.write(instruction.operands[0], code.packed(results, width))


def _widened_pieces(code: Names, value: Value, size: int, type_name: str) -> list[Value]:
    return [
        code.extended(e, size, type_name[0] == "s") for e in code.pieces(value, size, 4 // size)
    ]


def _dot_product(code: Names, instruction: Instruction) -> None:
    allow(instruction, ("lo", "hi"))
    a, b, total = sources(code, instruction)
    a_type, b_type = types_of(instruction)
    left = _widened_pieces(code, a, 1 if instruction.opcode == "dp4a" else 2, a_type)
    right = _widened_pieces(code, b, 1, b_type)
    if "hi" in instruction.modifiers:
        right = right[2:]
    for x, y in zip(left, right, strict=False):
        total = code.value(Op.ADD, total, code.value(Op.MULTIPLY, x, y))
    code.write(instruction.operands[0], total)


def pack(code: Names, instruction: Instruction) -> None:
    """Lowers cvt.pack: two values, each saturated to a few bits, below what is left of a third."""
    narrow = instruction.modifiers[2]
    allow(instruction, ("pack", "sat", "u2", "s2", "u4", "s4"))
    a, b, *rest = sources(code, instruction)
    bits = int(narrow[1:])
    least = -(1 << bits - 1) if narrow[0] == "s" else 0
    result = rest[0] if rest else ZERO
    for each in (a, b):
        value = code.extreme(GREATER, each, code.number(least), 4, signed=True)
        value = code.extreme(LESS, value, code.number(least + (1 << bits) - 1), 4, signed=True)
        kept = code.with_number(Op.AND, value, (1 << bits) - 1)
        result = code.value(Op.OR, code.with_number(Op.SHIFT_LEFT, result, bits), kept)
    code.write(instruction.operands[0], result)


ORDERS = {
    **dict.fromkeys(("lt", "lo"), LESS),
    **dict.fromkeys(("le", "ls"), LESS | EQUAL),
    **dict.fromkeys(("gt", "hi"), GREATER),
    **dict.fromkeys(("ge", "hs"), GREATER | EQUAL),
    "eq": EQUAL,
    "ne": LESS | GREATER,
}


def _video_lane(code: Names, instruction: Instruction, x: Value, y: Value) -> Value:
    match instruction.opcode[1:-1]:
        case "add":
            return code.value(Op.ADD, x, y, width=8)
        case "sub":
            return code.value(Op.SUBTRACT, x, y, width=8)
        case "absdiff":
            return _distance(code, x, y, 8, signed=True)
        case "min" | "max" as word:
            return code.extreme(LESS if word == "min" else GREATER, x, y, 8, signed=True)
        case "avrg":
            # Halves are rounded away from zero.
            total = code.value(Op.ADD, x, y, width=8)
            total = code.value(
                Op.SUBTRACT, total, code.compare(GREATER, total, ZERO, 8, True), width=8
            )
            return code.value(Op.SHIFT_RIGHT, total, code.number(1), width=8, signed=True)
    holds = code.compare(ORDERS[chosen(instruction, ORDERS)], x, y, 8, signed=True)
    return code.with_number(Op.AND, holds, 1, 8)


def _video(code: Names, instruction: Instruction) -> None:
    """Lowers an operation on two or four packed values, in the forms that select no bytes."""
    allow(instruction, ("sat", "add", *ORDERS))
    a, b, total = sources(code, instruction)
    types = types_of(instruction)
    size = 4 // int(instruction.opcode[-1])
    left, right = (
        _widened_pieces(code, e, size, t) for e, t in zip((a, b), types[-2:], strict=True)
    )
    results = [_video_lane(code, instruction, x, y) for x, y in zip(left, right, strict=True)]
    if "sat" in instruction.modifiers:
        results = [saturated(code, each, size, types[0] == "s32") for each in results]
    if "add" in instruction.modifiers:
        for each in results:
            total = code.value(Op.ADD, total, each)
    else:
        total = code.packed(results, size)
    code.write(instruction.operands[0], total)


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(("add", "addc", "sub", "subc"), _sum),
    **dict.fromkeys(("mul", "mad", "madc", "mul24", "mad24"), _product),
    "div": plain(Op.DIVIDE),
    "rem": plain(Op.REMAINDER),
    **dict.fromkeys(("abs", "neg"), _sign_change),
    "sad": _sum_of_distance,
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("dp4a", "dp2a"), _dot_product),
    **{
        f"v{word}{count}": _video
        for word in ("add", "sub", "absdiff", "min", "max", "avrg", "set")
        for count in (2, 4)
    },
}
