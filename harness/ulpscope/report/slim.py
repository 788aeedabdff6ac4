"""Makes a folder of results small enough to keep in git. It touches only ulpscope's own files."""

import gzip
import json
import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ulpscope.errors import BadInput
from ulpscope.paths import read_bytes, shown
from ulpscope.report.folders import COMPRESSED_BINS, manifest_of, replace_file
from ulpscope.report.pages.writing import README, REPORT, is_ours, page_heading

_LEFT_OUT = ("kernel.cu", "kernel.sass")


def keeps_its_markdown(folder: Path) -> bool:
    """Whether its Markdown was made while it still had the sources that it now lacks."""
    return "slim" in manifest_of(folder) and is_ours(folder / README)


def slim(folder: Path) -> None:
    """Keeps the tables, the Markdown, the plots and pictures, and each distinct PTX."""
    about = manifest_of(folder)
    listed = set(about.get("files", []))
    # run.json could name anything, so only what is really in the folder is considered.
    found = (path for path in sorted(folder.rglob("*")) if path.is_file())
    own = [path for path in found if path.relative_to(folder).as_posix() in listed]
    unwanted = [path for path in own if path.name in _LEFT_OUT]
    if is_ours(folder / REPORT):
        unwanted.append(folder / REPORT)
    if folder / "bins.csv" in own:
        if COMPRESSED_BINS not in listed and os.path.lexists(folder / COMPRESSED_BINS):
            raise BadInput(
                f"{shown(folder / COMPRESSED_BINS)} was not written by ulpscope, and would be "
                "replaced. Move it away"
            )
        packed = gzip.compress(read_bytes(folder / "bins.csv"), mtime=0)
        replace_file(folder / COMPRESSED_BINS, packed)
        listed.add(COMPRESSED_BINS)
        unwanted.append(folder / "bins.csv")
    listed -= {path.relative_to(folder).as_posix() for path in unwanted}
    heading = page_heading(folder)
    manifest = about | {"slim": asdict(heading) if heading else {}, "files": sorted(listed)}
    replace_file(folder / "run.json", json.dumps(manifest, indent=1) + "\n")

    for path in unwanted:
        path.unlink()
        # A variant's folder goes if that was all it held.
        with suppress(OSError):
            path.parent.rmdir()
    _link_copies([path for path in own if path.suffix == ".ptx" and not path.is_symlink()])


def _link_copies(paths: list[Path]) -> None:
    """Replaces each file by a link, where an earlier one has the same contents."""
    first: dict[bytes, Path] = {}
    for path in paths:
        original = first.setdefault(read_bytes(path), path)
        if original != path:
            path.unlink()
            path.symlink_to(os.path.relpath(original, path.parent))
