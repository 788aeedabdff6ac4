"""The texture objects of a running program, and their texels."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ulpscope.errors import Unavailable
from ulpscope.machine.engine import Region
from ulpscope.numbers.reals import Values
from ulpscope.numbers.storage import format_of_dtype
from ulpscope.recording.channel import Channel, Command
from ulpscope.targets.interface import Texture
from ulpscope.targets.samplers import sampler_of

# CUDA's own numbers, from driver_types.h and texture_types.h.
_ARRAY, _MIPMAPPED, _LINEAR = range(3)
_KINDS = "iuf"
_EDGES = ("wrap", "clamp", "mirror", "border")


@dataclass(frozen=True)
class TextureObject:
    """`shape` ends in the width. With no `dtype`, it is of a kind that is not followed."""

    address: int
    resource: int
    dtype: np.dtype[Any] | None
    channels: int
    shape: tuple[int, ...]
    pitch: int
    texture: Texture

    @staticmethod
    def of(words: Sequence[int]) -> "TextureObject":
        address, resource, is_unusual, kind, bits, channels, pitch, *rest = words
        is_linear, normalized, as_fractions = map(bool, rest[:3])
        shape = tuple(filter(None, reversed(rest[3:6])))
        edges = {_EDGES[each] for each in rest[6 : 6 + len(shape)]}
        if not normalized:
            edges = {"border" if each == "border" else "clamp" for each in edges}
        is_usual = not is_unusual and resource != _MIPMAPPED and kind < 3 and len(edges) == 1
        dtype = np.dtype(f"{_KINDS[kind]}{bits // 8}") if is_usual else None
        is_sampled = resource != _LINEAR
        texture = Texture(
            "linear" if is_linear and is_sampled else "point",
            min(edges, default="clamp"),
            normalized and is_sampled,
            is_sampled,
            as_fractions and kind < 2,
        )
        return TextureObject(address, resource, dtype, channels, shape, pitch, texture)

    def texels(self, channel: Channel) -> Values:
        """Its values as they are now. The last axis holds the channels."""
        if self.dtype is None:
            raise Unavailable(
                "its texture has layers, mipmaps, a border colour or an address mode for each axis"
            )
        row_bytes = self.shape[-1] * self.channels * self.dtype.itemsize
        rows = prod(self.shape[:-1])
        pitch = self.pitch or row_bytes
        if self.resource == _ARRAY:
            data = channel.ask(Command.READ_ARRAY, self.address, row_bytes)
        else:
            data = channel.ask(Command.READ_DEVICE, self.address, pitch * (rows - 1) + row_bytes)
        packed = np.ndarray((rows, row_bytes), np.uint8, data, 0, (pitch, 1)).copy()
        return packed.view(self.dtype).reshape(*self.shape, self.channels)


def texture_region(handle: int, values: Values, axes: int, texture: Texture) -> Region:
    """A texture as the PTX machine has it."""
    data = values.reshape(-1).view(np.uint8)
    fmt = format_of_dtype(values.dtype)
    sampler = sampler_of(texture, fmt, values.shape[:axes], prod(values.shape[axes:]))
    tags = np.zeros(len(data), np.uint32)
    return Region("a texture", 0, data, tags, sampler=sampler, lent_at=handle)
