"""Which builds are known to give a GPU the same instructions and constants."""

import re
from collections.abc import Hashable, Sequence

from ulpscope.build.numbered import NO_SASS
from ulpscope.build.recipe import Build

# These name the temporary folder, which is another for each build.
_FILE_NAMES = re.compile(r"^\s*(\.file\s|//## File ).*", re.MULTILINE)
# In the PTX, .rn only forbids ptxas to fuse. Whether it has fused is plain from the SASS.
_UNFUSED = re.compile(r"\b(add|sub|mul)\.rn\.")


def first_with_same_code(builds: Sequence[Build]) -> tuple[int, ...]:
    """For each build, the place of the first with the same code, which may be its own."""
    codes = list(map(_code, builds))
    return tuple(map(codes.index, codes))


def _code(build: Build) -> Hashable:
    ptx, sass = (_FILE_NAMES.sub("", build.listing(kind)) for kind in ("ptx", "sass"))
    # Flags reach ptxas too, so the PTX alone proves nothing. With NO_SASS, the emulation guesses.
    if not sass or build.listing(NO_SASS):
        return build.folder
    return _UNFUSED.sub(r"\1.", ptx), sass
