"""`ulpscope explain` and `ulpscope scan`."""

import math
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from ulpscope.build.cache import built
from ulpscope.build.lines import of_line, ptx_by_line, sass_by_line
from ulpscope.build.toolchain import cores
from ulpscope.errors import BadInput
from ulpscope.experiment.model import Request, Toolchain
from ulpscope.explanation import scan
from ulpscope.explanation.inquiry import Findings, Trial, inquire
from ulpscope.explanation.repro import repro
from ulpscope.explanation.verdict import differences, held_value, over_inputs, time_change, verdict
from ulpscope.paths import shown
from ulpscope.report.console import plain_console, say, showing_progress
from ulpscope.report.csv_files import csv_text
from ulpscope.report.folders import check_destination, write_folder
from ulpscope.report.store import describe, provenance, write_tables
from ulpscope.report.tables import tables
from ulpscope.report.terminal import Column, print_table
from ulpscope.report.wording import Row, brief, figure
from ulpscope.runs.pool import Pool
from ulpscope.runs.progress import Progress
from ulpscope.variants.flags import flags_for
from ulpscope.variants.tools import find_tools

STEP_COLUMNS = "variant line expression got exact ulp share event".split()
STEP_COLUMNS += "file step count own_ulp magnification fused".split()
REMEDY_COLUMNS = (
    "variant remedy flags got before after error_before error_after time_ratio diff".split()
)
_MOST_STEPS = 40
_MOST_INSTRUCTIONS = 8
_WIDEST_EXPRESSION = 48
_ARITHMETIC = re.compile(r"^(@\S+ )?((?!ld|st|mov)[a-z0-9]+\S*\.f(32|64)|[FDH][A-Z2]+\b|MUFU)")


def _steps(findings: Findings) -> list[Row]:
    """The variant asked about comes first, and within each the largest share."""
    return [
        {
            "variant": sight.name,
            **{name: getattr(step.site, name) for name in ("line", "expression", "file")},
            **{
                name: getattr(step, name)
                for name in ("got", "exact", "ulp", "share", "count", "own_ulp", "fused")
            },
            "event": " ".join(step.events),
            "step": n,
            "magnification": step.events.get("cancellation", math.nan),
        }
        for sight in findings.sights
        if (account := findings.account(sight))
        for n, step in sorted(enumerate(account.steps, 1), key=lambda pair: -pair[1].share)
    ]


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


def _diff(trial: Trial) -> str:
    code = trial.patient.planned.code
    assert code is not None
    lines = []
    for old, new, (file, number) in zip(
        code.source.text.split("\n"),
        trial.edit.source.text.split("\n"),
        code.source.origins,
        strict=False,
    ):
        if old.split() != new.split():
            pair = [
                re.sub(r"^__device__.*\{ (?:return )?(.*); \}$", r"\1", each.strip())
                for each in (old, new)
            ]
            lines += [f"@@ {file}:{number}"] * (file != "expression") + [
                f"- {pair[0]}",
                f"+ {pair[1]}",
            ]
    return "\n".join(lines)


def _remedy(trial: Trial) -> Row:
    measure = "rel_l2" if "rel_l2" in trial.sight.row else "max_ulp"
    before, after = trial.patient, trial.sight
    values = (
        before.name,
        trial.edit.words,
        trial.edit.flags,
        after.value,
        over_inputs(before),
        over_inputs(after),
    )
    figures = (before.row[measure], after.row[measure], round(time_change(trial), 3), _diff(trial))
    return dict(zip(REMEDY_COLUMNS, (*values, *figures), strict=True))


def _instructions(findings: Findings, pool: Pool) -> Iterator[tuple[str, list[str]]]:
    """For the line where two GPU variants part: a heading, and its arithmetic in each."""
    wanted = [
        (
            site,
            sight,
            pool.builders.submit(
                built, replace(r, flags=(*(f for f in r.flags if "TIMING" not in f), "-lineinfo"))
            ),
        )
        for a, b, _, site in differences(findings)
        for sight in (a, b)
        if site
        and a.planned.variant.target == b.planned.variant.target == "cuda"
        and (r := sight.planned.recipe)
    ]
    for (site, name), build in {
        (site.place, sight.name): (site, future) for site, sight, future in wanted
    }.items():
        for kind, reader in (("ptx", ptx_by_line), ("sass", sass_by_line)):
            own = of_line(reader(build[1].result().listing(kind)), build[0].file, build[0].line)
            if own:
                yield f"{kind.upper()} of {site} in {name}", list(filter(_ARITHMETIC.match, own))


def explain(
    request: Request, pool: Pool, got: Sequence[str], output: str | None, out: Path
) -> None:
    name, console = f"{request.name}-explained" if request.from_file else "explain", plain_console()
    check_destination(out, name)
    with showing_progress(name) as listener:
        findings = inquire(request, pool, Progress(listener), output, wide=bool(got))
        listings = list(_instructions(findings, pool))
    sentences = [*verdict(findings), *(held_value(findings, each) for each in got)]
    steps, remedies, run = _steps(findings), list(map(_remedy, findings.remedies)), findings.run
    program = repro((findings.patients or findings.sights)[0], findings.focus)
    files = {
        "explain.csv": csv_text(pd.DataFrame(steps, columns=STEP_COLUMNS)),
        "remedies.csv": csv_text(pd.DataFrame(remedies, columns=REMEDY_COLUMNS)),
        "instructions.txt": "\n".join(
            "\n  ".join([title, *lines]) + "\n" for title, lines in listings
        ),
        "repro.cu": program or "",
    }
    result = tables(run)
    result.files.update({path: text for path, text in files.items() if text})
    folder = write_tables(out, name, result, describe(run) | {"verdict": sentences})
    for warning in run.warnings:
        say(plain_console(stderr=True), f"Warning: {warning}", "yellow")
    say(console, "\n".join(sentences))
    for note in dict.fromkeys(note for _, note in run.missing.values()):
        say(console, f"Not every variant ran: {note}", "yellow")
    _print_steps(console, findings, steps)
    for title, lines in listings:
        more = [f"and {len(lines) - _MOST_INSTRUCTIONS} more"] * (len(lines) > _MOST_INSTRUCTIONS)
        say(console, "\n  ".join([f"\n{title}", *lines[:_MOST_INSTRUCTIONS], *more]), "dim")
    for row in remedies:
        say(
            console,
            f"\n{row['remedy']}, in {row['variant']}: from {row['before']} to {row['after']}; "
            f"{row['time_ratio']:.2f} times the time",
            "bold",
        )
        say(console, row["diff"] or f"  flags: {row['flags']}")
    say(
        console,
        f"\n{', '.join(path for path, text in files.items() if text)}: {shown(folder)}",
        "dim",
    )


def scan_files(
    paths: Sequence[Path],
    flags: str,
    options: Sequence[str],
    arch: str | None,
    nvcc: str | None,
    out: Path,
) -> None:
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
    folder = write_folder(out, "scan", {"scan.csv": csv_text(table)}, about)
    for warning in warnings:
        say(plain_console(stderr=True), f"Warning: {warning}", "yellow")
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
