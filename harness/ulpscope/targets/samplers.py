"""A texture as the PTX machine samples it."""

from ulpscope.machine.codes import Edge, Type
from ulpscope.machine.records import Sampler
from ulpscope.numbers.formats import Format
from ulpscope.targets.interface import Texture


def sampler_of(texture: Texture, fmt: Format, shape: tuple[int, ...], channels: int) -> Sampler:
    sampler = Sampler(channels=channels, texel=Type.of(fmt), edge=Edge[texture.address.upper()])
    sampler.extent[: len(shape)] = shape[::-1]
    sampler.interpolates = texture.filter == "linear"
    sampler.normalized = texture.normalized
    sampler.is_array = texture.is_array
    sampler.as_fractions = texture.as_fractions
    return sampler
