"""What PTX text says: its variables, functions and instructions."""

from collections.abc import Mapping
from dataclasses import dataclass

from ulpscope.numbers.formats import ALL_FORMATS


class PtxError(Exception):
    """The text is not PTX that the parser knows."""


@dataclass(frozen=True)
class Identifier:
    """A register, a variable, a function or a label. A predicate may be `negated`."""

    text: str
    negated: bool = False


@dataclass(frozen=True)
class RealImmediate:
    """A floating-point immediate of 4 or 8 bytes."""

    bits: int
    size: int


@dataclass(frozen=True)
class MemoryOperand:
    """[base + offset]. A texture's has its coordinates as `more`."""

    base: str | None
    offset: int = 0
    more: tuple["Operand", ...] = ()


@dataclass(frozen=True)
class OperandGroup:
    """A vector {a, b}, a list (a, b), or two results a|b, by its first character."""

    kind: str
    items: tuple["Operand", ...]


Operand = int | Identifier | RealImmediate | MemoryOperand | OperandGroup


@dataclass(frozen=True)
class Instruction:
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]
    guard: Identifier | None = None

    def __str__(self) -> str:
        return ".".join((self.opcode, *self.modifiers))


@dataclass(frozen=True)
class Label:
    """The label of a jump table has its `targets`."""

    name: str
    targets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Location:
    file: int
    line: int


@dataclass(frozen=True)
class Declaration:
    """`count` is 0 for an array of unknown length. Registers r<4> are `numbered` r0 to r3."""

    name: str
    space: str
    type: str
    count: int = 1
    align: int = 0
    numbered: int = 0
    initial: tuple[Operand, ...] = ()
    is_extern: bool = False

    @property
    def size(self) -> int:
        return self.count * size_of(self.type)


@dataclass(frozen=True)
class Scope:
    statements: tuple["Statement", ...]


Statement = Instruction | Label | Location | Declaration | Scope


@dataclass(frozen=True)
class Procedure:
    """Its `body` stays text until it is needed. One that is only declared has none."""

    name: str
    is_kernel: bool
    results: tuple[Declaration, ...]
    parameters: tuple[Declaration, ...]
    body: str | None


@dataclass(frozen=True)
class Module:
    """`sections` holds the text of the debugging tables. `target` is an architecture."""

    functions: Mapping[str, Procedure]
    variables: Mapping[str, Declaration]
    files: Mapping[int, str]
    sections: Mapping[str, str]
    target: str = ""

    def named_by(self, label: str) -> str:
        """Returns the symbol whose address the variable `label` holds."""
        first = self.variables[label].initial[0]
        if not (isinstance(first, MemoryOperand) and first.base):
            raise PtxError(f"{label} holds no address")
        return first.base


SIZES = {
    "pred": 1,
    **{f"{kind}{bits}": bits // 8 for kind in "bus" for bits in (8, 16, 32, 64)},
    **{fmt.ptx_name: fmt.storage_bytes for fmt in ALL_FORMATS if fmt.on_device},
    **{
        f"{fmt.ptx_name}x2": 2 * fmt.storage_bytes
        for fmt in ALL_FORMATS
        if fmt.on_device and fmt.storage_bytes <= 4
    },
    **dict.fromkeys(("tf32", "u16x2", "s16x2"), 4),
    "b128": 16,
}


def size_of(type_name: str) -> int:
    return SIZES[type_name]
