"""A callable as a subject: which arrays it takes, and what it makes of them."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulpscope.errors import BadInput, Failed
from ulpscope.exact.python_reference import own_order
from ulpscope.model.python_names import array_library, name_of
from ulpscope.numbers.formats import Format
from ulpscope.numbers.storage import dtype_of
from ulpscope.subjects.callable.exchange import LIBRARIES, foreign, lend
from ulpscope.targets.interface import Buffer, Target

_TRIAL_POINTS = 16


def _in_sight(function: object) -> Iterator[object]:
    """The function, and the globals and enclosed variables that it names."""
    yield from (function, getattr(function, "func", None), *(type(function).__mro__))
    with suppress(TypeError, ValueError):
        named = inspect.getclosurevars(function)  # type: ignore[arg-type]
        yield from (*named.nonlocals.values(), *named.globals.values())


def library_of(function: object, chosen: str) -> str:
    if chosen and chosen not in LIBRARIES:
        raise BadInput(f'arrays is one of {", ".join(LIBRARIES)}, not "{chosen}"')
    seen = {chosen} if chosen else set(map(array_library, _in_sight(function)))
    for library in LIBRARIES:
        if library in seen:
            return library
    raise BadInput(
        f"it is not plain whose arrays {name_of(function)} takes. Pass arrays= as one of "
        f"{', '.join(LIBRARIES)}"
    )


@dataclass(frozen=True, eq=False)
class Called:
    """It is given its inputs by name if its parameters have those names, and otherwise in order."""

    function: Callable[..., Any]
    library: str
    target: Target
    names: tuple[str, ...]
    format: Format

    def __call__(self, inputs: Sequence[Buffer], count: int) -> list[tuple[Buffer, Format]]:
        """The inputs are its own, to overwrite or to return."""
        arrays = [
            lend(self.library, self.target.lane, e.address, count, self.format) for e in inputs
        ]
        try:
            with np.errstate(all="ignore"):
                by_name = dict(zip(self.names, arrays, strict=True)) if self.takes_names() else {}
                returned = self.function(**by_name) if by_name else self.function(*arrays)
        except Exception as error:
            raise Failed(f"it raised {type(error).__name__}: {error}") from error
        results = returned if isinstance(returned, tuple | list) else [returned]
        return [self._result(each, count) for each in results]

    def takes_names(self) -> bool:
        return own_order(self.function, self.names) is not None

    def _result(self, array: object, count: int) -> tuple[Buffer, Format]:
        found = foreign(array)
        if found.lane is not self.target.lane:
            where = f"the {found.lane.value}" if found.lane else "another device"
            raise Failed(f"it was given arrays on {self.target}, and returned one on {where}")
        if found.shape != (count,) or not found.is_dense:
            raise Failed(
                f"it must return a contiguous array with a result for each of its {count:,} "
                f"inputs, and returned {'one' if found.is_dense else 'a strided one'} of shape "
                f"{list(found.shape)}"
            )
        if found.format is None:
            raise Failed("its results must be half, bfloat16, float or double")
        size = count * found.format.storage_bytes
        return self.target.device.borrow(found.owner, found.address, size), found.format

    def output_formats(self) -> list[Format]:
        """The formats of its results, found by calling it on ones."""
        ones = np.ones(_TRIAL_POINTS, dtype_of(self.format)).tobytes()
        inputs = [self.target.device.allocate(len(ones)) for _ in self.names]
        for each in inputs:
            each.write(ones)
        return [fmt for _, fmt in self(inputs, _TRIAL_POINTS)]
