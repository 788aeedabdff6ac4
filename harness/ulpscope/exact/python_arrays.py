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
    """Runs a function that takes inputs by name, and returns a dict of outputs or `outputs`."""
    function = named.defined()
    given = program.initial() | dict(scalars)
    shapes = program.shapes()
    wanted = list(inspect.signature(function).parameters)
    for each in wanted:
        if each not in given:
            raise BadInput(f'{named} takes "{each}", which has no values.{suggestion(each, given)}')
    runs = []
    rounded = False
    for bits in _PRECISIONS:
        with mpmath.workprec(bits):
            arguments = [_exactly(given[each], each in scalars) for each in wanted]
            try:
                returned = function(*arguments)
            except Exception as error:
                raise named.blame(error) from None
            run = {}
            for key, values in _by_name(named, returned, outputs).items():
                flat = np.array(values, object).ravel()
                run[key] = _as_reals(named, key, flat, shapes)
                rounded |= any(isinstance(x, float | np.floating) and x != np.rint(x) for x in flat)
            runs.append(run)
    agreed = {
        key: high.where(~(np.abs(high.minus(runs[0][key], high.exponent)) > _AGREED))
        for key, high in runs[1].items()
    }
    return ExactRun([agreed], "values already rounded to double" if rounded else "mpmath")


def _by_name(named: PythonFunction, returned: object, outputs: Sequence[str]) -> dict[str, object]:
    if isinstance(returned, dict):
        return returned
    listed = returned if isinstance(returned, tuple) and len(outputs) > 1 else [returned]
    if len(listed) != len(outputs):
        raise BadInput(f"{named} must return {', '.join(outputs)}, or a dict of outputs")
    return dict(zip(outputs, listed, strict=True))


def _as_reals(
    named: PythonFunction, key: str, flat: Values, shapes: Mapping[str, tuple[int, ...]]
) -> Reals:
    if key not in shapes or flat.size != np.prod(shapes[key]):
        raise BadInput(
            f'{named} gives {flat.size:,} values for "{key}", whose shape is '
            f"{list(shapes.get(key, ()))}"
        )
    try:
        return Reals.of_numbers(map(mpmath.mpf, flat), shapes[key])
    except (TypeError, ValueError) as error:
        raise BadInput(f'{named} gives "{key}" as no real numbers: {error}') from None


def _exactly(values: Values, is_scalar: bool) -> object:
    reals = Reals.of(values.ravel())
    numbers = (
        values.ravel().tolist()
        if values.dtype.kind in "iu"
        else map(reals.number, range(values.size))
    )
    array = np.array(list(numbers), object).reshape(values.shape)
    return array.item() if is_scalar and array.size == 1 else array
