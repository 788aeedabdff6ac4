"""Conversions as an H100 does them."""

from ulpscope.machine.codes import Op, Operation, Type
from ulpscope.machine.lowering.emitter import LESS, Value
from ulpscope.machine.lowering.forms import chosen, types_of
from ulpscope.machine.lowering.hardware import clamped, form_of, sign_bit
from ulpscope.machine.lowering.names import Names
from ulpscope.machine.lowering.reals import TO_WHOLE
from ulpscope.machine.ptx import Instruction

_INFINITY = 0x7F800000
_TF32_STEP = 1 << 13


def converted(code: Names, instruction: Instruction, to: Type, source: Type, a: Value) -> Value:
    """Converts one value, with a real on at least one side."""
    form = form_of(instruction, to, source)
    if not to.shape.precision:
        return code.operate(Operation.TO_INTEGER, form, a)
    if types_of(instruction)[0] == "tf32":
        return _to_tf32(code, instruction, a)
    if not source.shape.precision:
        result = code.operate(Operation.FROM_INTEGER, form, a)
    elif chosen(instruction, TO_WHOLE, ""):
        result = code.operate(Operation.ROUND, form, a)
    elif to is source and to.shape.size > 2 and not form.flushes:
        result = a
    elif (source, to) == (Type.BF16, Type.F32) and not form.flushes:
        result = code.with_number(Op.SHIFT_LEFT, a, 16)
    else:
        result = code.operate(Operation.CONVERT, form, a)
    return clamped(code, instruction, to, result)


def _to_tf32(code: Names, instruction: Instruction, a: Value) -> Value:
    form = form_of(instruction, Type.F32, Type.F32)
    result = code.operate(Operation.TO_TF32, form, a)
    if "satfinite" in instruction.modifiers:
        # This takes a step down from a NaN too.
        size = code.with_number(Op.AND, result, sign_bit(Type.F32) - 1)
        is_finite = code.compare(LESS, size, code.number(_INFINITY))
        result = code.select(is_finite, result, code.with_number(Op.ADD, result, -_TF32_STEP))
    if "relu" in instruction.modifiers:
        result = code.operate(Operation.RELU, form, result)
    return result
