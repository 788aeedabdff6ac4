"""A reference that the user wrote as a Python function of mpmath numbers."""

import math
import runpy
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import mpmath

from ulpscope.errors import BadInput, suggestion
from ulpscope.judge.arithmetic import Arithmetic, Raw, Undecided, Value, magnitude
from ulpscope.numbers.formats import Format, Real
from ulpscope.numbers.text import to_mpf
from ulpscope.paths import shown


class PythonReference:
    """Owns the user's function. Its operations cannot be jittered, so it is given bits to spare."""

    def __init__(self, path: Path, name: str, inputs: Sequence[Format], outputs: int) -> None:
        self._path, self._name, self._inputs, self._outputs = path, name, inputs, outputs
        self._function = defined_function(path, name)

    def evaluate(self, arithmetic: Arithmetic, point: Sequence[Real]) -> list[Value]:
        # A cancellation to fourth order in the smallest input must still leave digits.
        sizes = [abs(magnitude(to_mpf(x)._mpf_)) for x in point if not isinstance(x, float) and x]
        spare = 4 * int(max(sizes, default=0))
        low = self._call(point, arithmetic.precision + spare)
        high = self._call(point, 2 * arithmetic.precision + spare)
        if not all(x[1] for x in high):
            # A zero may be a small value that was absorbed; a double holds none below 2^-1074.
            low, high = high, self._call(point, 2 * arithmetic.precision + spare + 1200)
        return [_paired(a, b) for a, b in zip(low, high, strict=True)]

    def _call(self, point: Sequence[Real], bits: int) -> list[Raw]:
        arguments = [
            int(x) if fmt.is_integer else to_mpf(x, bits)
            for fmt, x in zip(self._inputs, point, strict=True)
        ]
        with mpmath.workprec(bits):
            try:
                returned = self._function(*arguments)
            except (ArithmeticError, ValueError):
                raise Undecided from None
            except Exception as error:
                raise blame(self._path, error) from None
            results = returned if isinstance(returned, tuple | list) else [returned]
            if len(results) != self._outputs:
                raise BadInput(
                    f"{shown(self._path)}: {self._name}() returns {len(results)} value(s), "
                    f"but the subject has {self._outputs}"
                )
            return [self._raw(result) for result in results]

    def _raw(self, result: object) -> Raw:
        if isinstance(result, mpmath.mpc):
            result = math.nan if result.imag else result.real
        rounded = isinstance(result, float) and math.isfinite(result) and not result.is_integer()
        if rounded or not (isinstance(result, int | float) or hasattr(result, "_mpf_")):
            raise BadInput(
                f"{shown(self._path)}: {self._name}() returned a {type(result).__name__}, which "
                "cannot judge a double. Compute with mpmath's functions, and return an mpf"
            )
        raw: Raw = mpmath.mpf(result)._mpf_
        return raw


def defined_function(path: Path, name: str) -> Callable[..., Any]:
    try:
        defined = runpy.run_path(str(path))
    except Exception as error:
        raise blame(path, error) from None
    if not callable(function := defined.get(name)):
        raise BadInput(f'{shown(path)} defines no function "{name}".{suggestion(name, defined)}')
    return function  # type: ignore[no-any-return]


def blame(path: Path, error: Exception) -> BadInput:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    place = shown(path) + (f":{line}" if line else "")
    return BadInput(f"{place}: {type(error).__name__}: {error}")


def _paired(low: Raw, high: Raw) -> Value:
    if low == high:
        return (high, high) if high[1] else float(mpmath.libmp.to_float(high))
    return low, high
