"""Builds are kept by content. Several runs may share the cache, and an entry is whole or absent."""

import fcntl
import hashlib
import os
import platform
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

from ulpscope.build.compile import compile_into
from ulpscope.build.recipe import Build, Recipe
from ulpscope.build.toolchain import cuda_tool, processor_features
from ulpscope.errors import BadInput
from ulpscope.paths import TEMPLATES


def cache_folder() -> Path:
    return Path(
        os.environ.get("ULPSCOPE_CACHE") or platformdirs.user_cache_dir("ulpscope")
    ).resolve()


@cache
def _surroundings() -> bytes:
    """What decides a build besides its recipe. The user's headers are in the recipe's source."""
    headers = b"".join(path.read_bytes() for path in sorted(TEMPLATES.rglob("*.h")))
    machine = (platform.machine(), sorted(processor_features()), bool(cuda_tool("nvdisasm")))
    return hashlib.sha256(headers + repr(machine).encode()).digest()


def _entry(recipe: Recipe) -> Build:
    key = hashlib.sha256(_surroundings() + repr(recipe).encode()).hexdigest()[:32]
    return Build(cache_folder() / key)


def is_built(recipe: Recipe) -> bool:
    return _entry(recipe).module.exists()


def built(recipe: Recipe) -> Build:
    """The recipe's build, compiled now unless it is cached or another process is compiling it."""
    entry = _entry(recipe)
    if entry.module.exists():
        return entry
    home = entry.folder.parent
    try:
        home.mkdir(parents=True, exist_ok=True)
        with entry.folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not entry.module.exists():
                with tempfile.TemporaryDirectory(dir=home, prefix="scratch-") as scratch:
                    fresh = Build(Path(scratch, "build"))
                    fresh.folder.mkdir()
                    compile_into(recipe, fresh, Path(scratch))
                    fresh.folder.replace(entry.folder)
                Path(lock.name).unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(
            f"the build cache in {home} cannot be written: {error.strerror}. "
            "Set ULPSCOPE_CACHE to another folder"
        ) from None
    return entry
