"""Loads, stores, atomics and texture fetches. Every state space shares one range of addresses."""

import re
from typing import NamedTuple

from ulpscope.machine.codes import Access, Op, Type
from ulpscope.machine.lowering.choices import alone
from ulpscope.machine.lowering.emitter import EQUAL, GREATER, LESS, ZERO, Value
from ulpscope.machine.lowering.forms import (
    Lowering,
    allow,
    both_results,
    chosen,
    lanes_of,
    type_of,
    types_of,
)
from ulpscope.machine.lowering.names import Names
from ulpscope.machine.lowering.unit import Lacking
from ulpscope.machine.ptx import Instruction, MemoryOperand, Operand, size_of
from ulpscope.machine.records import REGION_BIT, STACK_REGION

_ORDERED = ("acquire", "release", "acq_rel", "sc")
_VOLATILE = ("volatile", "relaxed", "mmio", *_ORDERED)
# State spaces, scopes and hints to the caches change no value.
_IGNORED = re.compile(
    r"(param|local|shared|const|global)(::\w+)?|v[248]|c[agsv]|lu|w[bt]|nc|weak|L[12]::\w+"
    r"|cta|cluster|gpu|sys|noftz"
)
_BITWISE = {"and": Op.AND, "or": Op.OR, "xor": Op.XOR}
_UPDATES = ("add", "inc", "dec", "min", "max", "exch", "cas", *_BITWISE)


def allow_for_memory(instruction: Instruction, known: tuple[str, ...]) -> None:
    allow(instruction, (*known, *filter(_IGNORED.fullmatch, instruction.modifiers)))


def _width(instruction: Instruction) -> int:
    if (width := size_of(type_of(instruction))) > 8:
        raise Lacking("a value is wider than 64 bits")
    return width


def _access(code: Names, instruction: Instruction, base: Value) -> Access:
    """Lanes take turns at a volatile access, as code from before shuffles expects."""
    allow_for_memory(instruction, _VOLATILE)
    if not chosen(instruction, _VOLATILE, ""):
        return Access.PLAIN
    if chosen(instruction, _ORDERED, ""):
        code.emit(Op.FENCE)
    code.emit(Op.TAKE_TURN, base)
    return Access.VOLATILE


class _Location(NamedTuple):
    """Where a load or a store goes. An offset in the frame needs no base."""

    in_frame: bool
    base: Value
    offset: int
    access: Access


def _place(code: Names, instruction: Instruction, address: Operand, size: int) -> _Location:
    offset = code.in_frame(address, size)
    if offset is not None:
        return _Location(True, ZERO, offset, Access.PLAIN)
    base, offset = code.address(address)
    return _Location(False, base, offset, _access(code, instruction, base))


def _load(code: Names, instruction: Instruction) -> None:
    results = code.items(instruction.operands[0])
    width = _width(instruction)
    signed = type_of(instruction)[0] == "s"
    place = _place(code, instruction, instruction.operands[1], width * len(results))
    op = Op.LOAD_FRAME if place.in_frame else Op.LOAD
    values = [
        code.value(
            op, place.base, place.offset + n * width, width=width, signed=signed, mode=place.access
        )
        for n in range(len(results))
    ]
    code.write_all(results, values)


def _store(code: Names, instruction: Instruction) -> None:
    width = _width(instruction)
    operands = code.items(instruction.operands[1])
    if not chosen(instruction, ("v2", "v4", "v8"), ""):
        operands = instruction.operands[1:2]
    values = [code.read_data(each, type_of(instruction)) for each in operands]
    place = _place(code, instruction, instruction.operands[0], width * len(values))
    op = Op.STORE_FRAME if place.in_frame else Op.STORE
    for n, value in enumerate(values):
        code.emit(op, place.base, place.offset + n * width, value, width=width, mode=place.access)


