"""Pictures of signed differences, and a picture to test with."""

import io
import re

import numpy as np

from ulpscope.numbers.reals import Doubles, Values

_LONGEST_SIDE = 1024
_SHORTEST_SHOWN = 256
_LEVELS = 7
# Blue and orange, which every common kind of colour blindness tells apart; black for NaN.
_BELOW, _SAME, _ABOVE = (33, 102, 172), (255, 255, 255), (200, 90, 0)


def is_picture(shape: tuple[int, ...]) -> bool:
    return (len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)) and min(shape[:2]) > 4


def picture_path(variant: str, stage: str, output: str, other: str) -> str:
    """In a folder of results, that of an output minus the `other`."""
    stem = re.sub(r"[^\w.-]+", "_", f"{stage}-{output}", flags=re.ASCII)
    return f"variants/{variant}/{stem}-minus-{other}.png"


def _extreme(values: Doubles, axes: tuple[int, ...]) -> Doubles:
    high, low = values.max(axis=axes), values.min(axis=axes)
    return np.asarray(np.where(high >= -low, high, low))


def difference_picture(difference: Doubles) -> bytes:
    """A PNG whose full colour is the largest difference. Shrinking loses no differing pixel."""
    from PIL import Image

    plane = np.atleast_2d(difference)
    plane = (
        plane.reshape(*plane.shape[:2], -1)
        if is_picture(plane.shape)
        else plane.reshape(-1, plane.shape[-1], 1)
    )
    step = [-(-side // _LONGEST_SIDE) for side in plane.shape[:2]]
    plane = np.pad(plane, [(0, -n % k) for n, k in zip(plane.shape, [*step, 1], strict=True)])
    plane = _extreme(
        plane.reshape(len(plane) // step[0], step[0], -1, step[1], plane.shape[2]), (1, 3, 4)
    )
    finite = np.isfinite(plane)
    largest = np.abs(plane[finite]).max(initial=0) or 1.0
    level = np.sign(plane) * np.ceil(np.abs(plane) / largest * _LEVELS) + _LEVELS
    picture = Image.fromarray(np.where(finite, level, 2 * _LEVELS + 1).astype(np.uint8))
    scale = np.arange(-_LEVELS, _LEVELS + 1)
    ends = zip(_BELOW, _SAME, _ABOVE, strict=True)
    colours = np.array([np.interp(scale, [-_LEVELS, 0, _LEVELS], each) for each in ends]).T
    picture.putpalette(colours.astype(np.uint8).tobytes() + bytes(3))
    size = [side * max(_SHORTEST_SHOWN // max(picture.size), 1) for side in picture.size]
    written = io.BytesIO()
    picture.resize((size[0], max(size[1], 16)), Image.Resampling.NEAREST).save(written, "PNG")
    return written.getvalue()


def generated_picture(shape: tuple[int, ...], random: np.random.Generator) -> Values:
    """Levels from 0 to 255: a ramp, rings that grow finer, hard-edged squares and a little
    noise.
    """
    y, x = np.ogrid[0 : 1 : shape[0] * 1j, 0 : 1 : shape[1] * 1j]
    rings = np.abs(((x - 0.4) ** 2 + (y - 0.55) ** 2) * 40 % 2 - 1)
    squares = (np.floor(x * 8) + np.floor(y * 8)) % 2
    plane = (20 + 70 * x + 100 * rings + 50 * squares).reshape(shape[:2] + (1,) * (len(shape) - 2))
    return np.asarray(np.floor(plane + random.integers(0, 12, shape)))
