"""Answers the operations of a compiled reference with mpmath. Its other half is handle.h."""

import ctypes
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mpmath import libmp

from ulpscope.exact.arithmetic import (
    Arithmetic,
    Raw,
    Undecided,
    Value,
    exactly,
    magnitude,
    neg,
    whole,
)
from ulpscope.exact.primitives import constant, primitive
from ulpscope.numbers.formats import Format, Real
from ulpscope.numbers.functions.constants import Combined, Meaning
from ulpscope.numbers.functions.table import PRIMITIVES

_DOUBLE = ctypes.c_double
_CALLBACK = ctypes.CFUNCTYPE(_DOUBLE, ctypes.c_int, *[_DOUBLE] * 4, ctypes.c_uint)
_IN_SLOT = 2.0**-1074
_WORD = 1 << 64
# A loop that ends only because of rounding never ends over the reals.
MOST_OPERATIONS = 400_000
_MOST_OWN_OPERATIONS = 50_000_000
_FORECASTS = 8192
_BEYOND_DOUBLES = 1100

Operation = Callable[[Arithmetic, Value, Value], Value | int]


class OutOfOperations(Undecided):
    """The evaluation has used up its allowance."""


class Link(ctypes.Structure):
    _fields_ = (
        ("answer", _CALLBACK),
        *((name, ctypes.c_uint64) for name in ("first_handle", "inputs", "own_operations", "stop")),
        ("done", _DOUBLE),
        ("nearest", _DOUBLE),
    )


class Handles:
    """Owns the values behind the handles. `allowance` counts down as mpmath works.

    If it `rounds`, it gives the nearest double with each answer.
    """

    def __init__(self, literals: Sequence[Meaning], rounds: bool = False) -> None:
        self.literals = literals
        self._operations = self.operations()
        self._rounds = rounds
        self._link = Link(_CALLBACK(self._answer))
        self._values: dict[int, Value] = {}
        self._constants: dict[int, Value] = {}
        self._error: BaseException | None = None
        self._arithmetic = Arithmetic(0)
        self.allowance = self._at_call = 0

    def begin(self, arithmetic: Arithmetic, inputs: Sequence[Value], own_operations: int) -> None:
        """Starts an evaluation. `own_operations` limits those done without mpmath; 0 is none."""
        self._arithmetic = arithmetic
        self._values = dict(enumerate(inputs))
        self._constants = {}
        self._link.inputs = len(inputs)
        self._link.own_operations = own_operations

    def call(self, function: Callable[..., object], *arguments: object) -> None:
        """Calls a compiled function, with the link before its other arguments."""
        with self.answering():
            function(ctypes.byref(self._link), *arguments)

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Raises what stopped the compiled code that runs meanwhile."""
        self._link.stop = 0
        self._link.done = 0
        self._at_call = self.allowance
        yield
        if self._link.stop and self._error:
            raise self._error

    def value(self, high: float, low: float) -> Value:
        """Returns the value of a Number of handle.h. It is a handle if only `low` is NaN."""
        if low != low and high == high:
            return self._values.get(int(high) - self._link.first_handle, math.nan)
        if not high or not math.isfinite(high):
            return high
        raw = libmp.from_float(high)
        return exactly(libmp.mpf_add(raw, libmp.from_float(low)) if low else raw)

    def _answer(
        self, operation: int, a_high: float, a_low: float, b_high: float, b_low: float, slot: int
    ) -> float:
        # An exception cannot cross the C++ frames, so it waits until they have been left.
        try:
            self.allowance -= 1
            if self.allowance < 0 or (self.allowance % _FORECASTS == 0 and self._will_run_out()):
                raise OutOfOperations
            arithmetic = self._arithmetic
            x = self.value(a_high, a_low)
            y = self.value(b_high, b_low)
            if arithmetic.settles_ties:
                arithmetic.notice(x, y)
            result = self._operations[operation](arithmetic, x, y)
            if not isinstance(result, tuple):
                return result
            if result[0] is result[1] and result[0][3] <= 53 and abs(result[0][2]) < 900:
                return float(libmp.to_float(result[0]))
            self._values[slot] = result
            if self._rounds:
                self._link.nearest = _nearest(result[1])
            return _IN_SLOT
        except BaseException as error:
            self._error = error
            self._link.stop = 1
            return 0

    def _will_run_out(self) -> bool:
        """Whether a kernel's blocks so far foretell twice the allowance."""
        done = self._link.done
        return bool(done and (self._at_call - self.allowance) / done > 2 * self._at_call)

    def foresee(self, done: float, allowance: int) -> None:
        """Gives up if this share of the work foretells twice the allowance that it began with."""
        if (allowance - self.allowance) / done > 2 * allowance:
            raise OutOfOperations

    def _literal(self, a: Arithmetic, place: Value, _: Value) -> Value:
        index = a.integer(place) or 0
        if index not in self._constants:
            self._constants[index] = _meant(a, self.literals[index])
        return self._constants[index]

    def operations(self) -> list[Operation]:
        """Returns them in the order of `Operation` in templates/numbers/handle.h."""

        def unary(function: Callable[[Arithmetic, Value], Value | int]) -> Operation:
            return lambda a, x, _: function(a, x)

        return [
            Arithmetic.add,
            Arithmetic.sub,
            Arithmetic.mul,
            Arithmetic.div,
            lambda a, x, _: neg(x),
            unary(Arithmetic.fabs),
            unary(Arithmetic.sqrt),
            unary(Arithmetic.floor),
            Arithmetic.fmod,
            Arithmetic.order,
            lambda a, x, _: math.copysign(1, a.proxy(x)) < 0,
            unary(Arithmetic.binade),
            lambda a, k, _: exactly(libmp.from_man_exp(1, a.integer(k))),
            self._literal,
            _undefined,
            *(unary(primitive(f)) if f.arguments == "r" else primitive(f) for f in PRIMITIVES),
        ]


