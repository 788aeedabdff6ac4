"""A reference that the user wrote as a Python function of mpmath numbers."""

import inspect
import math
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath

from ulpscope.errors import BadInput, suggestion
from ulpscope.exact.arithmetic import Arithmetic, Raw, Undecided, Value, magnitude
from ulpscope.numbers.formats import Format, Real
from ulpscope.numbers.text import to_mpf
from ulpscope.paths import read_text, shown


def own_order(function: Callable[..., Any], names: Sequence[str]) -> list[str] | None:
    """Returns the names in the order of the function's parameters, or None if it lacks one."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    found = [e.name for e in parameters if e.name in names and e.kind is not e.POSITIONAL_ONLY]
    return found if len(found) == len(names) else None


@dataclass(frozen=True)
class PythonFunction:
    """The text of its file goes with it, as a worker may not have the file. Or it is `given`.

    A function's `inputs` go to it by name if it has those parameters, and otherwise in order.
    """

    name: str
    path: str = ""
    text: str = ""
    given: Callable[..., Any] | None = None
    inputs: tuple[str, ...] = ()

    @staticmethod
    def read(path: Path, name: str) -> "PythonFunction":
        return PythonFunction(name.strip(), shown(path), read_text(path))

    def __str__(self) -> str:
        return f"{self.path}: {self.name}()".removeprefix(": ")

    def defined(self) -> Callable[..., Any]:
        if self.given:
            return self.given
        names: dict[str, Any] = {"__name__": "reference", "__file__": self.path}
        try:
            exec(compile(self.text, self.path, "exec"), names)
        except Exception as error:
            raise self.blame(error) from None
        if not callable(names.get(self.name)):
            raise BadInput(
                f'{self.path} defines no function "{self.name}".{suggestion(self.name, names)}'
            )
        function: Callable[..., Any] = names[self.name]
        return function

    def blame(self, error: Exception) -> BadInput:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == self.path]
        line = lines[-1] if lines else getattr(error, "lineno", None)
        place = f"{self.path}:{line}" if line else str(self)
        return BadInput(f"{place}: {type(error).__name__}: {error}")


class PythonReference:
    """Owns the user's function. Its operations cannot be jittered, so it is given bits to spare."""

    def __init__(self, named: PythonFunction, inputs: Sequence[Format], outputs: int) -> None:
        self._named = named
        self._inputs = inputs
        self._outputs = outputs
        self._function = named.defined()
        self._by_name = bool(own_order(self._function, named.inputs))

    def evaluate(self, arithmetic: Arithmetic, point: Sequence[Real]) -> list[Value]:
        # A cancellation to fourth order in the smallest input must still leave digits.
        sizes = [abs(magnitude(to_mpf(x)._mpf_)) for x in point if not isinstance(x, float) and x]
        spare = 4 * int(max(sizes, default=0))
        low = self._call(point, arithmetic.precision + spare)
        high = self._call(point, 2 * arithmetic.precision + spare)
        if not all(x[1] for x in high):
            # A zero may be a small value that was absorbed; a double holds none below 2^-1074.
            low = high
            high = self._call(point, 2 * arithmetic.precision + spare + 1200)
        return [_paired(a, b) for a, b in zip(low, high, strict=True)]

    def _call(self, point: Sequence[Real], bits: int) -> list[Raw]:
        arguments = [
            int(x) if fmt.is_integer else to_mpf(x, bits)
            for fmt, x in zip(self._inputs, point, strict=True)
        ]
        with mpmath.workprec(bits):
            try:
                if self._by_name:
                    returned = self._function(
                        **dict(zip(self._named.inputs, arguments, strict=True))
                    )
                else:
                    returned = self._function(*arguments)
            except (ArithmeticError, ValueError):
                raise Undecided from None
            except Exception as error:
                raise self._named.blame(error) from None
            results = returned if isinstance(returned, tuple | list) else [returned]
            if len(results) != self._outputs:
                raise BadInput(
                    f"{self._named} returns {len(results)} value(s), but the subject has "
                    f"{self._outputs}"
                )
            return [self._raw(result) for result in results]

    def _raw(self, result: object) -> Raw:
        if isinstance(result, mpmath.mpc):
            result = math.nan if result.imag else result.real
        rounded = isinstance(result, float) and math.isfinite(result) and not result.is_integer()
        if rounded or not (isinstance(result, int | float) or hasattr(result, "_mpf_")):
            raise BadInput(
                f"{self._named} returned a {type(result).__name__}, which "
                "cannot judge a double. Compute with mpmath's functions, and return an mpf"
            )
        raw: Raw = mpmath.mpf(result)._mpf_
        return raw


def _paired(low: Raw, high: Raw) -> Value:
    if low == high:
        return (high, high) if high[1] else float(mpmath.libmp.to_float(high))
    return low, high
