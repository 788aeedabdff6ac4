"""What the names in a function mean: its registers, its frame and its labels."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from ulpscope.machine.codes import Mark, Op, Special
from ulpscope.machine.image import Origin
from ulpscope.machine.lowering.emitter import SINK, Emitted, Emitter, Value
from ulpscope.machine.lowering.unit import Lacking, Unit, converted
from ulpscope.machine.ptx import (
    Declaration,
    Identifier,
    Label,
    MemoryOperand,
    Operand,
    OperandGroup,
    RealImmediate,
    size_of,
)
from ulpscope.machine.records import marked
from ulpscope.numbers.storage import aligned

_NUMBERED = re.compile(r"(.*?)(\d+)")
# What cooperative groups use for tiles that are wider than a warp.
_RESERVED_SHARED = Declaration("the reserved shared memory", "shared", "b8", 1024)
# The bits of the least normal float. A smaller whole number is hardly a float in disguise.
_LEAST_FLOAT = 1 << 23
_ROUND = 1 << 12


@dataclass
class Register:
    """`stretch` is the run of code without labels in which it was first written.

    One that `is_constant` is never written: its `value` is a constant's operand.
    """

    value: Value
    size: int
    stretch: int | None = None
    is_constant: bool = False


@dataclass(frozen=True)
class Slot:
    """A variable or a parameter in the frame."""

    offset: int
    size: int


@dataclass
class BranchTarget:
    label: Label
    place: int = -1
    branches: list[Emitted] = field(default_factory=list)


Referent = Register | Slot | BranchTarget | Declaration


class Names(Emitter):
    """Owns the scopes of one function. Registers in `maybe_unset` may be read too soon."""

    def __init__(self, unit: Unit, code: list[Emitted]) -> None:
        super().__init__(unit, code)
        self._scopes: list[dict[str, Referent]] = [{}]
        self.frame_top = self.frame_bytes = self.stretch = 0
        self.stack: Slot | None = None
        self.maybe_unset: dict[Value, Origin | None] = {}
        self.in_library = True

    @contextmanager
    def scope(self) -> Iterator[None]:
        top = self.frame_top
        self._scopes.append({})
        yield
        self._scopes.pop()
        self.frame_top = top

    def declare(self, declared: Declaration | Label) -> None:
        meaning: Referent
        if isinstance(declared, Label):
            meaning = BranchTarget(declared)
        elif declared.space in ("param", "local"):
            offset = aligned(self.frame_top, declared.align or size_of(declared.type))
            meaning = Slot(offset, declared.size)
            self.frame_top = offset + declared.size
            self.frame_bytes = max(self.frame_bytes, self.frame_top)
        elif declared.space == "reg" and not declared.numbered:
            meaning = Register(self.new_register(), declared.size)
        else:
            meaning = declared
        self._scopes[-1][declared.name] = meaning

    def meaning(self, name: str) -> Referent | None:
        numbered = _NUMBERED.fullmatch(name)
        for scope in reversed(self._scopes):
            found = scope.get(name)
            if found is not None and not (isinstance(found, Declaration) and found.numbered):
                return found
            family = scope.get(numbered[1]) if numbered else None
            if numbered and isinstance(family, Declaration) and int(numbered[2]) < family.numbered:
                scope[name] = Register(self.new_register(), family.size)
                return scope[name]
        return None

    def slot(self, operand: Operand) -> Slot:
        found = self.meaning(operand.text) if isinstance(operand, Identifier) else None
        if not isinstance(found, Slot):
            raise Lacking("an argument is no parameter")
        return found

    def label(self, name: str) -> BranchTarget:
        found = self.meaning(name)
        if not isinstance(found, BranchTarget):
            raise Lacking(f"`{name}` is no label")
        return found

    # Reading

    def read(self, operand: Operand, type_name: str = "b32") -> Value:
        size = size_of(type_name)
        match operand:
            case Identifier(text=text, negated=negated):
                value = self._named(text)
                return self.opposite(value) if negated else value
            case RealImmediate() | int() if type_name in ("f32", "f64", "tf32"):
                return self._real(converted(operand, size), size)
            case RealImmediate() if operand.size == size:
                return self._real(operand.bits, size)
            case int() if type_name == "pred":
                return self.number(-1 if operand else 0)
            case int():
                return self.number(operand)
            case OperandGroup(kind="{", items=items) if items and size % len(items) == 0:
                part = f"b{8 * size // len(items)}"
                return self.packed([self.read(each, part) for each in items], size_of(part))
            case OperandGroup(kind="+", items=(Identifier(text=text), int(offset))):
                return self.with_number(Op.ADD, self._named(text), offset, 8)
        raise Lacking("an operand is of a kind that is not known")

    def read_data(self, operand: Operand, type_name: str) -> Value:
        """Reads what is only moved, where the compiler may write a float as a whole number."""
        size = size_of(type_name)
        if isinstance(operand, int) and type_name[0] in "bu" and size in (4, 8):
            bits = operand % (1 << 8 * size)
            is_large = bits >= _LEAST_FLOAT << 8 * (size - 4) and abs(operand) >= _LEAST_FLOAT
            # A round number is far more often a size or a mask than a rounded float.
            if is_large and bits % _ROUND:
                return self._real(bits, size)
        return self.read(operand, type_name)

    def _real(self, bits: int, size: int) -> Value:
        return self.unit.real_constant(bits, size, None if self.in_library else self.origin)

    def _named(self, name: str) -> Value:
        match self.meaning(name):
            case Register(size=size) if size > 8:
                raise Lacking("a register is wider than 64 bits")
            case Register() as register:
                if register.stretch != self.stretch and not register.is_constant:
                    self.maybe_unset.setdefault(register.value, self.origin)
                return register.value
            case Slot(offset=offset):
                return self.value(Op.FRAME_ADDRESS, b=offset)
            case Declaration() as variable:
                return self.number(self.unit.variable(variable).address)
        if name.startswith("%"):
            return self._special(name)
        return self.number(self.unit.address_of(name))

    def _special(self, name: str) -> Value:
        word = name[1:].replace(".", "_")
        if word.upper() in Special.__members__:
            return self.special(Special[word.upper()])
        if word.startswith("lanemask_"):
            own = self.value(Op.SHIFT_LEFT, self.number(1), self.special(Special.LANEID))
            below = self.with_number(Op.ADD, own, -1)
            up_to = self.value(Op.OR, own, below)
            masks = {"eq": own, "lt": below, "le": up_to, "ge": below, "gt": up_to}
            order = word[-2:]
            return self.with_number(Op.XOR, masks[order], -1 if order in ("ge", "gt") else 0)
        if word.startswith("reserved_smem_offset"):
            return self.number(self.unit.variable(_RESERVED_SHARED).address)
        if re.fullmatch(r"clock\w*|globaltimer\w*|n?smid|nwarpid|gridid|envreg\d+|pm\d\w*", word):
            return self.unit.constant(0, marked(Mark.UNKNOWN, self.unit.site(self.origin)))
        raise Lacking(f"the register {name}")

    def items(self, operand: Operand) -> Sequence[Operand]:
        """Returns the items of a vector, or else the operand alone."""
        return (
            operand.items
            if isinstance(operand, OperandGroup) and operand.kind == "{"
            else [operand]
        )

    def address(self, operand: Operand) -> tuple[Value, int]:
        """Returns an address as a base and an offset."""
        if not isinstance(operand, MemoryOperand):
            raise Lacking("an address is of a kind that is not known")
        if operand.base is None:
            return self.number(operand.offset), 0
        base = self._named(operand.base)
        found = self.meaning(operand.base)
        if isinstance(found, Register) and found.size < 8:
            # A shared address wraps at 32 bits.
            return self.extended(self.with_number(Op.ADD, base, operand.offset), 4), 0
        return base, operand.offset

    def in_frame(self, operand: Operand, size: int) -> int | None:
        """Returns the offset in the frame of an address that is known to lie in it."""
        if not isinstance(operand, MemoryOperand) or operand.base is None:
            return None
        slot = self.stack if operand.base in ("%SP", "%SPL") else self.meaning(operand.base)
        if isinstance(slot, Slot) and 0 <= operand.offset <= slot.size - size:
            return slot.offset + operand.offset
        return None

    # Writing

    def destination(self, operand: Operand) -> Value:
        if operand == Identifier("_"):
            return SINK
        found = self.meaning(operand.text) if isinstance(operand, Identifier) else None
        if not isinstance(found, Register) or found.size > 8:
            raise Lacking("a result goes to no register of up to 64 bits")
        if found.stretch is None:
            found.stretch = self.stretch
        return found.value

    def write(self, operand: Operand, value: Value) -> None:
        """Writes an instruction's one result, which must be the last thing that it does."""
        self.finish(self.destination(operand), value)

    def write_all(self, operands: Sequence[Operand], values: Sequence[Value]) -> None:
        if len(operands) != len(values):
            raise Lacking("a vector has another length than its instruction")
        if len(values) == 1:
            self.write(operands[0], values[0])
            return
        for operand, value in zip(operands, values, strict=True):
            self.move(self.destination(operand), value)
