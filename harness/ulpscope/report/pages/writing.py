"""Puts pages beside their tables. It replaces only files that carry the product's mark."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ulpscope.analysis.stored import Files, Stored
from ulpscope.errors import BadInput
from ulpscope.paths import read_bytes, shown
from ulpscope.report.folders import (
    COMPRESSED_BINS,
    manifest_of,
    plain_name,
    read_stored,
    replace_file,
    result_folders,
)
from ulpscope.report.pages.page import Heading, Page, page_of
from ulpscope.report.pages.rendering import MARK, heading_in, html_page, index_page, markdown_files

REPORT, INDEX, README = "report.html", "index.html", "README.md"
_SOURCES = ("*.csv", COMPRESSED_BINS, "*.png", "variants/*/kernel.*", "variants/*/*.png")


def is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return MARK.encode() in file.read(400)


def is_foreign(path: Path) -> bool:
    return os.path.lexists(path) and not is_ours(path)


def _page(folder: Path, files: Files, about: Mapping[str, Any]) -> Page:
    sibling = folder.with_name(f"{folder.name}-explained")
    explained = sibling.name if manifest_of(sibling) else ""
    return page_of(Stored(folder.name, files, about, explained))


def report_html(folder: Path, files: Files, about: Mapping[str, Any]) -> bytes:
    """The page of a folder that is about to be written."""
    return html_page(_page(folder, files, about))


def refuse_foreign(path: Path) -> None:
    if is_foreign(path):
        raise BadInput(
            f"{shown(path)} was not written by ulpscope, and is left as it is. Move it away to get "
            "the page"
        )


def rewrite_pages(folder: Path, markdown: bool = False) -> Path:
    """Writes a folder's pages from its files. run.json lists them, so a later run removes them."""
    about = manifest_of(folder)
    found = (path.relative_to(folder).as_posix() for e in _SOURCES for path in folder.glob(e))
    own = [path for path in found if "files" not in about or path in about["files"]]
    files = {plain_name(path): read_stored(folder, path) for path in own}
    tables = (each for each in about.get("files", []) if plain_name(each).endswith(".csv"))
    lost = [each for each in tables if each not in own]
    if lost or not files.keys() & {"summary.csv", "scan.csv"}:
        raise BadInput(f"{shown(folder)} has no {(lost or ['summary.csv'])[0]}. Run it again")
    Stored(folder.name, files, about).check(folder)
    try:
        page = _page(folder, files, about)
        if not page.sections and "scan.csv" not in files:
            raise ValueError("summary.csv has no rows")
        pages = {REPORT: html_page(page)} | (markdown_files(page) if markdown else {})
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise BadInput(
            f"the tables in {shown(folder)} are not as ulpscope writes them ({error!r}). "
            "Run it again"
        ) from error
    for name in pages:
        refuse_foreign(folder / name)
    for name, data in pages.items():
        replace_file(folder / name, data)
    listed = {*about.get("files", files), *pages}
    for path in folder.glob("plots/*.svg"):
        if markdown and (name := f"plots/{path.name}") not in pages and is_ours(path):
            path.unlink()
            listed.discard(name)
    if sorted(listed) != about.get("files"):
        manifest = json.dumps(about | {"files": sorted(listed)}, indent=1) + "\n"
        replace_file(folder / "run.json", manifest.encode())
    return folder / REPORT


def page_heading(folder: Path) -> Heading | None:
    """The heading of the folder's HTML page, if it has one."""
    return heading_in(read_bytes(folder / REPORT)) if is_ours(folder / REPORT) else None


def _heading(folder: Path, markdown: bool) -> Heading:
    """The folder's entry in an index. One with no verdict stands for a folder with no page."""
    found = page_heading(folder)
    if found is None and markdown:
        # A slim folder has Markdown alone, and keeps its heading in run.json.
        with suppress(TypeError):
            found = Heading(**manifest_of(folder).get("slim", {}))
    if found is None:
        return Heading(folder.name, folder.name)
    picture = found.picture if (folder / found.picture).is_file() else ""
    return replace(found, name=folder.name, picture=picture)


def write_index(out: Path, markdown: bool = False) -> Path:
    """A Markdown index that is there already is kept up to date too."""
    for name in [INDEX, README] if markdown or is_ours(out / README) else [INDEX]:
        refuse_foreign(out / name)
        headings = [_heading(folder, name == README) for folder in result_folders(out)]
        replace_file(out / name, index_page(out.resolve().name, headings, name == README))
    return out / INDEX
