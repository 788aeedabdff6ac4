"""Tensor cores: mma, wmma, and the loads and stores of their fragments.

A fragment is made of tiles of 8 rows. Lane 4g + t holds row g of a tile of A, or column g of one of
B, and a register's worth of k from t on. Of a tile of C it holds row g, columns 2t and 2t + 1. This
is the layout that the PTX manual gives for mma. It leaves that of wmma open, so the same serves.
"""

import re
from dataclasses import dataclass

from ulpscope.machine.codes import Op, Special, Type
from ulpscope.machine.lowering.emitter import Value
from ulpscope.machine.lowering.forms import Lowering, allow, chosen, lanes_of, types_of
from ulpscope.machine.lowering.integers import saturated
from ulpscope.machine.lowering.memory import allow_for_memory
from ulpscope.machine.lowering.names import Names
from ulpscope.machine.lowering.reals import ROUNDINGS
from ulpscope.machine.lowering.unit import Lacking
from ulpscope.machine.lowering.warps import meet
from ulpscope.machine.ptx import Instruction, Operand

_SHAPE = re.compile(r"m(\d+)n(\d+)(?:k(\d+))?")
_TILE = 8


@dataclass(frozen=True)
class MatrixShape:
    word: str
    m: int
    n: int
    k: int

    @staticmethod
    def of(instruction: Instruction) -> "MatrixShape":
        for each in instruction.modifiers:
            if found := _SHAPE.fullmatch(each):
                return MatrixShape(each, int(found[1]), int(found[2]), int(found[3] or 0))
        raise Lacking("its shape is not known")


