"""Turns recorded launches into the stages and the inputs of an ordinary experiment."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from ulpscope.errors import Unavailable
from ulpscope.machine.engine import Bytes
from ulpscope.machine.listing import variable_name
from ulpscope.numbers.formats import Format
from ulpscope.numbers.reals import Values, pattern_of
from ulpscope.numbers.storage import BYTE, Array, Leaf, Pointer, Stored, Struct, layout_of
from ulpscope.numbers.text import shortest
from ulpscope.recording.records import (
    Allocation,
    Digest,
    Kernel,
    RecordedLaunch,
    Store,
    Texels,
    View,
)
from ulpscope.targets.interface import Launch

Table = dict[str, Any]
# A pointer into an allocation: its offset there, and what it points at.
_Place = tuple[Allocation, int, Stored]

_NULL = "0"
_TEXELS = {
    "f2": ("half", "half"),
    "f4": ("float", "float"),
    "i1": ("signed char", "char"),
    "u1": ("unsigned char", "uchar"),
    "i2": ("short", "short"),
    "u2": ("unsigned short", "ushort"),
    "i4": ("int", "int"),
    "u4": ("unsigned int", "uint"),
}


class VariableChanged(Exception):
    """The host has set a variable between two launches, which an experiment cannot say."""


@dataclass(frozen=True)
class SavedStage:
    """`arguments` has the name of each parameter's input."""

    launch: RecordedLaunch
    arguments: dict[str, str]

    @property
    def form(self) -> tuple[str, Launch]:
        return self.launch.kernel.entry, self.launch.shape


def _values(leaf: Leaf, fmt: Format, data: Bytes, stored: Stored, elements: int) -> Values:
    stride = layout_of(stored).size
    view = View("", Allocation(0, 0, len(data)), fmt, leaf.offset, stride, elements, leaf.shape)
    return view.values(data).reshape(elements, *leaf.shape)


def _hashed(data: Bytes) -> str:
    return hashlib.sha256(data.data).hexdigest()


