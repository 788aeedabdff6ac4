"""Carries memory from one recorded launch to the next, for a run that computes other values."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ulpscope.machine.engine import Bytes, Tags
from ulpscope.recording.records import Allocation, Copy, Digest, Free, RecordedLaunch, Store

_WIDEST = 8


@dataclass(eq=False)
class Held:
    """An allocation as one run has it. `digest` is that of its data, where that is known.

    Only an exact run has `tags`, and only once it has computed something there.
    """

    data: Bytes
    digest: Digest | None
    tags: Tags | None = None

    def copy(self) -> "Held":
        return Held(self.data.copy(), self.digest, None if self.tags is None else self.tags.copy())


@dataclass(eq=False)
class _Entry:
    """`recorded` is what the program itself had there, and `given` what the host has since set."""

    own: Held
    recorded: Held
    given: NDArray[np.bool_] | None = None


def held(store: Store, digest: Digest) -> Held:
    return Held(store.get(digest), digest)


class Ledger:
    """Owns what one run's kernels have written. All other bytes are as they were recorded.

    Those include whatever changed between two launches for a reason that was not seen: the host's
    writes to managed memory, a library's, and those of a launch that this run left out.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._entries: dict[Allocation, _Entry] = {}

    def all_held(self) -> list[Held]:
        return [each.own for each in self._entries.values()]

    def follow(self, launch: RecordedLaunch) -> None:
        """Does what the host did before this launch. Every launch is to be followed, in order."""
        for change in launch.since:
            if isinstance(change, Free):
                self._entries.pop(change.allocation, None)
            else:
                self._copy(change)

    def _given(self, allocation: Allocation) -> NDArray[np.bool_]:
        entry = self._entries[allocation]
        if entry.given is None:
            entry.given = np.zeros(allocation.size, np.bool_)
        return entry.given

    def _copy(self, copy: Copy) -> None:
        to, source = copy.to, copy.source
        size = to.allocation.size
        if source is None or source.allocation not in self._entries:
            if to.allocation in self._entries:
                to.of(self._given(to.allocation))[:] = True
            return
        if to.allocation not in self._entries:
            own, recorded = (Held(np.zeros(size, np.uint8), None) for _ in range(2))
            self._entries[to.allocation] = _Entry(own, recorded, np.ones(size, np.bool_))
        target, origin = self._entries[to.allocation], self._entries[source.allocation]
        to.of(self._given(to.allocation))[:] = source.of(self._given(source.allocation))
        for there, here in ((target.own, origin.own), (target.recorded, origin.recorded)):
            to.of(there.data)[:] = source.of(here.data)
            there.digest = None
            if here.tags is not None and there.tags is None:
                there.tags = np.zeros(size, np.uint32)
            if there.tags is not None:
                to.of(there.tags)[:] = 0 if here.tags is None else source.of(here.tags)

    def before(self, launch: RecordedLaunch) -> dict[Allocation, Held]:
        """The memory that the launch starts from in this run."""
        return {each: self._up_to_date(each, launch) for each in launch.before}

    def _up_to_date(self, allocation: Allocation, launch: RecordedLaunch) -> Held:
        digest = launch.before[allocation]
        entry = self._entries.get(allocation)
        if entry and entry.given is None and entry.recorded.digest == digest:
            return entry.own
        now = held(self._store, digest)
        if entry is None:
            return now
        # A value is replaced whole, though some of its bytes may be the same as before.
        sizes = (e.format.dtype.itemsize for e in launch.views if e.allocation == allocation)
        width = max(sizes, default=_WIDEST)
        given = self._given(allocation)
        changed = np.flatnonzero((entry.recorded.data != now.data) & ~given)
        for n in range(width):
            given[np.minimum(changed // width * width + n, allocation.size - 1)] = True
        if given.all():
            return now
        np.copyto(entry.own.data, now.data, where=given)
        if entry.own.tags is not None:
            entry.own.tags[given] = 0
        return Held(entry.own.data, None, entry.own.tags)

    def after(self, launch: RecordedLaunch, memory: dict[Allocation, Held]) -> None:
        for allocation, own in memory.items():
            self._entries[allocation] = _Entry(own, held(self._store, launch.after[allocation]))
