"""What to compile, and what comes of it."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Compiler:
    path: str
    version: str
    kind: str  # cxx, nvcc or nvrtc

    @property
    def name(self) -> str:
        return "nvrtc" if self.kind == "nvrtc" else Path(self.path).name


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a module. `arch` is set for device code alone.

    `stamp` stands for the libraries' headers that the source includes. The compiler may take
    `seconds`.
    """

    compiler: Compiler
    source: str
    flags: tuple[str, ...]
    arch: str = ""
    listings: tuple[str, ...] = ()  # which of "ptx", "sass" and "numbered.ptx" to keep
    ptx_only: bool = False
    stamp: str = ""
    seconds: float | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Build:
    folder: Path

    @property
    def module(self) -> Path:
        """A cubin, or a shared library."""
        return self.folder / "module"

    def path(self, kind: str) -> Path:
        return self.folder / f"kernel.{kind}"

    def listing(self, kind: str) -> str:
        """The "ptx", the "sass" or one of build/numbered.py, or nothing where there is none."""
        path = self.path(kind)
        return path.read_text(errors="replace") if path.exists() else ""
