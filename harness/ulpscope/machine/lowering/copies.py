"""Asynchronous copies, which are done at once, and the barriers in memory that wait for them."""

from ulpscope.machine.codes import Access, Op
from ulpscope.machine.lowering.emitter import EQUAL, GREATER, LESS, ZERO, Value
from ulpscope.machine.lowering.forms import Lowering, chosen
from ulpscope.machine.lowering.memory import allow_for_memory
from ulpscope.machine.lowering.names import Names, Register
from ulpscope.machine.lowering.unit import Lacking
from ulpscope.machine.ptx import Identifier, Instruction, Operand

# The fields of a barrier's word. The bytes that it awaits are counted from the middle of theirs,
# since a copy may end before it is expected.
_PENDING = 0
_EXPECTED = 20
_BYTES = 40
_PHASE = 63
_COUNT_MASK = (1 << 20) - 1
_NO_BYTES = 1 << _PHASE - 1


def _scaled(code: Names, count: Value, factor: int) -> Value:
    return code.with_number(Op.MULTIPLY, code.extended(count, 4), factor, 8)


def _change_barrier(code: Names, address: Operand, change: Value) -> Value:
    """Adds to its word, and begins the next phase if nothing is awaited. Gives the old word."""
    base, offset = code.address(address)
    code.emit(Op.TAKE_TURN, base)
    old = code.load(base, offset, 8, Access.VOLATILE)
    new = code.value(Op.ADD, old, change, width=8)
    awaited = code.with_number(Op.AND, new, ~(_COUNT_MASK << _EXPECTED | 1 << _PHASE), 8)
    expected = code.with_number(
        Op.AND, code.with_number(Op.SHIFT_RIGHT, new, _EXPECTED, 8), _COUNT_MASK, 8
    )
    renewed = code.with_number(Op.XOR, code.value(Op.OR, new, expected, width=8), 1 << _PHASE, 8)
    is_complete = code.compare(EQUAL, awaited, code.number(_NO_BYTES), 8)
    code.store(base, offset, code.select(is_complete, renewed, new), 8, Access.VOLATILE)
    return old


def _arrive(code: Names, instruction: Instruction) -> None:
    state, address, *rest = instruction.operands
    count = code.read(rest[0]) if rest else code.number(1)
    step = -(1 << _PENDING)
    if "arrive_drop" in instruction.modifiers:
        step -= 1 << _EXPECTED
    if "expect_tx" in instruction.modifiers:
        change = code.with_number(Op.ADD, _scaled(code, count, 1 << _BYTES), step, 8)
    else:
        change = _scaled(code, count, step)
    code.move(code.destination(state), _change_barrier(code, address, change))


def _wait(code: Names, instruction: Instruction) -> None:
    done, address, state = instruction.operands[:3]
    base, offset = code.address(address)
    code.emit(Op.TAKE_TURN, base)
    phase = code.with_number(Op.SHIFT_RIGHT, code.load(base, offset, 8, Access.VOLATILE), _PHASE, 8)
    if "parity" in instruction.modifiers:
        awaited = code.with_number(Op.AND, code.read(state), 1)
    else:
        awaited = code.with_number(Op.SHIFT_RIGHT, code.read(state, "b64"), _PHASE, 8)
    is_over = code.compare(LESS | GREATER, phase, awaited)
    with code.only_if(is_over):
        code.emit(Op.ACQUIRE)
    code.write(done, is_over)


def _barrier(code: Names, instruction: Instruction) -> None:
    word = instruction.modifiers[0]
    operands = instruction.operands
    if word == "init":
        counts = _scaled(code, code.read(operands[1]), 1 << _PENDING | 1 << _EXPECTED)
        first = code.with_number(Op.ADD, counts, _NO_BYTES, 8)
        code.store(*code.address(operands[0]), first, 8, Access.VOLATILE)
    elif word in ("arrive", "arrive_drop"):
        _arrive(code, instruction)
    elif word in ("expect_tx", "complete_tx"):
        sign = 1 if word == "expect_tx" else -1
        _change_barrier(code, operands[0], _scaled(code, code.read(operands[1]), sign << _BYTES))
    elif word in ("test_wait", "try_wait"):
        _wait(code, instruction)
    elif word == "pending_count":
        pending = code.with_number(Op.AND, code.read(operands[1], "b64"), _COUNT_MASK, 8)
        code.write(operands[0], pending)
    elif word != "inval":
        raise Lacking("its form is not known")


def _copy_bytes(code: Names, instruction: Instruction, size: Value, available: Value) -> None:
    """Copies a word at a time, and writes zeros beyond the bytes that are `available`."""
    (to, to_offset), (source, offset) = map(code.address, instruction.operands[:2])
    done = code.value(Op.MOVE, ZERO)
    word = code.temporary()
    again = code.target()
    with code.only_if(code.compare(LESS, done, size)):
        here = code.value(Op.ADD, source, done, width=8)
        left = code.value(Op.SUBTRACT, available, done)
        is_whole = code.compare(GREATER, left, code.number(3), signed=True)
        with code.only_if(is_whole):
            code.move(word, code.load(here, offset, 4))
        with code.only_if(is_whole, wanted=False):
            parts = [code.value(Op.MOVE, ZERO) for _ in range(4)]
            for n, part in enumerate(parts):
                with code.only_if(code.compare(GREATER, left, code.number(n), signed=True)):
                    code.move(part, code.load(here, offset + n, 1))
            code.move(word, code.packed(parts, 1))
        code.store(code.value(Op.ADD, to, done, width=8), to_offset, word, 4)
        code.emit(Op.ADD, done, code.number(4), to=done)
        code.emit(Op.BRANCH, b=again)


def _copy(code: Names, instruction: Instruction) -> None:
    modifiers = instruction.modifiers
    operands = instruction.operands
    if chosen(instruction, ("commit_group", "wait_group", "wait_all", "prefetch"), ""):
        return
    if "mbarrier" in modifiers:
        # Without .noinc it adds an arrival, which then comes.
        if "noinc" in modifiers:
            _change_barrier(code, operands[0], code.number(-(1 << _PENDING)))
        return
    counted = "mbarrier::complete_tx::bytes"
    allow_for_memory(instruction, ("async", "bulk", "bulk_group", counted))
    size = available = code.read(operands[2])
    usual_operands = 4 if "L2::cache_hint" in modifiers else 3
    if "bulk" not in modifiers and len(operands) > usual_operands:
        available = code.read(operands[3])
        named = code.meaning(operands[3].text) if isinstance(operands[3], Identifier) else None
        if isinstance(named, Register) and named.size == 1:
            available = code.select(available, ZERO, size)
    _copy_bytes(code, instruction, size, available)
    if counted in modifiers:
        _change_barrier(code, operands[3], _scaled(code, size, -(1 << _BYTES)))


LOWERINGS: dict[str, Lowering] = {"cp": _copy, "mbarrier": _barrier}
