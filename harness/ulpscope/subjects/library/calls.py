"""A call of a library as a program: its arrays are the memory, and its routine the one stage."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ulpscope.model.execute import execute
from ulpscope.model.program import Argument, Memory, Program, Stage, State
from ulpscope.numbers.reals import Values
from ulpscope.numbers.storage import Pointer, format_of_dtype
from ulpscope.targets.interface import Buffer, Launch, Target

Addresses = Mapping[str, int]
_Described = tuple[str, np.dtype[Any], tuple[int, ...]]
# The library chooses its own launches.
_NO_LAUNCH = Launch((), ())


# A small solve is timed whole, and making its program would be a good part of that time.
@lru_cache(maxsize=8)
def _program_of(arrays: tuple[_Described, ...], writes: tuple[str, ...]) -> Program:
    memory = {
        name: Memory(name, format_of_dtype(dtype), shape, {}) for name, dtype, shape in arrays
    }
    arguments = tuple(
        Argument(name, Pointer(each.stored, writable=name in writes), (name,))
        for name, each in memory.items()
    )
    return Program(memory, (Stage("call", _NO_LAUNCH, arguments, writes, None),))


def _bytes_of(values: Values) -> memoryview:
    return values.reshape(-1).view(np.uint8).data


class Call:
    """Executes a library's routine on copies of the `arrays`, and owns that memory on the target.

    The arrays lie by rows, and have no guards: the time of their copies is among the results.
    `writes` names those that are read back.
    """

    def __init__(
        self,
        target: Target,
        routine: Callable[[Addresses], object],
        arrays: State,
        writes: Sequence[str],
    ) -> None:
        self._device = target.device
        self._routine = routine
        self._arrays = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
        described = tuple((name, each.dtype, each.shape) for name, each in self._arrays.items())
        self._program = _program_of(described, tuple(writes))
        self._buffers: dict[str, Buffer] = {}
        self._addresses: Addresses = {}
        self._results = {name: np.empty_like(self._arrays[name]) for name in writes}

    def run(self) -> State:
        """Copies the arrays in, calls the routine, and gives what it wrote."""
        [wrote] = execute(self._program, self, self._arrays)
        return wrote

    def repeat(self) -> None:
        """Calls the routine on the memory as a run has left it, and copies nothing."""
        self._routine(self._addresses)

    def copy_in(self, name: str) -> None:
        self._buffers[name].write(_bytes_of(self._arrays[name]))

    def copy_out(self, name: str) -> None:
        """Reads into the array that `run` gave."""
        self._buffers[name].read_into(_bytes_of(self._results[name]))

    def begin(self) -> None:
        """A library has no variables to set."""

    def place(self, memory: Memory, state: State) -> int:
        if memory.name not in self._buffers:
            self._buffers[memory.name] = self._device.allocate(state[memory.name].nbytes)
        self._buffers[memory.name].write(_bytes_of(state[memory.name]))
        return self._buffers[memory.name].address

    def launch(self, number: int, stage: Stage, addresses: Addresses) -> State:
        self._addresses = addresses
        self._routine(addresses)
        for name in stage.writes:
            self.copy_out(name)
        return self._results
