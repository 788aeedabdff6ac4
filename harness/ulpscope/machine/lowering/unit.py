"""What the functions of one image share while they are lowered."""

import struct
from collections.abc import Iterable
from typing import Protocol

from ulpscope.machine.codes import Mark, Type
from ulpscope.machine.image import Data, Origin, RoundedConstant
from ulpscope.machine.listing import Listing, variable_name
from ulpscope.machine.ptx import (
    Declaration,
    MemoryOperand,
    Operand,
    OperandGroup,
    RealImmediate,
    size_of,
)
from ulpscope.machine.records import CONSTANTS_REGION, FIRST_FREE_REGION, marked
from ulpscope.numbers.formats import NATIVE_FORMATS
from ulpscope.numbers.functions.constants import Meaning

DYNAMIC_SHARED = "dynamic shared memory"


class Lacking(Exception):
    """The machine has nothing for this. It is an error only if the run comes to it."""


class Constants(Protocol):
    def meanings(self, size: int, bits: int, origin: Origin | None) -> list[Meaning]:
        """Returns what a float or double with these bits may stand for."""


def converted(real: RealImmediate | int, size: int) -> int:
    """Returns the bits of an immediate as a float or a double."""
    if isinstance(real, RealImmediate) and real.size == size:
        return real.bits
    if isinstance(real, RealImmediate):
        (real,) = struct.unpack(">f" if real.size == 4 else ">d", real.bits.to_bytes(real.size))
    try:
        return int.from_bytes(struct.pack(">f" if size == 4 else ">d", real))
    except OverflowError:
        raise Lacking("a constant is too large for its type") from None


class Unit:
    """Owns the constants, lists, variables and lines of an image, and numbers its functions.

    With no `constants`, each constant is the bits that it has.
    """

    def __init__(self, listing: Listing, constants: Constants | None) -> None:
        self.listing = listing
        self._constants = constants
        self.pool = Data("constants", CONSTANTS_REGION, "const", 0)
        self.data: dict[str, Data] = {}
        self.functions: dict[str, int] = {}
        self.sites: dict[Origin, int] = {("", 0): 0}
        self.lists: list[int] = []
        self.messages: list[str] = []
        self.doubtful: dict[int, None] = {}
        self.unread: list[str] = []
        self.has_ordered_atomics = False
        self._pooled: dict[object, int] = {}
        self.constant(0)

    def site(self, origin: Origin | None) -> int:
        return self.sites.setdefault(origin, len(self.sites)) if origin else 0

    def add_list(self, words: Iterable[int]) -> int:
        start = len(self.lists)
        self.lists += words
        return start

    def constant(
        self, bits: int, tag: int = 0, size: int = 8, meaning: Meaning | None = None
    ) -> int:
        """Returns the operand for a constant. Its first `size` bytes have `tag`, or `meaning`."""
        bits %= 1 << 64
        key = (bits, tag, size, meaning)
        pool = self.pool
        if key not in self._pooled:
            self._pooled[key] = pool.size // 8 * 2 + 1
            if tag:
                pool.marks.append((pool.size, size, tag))
            if meaning is not None:
                pool.literals.append(
                    RoundedConstant(pool.size, Type.of(NATIVE_FORMATS[size]), meaning)
                )
            pool.initial += bits.to_bytes(8, "little")
            pool.size += 8
        return self._pooled[key]

    def real_constant(self, bits: int, size: int, origin: Origin | None) -> int:
        """Returns the operand for bits that are, or may be, a float or a double."""
        if self._constants is None:
            return self.constant(bits)
        meanings = self._constants.meanings(size, bits, origin)
        if meanings == [NATIVE_FORMATS[size].value(bits)]:
            return self.constant(bits)
        if len(meanings) == 1:
            return self.constant(bits, 0, size, meanings[0])
        if meanings:
            self.doubtful[self.site(origin)] = None
        return self.constant(bits, marked(Mark.COMPILED, self.site(origin)), size)

    def function_address(self, name: str) -> int:
        return self.functions.setdefault(name, len(self.functions)) + 1

    def address_of(self, name: str) -> int:
        module = self.listing.module
        if name in module.functions:
            return self.function_address(name)
        if name not in module.variables:
            raise Lacking(f"`{name}` is not declared")
        return self.variable(module.variables[name]).address

    def variable(self, declared: Declaration) -> Data:
        """Returns a variable's memory, which is the same for every extern __shared__ array."""
        is_dynamic = declared.space == "shared" and declared.is_extern
        key = DYNAMIC_SHARED if is_dynamic else declared.name
        if key not in self.data:
            number = FIRST_FREE_REGION + len(self.data)
            data = Data(variable_name(declared.name), number, declared.space, declared.size)
            data.is_dynamic = is_dynamic
            self.data[key] = data
            for each in declared.initial:
                data.initial += self._initial(each, declared.type)
            self._find_literals(data)
        return self.data[key]

    def _initial(self, value: Operand, type_name: str) -> bytes:
        size = size_of(type_name)
        match value:
            case MemoryOperand(base=str(base), offset=offset):
                bits = self.address_of(base) + offset
            case OperandGroup(items=(int(mask), MemoryOperand(base=str(base), offset=offset))):
                bits = (self.address_of(base) + offset) >> (mask.bit_length() - 1) // 8 * 8
            case RealImmediate() | int() if type_name in ("f32", "f64"):
                bits = converted(value, size)
            case int():
                bits = value
            case _:
                raise Lacking("an initial value is of a kind that is not known")
        return (bits % (1 << 8 * size)).to_bytes(size, "little")

    def _find_literals(self, data: Data) -> None:
        """Looks for known constants in a variable's bytes, as PTX does not say which are floats."""
        if not data.initial or self._constants is None:
            return
        data.marks.append((0, len(data.initial), marked(Mark.COMPILED)))
        padded = bytes(data.initial).ljust(data.size, b"\0")
        for size, fmt in NATIVE_FORMATS.items():
            for offset in range(0, min(len(data.initial), data.size - size + 1), size):
                bits = int.from_bytes(padded[offset : offset + size], "little")
                if len(meanings := self._constants.meanings(size, bits, None)) == 1:
                    data.literals.append(RoundedConstant(offset, Type.of(fmt), meanings[0]))