class SavedInputs:
    """Owns the inputs. A buffer serves for as long as it holds what the recording does. Once the
    host, a library or an overlapping pointer has changed that, a new one takes its place.

    The `file` of an input is its array, until that is written.
    """

    def __init__(self, store: Store, kernels: Iterable[Kernel]) -> None:
        self.inputs: dict[str, Table] = {}
        self.size = 0
        self._store = store
        symbols = (symbol for each in kernels for symbol, _ in each.variables.values())
        self._taken = {"step", *map(variable_name, symbols)}
        self._buffers: dict[str, tuple[_Place, str]] = {}
        self._by_value: dict[object, str] = {}
        self._variables: dict[str, Digest | None] = {}

    def _fresh(self, wanted: str) -> str:
        names = (f"{wanted}_{n}" if n > 1 else wanted for n in count(1))
        name = next(each for each in names if each not in self._taken)
        self._taken.add(name)
        return name

    def _add_arrays(self, name: str, stored: Stored, data: Bytes, is_buffer: bool = True) -> None:
        elements = len(data) // layout_of(stored).size
        for leaf in layout_of(stored).leaves:
            assert isinstance(leaf.kind, Format)
            values = _values(leaf, leaf.kind, data, stored, elements)
            if leaf.path and is_buffer:
                self.inputs[name] = {"shape": [elements]}
            self.inputs[name + leaf.path] = {"file": values}
            self.size += values.nbytes

    def _set_variables(self, launch: RecordedLaunch) -> None:
        held = {e.variable.key: e for e in launch.before if e.variable}
        for key, (symbol, stored) in launch.kernel.variables.items():
            name = variable_name(symbol)
            now = launch.before[held[key]] if key in held else None
            if self._variables.get(name, now) != now:
                raise VariableChanged(name)
            if now and stored and name not in self._variables:
                if isinstance(stored, Array) and isinstance(stored.item, Struct):
                    stored = stored.item
                self._add_arrays(name, stored, self._store.get(now), is_buffer=False)
            self._variables[name] = launch.after[held[key]] if key in held else None

    def _contents(self, place: _Place, digest: Digest) -> Bytes:
        return self._store.get(digest)[place[1] :]

    def _is_current(self, name: str, launch: RecordedLaunch) -> bool:
        place, digest = self._buffers[name]
        own = launch.before.get(place[0])
        return own is not None and _hashed(self._contents(place, own)) == digest

    def _add_buffer(self, name: str, place: _Place, launch: RecordedLaunch) -> None:
        data = self._contents(place, launch.before[place[0]])
        self._add_arrays(name, place[2], data)
        self._buffers[name] = (place, _hashed(data))

    def _add_texture(self, name: str, texels: Texels) -> None:
        values = texels.values(self._store)
        channels = values.shape[-1]
        scalar, stem = _TEXELS[texels.dtype.str[1:]]
        how = texels.texture
        self.size += values.nbytes
        self.inputs[name] = {
            "file": values if channels > 1 else values[..., 0],
            "type": f"{stem}{channels}" if channels > 1 else scalar,
            "filter": how.filter,
            "address": how.address,
            "normalized": how.normalized,
        }

    def _argument(self, launch: RecordedLaunch, n: int, places: dict[Leaf, _Place]) -> str:
        wanted, stored = launch.kernel.parameters[n]
        data = np.frombuffer(launch.arguments[n], np.uint8)
        if isinstance(stored, Pointer) and not stored.texture:
            if not data.any():
                return _NULL
            alike = (k for k, (place, _) in self._buffers.items() if place in places.values())
            if name := next((each for each in alike if self._is_current(each, launch)), ""):
                return name
        leaves = layout_of(stored).leaves
        textures = tuple(launch.textures.get((n, each.offset)) for each in leaves)
        key = (wanted, stored, launch.arguments[n], textures, tuple(places.values()))
        name = self._by_value.get(key, "")
        owned = (name + each.path for each in places)
        if name and all(e in self._buffers and self._is_current(e, launch) for e in owned):
            return name
        name = self._by_value[key] = self._fresh(wanted)
        for leaf, texels in zip(leaves, textures, strict=True):
            if texels:
                self._add_texture(name + leaf.path, texels)
            elif leaf in places:
                self._add_buffer(name + leaf.path, places[leaf], launch)
            elif isinstance(fmt := leaf.kind, Format):
                values = _values(leaf, fmt, data, stored, 1).ravel()
                texts = [shortest(pattern_of(values, k, fmt), fmt) for k in range(values.size)]
                self.inputs[name + leaf.path] = {"value": texts if leaf.shape else texts[0]}
            else:
                # The kernel cannot have used a pointer to memory that was not recorded.
                self.inputs[name + leaf.path] = {"value": "0", "shape": [1]}
        return name

    def stage(self, launch: RecordedLaunch) -> SavedStage:
        """Raises Unavailable for a launch that an experiment cannot have."""
        places = [dict(_places(launch, n)) for n in range(len(launch.arguments))]
        _check(launch, places)
        self._set_variables(launch)
        names = [self._argument(launch, n, own) for n, own in enumerate(places)]
        used = {name + leaf.path for name, own in zip(names, places, strict=True) for leaf in own}
        for name in used:
            place, _ = self._buffers[name]
            if launch.before[place[0]] != launch.after[place[0]]:
                is_alone = sum(self._buffers[each][0][0] == place[0] for each in used) == 1
                after = self._contents(place, launch.after[place[0]])
                self._buffers[name] = (place, _hashed(after) if is_alone else "")
        parameters = (name for name, _ in launch.kernel.parameters)
        return SavedStage(launch, dict(zip(parameters, names, strict=True)))


def _places(launch: RecordedLaunch, n: int) -> Iterator[tuple[Leaf, _Place]]:
    """Where each pointer in an argument points."""
    for leaf in layout_of(launch.kernel.parameters[n][1]).leaves:
        if not isinstance(leaf.kind, Pointer) or leaf.kind.texture:
            continue
        address = int.from_bytes(launch.arguments[n][leaf.offset :][:8], "little")
        if leaf.path and not address:
            raise Unavailable("a struct that it takes holds a null pointer")
        target = leaf.kind.target if layout_of(leaf.kind.target).leaves else BYTE
        for each in launch.before:
            if 0 <= address - each.address <= each.size - layout_of(target).size:
                yield leaf, (each, address - each.address, target)


def _check(launch: RecordedLaunch, places: list[dict[Leaf, _Place]]) -> None:
    if not launch.kernel.is_users:
        raise Unavailable("it is a library's kernel")
    if launch.holding_pointers:
        raise Unavailable("it finds pointers in memory")
    writes = (isinstance(e.kind, Pointer) and e.kind.writable for own in places for e in own)
    if launch.before == launch.after and not any(writes):
        raise Unavailable("it writes no memory")
