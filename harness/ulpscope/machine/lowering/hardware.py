"""Floating-point instructions as an H100 does them, once ptxas has had its way."""

from collections.abc import Sequence
from dataclasses import replace

from ulpscope.machine.assembly import Choices, Fusion
from ulpscope.machine.codes import Op, Operation, Rounding, Type
from ulpscope.machine.lowering import choices
from ulpscope.machine.lowering.emitter import GREATER, LESS, UNORDERED, ZERO, Form, Value
from ulpscope.machine.lowering.forms import allow, chosen, lanes_of, type_of
from ulpscope.machine.lowering.integers import sources
from ulpscope.machine.lowering.names import Names
from ulpscope.machine.lowering.reals import CALCULATIONS, CLAMPS, ROUNDINGS
from ulpscope.machine.lowering.unit import Lacking
from ulpscope.machine.ptx import Instruction, RealImmediate
from ulpscope.numbers.formats import DOUBLE, FLOAT

MODES = {
    **dict.fromkeys(("rn", "rni"), Rounding.NEAREST),
    **dict.fromkeys(("rz", "rzi"), Rounding.ZERO),
    **dict.fromkeys(("rm", "rmi"), Rounding.DOWN),
    **dict.fromkeys(("rp", "rpi"), Rounding.UP),
    "rna": Rounding.AWAY,
}
Factors = tuple[Value, Value]
_ZERO, _MINUS_ZERO = RealImmediate(0, 4), RealImmediate(1 << 31, 4)


def form_of(instruction: Instruction, kind: Type, source: Type) -> Form:
    rounding = MODES[chosen(instruction, MODES, "rn")]
    return Form(kind, source, rounding, "ftz" in instruction.modifiers)


def sign_bit(kind: Type) -> int:
    return 1 << 8 * kind.shape.size - 1


def clamped(code: Names, instruction: Instruction, kind: Type, value: Value) -> Value:
    form = Form(kind, kind)
    if "sat" in instruction.modifiers:
        value = code.operate(Operation.SATURATE, form, value)
    if "relu" in instruction.modifiers:
        value = code.operate(Operation.RELU, form, value)
    # Conversions to the 8-bit types saturate of themselves.
    if "satfinite" in instruction.modifiers and kind.shape.size > 1:
        value = code.operate(Operation.FINITE, form, value)
    return value


