"""Barriers, and what the lanes of a warp do together."""

from ulpscope.machine.codes import Op, Special
from ulpscope.machine.lowering.emitter import EQUAL, GREATER, LESS, ZERO, Value
from ulpscope.machine.lowering.forms import Lowering, allow, both_results, chosen, type_of
from ulpscope.machine.lowering.integers import width_and_sign
from ulpscope.machine.lowering.names import Names
from ulpscope.machine.ptx import Instruction

WARP_SIZE = 32
_REDUCTIONS = {"add": Op.ADD, "and": Op.AND, "or": Op.OR, "xor": Op.XOR}
# A barrier gives the number of threads that came above this bit, and their votes below.
_VOTES_BIT = 16


def meet(code: Names, offer: Value = ZERO, mask: Value | None = None) -> Value:
    """Gives the lanes that came. With no mask, the whole warp is awaited."""
    return code.value(Op.MEET, offer, code.number(-1) if mask is None else mask)


def _barrier(code: Names, instruction: Instruction) -> None:
    allow(instruction, "cta warp sync arrive aligned red popc and or".split())
    operands = list(instruction.operands)
    if "warp" in instruction.modifiers:
        meet(code, mask=code.read(operands[0]))
        return
    result = None
    vote = ZERO
    if "red" in instruction.modifiers:
        result = operands.pop(0)
        vote = code.read(operands.pop(), "pred")
    op = Op.ARRIVE if "arrive" in instruction.modifiers else Op.BARRIER
    both = code.value(op, vote, *map(code.read, operands))
    if result is not None:
        votes = code.with_number(Op.AND, both, (1 << _VOTES_BIT) - 1)
        came = code.with_number(Op.SHIFT_RIGHT, both, _VOTES_BIT)
        results = {"popc": votes, "and": code.compare(EQUAL, votes, came)}
        results["or"] = code.compare(GREATER, votes, ZERO)
        code.move(code.destination(result), results[chosen(instruction, results)])


def _shuffle(code: Names, instruction: Instruction) -> None:
    """Follows the pseudocode that the PTX manual gives for shfl.sync."""
    allow(instruction, ("sync", "up", "down", "bfly", "idx"))
    value, b, c, mask = map(code.read, instruction.operands[1:])
    lane = code.special(Special.LANEID)
    step = code.with_number(Op.AND, b, 31)
    segment = code.with_number(Op.AND, code.with_number(Op.SHIFT_RIGHT, c, 8), 31)
    inside = code.with_number(Op.XOR, segment, 31)
    first = code.value(Op.AND, lane, segment)
    limit = code.value(Op.OR, first, code.value(Op.AND, c, inside))
    mode = chosen(instruction, ("up", "down", "bfly", "idx"))
    if mode == "idx":
        source = code.value(Op.OR, first, code.value(Op.AND, step, inside))
    else:
        source = code.value({"up": Op.SUBTRACT, "down": Op.ADD, "bfly": Op.XOR}[mode], lane, step)
    is_valid = code.compare(EQUAL | (GREATER if mode == "up" else LESS), source, limit, signed=True)
    source = code.select(is_valid, source, lane)
    result, predicate = both_results(instruction.operands[0])
    theirs = code.value(Op.PEEK, source, meet(code, value, mask))
    code.write(result, theirs)
    if predicate is not None:
        code.move(code.destination(predicate), is_valid)


def _vote(code: Names, instruction: Instruction) -> None:
    allow(instruction, ("sync", "ballot", "all", "any", "uni"))
    result, predicate, mask = instruction.operands
    present = meet(code, code.read(predicate, "pred"), code.read(mask))
    ballot = code.value(Op.MATCH, code.number(-1), present, width=1)
    every = code.compare(EQUAL, ballot, present)
    some = code.compare(GREATER, ballot, ZERO)
    results = {"ballot": ballot, "all": every, "any": some}
    results["uni"] = code.value(Op.OR, every, code.opposite(some), width=1)
    code.move(code.destination(result), results[chosen(instruction, results)])


def _match(code: Names, instruction: Instruction) -> None:
    allow(instruction, ("sync", "any", "all"))
    value = code.read(instruction.operands[1], type_of(instruction))
    present = meet(code, value, code.read(instruction.operands[2]))
    alike = code.value(Op.MATCH, value, present, width=width_and_sign(instruction)[0])
    result, predicate = both_results(instruction.operands[0])
    if "all" in instruction.modifiers:
        every = code.compare(EQUAL, alike, present)
        alike = code.select(every, alike, ZERO)
        if predicate is not None:
            code.move(code.destination(predicate), every)
    code.write(result, alike)


def _reduce(code: Names, instruction: Instruction) -> None:
    allow(instruction, ("sync", "min", "max", *_REDUCTIONS))
    chosen(instruction, ("u32", "s32", "b32"))
    word = chosen(instruction, ("min", "max", *_REDUCTIONS))
    _, signed = width_and_sign(instruction)
    total, mask = map(code.read, instruction.operands[1:])
    present = meet(code, total, mask)
    # Every operation but these two can count a lane's own value twice.
    total = ZERO if word in ("add", "xor") else total
    for lane in range(WARP_SIZE):
        theirs = code.value(Op.PEEK, code.number(lane), present)
        if word in _REDUCTIONS:
            joined = code.value(_REDUCTIONS[word], total, theirs)
        else:
            joined = code.extreme(LESS if word == "min" else GREATER, total, theirs, 4, signed)
        total = code.select(code.with_number(Op.SHIFT_RIGHT, present, lane), joined, total)
    code.write(instruction.operands[0], total)


def _active_mask(code: Names, instruction: Instruction) -> None:
    code.move(code.destination(instruction.operands[0]), meet(code, mask=ZERO))


def _elect(code: Names, instruction: Instruction) -> None:
    present = meet(code, mask=code.read(instruction.operands[1]))
    leader = code.value(Op.NTH_ONE, present, ZERO, code.number(1))
    result, predicate = both_results(instruction.operands[0])
    is_leader = code.compare(EQUAL, leader, code.special(Special.LANEID))
    code.write_all([each for each in (result, predicate) if each is not None], [leader, is_leader])


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(("bar", "barrier"), _barrier),
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "activemask": _active_mask,
    "elect": _elect,
}
