"""Reads an image's levels as they are stored, or refuses it where they would be scaled."""

import io
import re
from typing import Any

import numpy as np

from ulpscope.errors import BadInput
from ulpscope.files.checks import check_size
from ulpscope.files.tiff import read_tiff

_NETPBM = re.compile(rb"P(?P<kind>[2356])(?:(?:\s|#.*\n)+(?P<highest>\d+)){3}")
_NETPBM_GREY = (b"2", b"5")
# These are places in the files' headers.
_PNG_DEPTH = 24
_BMP_DEPTH = 28


def read_image(data: bytes, name: str) -> Any:
    """The content decides how it is read, whatever the file's suffix."""
    from PIL import Image, UnidentifiedImageError

    if data.startswith((b"II", b"MM")):
        return read_tiff(data, name)
    if name:
        raise BadInput(f'an image is read whole, so ":{name}" chooses nothing. Leave it out')
    _check_netpbm_levels(data)
    # Pillow's own limit is lower than the one checked below.
    Image.MAX_IMAGE_PIXELS = None
    try:
        picture = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise ValueError("it is damaged, or no picture") from None
    check_size((picture.height, picture.width, len(picture.getbands())))
    # A camera's JPEG (MPO) may carry previews after the picture.
    if picture.format != "MPO" and getattr(picture, "n_frames", 1) > 1:
        raise BadInput("it is an animation. Save its frames as the pages of a TIFF, or as .npy")
    if picture.mode in ("P", "PA"):
        return np.asarray(picture.convert("RGBA" if picture.has_transparency_data else "RGB"))
    if picture.format == "BMP" and data[_BMP_DEPTH] == 16 and picture.mode != "L":
        raise BadInput("levels of 5 or 6 bits are not read exactly. Save it as PNG or TIFF")
    if picture.format == "PNG" and data[_PNG_DEPTH] != 8:
        return _png_levels(data)
    return np.asarray(picture)


def _check_netpbm_levels(data: bytes) -> None:
    """Pillow scales any other range of levels, and cuts 16-bit colour to 8 bits."""
    header = _NETPBM.match(data[:4096])
    if header is None:
        return
    highest = int(header["highest"])
    exact = (255, 65535) if header["kind"] in _NETPBM_GREY else (255,)
    if highest not in exact:
        raise BadInput(f"levels up to {highest} are not read exactly. Save it as PNG or TIFF")


def _png_levels(data: bytes) -> Any:
    """Pillow would scale 2 and 4 bits up to 8, and cut 16-bit colour down to 8."""
    import png

    width, height, rows, about = png.Reader(bytes=data).read()
    dtype = np.uint16 if about["bitdepth"] > 8 else np.uint8
    values = np.array(list(rows), dtype).reshape(height, width, about["planes"])
    return values[..., 0] if about["planes"] == 1 else values
