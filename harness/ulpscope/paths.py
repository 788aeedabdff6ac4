"""Where the bundled files are, and how paths are shown and read."""

import codecs
from pathlib import Path

from ulpscope import limits
from ulpscope.errors import BadInput

_PACKAGE = Path(__file__).resolve().parent

# A wheel carries these folders inside the package; a checkout has them at its top level.
_ROOT = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parents[1]
TEMPLATES = _ROOT / "templates"
EXPERIMENTS = _ROOT / "experiments"
LOCAL = Path("results/local")
RECORDED = _ROOT / "results" / "h100"


def shown(path: Path) -> str:
    """`path` from the working directory if it lies below it, otherwise in full."""
    full, here = path.resolve(), Path.cwd().resolve()
    return str(full.relative_to(here) if full.is_relative_to(here) else full)


def check_file_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise BadInput(
            f"{shown(path)} is larger than {limits.in_bytes(limit)}, the limit for a file of its "
            f"kind{'. Save the values as .npy' * (limit == limits.TEXT_BYTES)}"
        )


def read_bytes(path: Path, limit: int = limits.ARRAY_BYTES) -> bytes:
    try:
        if path.is_file():
            check_file_size(path, path.stat().st_size, limit)
            return path.read_bytes()
        # A pipe has no size to ask for, and may have no end.
        limit = min(limit, limits.TEXT_BYTES)
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise BadInput(f"{shown(path)}: {error.strerror}") from None
    check_file_size(path, len(data), limit)
    return data


def read_text(path: Path, limit: int = limits.SOURCE_BYTES) -> str:
    return decoded(path, read_bytes(path, limit))


def decoded(path: Path, data: bytes) -> str:
    """A user's text file, whatever its byte-order mark and line ends."""
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise BadInput(f"{shown(path)} is not a text file")
    return text.replace("\r\n", "\n").replace("\r", "\n")
