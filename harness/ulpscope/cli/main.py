"""The commands and their options. Each imports what it needs when it runs, so --help is quick."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from ulpscope import __version__
from ulpscope.cli import libraries
from ulpscope.errors import BadInput, Unavailable
from ulpscope.paths import LOCAL

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Option = typer.Option
Out = Annotated[Path, Option(metavar="DIR", help="Where to write the results.")]
Target = Annotated[list[str] | None, Option(metavar="LIST", help="cuda, cpu")]
Arch = Annotated[str | None, Option(metavar="sm_XX", help="The GPU architecture to build for.")]
Nvcc = Annotated[str | None, Option(metavar="PATH", help="The CUDA compiler.")]
PtxOnly = Annotated[bool, Option("--ptx-only", help="Build the cuda variants and run nothing.")]
Include = Annotated[list[str] | None, Option("-I", metavar="DIR", help="Look for headers here.")]
Define = Annotated[list[str] | None, Option("-D", metavar="NAME=VALUE", help="Define a macro.")]
Cxx = Annotated[str | None, Option(metavar="PATH", help="The host C++ compiler.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Measures how far CUDA and CPU results are from the exact answer."""


@app.command()
def run(
    experiments: Annotated[
        list[str],
        typer.Argument(
            metavar="EXPERIMENT.toml... [NAME=SPEC]...",
            help="Files, or names of bundled experiments; then any inputs to replace.",
        ),
    ],
    target: Target = None,
    out: Out = LOCAL,
    ptx_only: PtxOnly = False,
    arch: Arch = None,
    nvcc: Nvcc = None,
    cxx: Cxx = None,
) -> None:
    """Run experiment files."""
    from ulpscope.cli.running import run_files

    raise typer.Exit(
        run_files(experiments, target, {"arch": arch, "nvcc": nvcc, "cxx": cxx}, out, ptx_only)
    )


@app.command(
    "explain",
    help="Name the line and the flag to blame, and test the fix. It takes what check does, or an "
    "experiment.",
)
@app.command(
    "check", help="Measure an expression, a function or a kernel, with no experiment file."
)
def check_or_explain(
    context: typer.Context,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="SUBJECT NAME=SPEC...",
            help="A C expression or file.cu:entry; then 0.1, 1,2,3, -10:10, 1e-9:1:log, all, "
            "all:-80:80 or @file for each input. A kernel's buffer ends in its shape: "
            "0:1[64,64], normal:0:1[1024], or [1024] alone.",
        ),
    ],
    target: Target = None,
    precision: Annotated[
        list[str] | None,
        Option(metavar="LIST", help="source, half, bfloat16, float, double, long-double"),
    ] = None,
    flags: Annotated[
        list[str] | None,
        Option(
            metavar="LIST",
            help="default, fmad-off, fast-math, ftz, approx-div, approx-sqrt, approx-calls, "
            "debug, fma, x87; joined with +; or raw flags.",
        ),
    ] = None,
    calls: Annotated[
        list[str] | None, Option(metavar="LIST", help="source, library, intrinsic")
    ] = None,
    samples: Annotated[
        str | None, Option(metavar="N", help="How many points to draw.  [default: 1e6]")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="[default: 1]")] = None,
    reference: Annotated[
        str | None,
        Option(
            metavar="EXPR",
            help="What the subject should compute: a C expression, or file:function.",
        ),
    ] = None,
    search: Annotated[
        float | None, Option(metavar="SECONDS", help="Hunt for the worst input for this long.")
    ] = None,
    search_evaluations: Annotated[
        str | None,
        Option(metavar="N", help="Hunt for this many evaluations, which repeats exactly."),
    ] = None,
    judge_budget: Annotated[
        str | None,
        Option(
            metavar="N",
            help="How many points that no screen resolves go to mpmath.  [default: 10000]",
        ),
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="When a task counts as hung.  [default: 120]")
    ] = None,
    grid: Annotated[list[str] | None, Option(metavar="X[,Y,Z]", help="A kernel's blocks.")] = None,
    block: Annotated[
        list[str] | None, Option(metavar="X[,Y,Z]", help="Its threads in a block.")
    ] = None,
    shared_bytes: Annotated[
        str | None, Option(metavar="N", help="Its dynamic shared memory.")
    ] = None,
    repeats: Annotated[
        int | None, Option(metavar="N", help="How often it is run.  [default: 8; 3 on the CPU]")
    ] = None,
    judge_seconds: Annotated[
        float | None,
        Option(metavar="SECONDS", help="About how long mpmath may take over it.  [default: 5]"),
    ] = None,
    max_ulp: Annotated[
        float | None, Option(metavar="N", help="Exit with 1 if a variant errs by more.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the CSV files, sources and PTX here.")
    ] = None,
    save: Annotated[
        Path | None, Option(metavar="F.toml", help="Save this check as an experiment file.")
    ] = None,
    ptx_only: PtxOnly = False,
    got: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL=VALUE",
            help="For explain: score a value of your own, and find what gives it.",
        ),
    ] = None,
    output: Annotated[
        str | None, Option(metavar="NAME", help="For explain: which output; the worst by default.")
    ] = None,
    include: Include = None,
    define: Define = None,
    arch: Arch = None,
    nvcc: Nvcc = None,
    cxx: Cxx = None,
) -> None:
    from ulpscope.cli.running import run_check, run_explain

    explains, words = context.command.name == "explain", [word.strip() for word in words]
    others = (
        {"--save": save, "--ptx-only": ptx_only, "--max-ulp": max_ulp}
        if explains
        else {"--got": got, "--output": output}
    )
    for option in filter(others.get, others):
        raise BadInput(f"{option} is an option of {'check' if explains else 'explain'}")
    settings = {
        "samples": samples,
        "seed": seed,
        "judge_budget": judge_budget,
        "time_limit": time_limit,
        "repeats": repeats,
        "judge_seconds": judge_seconds,
        "search": {"seconds": search, "evaluations": search_evaluations},
        "subject": {
            "reference": reference,
            "include": include,
            "define": define,
            "grid": grid,
            "block": block,
            "shared_bytes": shared_bytes,
        },
        "variants": {"target": target, "precision": precision, "flags": flags, "calls": calls},
        "budget": {"max_ulp": max_ulp},
        "toolchain": {"arch": arch, "nvcc": nvcc, "cxx": cxx},
    }
    if not explains:
        raise typer.Exit(run_check(words, settings, out, save, ptx_only))
    run_explain(words, settings, got or [], output, out or LOCAL)


