"""A folder of results is replaced whole or not at all, and only our own files are removed."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ulpscope.errors import BadInput
from ulpscope.paths import shown


def manifest_of(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}
    return manifest if isinstance(manifest, dict) and "ulpscope" in manifest else {}


def check_destination(out: Path, name: str) -> None:
    """Refuses before the run what would otherwise be refused after it."""
    folder = out / name
    blocker = next((each for each in (folder, *folder.parents) if each.exists()), folder)
    if not blocker.is_dir():
        raise BadInput(
            f"{shown(blocker)} is a file, so results cannot be written to {shown(folder)}"
        )
    summary = out / "summary.csv"
    if manifest_of(out):
        raise BadInput(
            f"{shown(out)} holds one experiment's results. Give --out the folder above it"
        )
    foreign = (
        [summary]
        if summary.exists() and not summary.read_bytes().startswith(b"experiment,variant,")
        else []
    )
    if not manifest_of(folder):
        foreign += [
            each
            for each in (
                folder / n
                for n in ("summary.csv", "points.csv", "bins.csv", "run.json", "variants")
            )
            if each.exists()
        ]
    if foreign:
        raise BadInput(
            f"{shown(foreign[0])} was not written by ulpscope, and would be replaced. Choose "
            "another --out"
        )


def write_folder(
    out: Path, name: str, files: Mapping[str, str | bytes], about: Mapping[str, Any]
) -> Path:
    check_destination(out, name)
    folder = (out / name).resolve()
    ours = {*manifest_of(folder).get("files", []), "run.json"}
    files = {**files, "run.json": json.dumps({**about, "files": sorted(files)}, indent=1) + "\n"}
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{name}-") as scratch:
            fresh = Path(scratch, "new")
            for path, text in files.items():
                (fresh / path).parent.mkdir(parents=True, exist_ok=True)
                (fresh / path).write_bytes(text.encode() if isinstance(text, str) else text)
            for each in folder.rglob("*"):
                relative = each.relative_to(folder)
                if (each.is_symlink() or not each.is_dir()) and str(relative) not in {
                    *ours,
                    *files,
                }:
                    (fresh / relative).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(each, fresh / relative, follow_symlinks=False)
            _swap(fresh, folder, Path(scratch, "old"))
    except OSError as error:
        raise BadInput(f"results cannot be written to {shown(folder)}: {error.strerror}") from None
    return folder


def _swap(fresh: Path, folder: Path, aside: Path) -> None:
    try:
        if folder.exists():
            folder.rename(aside)
        fresh.rename(folder)
    finally:
        if aside.exists() and not folder.exists():
            aside.rename(folder)
