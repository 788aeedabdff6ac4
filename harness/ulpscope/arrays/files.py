"""Reads an array from wherever it was saved: NumPy, MATLAB, OpenCV, text, raw bytes or a
picture.
"""

import io
import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

import numpy as np

from ulpscope.arrays.reals import Reals, Values, rounded
from ulpscope.arrays.text_table import read_table
from ulpscope.errors import BadInput, suggestion
from ulpscope.numbers.formats import FORMATS, Format
from ulpscope.numbers.storage import dtype_of
from ulpscope.numbers.text import Typed, parse_number
from ulpscope.paths import read_bytes, shown

T = TypeVar("T")
_NAMED = re.compile(r"(.+?\.\w+):([^\\]+)")
_RAW = re.compile(r"([<>]?[\w-]+)(?::(\d+(?:x\d+)*))?")
_TEXT = (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class Saved:
    """An array as a file has it. Text stays text, so that it is rounded once or not at all."""

    values: Values
    place: str

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind in "UO"

    def typed(self, place: int) -> Typed:
        item = self.values.flat[place]
        if self.is_text:
            return parse_number(item)
        if self.values.dtype.kind in "iu":
            return Typed(Fraction(int(item)) or 0.0)
        wide = np.longdouble(item if self.values.itemsize > 2 else float(item))
        return Typed(
            Fraction(*wide.as_integer_ratio()) if np.isfinite(wide) and wide else float(wide)
        )

    def packed(self, fmt: Format) -> bytes:
        """As a function's inputs travel."""
        values = self.in_format(fmt)
        return (values.astype(np.int64) if fmt.is_integer else values).tobytes()

    def exact(self) -> Reals:
        if not self.is_text:
            return Reals.of(self.values)
        numbers = (parse_number(each).value for each in self.values.flat)
        return Reals.of_numbers(numbers, self.values.shape)

    def in_format(self, fmt: Format) -> Values:
        dtype, values = dtype_of(fmt), self.values
        if self.is_text:
            try:
                patterns = [parse_number(each).pattern(fmt) for each in values.flat]
            except BadInput as error:
                raise BadInput(f"{self.place}: {error}") from None
            packed = np.frombuffer(fmt.pack(patterns), np.int64 if fmt.is_integer else dtype)
            return packed.astype(dtype).reshape(values.shape)
        if not fmt.is_integer:
            return rounded(values, fmt)
        with np.errstate(invalid="ignore"):
            whole = values.astype(dtype)
        for wrong in values[whole != values][:1]:
            raise BadInput(f"{self.place}: {wrong} is not a value of type {fmt.c_name}")
        return whole


def split_name(spec: str, folder: Path = Path()) -> tuple[Path, str]:
    """`file.mat:name` or `file.bin:float32:64x64`, as the path and the rest."""
    named = None if os.path.isfile(folder / spec) else _NAMED.fullmatch(spec)
    return (folder / named[1], named[2]) if named else (folder / spec, "")


def is_array_file(named: tuple[Path, str]) -> bool:
    return named[0].suffix.lower() in (*_READERS, *_TEXT, ".bin", ".raw", ".dat")


def read_saved(
    path: Path,
    name: str = "",
    preferred: str = "",
    others: Collection[str] = (),
    as_column: bool = False,
) -> Saved:
    """`name` is that of an array or a column, or the type of raw bytes.

    With no name, a table gives the `preferred` column if it has that. If it is wanted `as_column`,
    or has a column for one of the `others`, it must. Complex numbers get a last axis of two.
    """
    file, suffix = shown(path), path.suffix.lower()
    if suffix in _TEXT or (suffix not in _READERS and _is_text(read_bytes(path))):
        table = read_table(path)
        is_list = table.width == 1 or (len(table.rows) == 1 and not table.headers)
        insists = any(map(table.has, [preferred, *others])) or (as_column and not is_list)
        wanted = name or (preferred if insists else "")
        columns = [table.index(wanted)] if wanted else range(table.width)
        cells = np.array([table.column(each) for each in columns], object).T
        return Saved(cells.ravel() if 1 in cells.shape else cells, file)
    data = read_bytes(path)
    try:
        values = np.asarray(_READERS.get(suffix, _raw)(data, name))
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from None
    except Exception as error:
        # Each format's library has exceptions of its own for a damaged file.
        raise BadInput(f"{file} cannot be read as a {suffix} file: {error}") from None
    if values.dtype.names == ("real", "imag") or values.dtype.kind == "c":
        parts = (
            (values["real"], values["imag"]) if values.dtype.names else (values.real, values.imag)
        )
        values = np.stack(parts, axis=-1)
    if (values.dtype.kind not in "fiub" and values.dtype.name != "bfloat16") or not values.size:
        raise BadInput(
            f"{file} holds {values.size} values of type {values.dtype}; numbers are needed"
        )
    native = np.uint8 if values.dtype.kind == "b" else values.dtype.newbyteorder("=")
    return Saved(np.atleast_1d(values).astype(native, order="C", copy=False), file)


def _is_text(data: bytes) -> bool:
    return not re.search(rb"[\x00-\x08\x0e-\x1f]", data[:4096]) and data[:4096].isascii()


def _chosen(arrays: Mapping[str, T], name: str) -> T:
    names = [each for each in arrays if not each.startswith(("__", "#"))]
    if name in names or (not name and len(names) == 1):
        return arrays[name or names[0]]
    problem = (
        f'there is no "{name}".{suggestion(name, names)}'
        if name
        else "say which array, as in FILE:NAME."
    )
    raise BadInput(f"{problem} It holds {', '.join(names) or 'none'}")


def _npy(data: bytes, name: str) -> Any:
    values = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    if name and not (name.isdecimal() and values.ndim == 2 and 1 <= int(name) <= values.shape[1]):
        raise BadInput(
            f'its shape is {list(values.shape)}, so it has no column "{name}". They count from 1'
        )
    return values[:, int(name) - 1] if name else values


def _npz(data: bytes, name: str) -> Any:
    return _chosen(np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False), name)


