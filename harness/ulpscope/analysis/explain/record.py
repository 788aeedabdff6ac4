"""The tasks that run a logging build, and bring back the steps that led to one result."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpscope.build.cache import built
from ulpscope.build.recipe import Recipe
from ulpscope.errors import Unavailable
from ulpscope.model.memory_image import Numbers, guard_bytes, image_of, leaves_of, packed
from ulpscope.model.program import Program
from ulpscope.numbers.formats import Format
from ulpscope.numbers.reals import Values
from ulpscope.targets.interface import Buffer, open_target

# These mirror templates/trace/traced.h.
Operation = IntEnum(
    "Operation",
    "INPUT LITERAL CONVERT TO_INTEGER NEG ADD SUB MUL DIV LT LE GT GE EQ NE FMIN FMAX FABS CALLS",
    start=0,
)
STEP = np.dtype(
    [
        *((name, "u2") for name in ("operation", "precision")),
        *((name, "u4") for name in ("site", "block", "thread")),
        ("operands", "u4", 4),
        ("bits", "u8"),
    ]
)
INPUT_MARK, _UNLOGGED_MARK, _EVERY_BLOCK = 1 << 31, 1 << 30, (1 << 32) - 1
_TRACED = np.dtype([("real", "u8"), ("shown", "u8"), ("node", "u8")])
_CAPACITY = 1 << 21
# Each step costs mpmath some tens of microseconds.
_MOST_STEPS = 150_000


@dataclass(frozen=True)
class Log:
    """`steps` holds those that matter, by number. `root` made the result, if any step did.

    `bits` is the result of the logging build. If `partial`, other blocks' steps are left out.
    """

    steps: dict[int, Any]
    root: int
    bits: int
    partial: bool = False


class _Book:
    """Owns the memory that a logging build writes its steps to."""

    def __init__(self, target: str, recipe: Recipe) -> None:
        self.target, self.build = open_target(target), built(recipe)
        self._steps = self.target.allocate((_CAPACITY + 1) * STEP.itemsize)

    def begin(self, block: int) -> None:
        self._steps.clear(STEP.itemsize)
        self.target.kernel(self.build.module, "ulpscope_begin")(
            1, self._steps.address, _CAPACITY, block, 0
        )

    def read(self) -> NDArray[Any]:
        count = int(np.frombuffer(self._steps.read(STEP.itemsize), STEP)["site"][0])
        return np.frombuffer(self._steps.read(min(count + 1, _CAPACITY) * STEP.itemsize), STEP)


def _behind(steps: NDArray[Any], roots: list[int], found: set[int]) -> None:
    operands, operations = steps["operands"], steps["operation"]
    while roots:
        if (node := roots.pop()) and node not in found:
            found.add(node)
            roots += operands[node].tolist() if operations[node] != Operation.INPUT else []
        if len(found) > _MOST_STEPS:
            raise Unavailable(
                f"the result rests on more than {_MOST_STEPS:,} operations. Try smaller inputs"
            )


def _log(steps: NDArray[Any], root: int, bits: int, partial: bool = False) -> Log:
    """The steps behind the result, and behind every decision of the threads that made them."""
    root, found = root * (root < _UNLOGGED_MARK), set[int]()
    _behind(steps, [root], found)
    threads = steps["block"].astype(np.int64) << 10 | steps["thread"]
    decides = (steps["precision"] == 0) & (steps["operation"] != Operation.INPUT)
    if found:
        decides &= np.isin(threads, threads[list(found)])
    _behind(steps, np.flatnonzero(decides).tolist(), found)
    return Log({n: steps[n].tolist() for n in sorted(found)}, root, bits, partial)


def _result(slot: Any, fmt: Format) -> int:
    return int(slot["real"]) % (1 << 8 * fmt.storage_bytes)


def trace_function(
    target: str, recipe: Recipe, point: Sequence[int], outputs: Sequence[Format], output: int
) -> Log:
    book, slots = _Book(target, recipe), np.zeros(len(point) + len(outputs), _TRACED)
    slots[: len(point)] = [(bits, bits, INPUT_MARK | n + 1) for n, bits in enumerate(point)]
    memory = book.target.allocate(slots.nbytes)
    memory.write(slots.tobytes())
    book.begin(_EVERY_BLOCK)
    book.target.kernel(book.build.module, "ulpscope_run")(1, memory.address)
    slot = np.frombuffer(memory.read(slots.nbytes), _TRACED)[len(point) + output]
    return _log(book.read(), int(slot["node"]) % (1 << 32), _result(slot, outputs[output]))


class _Numbering:
    """Gives each input value a number, so that its uses can be told to be of one value."""

    def __init__(self) -> None:
        self._next = 1

    def __call__(self, values: Values) -> Values:
        traced = np.zeros(values.shape, _TRACED)
        bits = np.ascontiguousarray(values).view(f"u{values.itemsize}")
        traced["real"] = traced["shown"] = np.where(values == values, bits, np.uint64(2**64 - 1))
        traced["node"] = (INPUT_MARK | self._next + np.arange(values.size)).reshape(values.shape)
        self._next += values.size
        return traced


def trace_kernels(target: str, recipe: Recipe, program: Program, key: str, element: int) -> Log:
    """If the whole run does not fit in the log, only the block that wrote the element is logged."""
    book, fmt = _Book(target, recipe), program.formats()[key]
    if fmt.is_integer:
        raise Unavailable(
            f"{key} holds integers, which cannot be followed back. Choose a real output with "
            "--output"
        )
    slot = _launch(book, program, key, _EVERY_BLOCK)[element : element + 1]
    steps, node = book.read(), int(slot["node"][0]) % (1 << 32)
    partial = len(steps) == _CAPACITY and node < INPUT_MARK
    if partial:
        block = node - _UNLOGGED_MARK if node >= _UNLOGGED_MARK else int(steps["block"][node])
        slot = _launch(book, program, key, block)[element : element + 1]
        steps, node = book.read(), int(slot["node"][0]) % (1 << 32)
    return _log(steps, node, _result(slot[0], fmt), partial)


def _launch(book: _Book, program: Program, key: str, block: int) -> Values:
    target, numbers, state = book.target, Numbers(_TRACED, _Numbering()), program.initial()
    buffers: dict[str, Buffer] = {}
    book.begin(block)
    for name, memory in program.memory.items():
        if memory.variable is None:
            image = image_of(memory, state, numbers)
            buffers[name] = target.allocate(len(image))
        else:
            size = memory.size(numbers.size)
            buffers[name] = target.variable(book.build, memory.variable, size)
            image = image_of(memory, state, numbers, buffers[name].read(size))
        buffers[name].write(image.data)
    addresses = {n: b.address + guard_bytes(program.memory[n], numbers) for n, b in buffers.items()}
    for n, stage in enumerate(program.stages):
        room = stage.launch.for_numbers_of(numbers.size)
        target.launcher(book.build, n)(
            room, 0, [packed(e, addresses, numbers) for e in stage.arguments]
        )
    memory = next(m for m in program.memory.values() if key in (k for k, _, _ in m.leaves()))
    data = np.frombuffer(buffers[memory.name].read(buffers[memory.name].size), np.uint8)
    return leaves_of(memory, data, numbers)[key].ravel()
