"""Runs the user's file through a preprocessor that sees what the target's compiler would."""

import os
import re
import resource
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ulpscope import limits
from ulpscope.build.compile import first_error
from ulpscope.build.recipe import Compiler
from ulpscope.errors import BadInput
from ulpscope.functions.constants import CONSTANTS
from ulpscope.paths import read_bytes, shown
from ulpscope.source.parsable import parsable
from ulpscope.source.syntax import Source

_C_HEADERS = (
    "assert complex ctype errno fenv float inttypes limits locale math signal stdarg stdbool "
    "stddef stdint stdio stdlib string time"
).split()
_CPP_HEADERS = (
    "algorithm array atomic bit bitset chrono complex deque exception filesystem fstream "
    "functional iomanip iostream iterator limits list map memory mutex numbers numeric optional "
    "ostream queue random set sstream stdexcept string thread tuple type_traits unordered_map "
    "utility vector"
).split()
_FAMILIAR = re.compile(
    r"(cuda|cuda_\w+|cuComplex|device_\w+|math_\w+|vector_\w+|driver_types|cooperative_groups"
    r"|cublas\w*|cufft\w*|curand\w*|cusolver\w*|cusparse\w*|unistd|omp|sys/\w+|thrust/.+|mma"
    r"|cooperative_groups/\w+|cub/.+)\.(h|cuh)"
)
STANDARD_HEADERS = {
    *(f"{name}.h" for name in _C_HEADERS),
    *(f"c{name}" for name in _C_HEADERS),
    *_CPP_HEADERS,
}

# Absent headers may be named as ../../x.h, and their stubs must stay inside the scratch folder.
_STUB_DEPTH = 8
# Several times what a source of the largest size needs.
_MEMORY = 1024 * limits.MIB


@dataclass(frozen=True)
class Preprocessed:
    source: Source
    headers: tuple[str, ...] = ()  # every include that was left empty

    @property
    def warnings(self) -> tuple[str, ...]:
        """Of the headers that are not standard, and so may have defined something that matters."""
        return tuple(
            f'"{header}" was not found, and is taken to be empty. Add its folder with -I'
            for header in self.headers
            if header not in STANDARD_HEADERS and not _FAMILIAR.fullmatch(header)
        )


def device_macros(arch: str, nvcc: Compiler | None, flags: tuple[str, ...]) -> tuple[str, ...]:
    """What nvcc defines while it compiles device code."""
    major, minor, *_ = (nvcc.version if nvcc else "13.0").split(".")
    return (
        "-D__CUDACC__",
        "-D__NVCC__",
        f"-D__CUDA_ARCH__={re.sub(r'[^0-9]', '', arch)}0",
        f"-D__CUDACC_VER_MAJOR__={major}",
        f"-D__CUDACC_VER_MINOR__={minor}",
        *(["-D__CUDACC_DEBUG__"] if {"-G", "--device-debug"} & set(flags) else []),
    )


def _cause(errors: str, file: str) -> str:
    error = first_error(errors)
    header = error.partition(":")[0]
    if (
        header != file
        and os.path.isfile(header)
        and b"\0" in read_bytes(Path(header), limits.SOURCE_BYTES)
    ):
        return f"{header} is UTF-16 or no text, and compilers read neither. Save it as UTF-8"
    return error


def _bounded(command: tuple[str, ...], file: str, scratch: str) -> tuple[str, str | None]:
    """The output, and the messages if it failed.

    A few lines of macros can expand without end: in the output, or under clang in its memory.
    """
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | {"LC_ALL": "C", "TMPDIR": scratch},
        ) as process:
            with suppress(OSError, ValueError):
                resource.prlimit(process.pid, resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
            assert process.stdout is not None
            output = process.stdout.read(limits.SOURCE_BYTES + 1)
        errors.seek(0)
        messages = errors.read(limits.MIB).decode(errors="replace")
    if len(output) > limits.SOURCE_BYTES or "LLVM ERROR: out of memory" in messages:
        raise BadInput(
            f"{file}: with its headers and macros expanded, it is larger than the limit of "
            f"{limits.in_bytes(limits.SOURCE_BYTES)}"
        )
    text = re.sub(r"\r\n?", "\n", output.decode(errors="replace"))
    return text, messages if process.returncode else None


def preprocess(text: str, folder: Path, cxx: Compiler, options: tuple[str, ...]) -> Preprocessed:
    """`text` begins with a #line directive. Its own includes are looked for in `folder`."""
    if not any(each.startswith("-D") and not each.startswith("-D__") for each in options) and (
        not re.search(r"#(?!line )|\\\n|__CUDA|_Pragma|__align__", text)
    ):
        return Preprocessed(parsable(text))

    with tempfile.TemporaryDirectory() as scratch:
        main, stubs = Path(scratch, "main", "main.cpp"), Path(scratch, *["stubs"] * _STUB_DEPTH)
        main.parent.mkdir()
        stubs.mkdir(parents=True)
        main.write_text(text, encoding="utf-8")
        # The constants of math.h stay as names, since they mean more than their digits.
        kept = [
            f"-D{name}={name}" for name, c in CONSTANTS.items() if c.header != "math_constants.h"
        ]
        # The parser knows this spelling alone.
        kept.append("-D__align__(bytes)=__attribute__((aligned(bytes)))")
        command = (cxx.path, "-std=gnu++17", "-nostdinc", "-w", *kept, "-iquote", shown(folder))
        command += (*options, "-idirafter", str(stubs), str(main))

        file = Source.from_directives(text.partition("\n")[0] + "\n").origins[0][0]
        rule = _bounded((*command, "-M", "-MG", "-MT", "main"), file, scratch)[0]
        rule = rule.replace("\\\n", " ")
        named = [re.sub(r"\\(.)", r"\1", each) for each in re.findall(r"(?:\\.|\S)+", rule)[1:]]
        headers = tuple(dict.fromkeys(name for name in named if not Path(name).is_file()))
        for header in headers:
            stub = (stubs / header).resolve()
            if stub.is_relative_to(Path(scratch).resolve()):
                stub.parent.mkdir(parents=True, exist_ok=True)
                stub.touch()
        expanded, errors = _bounded((*command, "-E", "-C"), file, scratch)
    if errors is not None:
        raise BadInput(_cause(errors, file))
    source = parsable(expanded)
    origins = tuple((file.removeprefix("./"), line) for file, line in source.origins)
    return Preprocessed(Source(source.text, origins), headers)
