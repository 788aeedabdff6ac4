"""Arrays in binary files. The size that a file claims is checked before it is unpacked."""

import io
import logging
import math
import re
import zipfile
from collections.abc import Callable, Iterable
from typing import IO, Any

import numpy as np

from ulpscope import limits
from ulpscope.errors import BadInput, suggestion
from ulpscope.numbers.formats import FORMATS
from ulpscope.numbers.storage import dtype_of

_RAW = re.compile(r"([<>]?[\w-]+)(?::(\d+(?:x\d+)*))?")
_NETPBM = re.compile(rb"P([2356])(?:(?:\s|#.*\n)+(\d+)){3}")


def chosen(every: Iterable[str], name: str) -> str:
    """Which of a file's arrays is meant."""
    names = [each for each in every if not each.startswith(("__", "#"))]
    if name in names or (not name and len(names) == 1):
        return name or names[0]
    if not names:
        raise BadInput("it holds no array")
    problem = (
        f'there is no "{name}".{suggestion(name, names)}'
        if name
        else "say which array, as in FILE:NAME."
    )
    raise BadInput(f"{problem} It holds {', '.join(names)}")


def check_size(shape: Iterable[int], item_bytes: int = 1) -> None:
    sizes = [int(each) for each in shape]
    count = math.prod(sizes)
    if len(sizes) > limits.AXES:
        raise BadInput(f"an array has at most {limits.AXES} axes, and this has {len(sizes)}")
    if count > limits.VALUES or count * item_bytes > limits.ARRAY_BYTES:
        raise BadInput(
            f"its shape is {sizes}, and the limit is {limits.as_power(limits.VALUES)} values "
            f"or {limits.in_bytes(limits.ARRAY_BYTES)}"
        )


def _numpy_array(stream: IO[bytes]) -> Any:
    npy: Any = np.lib.format
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    check_size(shape, dtype.itemsize)
    stream.seek(0)
    values = npy.read_array(stream, allow_pickle=False)
    if stream.read(1):
        raise BadInput("more bytes follow its array. Save each array to a file of its own")
    return values


def _npy(data: bytes, name: str) -> Any:
    values = _numpy_array(io.BytesIO(data))
    if name in (values.dtype.names or ()):
        return values[name]
    if name and not (name.isdecimal() and values.ndim == 2 and 1 <= int(name) <= values.shape[1]):
        raise BadInput(
            f'its shape is {list(values.shape)}, so it has no column "{name}". They count from 1'
        )
    return values[:, int(name) - 1] if name else values


def _npz(data: bytes, name: str) -> Any:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {each.removesuffix(".npy"): each for each in archive.namelist()}
        with archive.open(members[chosen(members, name)]) as stream:
            return _numpy_array(stream)


def _hdf5(data: bytes, name: str) -> Any:
    import h5py

    with h5py.File(io.BytesIO(data)) as file:
        stored = file[chosen(file, name)]
        if not isinstance(stored, h5py.Dataset):
            raise BadInput(f"{stored.name} is a group or a struct, and an array is needed")
        if stored.attrs.get("MATLAB_empty") or stored.attrs.get("MATLAB_class") == b"char":
            raise BadInput(f"{stored.name} holds no numbers")
        check_size(stored.shape, stored.dtype.itemsize)
        return np.asarray(stored)


def _mat(data: bytes, name: str) -> Any:
    if b"\x89HDF" in data[:520]:
        # MATLAB is column-major, so HDF5 sees its axes in reverse.
        return _hdf5(data, name).T
    from scipy import io as matlab

    listed = {each: (shape, kind) for each, shape, kind in matlab.whosmat(io.BytesIO(data))}
    name = chosen(listed, name)
    shape, kind = listed[name]
    if kind in ("struct", "cell", "object", "char"):
        raise BadInput(f"{name} is of class {kind}, and an array of numbers is needed")
    check_size(shape)
    stored = matlab.loadmat(io.BytesIO(data), variable_names=[name])[name]
    if hasattr(stored, "toarray"):
        return stored.toarray()
    if stored.dtype.kind == "c":
        return stored
    # MATLAB may store a double array of small whole numbers as bytes.
    return matlab.loadmat(io.BytesIO(data), variable_names=[name], mat_dtype=True)[name]