class Hardware:
    """Lowers the arithmetic of one function, and owns the registers that keep operands for later.

    `number` is that of the instruction that is being lowered.
    """

    def __init__(self, code: Names, made: Choices) -> None:
        self.number = 0
        self._code = code
        self._choices = made
        wanted = (*(each.product for each in made.fusions.values()), *made.inverted.values())
        self._kept = {each.number: (code.new_register(), code.new_register()) for each in wanted}

    def select(self, code: Names, instruction: Instruction) -> None:
        if self.number in self._choices.zeroed:
            operands = (_ZERO if e == _MINUS_ZERO else e for e in instruction.operands)
            instruction = replace(instruction, operands=tuple(operands))
        choices.LOWERINGS["selp"](code, instruction)

    def arithmetic(self, code: Names, instruction: Instruction) -> None:
        allow(instruction, (*ROUNDINGS, *CLAMPS, "NaN", "xorsign", "abs"))
        kind, count = lanes_of(type_of(instruction))
        size = kind.shape.size
        form = form_of(instruction, kind, kind)
        opcode = instruction.opcode
        operands = sources(code, instruction)
        if opcode in ("rcp", "div") and self._ends_in_product(instruction, form):
            opcode = "mul"
            operands = list(self._quotient_factors(instruction, form, operands))
        if self.number in self._kept:
            for register, factor in zip(self._kept[self.number], operands, strict=False):
                code.move(register, factor)
        if fusion := self._choices.fusions.get(self.number):
            opcode, operands = self._fused(opcode, fusion, form, count, operands)
        lanes = zip(*(code.pieces(each, size, count) for each in operands), strict=True)
        results = [
            clamped(code, instruction, kind, self._lane(opcode, instruction, form, values))
            for values in lanes
        ]
        code.write(instruction.operands[0], code.packed(results, size))

    def _lane(
        self, opcode: str, instruction: Instruction, form: Form, values: Sequence[Value]
    ) -> Value:
        code = self._code
        if opcode == "scaled":
            return code.operate(Operation.MUL_SCALED, form, *values)
        if opcode in ("min", "max"):
            return self._extreme(instruction, form, values)
        if opcode in ("neg", "abs"):
            return self._sign_change(opcode, form, values[0])
        if opcode == "rsqrt" and form.type is Type.F64 and not form.flushes:
            return code.operate(Operation.REFINED_RSQRT, form, *values)
        if "approx" in instruction.modifiers and opcode != "mul":
            return self._approximate(opcode, form, values[0])
        if opcode == "rcp":
            return code.operate(Operation.DIV, form, self._real(1, form), *values)
        return code.operate(Operation[CALCULATIONS[opcode].upper()], form, *values)

    def _real(self, value: float, form: Form) -> Value:
        fmt = DOUBLE if form.type is Type.F64 else FLOAT
        return self._code.number(int(fmt.dtype.type(value).view(f"u{fmt.storage_bytes}")))

    def _approximate(self, opcode: str, form: Form, value: Value) -> Value:
        if self.number not in self._choices.folded:
            form = replace(form, rounding=Rounding.APPROXIMATE)
        if inner := self._choices.inverted.get(self.number):
            value = self._kept[inner.number][0]
            if inner.opcode == "rcp":
                return value
            return self._code.operate(
                Operation.APPROXIMATE_EX2, form, self._negated(form, 1, value)
            )
        return self._code.operate(Operation[f"APPROXIMATE_{opcode.upper()}"], form, value)

    @staticmethod
    def _ends_in_product(instruction: Instruction, form: Form) -> bool:
        is_rough = bool(chosen(instruction, ("approx", "full"), ""))
        return is_rough and (instruction.opcode == "div" or not form.flushes)

    def _quotient_factors(
        self, instruction: Instruction, form: Form, operands: Sequence[Value]
    ) -> Factors:
        """A quotient is a product with the reciprocal, once both sides are scaled into range."""
        code = self._code
        top, bottom = [self._real(1, form), *operands][-2:]
        scalings = [] if form.flushes else [(LESS, 2.0**-126, 2.0**24)]
        if instruction.opcode == "rcp" or "full" in instruction.modifiers:
            scalings.append((GREATER, 2.0**126, 0.25))
        for side, limit, factor in scalings:
            size = code.with_number(Op.AND, bottom, sign_bit(form.type) - 1)
            is_beyond = code.compare_reals(side, form.type, size, self._real(limit, form))
            scale = code.select(is_beyond, self._real(factor, form), self._real(1, form))
            top, bottom = (code.operate(Operation.MUL, form, e, scale) for e in (top, bottom))
        return top, self._approximate("rcp", form, bottom)

    def _fused(
        self, opcode: str, fusion: Fusion, form: Form, count: int, operands: Sequence[Value]
    ) -> tuple[str, list[Value]]:
        """The operation of three operands that ptxas has made of a product and its user."""
        first, second = self._kept[fusion.product.number]
        other = operands[1 - fusion.place]
        if fusion.is_negated != (opcode == "sub" and fusion.place == 1):
            first = self._negated(form, count, first)
        if opcode == "sub" and fusion.place == 0:
            other = self._negated(form, count, other)
        return "scaled" if opcode == "mul" else "fma", [first, second, other]

    def _negated(self, form: Form, count: int, value: Value) -> Value:
        code = self._code
        size = form.type.shape.size
        lanes = code.pieces(value, size, count)
        return code.packed([code.operate(Operation.NEG, form, each) for each in lanes], size)

    def _sign_change(self, opcode: str, form: Form, value: Value) -> Value:
        """By itself it is an addition of -0, which flushes and gives the usual NaN."""
        code = self._code
        sign = sign_bit(form.type)
        if self.number in self._choices.absorbed and form.type is not Type.F64:
            op, mask = (Op.XOR, sign) if opcode == "neg" else (Op.AND, sign - 1)
            return code.with_number(op, value, mask)
        changed = code.operate(Operation[CALCULATIONS[opcode].upper()], form, value)
        return code.operate(Operation.ADD, form, changed, code.number(sign))

    def _extreme(self, instruction: Instruction, form: Form, values: Sequence[Value]) -> Value:
        code = self._code
        if len(values) != 2:
            raise Lacking("three operands")
        sign = sign_bit(form.type)
        operation = Operation[CALCULATIONS[instruction.opcode].upper()]
        if "xorsign" in instruction.modifiers:
            sizes = (code.with_number(Op.AND, each, sign - 1) for each in values)
            size = code.operate(operation, form, *sizes)
            signs = code.with_number(Op.AND, code.value(Op.XOR, *values), sign)
            is_nan = code.compare_reals(UNORDERED, form.type, size, ZERO)
            result = code.select(is_nan, size, code.value(Op.OR, size, signs))
        else:
            result = code.operate(operation, form, *values)
        if "NaN" in instruction.modifiers:
            has_nan = code.compare_reals(UNORDERED, form.type, *values)
            result = code.select(has_nan, code.number(sign - 1), result)
        return result