@app.command()
def scan(
    files: Annotated[list[Path], typer.Argument(metavar="FILE.cu...")],
    flags: Annotated[str, Option(metavar="SET", help="A flag set, or raw flags.")] = "fast-math",
    out: Out = LOCAL,
    include: Include = None,
    define: Define = None,
    arch: Arch = None,
    nvcc: Nvcc = None,
) -> None:
    """List what a flag changes, line by line. It needs no GPU and no inputs."""
    from ulpscope.cli.explaining import scan_files

    options = [
        *(f"-I{Path(each).resolve()}" for each in include or []),
        *(f"-D{each}" for each in define or []),
    ]
    scan_files(files, flags, options, arch, nvcc, out)


app.command()(libraries.fft)
app.command()(libraries.solve)


@app.command()
def atlas(
    functions: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FUNCTION]...", help="CUDA's names; all by default."),
    ] = None,
    target: Target = None,
    part: Annotated[
        list[str] | None, Option(metavar="LIST", help="exhaustive, searched, short, host")
    ] = None,
    search: Annotated[
        float, Option(metavar="SECONDS", help="For each function that cannot be swept.")
    ] = 0.5,
    out: Out = LOCAL,
) -> None:
    """Chart the CUDA math library against its documented bounds."""
    from ulpscope.cli.charting import run_atlas

    raise typer.Exit(run_atlas(functions or [], target, part, search, out))


@app.command()
def diff(
    a: Annotated[
        str,
        typer.Argument(
            metavar="A",
            help="x.npy, x.npz:name, x.mat:name, x.csv, x.png, x.tiff, or x.bin:float32:480x640",
        ),
    ],
    b: Annotated[str, typer.Argument(metavar="B")],
    exact: Annotated[
        str | None, Option(metavar="C", help="The right values, to say which side is closer.")
    ] = None,
    precision: Annotated[
        str | None, Option(metavar="FORMAT", help="What a text file was printed from.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the CSV files and a picture here.")
    ] = None,
) -> None:
    """Compare two saved arrays or images."""
    from ulpscope.cli.diff import run_diff

    run_diff(a, b, exact, precision, out)


@app.command()
def bits(
    values: Annotated[
        list[str],
        typer.Argument(metavar="VALUE...", help="0.1, 1e-3f, 0x1.8p-3 or bits:0x3f160a3e."),
    ],
    precision: Annotated[
        list[str] | None, Option(metavar="LIST", help="half, bfloat16, float, double, long-double")
    ] = None,
) -> None:
    """Show how numbers are stored, and how far apart they are."""
    from ulpscope.cli.bits import show_bits

    show_bits([value.strip() for value in values], precision)


@app.command()
def doctor(arch: Arch = None, nvcc: Nvcc = None, cxx: Cxx = None) -> None:
    """Say what is installed, what is missing, and how to mend it."""
    from ulpscope.cli.doctor import examine

    raise typer.Exit(examine(arch, nvcc, cxx))


def _protected(arguments: list[str]) -> list[str]:
    """A leading space keeps an argument such as -0.5 or -exp(x) from being read as options."""
    protected, is_value = [], False
    for word in arguments:
        is_option = word.startswith(("--", "-I", "-D")) or word == "-h"
        protected.append(
            f" {word}" if word.startswith("-") and not (is_option or is_value) else word
        )
        is_value = not is_value and (
            word in ("-I", "-D") or (word.startswith("--") and "=" not in word and word != "--")
        )
    return protected


def main() -> None:
    arguments = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(
            _protected(arguments)
            if arguments[:1] in (["check"], ["explain"], ["bits"])
            else arguments,
            prog_name="ulpscope",
        )
    except BadInput as error:
        print(f"ulpscope: {error}", file=sys.stderr)
        sys.exit(2)
    except Unavailable as error:
        print(f"ulpscope: {error}", file=sys.stderr)
        sys.exit(3)
