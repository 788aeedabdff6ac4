"""The task that runs a logging build, and brings back the steps that led to one result."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpscope.build.cache import built
from ulpscope.build.recipe import Recipe
from ulpscope.errors import Unavailable
from ulpscope.model.execute import Compiled, execute
from ulpscope.model.memory_image import Numbers
from ulpscope.model.places import Reproduction
from ulpscope.model.program import Program
from ulpscope.numbers.reals import Values
from ulpscope.targets.interface import Target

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


class _Logging(Compiled):
    """Executes a logging build, and owns the memory that it writes its steps to."""

    def __init__(self, target: Target, recipe: Recipe, program: Program) -> None:
        super().__init__(target, built(recipe), program, Numbers(_TRACED, _Numbering()))
        self._steps = target.device.allocate((_CAPACITY + 1) * STEP.itemsize)
        self._block = _EVERY_BLOCK

    def begin(self) -> None:
        super().begin()
        self._steps.clear(STEP.itemsize)
        begin = self.target.device.kernel(self.build.module, "ulpscope_begin")
        begin(1, self._steps.address, _CAPACITY, self._block, 0)

    def run(self, wanted: Reproduction, block: int) -> tuple[NDArray[Any], int, int]:
        """The steps of one block, the step that made the wanted result, and that result's bits."""
        self._block = block
        self.numbers = Numbers(_TRACED, _Numbering())
        program = self.program
        for _ in execute(program, self, program.initial()):
            pass
        name = program.memory_of(wanted.key).name
        result = self.leaves({name: self.read(name)})[wanted.key].ravel()[wanted.element]
        count = int(np.frombuffer(self._steps.read(STEP.itemsize), STEP)["site"][0])
        steps = np.frombuffer(self._steps.read(min(count + 1, _CAPACITY) * STEP.itemsize), STEP)
        fmt = program.formats()[wanted.key]
        if fmt.is_integer:
            return steps, 0, int(result) % (1 << 64)
        return (
            steps,
            int(result["node"]) % (1 << 32),
            int(result["real"]) % (1 << 8 * fmt.storage_bytes),
        )


def _behind(steps: NDArray[Any], roots: list[int], found: set[int]) -> None:
    operands = steps["operands"]
    operations = steps["operation"]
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
    if root >= _UNLOGGED_MARK:
        root = 0
    found: set[int] = set()
    _behind(steps, [root], found)
    threads = steps["block"].astype(np.int64) << 10 | steps["thread"]
    decides = (steps["precision"] == 0) & (steps["operation"] != Operation.INPUT)
    if found:
        decides &= np.isin(threads, threads[list(found)])
    _behind(steps, np.flatnonzero(decides).tolist(), found)
    return Log({n: steps[n].tolist() for n in sorted(found)}, root, bits, partial)


class _Numbering:
    """Gives each input value a number, so that its uses can be told to be of one value."""

    def __init__(self) -> None:
        self._next = 1

    def __call__(self, values: Values) -> Values:
        traced = np.zeros(values.shape, _TRACED)
        bits = np.ascontiguousarray(values).view(f"u{values.itemsize}")
        # Poison comes as a double, and must be NaN in every format. So a NaN keeps only its sign.
        sign = np.uint64(1 << 8 * values.itemsize - 1)
        traced["real"] = traced["shown"] = np.where(values == values, bits, bits | ~sign)
        traced["node"] = (INPUT_MARK | self._next + np.arange(values.size)).reshape(values.shape)
        self._next += values.size
        return traced


def trace(target: Target, recipe: Recipe, wanted: Reproduction) -> Log:
    """If the whole run does not fit in the log, only the block that wrote the result is logged."""
    program = wanted.program
    has_threads = not all(stage.symbol for stage in program.stages)
    if program.formats()[wanted.key].is_integer and has_threads:
        raise Unavailable(
            f"{wanted.key} holds integers, which cannot be followed back. Choose a real output "
            "with --output"
        )
    executor = _Logging(target, recipe, program)
    steps, node, bits = executor.run(wanted, _EVERY_BLOCK)
    partial = has_threads and len(steps) == _CAPACITY and node < INPUT_MARK
    if partial:
        block = node - _UNLOGGED_MARK if node >= _UNLOGGED_MARK else int(steps["block"][node])
        steps, node, bits = executor.run(wanted, block)
    return _log(steps, node, bits, partial)
