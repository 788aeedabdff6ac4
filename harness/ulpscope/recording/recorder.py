"""Records launches: their arguments, and all that they can reach, before and after."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ulpscope import limits
from ulpscope.errors import Unavailable
from ulpscope.machine.listing import variable_name
from ulpscope.numbers.storage import BYTE, Array, Pointer, layout_of
from ulpscope.recording.building import SourceFile
from ulpscope.recording.channel import Command
from ulpscope.recording.pointers import Found, holds_pointers, pointers_in, views_of
from ulpscope.recording.records import (
    Allocation,
    Copy,
    Digest,
    Free,
    Kernel,
    RecordedLaunch,
    Recording,
    Store,
    Texels,
    Variable,
    View,
)
from ulpscope.recording.runtime import Runtime, Started
from ulpscope.recording.signatures import Signatures
from ulpscope.recording.symbols import is_named, spelled


def _named_apart(views: Sequence[View]) -> tuple[View, ...]:
    seen = Counter[str]()
    named = []
    for each in views:
        seen[each.name] += 1
        number = seen[each.name]
        named.append(replace(each, name=f"{each.name} {number}") if number > 1 else each)
    return tuple(named)


class Recorder:
    """Owns a recording while it grows. Once that is full, it takes only a kernel's first launch.

    With a name in `only`, it takes the launches of that kernel alone.
    """

    def __init__(
        self, runtime: Runtime, files: Sequence[SourceFile], store: Store, only: str | None
    ) -> None:
        self.recording = Recording(store)
        self._runtime = runtime
        self._signatures = Signatures(files)
        self._only = only
        self._since: list[Copy | Free] = []
        self._pending: RecordedLaunch | None = None
        self._recorded: set[Kernel] = set()
        self._seen: set[Allocation] = set()
        self._stored: dict[Digest, int] = {}
        self._bytes_read = 0
        # The variables that no longer have the values that they were compiled with.
        self._set: set[Allocation] = set()
        runtime.on_change = self._note

    def _note(self, change: Copy | Free) -> None:
        if isinstance(change, Copy):
            self._set.add(change.to.allocation)
            if change.source and change.source.allocation in self._seen:
                self._seen.add(change.to.allocation)
        allocation = change.to.allocation if isinstance(change, Copy) else change.allocation
        if allocation in self._seen:
            self._since.append(change)

    def before(self, number: int, started: Started) -> None:
        kernel: Kernel | str = spelled(started.symbol)
        try:
            if started.file is None:
                raise Unavailable("it is in none of the .cu files that were named")
            kernel = self._signatures.kernel(started.file, started.symbol)
            if self._only is None or is_named(kernel.entry, self._only):
                self._pending = self._recorded_launch(number, kernel, started)
        except Unavailable as error:
            self.recording.left_out.setdefault(kernel, str(error))
        self.recording.counts[kernel] += 1

    def after(self, has_run: bool) -> None:
        launch, self._pending = self._pending, None
        if launch is None:
            return
        if not has_run:
            self.recording.left_out.setdefault(launch.kernel, "CUDA refused to launch it")
            return
        self._runtime.channel.ask(Command.WAIT)
        after = {each: self._read(each) for each in launch.before}
        self._set.update(each for each in after if after[each] != launch.before[each])
        kept = [each for each in after if not self._is_as_compiled(each, launch.kernel)]
        self.recording.launches.append(
            replace(
                launch,
                since=tuple(self._since),
                before={each: launch.before[each] for each in kept},
                after={each: after[each] for each in kept},
                views=tuple(each for each in launch.views if each.allocation in kept),
            )
        )
        self._since.clear()
        self._recorded.add(launch.kernel)
        self._seen.update(kept)

    def _is_as_compiled(self, allocation: Allocation, kernel: Kernel) -> bool:
        """Each build has such a variable already, with its own addresses and exact constants."""
        variable = allocation.variable
        if variable is None or variable.key not in kernel.variables or allocation in self._set:
            return False
        is_initialised = self._signatures.is_initialised(kernel, variable.key)
        return is_initialised and not allocation.is_shared

    def _put(self, data: bytes | bytearray) -> Digest:
        digest = self.recording.store.put(data)
        self._stored[digest] = len(data)
        self._bytes_read += len(data)
        return digest

    def _read(self, allocation: Allocation) -> Digest:
        ask = self._runtime.channel.ask
        return self._put(ask(Command.READ_DEVICE, allocation.address, allocation.size))

    def _check_room(self, kernel: Kernel) -> None:
        is_long = len(self.recording.launches) >= limits.RECORDED_LAUNCHES
        if kernel in self._recorded and (is_long or self._bytes_read > limits.RECORDING_READ_BYTES):
            raise Unavailable("the recording was full")
        if sum(self._stored.values()) > limits.RECORDING_BYTES:
            raise Unavailable(
                f"the recording had reached its limit of {limits.in_bytes(limits.RECORDING_BYTES)}"
            )

    def _recorded_launch(self, number: int, kernel: Kernel, started: Started) -> RecordedLaunch:
        self._check_room(kernel)
        self._runtime.channel.ask(Command.WAIT)
        around = self._runtime.around
        arguments = self._runtime.arguments(started)
        pointers = list(self._variables(kernel))
        for (name, stored), data in zip(kernel.parameters, arguments, strict=True):
            pointers += pointers_in(name, stored, np.frombuffer(data, np.uint8), around)
        before: dict[Allocation, Digest] = {}
        holding = set()
        # The list grows by the pointers that are found behind others.
        for each in pointers:
            _check_size({found.allocation for found in pointers})
            if each.allocation not in before:
                before[each.allocation] = self._read(each.allocation)
            if holds_pointers(each.target) and each.allocation not in holding:
                holding.add(each.allocation)
                _check_no_texture(each)
                behind = self.recording.store.get(before[each.allocation])[each.offset :]
                pointers += pointers_in(each.name, each.target, behind, around)
        return RecordedLaunch(
            number,
            kernel,
            started.shape,
            arguments,
            (),
            before,
            {},
            _named_apart(list(views_of(pointers))),
            frozenset(holding),
            dict(self._textures(kernel, arguments)),
        )

    def _variables(self, kernel: Kernel) -> Iterator[Found]:
        for key, (symbol, stored) in kernel.variables.items():
            if allocation := self._runtime.variable(Variable(kernel.file, key)):
                while isinstance(stored, Array) and not stored.names:
                    stored = stored.item
                is_writable = not self._signatures.is_constant(kernel, key)
                yield Found(variable_name(symbol), allocation, 0, stored or BYTE, is_writable)

    def _textures(
        self, kernel: Kernel, arguments: Sequence[bytes]
    ) -> Iterator[tuple[tuple[int, int], Texels]]:
        for n, (_, stored) in enumerate(kernel.parameters):
            for leaf in layout_of(stored).leaves:
                if not (isinstance(leaf.kind, Pointer) and leaf.kind.texture):
                    continue
                handle = int.from_bytes(arguments[n][leaf.offset :][:8], "little")
                if own := self._runtime.textures.get(handle):
                    values = own.texels(self._runtime.channel)
                    digest = self._put(values.tobytes())
                    texels = Texels(digest, values.dtype, values.shape, len(own.shape), own.texture)
                    yield (n, leaf.offset), texels


def _check_size(allocations: set[Allocation]) -> None:
    if (size := sum(each.size for each in allocations)) > limits.LAUNCH_BYTES:
        raise Unavailable(
            f"it reaches {limits.in_bytes(size)} of memory, and the limit for a launch is "
            f"{limits.in_bytes(limits.LAUNCH_BYTES)}"
        )


def _check_no_texture(found: Found) -> None:
    kinds = (each.kind for each in layout_of(found.target).leaves)
    if any(isinstance(each, Pointer) and each.texture for each in kinds):
        raise Unavailable(f"it finds a texture in {found.name}, and not among its arguments")