def _meant(a: Arithmetic, meaning: Meaning) -> Value:
    if isinstance(meaning, Combined):
        apply = {"+": a.add, "-": a.sub, "*": a.mul, "/": a.div}[meaning.operator]
        return apply(_meant(a, meaning.left), _meant(a, meaning.right))
    return constant(a, meaning) if isinstance(meaning, str) else a.number(meaning)


def _nearest(x: Raw) -> float:
    if abs(magnitude(x)) > _BEYOND_DOUBLES:
        return math.copysign(math.inf if magnitude(x) > 0 else 0, -x[0] or 1)
    return float(libmp.to_float(x, rnd=libmp.round_nearest))


def _undefined(a: Arithmetic, x: Value, y: Value) -> int:
    raise Undecided("a conversion to an integer is out of range, which C leaves undefined")


class CompiledFunction:
    """Owns a loaded reference, which it evaluates a point at a time."""

    def __init__(
        self,
        library: Path,
        literals: Sequence[Meaning],
        inputs: Sequence[Format],
        outputs: Sequence[Format],
    ) -> None:
        self._entry = ctypes.CDLL(str(library)).judge
        self._handles = Handles(literals)
        self._inputs = inputs
        self._outputs = outputs
        places = len(inputs) + len(outputs)
        self._integers = (ctypes.c_int64 * places)()
        self._reals = (_DOUBLE * (2 * places))()

    def evaluate(self, arithmetic: Arithmetic, point: Sequence[Real]) -> list[Value]:
        handles = self._handles
        integers = self._integers
        reals = self._reals
        for n, (fmt, value) in enumerate(zip(self._inputs, point, strict=True)):
            integers[n] = int(value) if fmt.is_integer else 0
            reals[2 * n] = value if isinstance(value, float) else _IN_SLOT
        handles.begin(arithmetic, list(map(arithmetic.number, point)), _MOST_OWN_OPERATIONS)
        handles.allowance = MOST_OPERATIONS
        handles.call(self._entry, integers, reals)
        return [
            whole(fmt.steps(integers[n] % _WORD))
            if fmt.is_integer
            else handles.value(reals[2 * n], reals[2 * n + 1])
            for n, fmt in enumerate(self._outputs, len(self._inputs))
        ]
