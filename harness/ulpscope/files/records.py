"""Reads an array of structs: a structured array, a table, or a plain array of members."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ulpscope.errors import BadInput
from ulpscope.files.saved import Saved, checked, read_stored
from ulpscope.files.text_table import TextTable
from ulpscope.numbers.reals import Values
from ulpscope.numbers.storage import COMPLEX_PARTS, VECTOR_PARTS
from ulpscope.paths import shown


def _fields(values: Values, path: str, axes: int) -> Iterator[tuple[str, Values]]:
    """Yields each number of a structured array's element, by a path such as ".position[0]"."""
    if values.ndim > axes:
        for n in range(values.shape[axes]):
            yield from _fields(values[(slice(None),) * axes + (n,)], f"{path}[{n}]", axes)
    elif values.dtype.kind == "c":
        yield f"{path}[0]", values.real
        yield f"{path}[1]", values.imag
    elif values.dtype.names:
        for name in values.dtype.names:
            yield from _fields(values[name], f"{path}.{name}", axes)
    else:
        yield path, values


def _spellings(path: str) -> list[str]:
    """The last part of a vector or a complex number may go by its place."""
    stem, _, last = path.rpartition(".")
    places = [parts.index(last) for parts in (VECTOR_PARTS, COMPLEX_PARTS) if last in parts]
    return [path, *(f"{stem}[{n}]" for n in places if stem)]


def _by_name(
    file: str, paths: Sequence[str], found: dict[str, Values], what: str, names: Sequence[str]
) -> list[Saved]:
    own = [
        next((found[each] for each in _spellings(path) if each in found), None) for path in paths
    ]
    if missing := [path[1:] for path, values in zip(paths, own, strict=True) if values is None]:
        raise BadInput(
            f"{file} has no {what} for {', '.join(missing[:8])}. It has {', '.join(names[:16])}. "
            "Name them as the struct's members are"
        )
    return [Saved(each, file) for each in own if each is not None]


def _of_table(file: str, table: TextTable, whole: str, paths: Sequence[str]) -> list[Saved] | None:
    found = {
        spelling: np.array(table.column(table.index(name)), object)
        for path in paths
        for spelling in _spellings(path)
        for name in (spelling.removeprefix("."), whole + spelling)
        if table.has(name)
    }
    if found:
        return _by_name(file, paths, found, "column", table.headers[0])
    columns = table.columns()
    members_have_names = paths[0].startswith(".")
    if members_have_names and table.headers and len(columns) > 1 and not table.has(whole):
        # This raises, with the names that the header lacks.
        return _by_name(file, paths, {}, "column", table.headers[0])
    if len(columns) != len(paths) or table.has(whole):
        return None
    return [Saved(np.array(each, object), file) for each in columns]


def read_members(
    path: Path, name: str, whole: str, paths: Sequence[str], are_named: bool = True
) -> list[Saved] | None:
    """Returns the values of each member, or None if the file does not tell them apart.

    Where the members `are_named` by the user, a header must name them so too.
    """
    file = shown(path)
    stored = read_stored(path, name)
    if isinstance(stored, TextTable):
        has_every_name = all(stored.has(each[1:]) or stored.has(whole + each) for each in paths)
        if name or not (are_named or has_every_name):
            return None
        return _of_table(file, stored, whole, paths)
    if stored.dtype.names and stored.dtype.names != COMPLEX_PARTS:
        stored = np.atleast_1d(stored)
        found = {key: checked(file, values) for key, values in _fields(stored, "", stored.ndim)}
        return _by_name(file, paths, found, "field", [each[1:] for each in found])
    values = checked(file, stored)
    if values.ndim < 2 or values.shape[-1] != len(paths):
        return None
    return [Saved(values[..., n], file) for n in range(len(paths))]
