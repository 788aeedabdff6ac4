"""A kernel's reference that the user wrote as a Python function of arrays of mpmath numbers."""

import inspect
from collections.abc import Mapping, Sequence

import mpmath
import numpy as np

from ulpscope.errors import BadInput, suggestion
from ulpscope.exact.arithmetic import AGREED_BITS
from ulpscope.exact.exact_runs import ExactRun
from ulpscope.exact.python_reference import PythonFunction
from ulpscope.model.program import Program
from ulpscope.numbers.reals import Reals, Values

# It is called at both, and a value counts as known if they agree to a double's and 20 more bits.
_PRECISIONS = (256, 512)
_AGREED = 2.0**-AGREED_BITS


def by_python(
    named: PythonFunction, program: Program, scalars: Mapping[str, Values], outputs: Sequence[str]
) -> ExactRun:
    """It takes inputs by name, and returns a dict of outputs, or those listed, in order."""
    function, place = named.defined(), str(named)
    given, shapes, runs, rounded = program.initial() | dict(scalars), program.shapes(), [], False
    wanted = list(inspect.signature(function).parameters)
    for each in set(wanted) - set(given):
        raise BadInput(f'{place} takes "{each}", which has no values.{suggestion(each, given)}')
    for bits in _PRECISIONS:
        with mpmath.workprec(bits):
            arguments = [_exactly(given[each], each in scalars) for each in wanted]
            try:
                returned = function(*arguments)
            except Exception as error:
                raise named.blame(error) from None
            listed = returned if isinstance(returned, tuple) and len(outputs) > 1 else [returned]
            if not isinstance(returned, dict) and len(listed) != len(outputs):
                raise BadInput(f"{place} must return {', '.join(outputs)}, or a dict of outputs")
            results = (
                returned if isinstance(returned, dict) else dict(zip(outputs, listed, strict=True))
            )
            run = {}
            for key, values in results.items():
                flat = np.array(values, object).ravel()
                if key not in shapes or flat.size != np.prod(shapes[key]):
                    raise BadInput(
                        f'{place} gives {flat.size:,} values for "{key}", whose shape is '
                        f"{list(shapes.get(key, ()))}"
                    )
                rounded |= any(isinstance(x, float | np.floating) and x != np.rint(x) for x in flat)
                try:
                    run[key] = Reals.of_numbers(map(mpmath.mpf, flat), shapes[key])
                except (TypeError, ValueError) as error:
                    raise BadInput(f'{place} gives "{key}" as no real numbers: {error}') from None
            runs.append(run)
    agreed = {
        key: high.where(~(np.abs(high.minus(runs[0][key], high.exponent)) > _AGREED))
        for key, high in runs[1].items()
    }
    return ExactRun([agreed], "values already rounded to double" if rounded else "mpmath")


def _exactly(values: Values, is_scalar: bool) -> object:
    reals = Reals.of(values.ravel())
    numbers = (
        values.ravel().tolist()
        if values.dtype.kind in "iu"
        else map(reals.number, range(values.size))
    )
    array = np.array(list(numbers), object).reshape(values.shape)
    return array.item() if is_scalar and array.size == 1 else array
