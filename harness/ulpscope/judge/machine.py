"""Runs a compiled reference, answering each of its operations with mpmath."""

import ctypes
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path

from mpmath import libmp

from ulpscope.functions.constants import Meaning
from ulpscope.functions.table import PRIMITIVES
from ulpscope.judge.arithmetic import Arithmetic, Undecided, Value, exactly, neg, whole
from ulpscope.judge.primitives import constant, primitive
from ulpscope.numbers.formats import Format, Real

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int, ctypes.c_int64, ctypes.c_int64)
_WORD = 1 << 64

# A loop that ends only because of rounding never ends over the reals.
_MOST_OPERATIONS = 400_000

Operation = Callable[[int, int], int]


class Machine:
    """Owns the loaded reference and the values behind its handles."""

    def __init__(
        self,
        library: Path,
        literals: Sequence[Meaning],
        inputs: Sequence[Format],
        outputs: Sequence[Format],
    ) -> None:
        self._entry = ctypes.CDLL(str(library)).judge
        self._literals, self._inputs, self._outputs = literals, inputs, outputs
        self._slots = (ctypes.c_int64 * (len(inputs) + len(outputs)))()
        self._stop = ctypes.c_int(0)
        self._callback = _CALLBACK(self._answer)
        self._operations = self.operations()
        self._error: BaseException | None = None
        self._allowance = 0
        self._arithmetic = Arithmetic(0)

    def evaluate(self, arithmetic: Arithmetic, point: Sequence[Real]) -> list[Value]:
        self._arithmetic, self._allowance = arithmetic, _MOST_OPERATIONS
        for slot, (fmt, value) in enumerate(zip(self._inputs, point, strict=True)):
            self._slots[slot] = (
                int(value) if fmt.is_integer else self._keep(arithmetic.number(value))
            )
        self._stop.value = 0
        self._entry(self._callback, ctypes.byref(self._stop), self._slots)
        if self._stop.value and self._error:
            raise self._error
        results = zip(self._outputs, self._slots[len(self._inputs) :], strict=True)
        return [
            whole(fmt.steps(slot % _WORD)) if fmt.is_integer else arithmetic.values[slot]
            for fmt, slot in results
        ]

    def _answer(self, operation: int, first: int, second: int) -> int:
        # An exception cannot cross the C++ frames, so it waits until they have unwound.
        try:
            self._allowance -= 1
            if self._allowance < 0:
                raise Undecided
            return self._operations[operation](first, second)
        except BaseException as error:
            self._error, self._stop.value = error, 1
            return 0

    def _keep(self, value: Value) -> int:
        self._arithmetic.values.append(value)
        return len(self._arithmetic.values) - 1

    def _of_handles(self, function: Callable[..., Value | int], arity: int) -> Operation:
        def operation(first: int, second: int) -> int:
            a = self._arithmetic
            x = a.values[first]
            result = function(a, x) if arity == 1 else function(a, x, a.values[second])
            return result if isinstance(result, int) else self._keep(result)

        return operation

    def _literal(self, index: int, _: int) -> int:
        meaning, a = self._literals[index], self._arithmetic
        return self._keep(constant(a, meaning) if isinstance(meaning, str) else a.number(meaning))

    def _from_integer(self, size: int, negative: int) -> int:
        value = Fraction(-(size % _WORD) if negative else size % _WORD)
        return self._keep(self._arithmetic.number(value))

    def operations(self) -> list[Operation]:
        """In the order of `Operation` in templates/numbers/handle.h."""
        of = self._of_handles
        return [
            of(Arithmetic.add, 2),
            of(Arithmetic.sub, 2),
            of(Arithmetic.mul, 2),
            of(Arithmetic.div, 2),
            of(lambda _, x: neg(x), 1),
            of(Arithmetic.fabs, 1),
            of(Arithmetic.sqrt, 1),
            of(Arithmetic.floor, 1),
            of(Arithmetic.fmod, 2),
            of(Arithmetic.order, 2),
            of(lambda _, x: isinstance(x, float) and math.isnan(x), 1),
            of(lambda _, x: isinstance(x, float) and math.isinf(x), 1),
            of(lambda a, x: math.copysign(1, a.proxy(x)) < 0, 1),
            of(Arithmetic.binade, 1),
            lambda k, _: self._keep(exactly(libmp.from_man_exp(1, k))),
            self._literal,
            self._from_integer,
            of(_low_bits, 1),
            _undefined,
            *(of(primitive(function), len(function.arguments)) for function in PRIMITIVES),
        ]


def _low_bits(a: Arithmetic, x: Value) -> int:
    return ((a.integer(x) or 0) + _WORD // 2) % _WORD - _WORD // 2


def _undefined(first: int, second: int) -> int:
    raise Undecided