def _mat(data: bytes, name: str) -> Any:
    if b"\x89HDF" in data[:520]:
        import h5py

        # MATLAB is column-major, so HDF5 sees its axes in reverse.
        return np.asarray(_chosen(h5py.File(io.BytesIO(data)), name)).T
    from scipy import io as matlab

    stored = _chosen(matlab.loadmat(io.BytesIO(data)), name)
    stored = stored.toarray() if hasattr(stored, "toarray") else stored
    # MATLAB may store a double array of small whole numbers as bytes.
    is_complex = stored.dtype.kind == "c"
    return stored if is_complex else _chosen(matlab.loadmat(io.BytesIO(data), mat_dtype=True), name)


def _opencv(data: bytes, name: str) -> Any:
    """A matrix that cv::FileStorage wrote."""
    matrices = {
        e.tag: e for e in ElementTree.fromstring(data) if e.get("type_id") == "opencv-matrix"
    }
    rows, columns, kind, numbers = (
        _chosen(matrices, name).findtext(e, "").strip('" \n')
        for e in ("rows", "cols", "dt", "data")
    )
    dtype = {"u": "u1", "c": "i1", "w": "u2", "s": "i2", "i": "i4", "f": "f4", "d": "f8"}[kind[-1]]
    values = np.array(re.sub(r"(?i)\.(inf|nan)", r"\1", numbers).split(), np.float64).astype(dtype)
    return values.reshape(int(rows), int(columns), *map(int, kind[:-1].split()))


def _picture(data: bytes, name: str) -> Any:
    from PIL import Image

    picture = Image.open(io.BytesIO(data))
    if picture.mode in ("P", "PA"):
        return np.asarray(picture.convert("RGBA" if picture.has_transparency_data else "RGB"))
    return np.asarray(picture)


def _png(data: bytes, name: str) -> Any:
    """Pillow would cut 16-bit colour to 8 bits."""
    if data[24:25] != b"\x10":
        return _picture(data, name)
    import png

    width, height, rows, about = png.Reader(bytes=data).read()
    values = np.array(list(rows), np.uint16).reshape(height, width, about["planes"])
    return values[..., 0] if about["planes"] == 1 else values


def _tiff(data: bytes, name: str) -> Any:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page, series = tiff.pages.first, tiff.series[0]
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


def _raw(data: bytes, name: str) -> Any:
    match = _RAW.fullmatch(name)
    try:
        kind = match[1] if match else "?!"
        dtype = (
            dtype_of(FORMATS[kind])
            if kind in FORMATS
            else np.dtype(kind.replace("int", "int32") if kind == "int" else kind)
        )
    except (TypeError, SyntaxError):
        raise BadInput("raw bytes need a type, as in FILE:float32 or FILE:uint8:480x640") from None
    shape = (
        [int(each) for each in match[2].split("x")]
        if match and match[2]
        else [len(data) // dtype.itemsize]
    )
    if len(data) != np.prod(shape, dtype=object) * dtype.itemsize:
        raise BadInput(
            f"its {len(data):,} bytes are not {' x '.join(map(str, shape))} values of {dtype}"
        )
    return np.frombuffer(data, dtype).reshape(shape)


_READERS: dict[str, Callable[[bytes, str], Any]] = {
    ".npy": _npy,
    ".npz": _npz,
    ".mat": _mat,
    ".h5": lambda data, name: _mat(data, name).T,
    ".xml": _opencv,
    ".png": _png,
    ".tif": _tiff,
    ".tiff": _tiff,
    **dict.fromkeys((".jpg", ".jpeg", ".bmp", ".pgm", ".ppm"), _picture),
}
