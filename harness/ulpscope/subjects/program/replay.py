"""The task that runs the chosen launches with one variant's code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ulpscope.errors import Failed, Unavailable
from ulpscope.machine.engine import Bytes
from ulpscope.recording.pointers import words_of
from ulpscope.recording.records import Allocation, Contents, Free, Kernel, RecordedLaunch, Recording
from ulpscope.subjects.program.choice import Choice
from ulpscope.subjects.program.code import Runnable
from ulpscope.subjects.program.ledger import Ledger, held
from ulpscope.targets.interface import Buffer, Packed, Target

# Zeros on each side of a buffer, since working programs do read a little outside theirs.
_GUARD = 1 << 16

# The start and the size of some memory, and where it is to be instead.
_Move = tuple[int, int, int]


@dataclass(frozen=True)
class Replayed:
    """One launch. A kernel's first is run again from the same memory, which gives `repeats`."""

    before: Contents
    after: Contents
    repeats: tuple[Contents, ...]
    doubts: tuple[str, ...]


@dataclass
class Replay:
    """The launches by number, and why some kernels could not be run."""

    launches: dict[int, Replayed] = field(default_factory=dict)
    skipped: dict[Kernel, str] = field(default_factory=dict)


def _moved(data: Bytes, moves: Sequence[_Move]) -> Bytes:
    """A copy in which each pointer into the moved memory follows it."""
    moved = data.copy()
    words = words_of(data)
    # Where one ends at the start of the next, a pointer there is the later one's.
    for start, size, to in sorted(moves):
        offsets = words - np.uint64(start)
        inside = offsets <= size
        words_of(moved)[inside] = offsets[inside] + np.uint64(to)
    return moved


class _Replayer:
    """Owns the buffers on the target. What it stores has the addresses of the recording."""

    def __init__(self, target: Target, recording: Recording) -> None:
        self._device = target.device
        self._store = recording.store
        self._buffers: dict[Allocation, Buffer] = {}
        self._in_place: dict[Allocation, str] = {}

    def forget(self, allocations: Sequence[Allocation]) -> None:
        for each in allocations:
            self._buffers.pop(each, None)
            self._in_place.pop(each, None)

    def _room(self, allocation: Allocation, kernel: Kernel, code: Runnable) -> tuple[Buffer, int]:
        """Its buffer, and the bytes of the guards in that."""
        variable = allocation.variable
        if variable and variable.file == kernel.file and variable.key in code.variables:
            number = code.variables.index(variable.key)
            return self._device.variable(code.build, number, allocation.size), 0
        if allocation not in self._buffers:
            self._buffers[allocation] = self._device.allocate(allocation.size + 2 * _GUARD)
        return self._buffers[allocation], _GUARD

    def run(self, launch: RecordedLaunch, code: Runnable, before: Contents, order: int) -> Contents:
        rooms = {each: self._room(each, launch.kernel, code) for each in before}
        moves = [(e.address, e.size, room.address + guard) for e, (room, guard) in rooms.items()]
        for each, (room, guard) in rooms.items():
            if each in launch.holding_pointers:
                room.write(np.pad(_moved(self._store.get(before[each]), moves), guard).data)
            elif not guard or self._in_place.get(each) != before[each]:
                room.write(np.pad(self._store.get(before[each]), guard).data)
        arguments = [_moved(np.frombuffer(each, np.uint8), moves) for each in launch.arguments]
        textures = {
            place: self._device.texture(each.values(self._store), each.axes, each.texture)
            for place, each in launch.textures.items()
        }
        for (n, offset), texture in textures.items():
            words_of(arguments[n][offset:])[0] = texture.address
        packed = map(Packed, map(bytes, arguments), launch.kernel.aligns)
        self._device.launcher(code.build, 0)(launch.shape, order, list(packed))
        after = {}
        for each, (room, guard) in rooms.items():
            data = np.frombuffer(room.read(each.size, guard), np.uint8)
            self._in_place.pop(each, None)
            if each in launch.holding_pointers:
                data = _moved(data, [(to, size, start) for start, size, to in moves])
            after[each] = self._store.put(data)
            if guard and each not in launch.holding_pointers:
                self._in_place[each] = after[each]
        return after

    def launch(
        self, launch: RecordedLaunch, code: Runnable, before: Contents, times: int
    ) -> Replayed:
        after, *repeats = (self.run(launch, code, before, order) for order in range(times))
        doubts = tuple(self._device.doubts(code.build))
        return Replayed(before, after, tuple(repeats), doubts)


def replay(
    target: Target,
    recording: Recording,
    choice: Choice,
    codes: Mapping[Kernel, Runnable],
    repeats: int,
) -> Replay:
    store = recording.store
    replayer = _Replayer(target, recording)
    ledger = Ledger(store)
    found = Replay()
    seen = set()
    for launch in recording.launches:
        kernel = launch.kernel
        replayer.forget([each.allocation for each in launch.since if isinstance(each, Free)])
        if launch.number > choice.chain_end:
            ledger = Ledger(store)
        ledger.follow(launch)
        if launch.number not in choice.launches or kernel not in codes or kernel in found.skipped:
            continue
        before = {k: own.digest or store.put(own.data) for k, own in ledger.before(launch).items()}
        try:
            own = replayer.launch(launch, codes[kernel], before, 1 if kernel in seen else repeats)
        except Unavailable as error:
            found.skipped[kernel] = str(error)
            continue
        except Failed as error:
            raise Failed(f"launch {launch.number:,} ({kernel.entry}): {error}") from None
        seen.add(kernel)
        found.launches[launch.number] = own
        ledger.after(launch, {each: held(store, digest) for each, digest in own.after.items()})
    return found
