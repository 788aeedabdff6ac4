"""What a running program has told CUDA: its kernels, variables, allocations and textures."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from operator import attrgetter

from ulpscope.build.recipe import Build
from ulpscope.machine.listing import listing_at
from ulpscope.machine.ptx import Module, Procedure
from ulpscope.recording.channel import Channel, Command, Message, Report
from ulpscope.recording.records import Allocation, Copy, Free, Rows, Variable
from ulpscope.recording.symbols import key_of
from ulpscope.recording.textures import TextureObject
from ulpscope.targets.interface import Launch

_WORD = 8
_ADDRESS = attrgetter("address")


def module_of(build: Build) -> Module:
    return listing_at(build.path("ptx")).module


def kernels_of(module: Module) -> dict[str, Procedure]:
    """Its kernels, by their keys."""
    return {key_of(name): each for name, each in module.functions.items() if each.is_kernel}


@dataclass(frozen=True)
class _Registered:
    """`host` is the variable's twin on the host. For a managed one, that holds its address."""

    host: int
    size: int
    is_managed: bool
    key: str


@dataclass(frozen=True)
class Started:
    """A launch. A kernel that is in none of the files has no `file`.

    The program has the addresses of its arguments at `listed`, until it goes on from the launch.
    """

    file: int | None
    symbol: str
    shape: Launch
    listed: int


class Runtime:
    """Follows the program's reports. `builds` are those of its CUDA files.

    Each copy into an allocation, and the end of each, is given to `on_change`.
    """

    def __init__(self, channel: Channel, builds: Sequence[Build]) -> None:
        self.channel = channel
        self.allocations: list[Allocation] = []
        self.textures: dict[int, TextureObject] = {}
        self.on_change: Callable[[Copy | Free], None] = lambda change: None
        self._files = [kernels_of(module_of(each)) for each in builds]
        self._numbers = count()
        self._kernels: dict[int, tuple[int, str]] = {}
        self._file_of: dict[int, int] = {}
        self._registered: dict[int, list[_Registered]] = defaultdict(list)
        self._variables: dict[Variable, _Registered] = {}
        self._placed: dict[Variable, Allocation] = {}

    def follow(self, message: Message) -> None:
        words = message.words
        match message.report:
            case Report.KERNEL:
                self._kernels[words[1]] = (words[0], message.text)
            case Report.HANDLE if words[1] in self._kernels:
                self._kernels[words[0]] = self._kernels[words[1]]
            case Report.VARIABLE:
                own = _Registered(words[1], words[2], bool(words[3]), key_of(message.text))
                self._registered[words[0]].append(own)
            case Report.MODULE:
                self._match_file(words[0])
            case Report.ADDRESS:
                for variable in (v for v, e in self._variables.items() if e.host == words[0]):
                    self._place(variable, words[1])
            case Report.ALLOCATE:
                self._add(words[0], words[1], bool(words[2]))
            case Report.FREE:
                self._free([each for each in self.allocations if each.address == words[0]])
            case Report.RESET:
                self._free([*self.allocations])
                self._placed.clear()
                self.textures.clear()
            case Report.COPY:
                self._copy(*words[:6])
            case Report.TEXTURE:
                self.textures[words[0]] = TextureObject.of(words[1:])
            case Report.TEXTURE_GONE:
                self.textures.pop(words[0], None)

    def _match_file(self, module: int) -> None:
        """A module is the first file with just its kernels, or else the one with most of them."""
        keys = {key_of(name) for own, name in self._kernels.values() if own == module}
        files = [n for n in range(len(self._files)) if n not in self._file_of.values()]
        alike = [n for n in files if keys == set(self._files[n]) or keys & set(self._files[n])]
        if alike:
            file = self._file_of[module] = min(alike, key=lambda n: len(keys ^ set(self._files[n])))
            self._variables |= {Variable(file, e.key): e for e in self._registered[module]}

    def file_of(self, module: int) -> int | None:
        return self._file_of.get(module)

    def kernel_at(self, address: int) -> tuple[int | None, str]:
        """The number of the kernel's file, if it is in one, and its symbol in the program."""
        module, symbol = self._kernels.get(address, (0, "a kernel of another module"))
        file = self._file_of.get(module)
        is_known = file is not None and key_of(symbol) in self._files[file]
        return file if is_known else None, symbol

    def started(self, words: Sequence[int]) -> Started:
        address, listed, shared_bytes, *sizes = words
        shape = Launch(tuple(sizes[:3]), tuple(sizes[3:6]), shared_bytes)
        return Started(*self.kernel_at(address), shape, listed)

    def arguments(self, started: Started) -> tuple[bytes, ...]:
        assert started.file is not None
        parameters = self._files[started.file][key_of(started.symbol)].parameters
        listed = self.channel.ask(Command.READ_HOST, started.listed, _WORD * len(parameters))
        return tuple(
            bytes(self.channel.ask(Command.READ_HOST, address, each.size))
            for address, each in zip(memoryview(listed).cast("Q"), parameters, strict=True)
        )

    def _word(self, address: int) -> int:
        return int.from_bytes(self.channel.ask(Command.READ_HOST, address, _WORD), "little")

    def variable(self, variable: Variable) -> Allocation | None:
        """Its memory, or None for one that the host has no name for."""
        if variable in self._variables and variable not in self._placed:
            own = self._variables[variable]
            if own.is_managed:
                self._place(variable, self._word(own.host))
            else:
                found = self.channel.ask(Command.FIND_VARIABLE, own.host)
                self._place(variable, int.from_bytes(found, "little"))
        return self._placed.get(variable)

    def _place(self, variable: Variable, address: int) -> None:
        if variable not in self._placed:
            own = self._variables[variable]
            self._placed[variable] = self._add(address, own.size, own.is_managed, variable)

    def _add(
        self, address: int, size: int, is_shared: bool, variable: Variable | None = None
    ) -> Allocation:
        allocation = Allocation(next(self._numbers), address, size, is_shared, variable)
        insort(self.allocations, allocation, key=_ADDRESS)
        return allocation

    def _free(self, allocations: list[Allocation]) -> None:
        for each in allocations:
            self.allocations.remove(each)
            self.on_change(Free(each))

    def around(self, address: int) -> Allocation | None:
        """The allocation that has this address, or ends at it."""
        place = bisect_right(self.allocations, address, key=_ADDRESS)
        found = self.allocations[place - 1] if place else None
        return found if found and address <= found.address + found.size else None

    def _rows(self, address: int, pitch: int, width: int, rows: int) -> Rows | None:
        """The part of these rows that lies in an allocation."""
        if (found := self.around(address)) is None:
            return None
        offset = address - found.address
        width = min(width, found.size - offset)
        rows = min(rows, (found.size - offset - width) // max(pitch, 1) + 1)
        return Rows(found, offset, pitch, width, rows)

    def _copy(self, to: int, pitch: int, source: int, source_pitch: int, *size: int) -> None:
        target = self._rows(to, pitch, *size)
        origin = self._rows(source, source_pitch, *size)
        if target and target.width:
            fits = origin and (origin.width, origin.count) == (target.width, target.count)
            self.on_change(Copy(target, origin if fits else None))
