"""Reads an array from wherever it was saved: NumPy, MATLAB, OpenCV, text, raw bytes or a
picture.
"""

import codecs
import math
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from ulpscope import limits
from ulpscope.errors import BadInput
from ulpscope.files import binary, opencv
from ulpscope.files.text_table import TextTable, read_table
from ulpscope.numbers.formats import Format
from ulpscope.numbers.reals import Reals, Values, rounded
from ulpscope.numbers.storage import dtype_of, format_of_dtype
from ulpscope.numbers.text import Typed, parse_number
from ulpscope.paths import check_file_size, decoded, read_bytes, shown

_NAMED = re.compile(r"(.+?\.\w+):([^\\]+)")
_TEXT = (".csv", ".tsv", ".txt")
_OPENCV = (".xml", ".yml", ".yaml")
_RAW = (".bin", ".raw")
_RAW_TYPE = re.compile(r"[<>]?((u?int|b?float|complex|[fiu](?=\d))\d*|half|(long-)?double)(:.*)?")
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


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
    return named[0].suffix.lower() in (*binary.READERS, *_OPENCV, *_TEXT, *_RAW, ".dat")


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
    stored = read_stored(path, name)
    if isinstance(stored, TextTable):
        return Saved(_cells(stored, name, preferred, others, as_column), shown(path))
    return Saved(checked(shown(path), stored), shown(path))


def read_stored(path: Path, name: str) -> TextTable | Values:
    file, suffix = shown(path), path.suffix.lower()
    data = read_bytes(path, limits.TEXT_BYTES if suffix in _TEXT + _OPENCV else limits.ARRAY_BYTES)
    if _is_table(suffix, name, data):
        check_file_size(path, len(data), limits.TEXT_BYTES)
        return read_table(file, decoded(path, data))
    try:
        if suffix == ".xml":
            return _stored_matrix(opencv.xml_matrices(data), name)
        if suffix in _OPENCV:
            return _stored_matrix(opencv.yaml_matrices(decoded(path, data)), name)
        return np.asarray(binary.READERS.get(suffix, binary.raw)(data, name))
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from None
    except Exception as error:
        # Each format's library has exceptions of its own for a damaged file.
        raise BadInput(f"{file} cannot be read as a {suffix} file: {error}") from None


def checked(file: str, values: Values) -> Values:
    """As plain numbers in this machine's order of bytes."""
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
    return np.atleast_1d(values).astype(native, order="C", copy=False)


def _is_table(suffix: str, name: str, data: bytes) -> bool:
    """A file such as x.dat may be text or raw bytes."""
    if suffix in (*_TEXT, *_OPENCV, *binary.READERS):
        return suffix in _TEXT
    start = data[:4096]
    has_controls = bool(re.search(rb"[\x00-\x08\x0e-\x1f]", start))
    if _RAW_TYPE.fullmatch(name):
        return suffix not in _RAW and start.isascii() and not has_controls
    return start.startswith(_MARKS) or (
        not has_controls and (start.isascii() or suffix not in _RAW)
    )


def _cells(
    table: TextTable, name: str, preferred: str, others: Collection[str], as_column: bool
) -> Values:
    is_list = table.width == 1 or (len(table.rows) == 1 and not table.headers)
    insists = any(map(table.has, [preferred, *others])) or (as_column and not is_list)
    if wanted := name or (preferred if insists else ""):
        return np.array(table.column(table.index(wanted)), object)
    cells = np.array(table.columns(), object).T
    if table.shape and len(table.shape) > 2:
        return cells.reshape(table.shape)
    return cells.ravel() if 1 in cells.shape else cells


def _stored_matrix(matrices: Mapping[str, opencv.Fields], name: str) -> Values:
    name = binary.chosen(matrices, name)
    numbers, shape, kind = opencv.contents(matrices[name])
    if math.prod(shape) != len(numbers):
        raise BadInput(f"{name} has the shape {shape}, but {len(numbers):,} values")
    fmt = format_of_dtype(np.dtype(kind))
    return Saved(np.array(numbers, object), name).in_format(fmt).reshape(shape)
