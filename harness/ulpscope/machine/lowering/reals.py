"""Floating-point instructions, and conversions."""

from collections.abc import Callable

from ulpscope.machine.codes import Op, Type
from ulpscope.machine.lowering.emitter import EQUAL, GREATER, LESS, UNORDERED, ZERO, Value
from ulpscope.machine.lowering.forms import (
    Lowering,
    allow,
    chosen,
    is_real,
    lanes_of,
    type_of,
    types_of,
)
from ulpscope.machine.lowering.integers import pack, saturated, sources
from ulpscope.machine.lowering.names import Names
from ulpscope.machine.lowering.unit import Lacking
from ulpscope.machine.ptx import Instruction, size_of

Conversion = Callable[[Names, Instruction, Type, Type, Value], Value]

# These say how a result is rounded, and not what it is.
ROUNDINGS = ("rn", "rz", "rm", "rp", "rna", "ftz", "noftz", "approx", "full", "satfinite")
CLAMPS = ("sat", "relu")
TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
CALCULATIONS = {
    **{name: name for name in "add sub mul div fma neg rcp sqrt rsqrt sin cos tanh".split()},
    "mad": "fma",
    "abs": "fabs",
    "min": "fmin",
    "max": "fmax",
    "ex2": "exp2",
    "lg2": "log2",
}


def _clamped(code: Names, instruction: Instruction, kind: Type, value: Value) -> Value:
    if "sat" in instruction.modifiers:
        return code.real("saturate", kind, value)
    if "relu" in instruction.modifiers:
        return code.select(code.compare_reals(LESS, kind, value, ZERO), ZERO, value)
    return value


def arithmetic(code: Names, instruction: Instruction) -> None:
    allow(instruction, (*ROUNDINGS, *CLAMPS, "NaN"))
    kind, count = lanes_of(type_of(instruction))
    name = CALCULATIONS[instruction.opcode]
    size = kind.shape.size
    if name in ("fmin", "fmax") and len(instruction.operands) > 3:
        raise Lacking("three operands")
    operands = [code.pieces(each, size, count) for each in sources(code, instruction)]
    results = []
    for values in zip(*operands, strict=True):
        result = code.real(name, kind, *values)
        if "NaN" in instruction.modifiers:
            unordered = code.compare_reals(UNORDERED, kind, *values)
            result = code.select(unordered, code.real("add", kind, *values), result)
        results.append(_clamped(code, instruction, kind, result))
    code.write(instruction.operands[0], code.packed(results, size))


def _copy_sign(code: Names, instruction: Instruction) -> None:
    allow(instruction, ())
    sign, size = sources(code, instruction)
    kind, _ = lanes_of(type_of(instruction))
    code.write(instruction.operands[0], code.real("copysign", kind, size, sign))


def _test(code: Names, instruction: Instruction) -> None:
    (a,) = sources(code, instruction)
    kind, _ = lanes_of(type_of(instruction))
    least = 1 << kind.shape.precision - 1
    size = code.real("fabs", kind, a)

    def beside(wanted: int, bits: int) -> Value:
        return code.compare_reals(wanted, kind, size, code.number(bits))

    infinity = (1 << 8 * kind.shape.size - 1) - least
    tests = {
        "finite": (LESS, None),
        "infinite": (EQUAL, None),
        "number": (LESS | EQUAL, None),
        "notanumber": (UNORDERED, None),
        "normal": (LESS, False),
        "subnormal": (LESS, True),
    }
    wanted, subnormal = tests[chosen(instruction, tests)]
    result = beside(wanted, infinity)
    if subnormal is not None:
        # PTX counts zero as normal.
        tiny = code.value(Op.AND, beside(LESS, least), beside(GREATER, 0), width=1)
        result = code.value(Op.AND, result, tiny if subnormal else code.opposite(tiny), width=1)
    code.write(instruction.operands[0], result)


def _between_integers(
    code: Names, instruction: Instruction, to: Type, source: Type, a: Value
) -> Value:
    if "sat" in instruction.modifiers:
        a = code.extended(a, source.shape.size, source.shape.is_signed)
        if source is Type.U64 and to is not Type.U64:
            a = code.extreme(LESS, a, code.number((1 << 63) - 1), 8)
        if to.shape.size < 8:
            return saturated(code, a, to.shape.size, to.shape.is_signed)
        return code.extreme(GREATER, a, ZERO, 8, source.shape.is_signed) if to is Type.U64 else a
    narrower = source if source.shape.size < to.shape.size else to
    return code.extended(a, narrower.shape.size, narrower.shape.is_signed)


def _converted(code: Names, instruction: Instruction, to: Type, source: Type, a: Value) -> Value:
    name = TO_WHOLE.get(chosen(instruction, TO_WHOLE, ""), "identity")
    if to.shape.precision:
        return _clamped(code, instruction, to, code.calculate(name, to, (a, source)))
    # In the user's own code this is a cast, which C leaves undefined outside the type's range.
    if name == "trunc" and not code.in_library:
        return code.calculate("identity", to, (a, source))
    return code.calculate("clamped", to, (code.real(name, source, a), source))


def convert(code: Names, instruction: Instruction, each_value: Conversion = _converted) -> None:
    """`each_value` converts a value that has a real on either side."""
    if "pack" in instruction.modifiers:
        pack(code, instruction)
        return
    allow(instruction, (*ROUNDINGS, *CLAMPS, *TO_WHOLE))
    (to, _), (source, count) = map(lanes_of, types_of(instruction))
    # Of two operands, the first goes to the upper half.
    operands = reversed(sources(code, instruction))
    values = [piece for each in operands for piece in code.pieces(each, source.shape.size, count)]
    if not to.shape.precision and not source.shape.precision:
        each_value = _between_integers
    results = [each_value(code, instruction, to, source, each) for each in values]
    if len(results) * to.shape.size != size_of(types_of(instruction)[0]):
        raise Lacking("its form is not known")
    code.write(instruction.operands[0], code.packed(results, to.shape.size))


def is_arithmetic(instruction: Instruction) -> bool:
    types = types_of(instruction)
    return instruction.opcode in CALCULATIONS and bool(types) and is_real(types[-1])


LOWERINGS: dict[str, Lowering] = {"copysign": _copy_sign, "testp": _test, "cvt": convert}
