"""The options of `ulpscope run`, `check` and `explain`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ulpscope.cli.arguments import (
    Arch,
    Compilers,
    Cxx,
    Define,
    Format,
    Include,
    MaxAbs,
    MaxRel,
    MaxRelL2,
    MaxUlp,
    Nvcc,
    Out,
    PtxOnly,
    Require,
    Scheduler,
    Target,
    TimeLimit,
)
from ulpscope.cli.outcome import Shape, finish
from ulpscope.errors import BadInput
from ulpscope.paths import LOCAL


def run(
    experiments: Annotated[
        list[str],
        typer.Argument(
            metavar="EXPERIMENT.toml... [NAME=SPEC]...",
            help="Files, or names of bundled experiments; then any inputs to replace.",
        ),
    ],
    target: Target = None,
    compiler: Compilers = None,
    max_ulp: MaxUlp = None,
    max_abs: MaxAbs = None,
    max_rel: MaxRel = None,
    max_rel_l2: MaxRelL2 = None,
    require: Require = None,
    time_limit: TimeLimit = None,
    shape: Format = Shape.TABLE,
    scheduler: Scheduler = None,
    out: Out = LOCAL,
    ptx_only: PtxOnly = False,
    arch: Arch = None,
    nvcc: Nvcc = None,
    cxx: Cxx = None,
) -> None:
    """Run experiment files."""
    from ulpscope.cli.running import run_files

    settings = {
        "time_limit": time_limit,
        "variants": {"target": target, "compiler": compiler},
        "budget": {
            "max_ulp": max_ulp,
            "max_abs": max_abs,
            "max_rel": max_rel,
            "rel_l2": max_rel_l2,
            "require": require,
        },
        "toolchain": {"arch": arch, "nvcc": nvcc, "cxx": cxx},
    }
    finish(shape, lambda: run_files(experiments, settings, out, ptx_only, scheduler))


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
    compiler: Compilers = None,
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
    time_limit: TimeLimit = None,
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
    max_ulp: MaxUlp = None,
    max_abs: MaxAbs = None,
    max_rel: MaxRel = None,
    max_rel_l2: MaxRelL2 = None,
    require: Require = None,
    shape: Format = Shape.TABLE,
    scheduler: Scheduler = None,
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
    budget = {
        "max_ulp": max_ulp,
        "max_abs": max_abs,
        "max_rel": max_rel,
        "rel_l2": max_rel_l2,
        "require": require,
    }
    limits = {
        f"--{key.replace('_', '-').replace('rel-l2', 'max-rel-l2')}": each is not None
        for key, each in budget.items()
    }
    others = (
        {"--save": save, "--ptx-only": ptx_only, **limits}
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
        "variants": {
            "target": target,
            "precision": precision,
            "flags": flags,
            "calls": calls,
            "compiler": compiler,
        },
        "budget": budget,
        "toolchain": {"arch": arch, "nvcc": nvcc, "cxx": cxx},
    }
    if explains:
        finish(
            shape, lambda: run_explain(words, settings, got or [], output, out or LOCAL, scheduler)
        )
    finish(shape, lambda: run_check(words, settings, out, save, ptx_only, scheduler))