def _in_register(kind: Type) -> int:
    return max(4 // kind.shape.size, 1)


def _corners(part: str, shape: MatrixShape, kind: Type) -> list[tuple[int, int]]:
    """Returns the row and column in lane 0 of each value of a fragment. B's are swapped."""
    if part == "c":
        tiles = ((m, n) for n in range(0, shape.n, _TILE) for m in range(0, shape.m, _TILE))
        return [(m, n + step) for m, n in tiles for step in (0, 1)]
    count = _in_register(kind)
    depths = range(0, shape.k, 4 * count)
    if part == "a":
        tiles = ((m, k) for k in depths for m in range(0, shape.m, _TILE))
    else:
        tiles = ((n, k) for n in range(0, shape.n, _TILE) for k in depths)
    return [(row, k + step) for row, k in tiles for step in range(count)]


def _row_and_place(code: Names) -> tuple[Value, Value]:
    """Returns g and t, for lane 4g + t."""
    lane = code.special(Special.LANEID)
    return code.with_number(Op.SHIFT_RIGHT, lane, 2), code.with_number(Op.AND, lane, 3)


def _values(code: Names, fragment: Operand, kind: Type) -> list[Value]:
    registers = (code.read(e, "f64" if kind is Type.F64 else "b32") for e in code.items(fragment))
    return [v for each in registers for v in code.pieces(each, kind.shape.size, _in_register(kind))]


def _write(code: Names, fragment: Operand, values: list[Value], kind: Type) -> None:
    """Writes a fragment. One of half that has more registers than values repeats them."""
    count = _in_register(kind)
    results = code.items(fragment)
    packed = [
        code.packed(values[n : n + count], kind.shape.size) for n in range(0, len(values), count)
    ]
    code.write_all(results, packed * (len(results) // len(packed)))


def _gathered(
    code: Names, fragment: Operand, part: str, shape: MatrixShape, kind: Type, rows: list[Value]
) -> dict[tuple[int, int, int], Value]:
    """Fetches whole `rows` of each tile from the lanes that hold them.

    The values go by the tile's first row, by which of `rows` they are in, and by k.
    """
    count = _in_register(kind)
    registers = code.items(fragment)
    found: dict[tuple[int, int, int], Value] = {}
    corners = _corners(part, shape, kind)[::count]
    if len(registers) < len(corners):
        raise Lacking("its form is not known")
    firsts = [code.with_number(Op.SHIFT_LEFT, each, 2) for each in rows]
    lanes = [[code.with_number(Op.ADD, first, t) for t in range(4)] for first in firsts]
    for register, (tile, depth) in zip(registers, corners, strict=False):
        present = meet(code, code.read(register, "f64" if kind is Type.F64 else "b32"))
        for which, four in enumerate(lanes):
            for t, lane in enumerate(four):
                theirs = code.pieces(code.value(Op.PEEK, lane, present), kind.shape.size, count)
                found |= {(tile, which, depth + t * count + n): v for n, v in enumerate(theirs)}
    return found


def _integer_dot(code: Names, instruction: Instruction, terms: list[tuple[Value, Type]]) -> Value:
    total, *factors = (code.extended(v, kind.shape.size, kind.shape.is_signed) for v, kind in terms)
    for x, y in zip(factors[::2], factors[1::2], strict=True):
        total = code.value(Op.ADD, total, code.value(Op.MULTIPLY, x, y, width=8), width=8)
    return saturated(code, total, 4, signed=True) if "satfinite" in instruction.modifiers else total


def _multiply(code: Names, instruction: Instruction) -> None:
    shape = MatrixShape.of(instruction)
    types = [lanes_of(each)[0] for each in types_of(instruction)]
    allow(instruction, ("mma", "sync", "aligned", "row", "col", shape.word, *ROUNDINGS))
    # wmma names no type for factors of half.
    d_type, a_type, b_type, c_type = (
        types if len(types) == 4 else (types[0], Type.F16, Type.F16, types[-1])
    )
    if shape.k < 4 * _in_register(a_type):
        raise Lacking("this shape")
    d, a, b, c = instruction.operands
    row, place = _row_and_place(code)
    column = code.with_number(Op.SHIFT_LEFT, place, 1)
    left = _gathered(code, a, "a", shape, a_type, [row])
    right = _gathered(code, b, "b", shape, b_type, [column, code.with_number(Op.ADD, column, 1)])
    results = []
    for (m, n), start in zip(_corners("c", shape, c_type), _values(code, c, c_type), strict=True):
        terms = [(start, c_type)]
        for k in range(shape.k):
            terms += [(left[m, 0, k], a_type), (right[n - n % 2, n % 2, k], b_type)]
        if d_type.shape.precision:
            results.append(code.dot(instruction, d_type, terms))
        else:
            results.append(_integer_dot(code, instruction, terms))
    _write(code, d, results, d_type)


def _load_or_store(code: Names, instruction: Instruction) -> None:
    shape = MatrixShape.of(instruction)
    word, part = instruction.modifiers[:2]
    allow_for_memory(instruction, (word, part, "sync", "aligned", "row", "col", shape.word))
    kind, _ = lanes_of(types_of(instruction)[0])
    part = part.replace("d", "c")
    first, second, *given = instruction.operands
    fragment, address = (first, second) if word == "load" else (second, first)
    # Whether a lane's row is a line in memory.
    along = ("row" in instruction.modifiers) == (part != "b")
    rows, columns = {"a": (shape.m, shape.k), "b": (shape.n, shape.k), "c": (shape.m, shape.n)}[
        part
    ]
    line_length = columns if along else rows
    stride = code.extended(code.read(given[0]), 4) if given else code.number(line_length)
    row, place = _row_and_place(code)
    base, offset = code.address(address)
    size = kind.shape.size
    place = code.with_number(Op.MULTIPLY, place, 2 if part == "c" else _in_register(kind))
    addresses = []
    for corner in _corners(part, shape, kind):
        both = [
            code.with_number(Op.ADD, own, n) for own, n in zip((row, place), corner, strict=True)
        ]
        line, step = both if along else reversed(both)
        index = code.value(Op.ADD, code.value(Op.MULTIPLY, line, stride), step)
        addresses.append(
            code.value(Op.ADD, base, code.with_number(Op.MULTIPLY, index, size), width=8)
        )
    meet(code)
    if word == "load":
        _write(code, fragment, [code.load(each, offset, size) for each in addresses], kind)
    else:
        for each, value in zip(addresses, _values(code, fragment, kind), strict=True):
            code.store(each, offset, value, size)
    meet(code)


def _wmma(code: Names, instruction: Instruction) -> None:
    if instruction.modifiers[0] == "mma":
        _multiply(code, instruction)
    else:
        _load_or_store(code, instruction)


def _move_rows(code: Names, instruction: Instruction) -> None:
    """Lowers ldmatrix and stmatrix. Each lane gives the address of a row of 8 16-bit values."""
    allow_for_memory(instruction, ("sync", "aligned", "m8n8", "x1", "x2", "x4", "trans"))
    chosen(instruction, ("b16",))
    loads = instruction.opcode == "ldmatrix"
    fragment, address = instruction.operands if loads else reversed(instruction.operands)
    base, offset = code.address(address)
    row, place = _row_and_place(code)
    present = meet(code, base)
    column = code.with_number(Op.SHIFT_LEFT, place, 1)
    addresses = []
    for tile in range(len(code.items(fragment))):
        for step in (0, 1):
            both = (row, code.with_number(Op.ADD, column, step))
            line, within = reversed(both) if "trans" in instruction.modifiers else both
            start = code.value(Op.PEEK, code.with_number(Op.ADD, line, _TILE * tile), present)
            addresses.append(
                code.value(Op.ADD, start, code.with_number(Op.SHIFT_LEFT, within, 1), width=8)
            )
    if loads:
        _write(code, fragment, [code.load(each, offset, 2) for each in addresses], Type.U16)
    else:
        for each, value in zip(addresses, _values(code, fragment, Type.U16), strict=True):
            code.store(each, offset, value, 2)
    meet(code)


def _transpose(code: Names, instruction: Instruction) -> None:
    row, place = _row_and_place(code)
    present = meet(code, code.read(instruction.operands[1]))
    lane = code.value(
        Op.ADD, code.with_number(Op.SHIFT_LEFT, place, 3), code.with_number(Op.SHIFT_RIGHT, row, 1)
    )
    halves = []
    for step in (0, 4):
        low, high = code.pieces(
            code.value(Op.PEEK, code.with_number(Op.ADD, lane, step), present), 2, 2
        )
        halves.append(code.select(row, high, low))
    code.write(instruction.operands[0], code.packed(halves, 2))


LOWERINGS: dict[str, Lowering] = {
    "mma": _multiply,
    "wmma": _wmma,
    **dict.fromkeys(("ldmatrix", "stmatrix"), _move_rows),
    "movmatrix": _transpose,
}