def _updated(
    code: Names, word: str, kind: Type, address: Value, old: Value, a: Value, b: Value
) -> Value:
    width = kind.shape.size
    signed = kind.shape.is_signed
    if word == "exch":
        return a
    if word == "cas":
        return code.select(code.compare(EQUAL, old, a, width), b, old)
    if kind.shape.precision and word == "add":
        return code.atomic_sum(kind, address, old, a)
    if kind.shape.precision:
        return code.real({"min": "fmin", "max": "fmax"}[word], kind, old, a)
    if word in ("min", "max"):
        return code.extreme(LESS if word == "min" else GREATER, old, a, width, signed)
    if word == "inc":
        return code.select(code.compare(LESS, old, a), code.with_number(Op.ADD, old, 1), ZERO)
    if word == "dec":
        # Zero wraps to the largest value, which is above any limit but itself.
        return code.extreme(LESS, code.with_number(Op.ADD, old, -1), a)
    return code.value(_BITWISE.get(word, Op.ADD), old, a, width=width)


def _atomic(code: Names, instruction: Instruction) -> None:
    allow_for_memory(instruction, (*_VOLATILE, *_UPDATES))
    word = chosen(instruction, _UPDATES)
    type_name = type_of(instruction)
    width = _width(instruction)
    kind, count = lanes_of(type_name)
    has_result = instruction.opcode == "atom"
    address, first, *rest = instruction.operands[1:] if has_result else instruction.operands
    base, offset = code.address(address)
    second = code.read_data(rest[0], type_name) if word == "cas" else ZERO
    # People make locks of these two.
    if word in ("cas", "exch") or chosen(instruction, _ORDERED, ""):
        code.emit(Op.FENCE)
    code.emit(Op.TAKE_TURN, base, mode=True)
    olds = []
    for n, operand in enumerate(code.items(first)):
        olds.append(code.load(base, offset + n * width, width, Access.ATOMIC))
        pairs = (
            code.pieces(e, kind.shape.size, count)
            for e in (olds[-1], code.read(operand, type_name))
        )
        news = [_updated(code, word, kind, base, x, y, second) for x, y in zip(*pairs, strict=True)]
        code.store(
            base, offset + n * width, code.packed(news, kind.shape.size), width, Access.ATOMIC
        )
    if has_result:
        code.write_all(code.items(instruction.operands[0]), olds)


def _same_address(code: Names, instruction: Instruction) -> None:
    value = code.read(instruction.operands[1], type_of(instruction))
    code.write(instruction.operands[0], value)


def _is_in_space(code: Names, instruction: Instruction) -> None:
    address = code.read(instruction.operands[1], "u64")
    region = code.with_number(Op.SHIFT_RIGHT, address, REGION_BIT, 8)
    wanted = {"shared": LESS, "local": EQUAL, "global": GREATER}.get(
        instruction.modifiers[0].split("::")[0]
    )
    if wanted is None:
        raise Lacking("this state space")
    code.write(instruction.operands[0], code.compare(wanted, region, code.number(STACK_REGION), 8))


def _fetch(code: Names, instruction: Instruction) -> None:
    allow(instruction, ("1d", "2d", "3d", "v4"))
    results, resident = both_results(instruction.operands[0])
    address = instruction.operands[1]
    if resident or len(instruction.operands) > 2 or not isinstance(address, MemoryOperand):
        raise Lacking("its form is not known")
    axes = int(chosen(instruction, ("1d", "2d", "3d"))[0])
    result_type, coordinate_type = types_of(instruction)
    coordinates = [
        (code.read(each, coordinate_type), lanes_of(coordinate_type)[0])
        for each in code.items(address.more[-1])[:axes]
    ]
    channels = [code.new_register() for _ in range(4)]
    handle = code.address(address)[0]
    code.emit(
        Op.FETCH,
        *code.typed_list(coordinates),
        handle,
        to=channels[0],
        mode=lanes_of(result_type)[0],
    )
    code.write_all(code.items(results), channels)


def _policy(code: Names, instruction: Instruction) -> None:
    code.write(instruction.operands[0], ZERO)


def nothing(code: Names, instruction: Instruction) -> None:
    """Lowers an instruction that changes no value."""


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(("ld", "ldu"), _load),
    "st": _store,
    **dict.fromkeys(("atom", "red"), _atomic),
    "cvta": _same_address,
    "isspacep": _is_in_space,
    "tex": _fetch,
    **dict.fromkeys(("membar", "fence"), alone(Op.FENCE)),
    "createpolicy": _policy,
    **dict.fromkeys(
        ("prefetch", "prefetchu", "applypriority", "pmevent", "griddepcontrol"), nothing
    ),
}
