"""The files of a run."""

import os
import platform
import shlex
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import mpmath
import pandas as pd

from ulpscope import __version__
from ulpscope.build.toolchain import cores, processor
from ulpscope.errors import BadInput
from ulpscope.paths import shown
from ulpscope.report.csv_files import csv_text, read_csv
from ulpscope.report.folders import manifest_of, write_folder
from ulpscope.report.tables import Tables
from ulpscope.runs.measurement import Run
from ulpscope.variants.tools import Tools

FORMAT_VERSION = 1


def _stamp() -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "ulpscope": __version__,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def provenance(tools: Tools) -> dict[str, Any]:
    return _stamp() | {
        "gpu": asdict(tools.gpu) if tools.gpu else None,
        "arch": tools.arch,
        "cpu": {"name": processor(), "cores": cores(), "libc": " ".join(platform.libc_ver())},
        "compilers": {"nvcc": tools.nvcc.version if tools.nvcc else None, "cxx": tools.cxx.version},
        "mpmath": mpmath.__version__,
    }


def describe(run: Run) -> dict[str, Any]:
    """The contents of run.json."""
    commands = {
        each.variant.name: shlex.join(
            [
                r.compiler.name,
                *(["--cubin", f"-arch={r.arch}"] if r.arch else ["-shared", "-fPIC"]),
                *r.flags,
            ]
        )
        for each in run.planned
        if (r := each.recipe)
    }
    groups = [
        {
            "variants": [planned.variant.name for planned in each.variants],
            "points": each.layout.space.total,
            "target_seconds": round(each.tally.seconds, 6),
        }
        for each in run.measurements
    ]
    return provenance(run.tools) | {
        "name": run.request.name,
        "experiment": run.request.experiment.model_dump(mode="json", exclude_none=True),
        "seed": run.request.experiment.seed,
        "commands": commands,
        "sweeps": groups,
        "seconds": {phase: round(seconds, 3) for phase, seconds in run.seconds.items()},
        "warnings": run.warnings,
    }


def write_run(out: Path, run: Run, tables: Tables) -> Path:
    return write_tables(out, run.request.name, tables, describe(run))


def write_tables(out: Path, name: str, tables: Tables, about: dict[str, Any]) -> Path:
    frames = {"summary.csv": tables.summary, "points.csv": tables.points, "bins.csv": tables.bins}
    files = (
        {file: csv_text(table) for file, table in frames.items()} | tables.files | tables.pictures
    )
    folder = write_folder(out, name, files, _stamp() | about)
    _write_overall_summary(out)
    return folder


def _write_overall_summary(out: Path) -> None:
    folders = [
        each.parent
        for each in sorted(out.glob("*/summary.csv"))
        if "experiment" in manifest_of(each.parent)
    ]
    parts = [read_csv(folder / "summary.csv", as_text=True) for folder in folders]
    for folder, part in zip(folders, parts, strict=True):
        part["ptx"] = [f"{folder.name}/{path}" if path else "" for path in part["ptx"]]
    fresh = out / f".summary-{os.getpid()}.csv"
    try:
        fresh.write_text(csv_text(pd.concat(parts, ignore_index=True)), encoding="utf-8")
        fresh.replace(out / "summary.csv")
    except OSError as error:
        fresh.unlink(missing_ok=True)
        raise BadInput(
            f"{shown(out / 'summary.csv')} cannot be written: {error.strerror}"
        ) from None
