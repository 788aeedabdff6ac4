"""`ulpscope explain` and `ulpscope scan`."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from ulpscope.analysis import scan
from ulpscope.analysis.explain.inquiry import Findings
from ulpscope.analysis.explain.tables import explained, folder_name
from ulpscope.build.toolchain import cores
from ulpscope.cli.outcome import Outcome
from ulpscope.errors import BadInput
from ulpscope.measure.pool import Pool
from ulpscope.measure.progress import Progress
from ulpscope.model.experiment import Request, Toolchain
from ulpscope.model.wording import Row, brief, figure
from ulpscope.paths import shown
from ulpscope.report.console import plain_console, say, showing_progress, warn
from ulpscope.report.csv_files import csv_text
from ulpscope.report.folders import check_destination
from ulpscope.report.store import provenance, write_results
from ulpscope.report.terminal import Column, print_table
from ulpscope.targets.flags import flags_for
from ulpscope.variants.tools import find_tools

_MOST_STEPS = 40
_MOST_INSTRUCTIONS = 8
_WIDEST_EXPRESSION = 48
_FILES = ("explain.csv", "remedies.csv", "instructions.txt", "repro.cu")


def _short(expression: str) -> str:
    half = _WIDEST_EXPRESSION // 2
    return (
        expression
        if len(expression) <= _WIDEST_EXPRESSION
        else f"{expression[:half]}...{expression[-half:]}"
    )


def _print_steps(console: Console, findings: Findings, steps: list[Row]) -> None:
    first = findings.sights[0]
    own = sorted(
        [row for row in steps if row["variant"] == first.name][:_MOST_STEPS],
        key=lambda row: row["step"],
    )
    columns: list[Column] = [
        ("line", lambda row: str(row["line"]) * (row["file"] != "expression")),
        (
            "expression",
            lambda row: _short(row["expression"]) + f" (x{row['count']:,})" * (row["count"] > 1),
        ),
        ("got", lambda row: row["got"]),
        ("exact", lambda row: brief(row["exact"], 10 if first.format.precision <= 24 else 18)),
        ("ulp", lambda row: figure(row["ulp"])),
        ("share", lambda row: f"{row['share']:.0%}" * (row["share"] >= 0.005)),
        ("event", lambda row: " ".join(filter(None, [row["event"], "fused" * row["fused"]]))),
    ]
    for other in list(
        {e.bits: e for e in reversed(findings.sights) if not e.agrees(first)}.values()
    )[::-1][:2]:
        values = {
            (r["line"], r["expression"]): r["got"] for r in steps if r["variant"] == other.name
        }

        def differing(row: Row, values: dict[Any, str] = values) -> str:
            value = values.get((row["line"], row["expression"]), "")
            return value if value != row["got"] else ""

        columns.append((other.name, differing))
    if own:
        say(console, f"\nStep by step in {first.name}, and others where they differ", "bold")
        print_table(console, own, columns)


def explain(
    request: Request, pool: Pool, got: Sequence[str], output: str | None, out: Path
) -> Outcome:
    name, console = folder_name(request), plain_console()
    check_destination(out, name)
    with showing_progress(name) as listener:
        found = explained(request, pool, Progress(listener), got, output)
    result, run = found.result, found.findings.run
    folder = result.save(out)
    warn(run.warnings)
    say(console, "\n".join(result.verdict))
    for note in dict.fromkeys(note for _, note in run.missing.values()):
        say(console, f"Not every variant ran: {note}", "yellow")
    _print_steps(console, found.findings, found.steps)
    for title, lines in found.listings:
        more = [f"and {len(lines) - _MOST_INSTRUCTIONS} more"] * (len(lines) > _MOST_INSTRUCTIONS)
        say(console, "\n  ".join([f"\n{title}", *lines[:_MOST_INSTRUCTIONS], *more]), "dim")
    for row in found.remedies:
        say(
            console,
            f"\n{row['remedy']}, in {row['variant']}: from {row['before']} to {row['after']}; "
            f"{row['time_ratio']:.2f} times the time",
            "bold",
        )
        say(console, row["diff"] or f"  flags: {row['flags']}")
    written = [each for each in _FILES if each in result.files]
    say(console, f"\n{', '.join(written)}: {shown(folder)}", "dim")
    return Outcome(0, result.steps)


def scan_files(
    paths: Sequence[Path],
    flags: str,
    options: Sequence[str],
    arch: str | None,
    nvcc: str | None,
    out: Path,
) -> Outcome:
    choice = Toolchain.model_construct(arch=arch, nvcc=nvcc)
    tools, console, changed = (
        find_tools(choice, "scan needs no GPU"),
        plain_console(),
        flags_for(flags, "cuda"),
    )
    if changed is None:
        raise BadInput(f'--flags: "{flags}" means nothing to nvcc')
    check_destination(out, "scan")

    def scanned(path: Path) -> tuple[list[Row], list[str]]:
        scanner = scan.Scanner(path, options, tools)
        return scanner.rows(changed), scanner.warnings

    with ThreadPoolExecutor(cores()) as threads:
        found = list(threads.map(scanned, paths))
    table = pd.DataFrame(
        [row for rows, _ in found for row in rows], columns=scan.COLUMNS
    ).drop_duplicates()
    warnings = [each for _, own in found for each in own]
    about = provenance(tools) | {"flags": flags, "warnings": warnings}
    folder = write_results(out, "scan", {"scan.csv": csv_text(table)}, about)
    warn(warnings)
    lines = table.groupby(["file", "line", "source"], sort=False, as_index=False).agg(
        {"change": ", ".join}
    )
    columns: list[Column] = [
        ("place", lambda r: f"{r['file']}:{r['line']}"),
        ("change", lambda r: r["change"]),
        ("expression", lambda r: _short(r["source"])),
    ]
    if table.empty:
        say(console, f"{flags} changes no floating-point instruction in the code that was built.")
    else:
        print_table(console, lines.to_dict("records"), columns)
        hazards = (
            f"{row.change}: {each}"
            for row in table.itertuples()
            for each in re.split(r"; (?=__|\d ulp)", str(row.hazard))
        )
        say(console, "\n" + "\n".join(sorted(set(hazards))))
    say(console, shown(folder / "scan.csv"), "dim")
    return Outcome(0, table)
