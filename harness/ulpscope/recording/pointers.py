"""Finds the pointers that a kernel is given, and the values that lie behind them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ulpscope.machine.engine import Bytes
from ulpscope.model.wording import grouped
from ulpscope.numbers.formats import Format
from ulpscope.numbers.storage import BYTE, Pointer, Stored, layout_of
from ulpscope.recording.records import Allocation, View

_WORD = 8
# Of an array of pointers, so many get a name of their own. All that they point at is recorded.
_MOST_NAMED = 16
# The members that libraries wrap their pointers in.
_WRAPPING = re.compile(r"\.(m_iterator|_\w*|\w*(base|adaptor|facade|pointer)\w*(?=\.))")


@dataclass(frozen=True)
class Found:
    """A pointer into an allocation. One that no type has shown points at bytes."""

    name: str
    allocation: Allocation
    offset: int
    target: Stored = BYTE
    writable: bool = True


def words_of(data: Bytes) -> NDArray[np.uint64]:
    """A view of the bytes as pointers."""
    return data[: len(data) // _WORD * _WORD].view(np.uint64)


def holds_pointers(stored: Stored) -> bool:
    return any(isinstance(each.kind, Pointer) for each in layout_of(stored).leaves)


def pointers_in(
    name: str, stored: Stored, data: Bytes, around: Callable[[int], Allocation | None]
) -> Iterator[Found]:
    """Those that the type has in each element of `data`, and then any other word that is one."""
    layout = layout_of(stored)
    elements = len(data) // layout.size
    named = set()
    for leaf in layout.leaves:
        if not isinstance(leaf.kind, Pointer) or leaf.kind.texture:
            continue
        for n in range(min(elements, _MOST_NAMED)):
            at = n * layout.size + leaf.offset
            address = int.from_bytes(data[at : at + _WORD].tobytes(), "little")
            if allocation := around(address):
                named.add(address)
                path = f"{name}{f'[{n}]' if elements > 1 else ''}{_WRAPPING.sub('', leaf.path)}"
                offset = address - allocation.address
                yield Found(path, allocation, offset, leaf.kind.target, leaf.kind.writable)
    words = np.unique(words_of(data))
    others = (around(each) for each in words[words >> 32 > 0].tolist() if each not in named)
    for allocation in dict.fromkeys(filter(None, others)):
        yield Found(name, allocation, 0)


def _views(found: Found, start: int, end: int) -> Iterator[View]:
    layout = layout_of(found.target if layout_of(found.target).leaves else BYTE)
    before = (found.offset - start) // layout.size
    first = found.offset - before * layout.size
    if (count := (end - first) // layout.size) > 0:
        for leaf in layout.leaves:
            if isinstance(leaf.kind, Format):
                place = (first + leaf.offset, layout.size, count, leaf.shape, -before)
                yield View(found.name + leaf.path, found.allocation, leaf.kind, *place)


def views_of(pointers: Sequence[Found]) -> Iterator[View]:
    """Each byte belongs to the nearest pointer below it that may write, or failing that to any."""
    for allocation, own in grouped(pointers, lambda each: each.allocation).items():
        inside = [each for each in own if each.offset < allocation.size]
        chosen = [each for each in inside if each.writable] or inside
        # Of pointers to one place, the first that has a type stands for all.
        ranked = sorted(chosen, key=lambda each: (each.offset, each.target == BYTE))
        firsts = [alike[0] for alike in grouped(ranked, lambda each: each.offset).values()]
        ends = [0, *(each.offset for each in firsts[1:]), allocation.size]
        for found, (start, end) in zip(firsts, pairwise(ends), strict=False):
            yield from _views(found, start, end)
