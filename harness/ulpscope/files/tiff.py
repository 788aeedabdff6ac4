"""Reads every page of a TIFF, with the samples as they are stored and on the last axis."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ulpscope.errors import BadInput
from ulpscope.files.checks import check_size

_PALETTE = 3  # The value of the tag PhotometricInterpretation.


def read_tiff(data: bytes, name: str) -> Any:
    """`name` is the number of one page, from 1. Several pages are stacked along a first axis."""
    import tifffile

    with _logged_errors_raised(), tifffile.TiffFile(io.BytesIO(data)) as tiff:
        pages = _pages(tiff)
        if name:
            if not (name.isdecimal() and 1 <= int(name) <= len(pages)):
                raise BadInput(f'it has {len(pages)} page(s), and no "{name}". They count from 1')
            return _stacked([pages[int(name) - 1]])
        if _is_one_series(tiff, pages):
            series = tiff.series[0]
            check_size(series.shape, series.dtype.itemsize)
            return _samples_last(series.asarray(), series.axes)
        if any(series.is_truncated for series in tiff.series):
            raise BadInput("it holds several arrays. Save each to a file of its own")
        return _stacked(pages)


@contextmanager
def _logged_errors_raised() -> Iterator[None]:
    """tifffile only logs a missing page or strip, and carries on without it."""
    errors: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and "TiffTag" not in record.getMessage():
            errors.append(record.getMessage())
        return False

    logger = logging.getLogger("tifffile")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)
    if errors:
        raise ValueError(errors[0])


def _pages(tiff: Any) -> list[Any]:
    """Returns every page but those marked as a thumbnail or an overview of another."""
    every = []
    for entry in tiff.pages:
        page = entry.aspage()
        every += [page, *(page.pages or ())]
    if not every:
        raise ValueError("it has no pages")
    if any(page.dtype is None for page in every):
        raise ValueError("its samples are of no known type")
    return [page for page in every if not page.is_reduced] or every


def _is_one_series(tiff: Any, pages: list[Any]) -> bool:
    """Tells whether the file gives all its pages one shape, as ImageJ, OME and tifffile do."""
    if len(tiff.series) != 1 or any(page.photometric == _PALETTE for page in pages):
        return False
    series = tiff.series[0]
    # With no metadata, tifffile may take every page to be like the first.
    if series.kind in ("generic", "uniform"):
        return False
    # A truncated series has the header of its first page only, and all the values.
    return bool(series.is_truncated or series.size == sum(page.size for page in pages))


def _stacked(pages: list[Any]) -> Any:
    # A palette makes three values of each.
    count = sum(page.size * (3 if page.photometric == _PALETTE else 1) for page in pages)
    check_size([count], pages[0].dtype.itemsize)
    arrays = [_page_values(page) for page in pages]
    first = arrays[0]
    for number, values in enumerate(arrays, 1):
        if (values.shape, values.dtype) != (first.shape, first.dtype):
            raise BadInput(
                f"page 1 is {list(first.shape)} of {first.dtype}, and page {number} is "
                f"{list(values.shape)} of {values.dtype}. Choose one, as in FILE:{number}"
            )
    return first if len(arrays) == 1 else np.stack(arrays)


def _page_values(page: Any) -> Any:
    values = _samples_last(page.asarray(), page.axes)
    if page.photometric != _PALETTE:
        return values
    colours = page.colormap.T
    # A palette has 16 bits. Programs store an 8-bit level as 256 or 257 times itself.
    levels = colours >> 8
    if np.all(colours == levels * 256) or np.all(colours == levels * 257):
        colours = levels.astype(np.uint8)
    return colours.take(values, axis=0)


def _samples_last(values: Any, axes: str) -> Any:
    return np.moveaxis(values, axes.index("S"), -1) if "S" in axes else values
