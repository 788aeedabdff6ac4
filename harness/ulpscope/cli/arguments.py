"""The options that several commands have."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ulpscope.cli.outcome import Shape

Listed = list[str] | None
Out = Annotated[Path, Option(metavar="DIR", help="Where to write the results.")]
Target = Annotated[Listed, Option(metavar="LIST", help="cuda, cpu")]
Arch = Annotated[str | None, Option(metavar="sm_XX", help="The GPU architecture to build for.")]
Nvcc = Annotated[str | None, Option(metavar="PATH", help="The CUDA compiler.")]
Cxx = Annotated[str | None, Option(metavar="PATH", help="The host C++ compiler.")]
Compilers = Annotated[Listed, Option("--compiler", metavar="LIST", help="nvcc, nvrtc")]
PtxOnly = Annotated[bool, Option("--ptx-only", help="Build the cuda variants and run nothing.")]
Include = Annotated[Listed, Option("-I", metavar="DIR", help="Look for headers here.")]
Define = Annotated[Listed, Option("-D", metavar="NAME=VALUE", help="Define a macro.")]
Format = Annotated[
    Shape, Option("--format", help="Print the summary so, and all else to standard error.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="When a task counts as hung.  [default: 120]")
]
MaxUlp = Annotated[float | None, Option(metavar="N", help="Exit with 1 if a variant errs by more.")]
MaxAbs = Annotated[float | None, Option(metavar="X", help="The same for the absolute error.")]
MaxRel = Annotated[float | None, Option(metavar="X", help="The same for the relative error.")]
MaxRelL2 = Annotated[
    float | None, Option(metavar="X", help="The same for an array's normwise error.")
]
Require = Annotated[
    Listed, Option(metavar="PATTERN", help="Exit with 1 if such a variant is skipped: 'cuda-*'.")
]