def _picture(data: bytes, name: str) -> Any:
    from PIL import Image, UnidentifiedImageError

    # Pillow would scale the levels, and cut 16-bit colour to 8 bits.
    if (netpbm := _NETPBM.match(data[:4096])) and int(netpbm[2]) not in (
        (255, 65535) if netpbm[1] in b"25" else (255,)
    ):
        raise BadInput(
            f"levels up to {int(netpbm[2])} are not read exactly. Save it as PNG or TIFF"
        )
    # Pillow's own limit is lower than the one checked below.
    Image.MAX_IMAGE_PIXELS = None
    try:
        picture = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise ValueError("it is damaged, or no picture") from None
    check_size((picture.height, picture.width, len(picture.getbands())))
    if picture.mode in ("P", "PA"):
        return np.asarray(picture.convert("RGBA" if picture.has_transparency_data else "RGB"))
    return np.asarray(picture)


def _png(data: bytes, name: str) -> Any:
    """Pillow would cut 16-bit colour to 8 bits."""
    if data[24:25] != b"\x10":
        return _picture(data, name)
    import png

    width, height, rows, about = png.Reader(bytes=data).read()
    check_size((height, width, about["planes"]))
    values = np.array(list(rows), np.uint16).reshape(height, width, about["planes"])
    return values[..., 0] if about["planes"] == 1 else values


def _tiff(data: bytes, name: str) -> Any:
    """tifffile only logs a missing page or strip, and carries on without it."""
    complaints: list[str] = []

    def kept(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and "TiffTag" not in record.getMessage():
            complaints.append(record.getMessage())
        return False

    logger = logging.getLogger("tifffile")
    logger.addFilter(kept)
    try:
        values = _tiff_series(data, name)
    finally:
        logger.removeFilter(kept)
    if complaints:
        raise ValueError(complaints[0])
    return values


def _tiff_series(data: bytes, name: str) -> Any:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page, series = tiff.pages.first, tiff.series[0]
        check_size(series.shape, series.dtype.itemsize)
        # Pillow has the usual codecs, and is exact for one page of 8-bit colour or of grey.
        suits_pillow = len(tiff.pages) == 1 and (
            page.bitspersample == 8 or page.samplesperpixel == 1
        )
        if (
            suits_pillow
            and (page.compression != 1 or page.colormap is not None)
            and page.bitspersample < 64
        ):
            return _picture(data, name)
        return np.moveaxis(series.asarray(), 0, -1) if series.axes == "SYX" else series.asarray()


def raw(data: bytes, name: str) -> Any:
    match = _RAW.fullmatch(name)
    try:
        kind = match[1] if match else "?!"
        dtype = (
            dtype_of(FORMATS[kind])
            if kind in FORMATS
            else np.dtype(kind.replace("int", "int32") if kind == "int" else kind)
        )
    except (TypeError, SyntaxError):
        dtype = np.dtype("V")
    if dtype.kind in "OSUV" and dtype.name != "bfloat16":
        raise BadInput("raw bytes need a type, as in FILE:float32 or FILE:uint8:480x640")
    shape = (
        [int(each) for each in match[2].split("x")]
        if match and match[2]
        else [len(data) // dtype.itemsize]
    )
    if len(data) != np.prod(shape, dtype=object) * dtype.itemsize:
        raise BadInput(
            f"its {len(data):,} bytes are not {' x '.join(map(str, shape))} values of {dtype}"
        )
    check_size(shape)
    return np.frombuffer(data, dtype).reshape(shape)


READERS: dict[str, Callable[[bytes, str], Any]] = {
    ".npy": _npy,
    ".npz": _npz,
    ".mat": _mat,
    ".h5": _hdf5,
    ".png": _png,
    ".tif": _tiff,
    ".tiff": _tiff,
    **dict.fromkeys((".jpg", ".jpeg", ".bmp", ".pgm", ".ppm"), _picture),
}
