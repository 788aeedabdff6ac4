"""A function's exact values, from its PTX."""

from collections.abc import Sequence

import numpy as np

from ulpscope.exact.arithmetic import Arithmetic, Undecided, Value, whole
from ulpscope.exact.handles import MOST_OPERATIONS, Handles
from ulpscope.exact.ptx_code import PtxFunction
from ulpscope.exact.ptx_numbers import JudgeNumbers, image_of
from ulpscope.machine.codes import Event, Type
from ulpscope.machine.engine import Engine, Schedule
from ulpscope.machine.remarks import cause_of, problem, remarks, stray_reads
from ulpscope.numbers.formats import Real

_KERNEL = "ulpscope_run"
_SLOT_BYTES = 8
_ONE = (1, 1, 1)
# A loop that ends only because of rounding never ends over the reals.
_SCHEDULE = Schedule(most_steps=200_000_000)


class PtxEvaluator:
    """Owns a function's image, which it runs a point at a time. It adds to `remarks` as it goes."""

    def __init__(self, function: PtxFunction) -> None:
        self._function = function
        self._image = image_of(function.code, (_KERNEL,))
        self._handles = Handles([], rounds=True)
        self.remarks: set[str] = set()

    def evaluate(self, arithmetic: Arithmetic, point: Sequence[Real]) -> list[Value]:
        inputs = self._function.inputs
        outputs = self._function.outputs
        self._handles.allowance = MOST_OPERATIONS
        numbers = JudgeNumbers(self._function.code, self._image, self._handles, arithmetic)
        engine = numbers.engine
        slots = engine.allocate("the arguments", _SLOT_BYTES * (len(inputs) + len(outputs)))
        words = [1]
        for n, (fmt, value) in enumerate(zip(inputs, point, strict=True)):
            slots.data.view(np.uint64)[n] = fmt.round(value)
            if not fmt.is_integer:
                numbers.set_exactly(slots, _SLOT_BYTES * n, Type.of(fmt), value)
            words += [slots.address + _SLOT_BYTES * n, 0]
        offsets = range(_SLOT_BYTES * len(inputs), len(slots.data), _SLOT_BYTES)
        words += [slots.address + offset for offset in offsets]
        engine.parameters_of(_KERNEL)[0].data.view(np.uint64)[:] = words
        with numbers.answering():
            ended = engine.launch(_KERNEL, _ONE, _ONE, 0, _SCHEDULE)
        if not ended:
            raise self._undecided(problem(engine))
        if branches := engine.found(Event.POISONED_BRANCH):
            raise self._no_value(engine, branches[0].other)

        values = []
        for fmt, offset in zip(outputs, offsets, strict=True):
            operands, (poison,) = engine.read(
                slots, offset, Type.U64 if fmt.is_integer else Type.of(fmt)
            )
            if poison:
                raise self._no_value(engine, int(poison))
            if fmt.is_integer:
                values.append(whole(fmt.steps(int(operands["bits"][0]))))
            else:
                values.append(self._handles.value(*numbers.read(operands).item()))
        self.remarks.update(remarks(engine), stray_reads(engine))
        return values

    def _no_value(self, engine: Engine, poison: int) -> Undecided:
        return self._undecided(f"some results rest on {cause_of(engine, poison)}")

    def _undecided(self, why: str) -> Undecided:
        self.remarks.add(why)
        return Undecided(why)
