"""Finds the values that a launch has written, in the formats that it wrote them in."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray

from ulpscope.exact.exact_runs import Mask
from ulpscope.machine.codes import Type
from ulpscope.machine.engine import Bytes, Engine
from ulpscope.numbers.formats import ALL_FORMATS
from ulpscope.recording.records import View
from ulpscope.subjects.program.ledger import Held
from ulpscope.subjects.program.machine import is_number

Places = NDArray[np.intp]

_REAL_FORMATS = {Type.of(each): each for each in ALL_FORMATS if each.on_device}


def _changed(before: Held, after: Held) -> Mask:
    changed: Mask = before.data != after.data
    if after.tags is not None:
        changed |= after.tags != (0 if before.tags is None else before.tags)
    return changed


def _numbers(engine: Engine, after: Held, changed: Mask) -> tuple[Places, Bytes]:
    """The first byte and the type of each number that an exact run has stored."""
    places = np.flatnonzero(changed) if after.tags is not None else np.zeros(0, np.intp)
    tags = np.zeros(0, np.uint32) if after.tags is None else after.tags[places]
    firsts = is_number(tags) & (tags & 7 == 0)
    return places[firsts], engine.types_of(tags[firsts])


def _strangers(
    view: View, after: Held, places: Places, types: Bytes
) -> Iterator[tuple[View, Places]]:
    """The numbers in the view's bytes that have another format, each with a view of its own."""
    size = view.format.dtype.itemsize
    element, byte = np.divmod(places - view.offset, view.stride)
    inside = (element >= 0) & (element < view.count) & (byte < size * prod(view.shape))
    foreign = inside & (types != Type.of(view.format))
    if Type.of(view.format) is Type.F32 and after.tags is not None:
        # A bfloat16 above two zero bytes is that float.
        is_low_zero = (after.data[places - 1] | after.data[places - 2]) == 0
        foreign &= ~(
            (types == Type.BF16) & (byte % size == 2) & is_low_zero & (after.tags[places - 1] == 0)
        )
    pointer = view.offset - view.first * view.stride
    for kind in np.unique(types[foreign]):
        fmt = _REAL_FORMATS[Type(kind)]
        width = fmt.dtype.itemsize
        count = view.allocation.size // width
        own = View(
            f"{view.name} as {fmt.name}",
            view.allocation,
            fmt,
            0,
            width,
            count,
            (),
            -(pointer // width),
        )
        yield own, places[foreign & (types == kind) & (places % width == 0)] // width


def outputs_of(
    engine: Engine, views: Sequence[View], runs: Sequence[tuple[Held, Held]]
) -> dict[View, Mask]:
    """Which values of one allocation any run has changed. A run is its memory before and after.

    Reals that were stored through a pointer of another type get views of their own.
    """
    changed = np.zeros(views[0].allocation.size, np.bool_)
    strangers: dict[View, Mask] = {}
    for before, after in runs:
        if after.digest and after.digest == before.digest:
            continue
        own = _changed(before, after)
        changed |= own
        numbers = _numbers(engine, after, own)
        for view, places in (e for each in views for e in _strangers(each, after, *numbers)):
            strangers.setdefault(view, np.zeros((view.count, 1), np.bool_))[places] = True
    for view, mask in strangers.items():
        view.items(changed)[mask] = False
    found = {each: np.asarray(each.items(changed).any(axis=-1)) for each in views} | strangers
    return {view: mask for view, mask in found.items() if mask.any()}
