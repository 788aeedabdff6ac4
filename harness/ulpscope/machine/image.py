"""Lowered code, ready for the engine, and what it starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from ulpscope.machine.codes import Type
from ulpscope.machine.records import region_address
from ulpscope.numbers.functions.constants import Meaning

Origin = tuple[str, int]


@dataclass(frozen=True)
class RoundedConstant:
    """The value at `offset` stands for `meaning`, which the compiler had to round."""

    offset: int
    type: Type
    meaning: Meaning


@dataclass
class Data:
    """A region that the code brings: a variable, or its constants. `marks` go by offset."""

    name: str
    number: int
    space: str
    size: int
    initial: bytearray = field(default_factory=bytearray)
    literals: list[RoundedConstant] = field(default_factory=list)
    marks: list[tuple[int, int, int]] = field(default_factory=list)  # offset, size and tag
    is_dynamic: bool = False

    @property
    def address(self) -> int:
        return region_address(self.number, self.space == "shared")


@dataclass(frozen=True)
class KernelEntry:
    """A kernel: the number of its function, and the offset and size of each parameter."""

    function: int
    parameters: tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class Image:
    """Site n is sites[n], and site 0 is nowhere. At the `doubtful` sites a constant could be
    either of two in the source.

    In code for emulation, ptxas may have changed the results of the `unread` instructions.
    """

    code: NDArray[Any]
    functions: NDArray[Any]
    lists: NDArray[Any]
    data: Mapping[str, Data]
    entries: Mapping[str, KernelEntry]
    sites: tuple[Origin, ...]
    messages: tuple[str, ...]
    doubtful: tuple[int, ...]
    unread: tuple[str, ...]
    has_ordered_atomics: bool

    def place(self, site: int) -> str:
        return "{}:{}".format(*self.sites[site]) if site else "a library"
