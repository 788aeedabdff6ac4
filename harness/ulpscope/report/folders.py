"""A folder of results is replaced whole or not at all, and only our own files are removed."""

import ctypes
import fcntl
import gzip
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from ulpscope.errors import BadInput
from ulpscope.paths import read_bytes, shown

COMPRESSED_BINS = "bins.csv.gz"
_USUAL_FILES = ("summary.csv", "points.csv", "bins.csv", "run.json")
_SCRATCH = ".ulpscope-unfinished-"
# From fcntl.h and stdio.h.
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def manifest_of(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}
    return manifest if isinstance(manifest, dict) and "ulpscope" in manifest else {}


def plain_name(path: str) -> str:
    """The name that a stored file goes by, whether or not it is compressed."""
    return "bins.csv" if path == COMPRESSED_BINS else path


def read_stored(folder: Path, path: str) -> bytes:
    data = read_bytes(folder / path)
    try:
        return gzip.decompress(data) if path == COMPRESSED_BINS else data
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"{shown(folder / path)} is damaged: {error}") from None


def result_folders(out: Path) -> list[Path]:
    found = (each.parent for each in sorted(out.glob("*/run.json")))
    return [each for each in found if not each.name.startswith(".") and manifest_of(each)]


def folders_to_read(folder: Path) -> list[Path]:
    """This folder if it holds results, or else those in it that do."""
    found = [folder] if manifest_of(folder) else result_folders(folder)
    if not found:
        raise BadInput(
            f"{shown(folder)} holds no results of ulpscope: neither it nor a folder in it has "
            "their run.json. Name a folder that --out wrote"
        )
    return found


def _ours(folder: Path) -> set[str]:
    manifest = manifest_of(folder)
    return {*manifest.get("files", []), "run.json"} if manifest else set()


def check_destination(out: Path, name: str, files: Iterable[str] = _USUAL_FILES) -> None:
    """Refuses before the run what would otherwise be refused after it."""
    folder = out / name
    paths = [PurePosixPath(each) for each in files]
    if name.startswith(".") or name.lower() in ("", "summary.csv", "index.html") or "/" in name:
        raise BadInput(f'"{name}" cannot name a folder of results. Rename the experiment')
    for path in paths:
        if path.is_absolute() or ".." in path.parts:
            raise BadInput(f'"{path}" would be written outside {shown(folder)}')
    blocker = next((each for each in (folder, *folder.parents) if each.exists()), folder)
    if not blocker.is_dir():
        raise BadInput(
            f"{shown(blocker)} is a file, so results cannot be written to {shown(folder)}"
        )
    if manifest_of(out):
        raise BadInput(
            f"{shown(out)} holds one experiment's results. Give --out the folder above it"
        )
    summary = out / "summary.csv"
    ours = _ours(folder)
    foreign = [
        folder / each for each in paths if str(each) not in ours and os.path.lexists(folder / each)
    ]
    if summary.exists() and not (
        summary.is_file() and summary.read_bytes().startswith(b"experiment,variant,")
    ):
        foreign.append(summary)
    if foreign:
        raise BadInput(
            f"{shown(foreign[0])} was not written by ulpscope, and would be replaced. Choose "
            "another --out"
        )


@contextmanager
def _workshop(parent: Path) -> Iterator[Path]:
    """A scratch folder beside the results. Writers take turns, so any other was left by a kill."""
    parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(parent, os.O_RDONLY)
    try:
        # Some network file systems have no locks. There nothing is tidied.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            for remains in parent.glob(f"{_SCRATCH}*"):
                for aside in remains.glob("old/*"):
                    _restore(aside, parent / aside.name)
                shutil.rmtree(remains)
        with tempfile.TemporaryDirectory(dir=parent, prefix=_SCRATCH) as scratch:
            yield Path(scratch)
    finally:
        os.close(descriptor)


def write_folder(
    out: Path, name: str, files: Mapping[str, str | bytes], about: Mapping[str, Any]
) -> Path:
    files = {**files, "run.json": json.dumps({**about, "files": sorted(files)}, indent=1) + "\n"}
    check_destination(out, name, ())
    folder = (out / name).resolve()
    try:
        with _workshop(folder.parent) as scratch:
            check_destination(out, name, files)
            fresh = scratch / "new"
            for path, text in files.items():
                (fresh / path).parent.mkdir(parents=True, exist_ok=True)
                (fresh / path).write_bytes(text.encode() if isinstance(text, str) else text)
            _keep_others(folder, fresh)
            _swap(fresh, folder, scratch / "old" / folder.name)
    except OSError as error:
        raise BadInput(f"results cannot be written to {shown(folder)}: {error.strerror}") from None
    return folder


def replace_file(path: Path, contents: str | bytes | Callable[[], str]) -> None:
    """A function is called in this writer's turn, so that what it reads is not overtaken."""
    try:
        with _workshop(path.parent) as scratch:
            text = contents() if callable(contents) else contents
            (scratch / "new").write_bytes(text.encode() if isinstance(text, str) else text)
            (scratch / "new").replace(path)
    except OSError as error:
        raise BadInput(f"{shown(path)} cannot be written: {error.strerror}") from None


def _keep_others(folder: Path, fresh: Path) -> None:
    """A link keeps a large file from being copied, and one that is still being written whole."""
    ours = _ours(folder)
    made = {str(parent) for each in ours for parent in PurePosixPath(each).parents}
    for each in folder.rglob("*"):
        relative = each.relative_to(folder)
        is_folder = each.is_dir() and not each.is_symlink()
        if str(relative) in (made if is_folder else ours):
            continue
        (fresh / (relative if is_folder else relative.parent)).mkdir(parents=True, exist_ok=True)
        if not is_folder:
            try:
                os.link(each, fresh / relative, follow_symlinks=False)
            except FileExistsError:
                raise BadInput(
                    f"{shown(each)} was not written by ulpscope, and is in the way"
                ) from None
            except OSError:
                shutil.copy2(each, fresh / relative, follow_symlinks=False)


def _swap(fresh: Path, folder: Path, aside: Path) -> None:
    """Swaps them in one step where the system can. Otherwise the next writer undoes half a swap."""
    exchange = getattr(ctypes.CDLL(None), "renameat2", None)
    if exchange and not exchange(
        _AT_FDCWD, bytes(fresh), _AT_FDCWD, bytes(folder), _RENAME_EXCHANGE
    ):
        return
    try:
        if folder.exists():
            aside.parent.mkdir()
            folder.rename(aside)
        fresh.rename(folder)
    finally:
        _restore(aside, folder)


def _restore(aside: Path, folder: Path) -> None:
    if aside.exists() and not folder.exists():
        aside.rename(folder)
