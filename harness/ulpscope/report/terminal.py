"""Tables for a terminal."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.table import Table

from ulpscope.model.wording import Row, brief, figure, names, records, references
from ulpscope.report.console import PlainConsole, say
from ulpscope.report.csv_files import read_csv
from ulpscope.subjects.function.findings import verdict
from ulpscope.subjects.library import findings as libraries

Column = tuple[str, Callable[[Row], str]]

_MOST_LISTED = 4
_LEFT = (
    "variant",
    "output",
    "worst input",
    "coverage",
    "function",
    "flags",
    "bound",
    "got",
    "exact",
    "bits",
    "stage",
    "runs",
    "expression",
    "event",
    "place",
    "change",
    "measure",
    "accuracy",
)


def cells_of(rows: Sequence[Row], columns: Sequence[Column]) -> dict[str, list[str]]:
    """Columns with nothing to say are left out."""
    cells = {title: [cell(row) for row in rows] for title, cell in columns}
    return {title: texts for title, texts in cells.items() if any(texts)}


def print_table(console: Console, rows: Sequence[Row], columns: Sequence[Column]) -> None:
    """No figure is ever cut short to fit."""
    cells = cells_of(rows, columns)
    while True:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for title in cells:
            table.add_column(title, justify="left" if title in _LEFT else "right", no_wrap=True)
        for texts in zip(*cells.values(), strict=True):
            table.add_row(*texts)
        width = Measurement.get(console, console.options.update_width(10_000), table).maximum
        if (
            width <= max(console.width, 120 * (not console.is_terminal))
            or "worst input" not in cells
        ):
            break
        del cells["worst input"]
    PlainConsole(file=console.file, width=width).print(table)


def _count(column: str) -> Callable[[Row], str]:
    return lambda row: f"{int(row[column]):,}" if row[column] > 0 else ""


def _small(column: str) -> Callable[[Row], str]:
    return lambda row: f"{row[column]:.2g}".replace("nan", "")


def _output(row: Row) -> str:
    return "" if row["output"] == "result" else str(row["output"])


def _share(row: Row) -> str:
    resolved = row["samples"] - row["unresolved"]
    return f"{100 * row['misrounded'] / resolved:.3g}%" if resolved else "-"


_SUMMARY: list[Column] = [
    ("variant", lambda row: row["variant"]),
    ("output", _output),
    ("max ulp", lambda row: figure(row["max_ulp"])),
    ("mean ulp", lambda row: f"{row['mean_ulp']:.3g}".replace("nan", "-")),
    ("max rel", lambda row: f"{row['max_rel']:.2g}".replace("nan", "-")),
    ("misrounded", _share),
    ("special", _count("special_mismatches")),
    ("not zero", _count("false_nonzeros")),
    ("unresolved", _count("unresolved")),
    ("ns/eval", lambda row: f"{row['ns_per_eval']:.3g}"),
    ("worst input", lambda row: row["worst_input"] if row["samples"] > 1 else ""),
]


_ARRAYS: list[Column] = [
    ("variant", lambda row: row["variant"]),
    ("stage", lambda row: "" if math.isnan(row["added_rel_l2"]) else row["stage"]),
    ("output", lambda row: row["output"]),
    ("got", lambda row: row["worst_got"] if row["samples"] == 1 else ""),
    ("rel L2", _small("rel_l2")),
    ("added", _small("added_rel_l2")),
    ("inherited", _small("inherited_rel_l2")),
    ("max ulp", lambda row: figure(row["max_ulp"]) if math.isnan(row["mismatches"]) else ""),
    ("wrong", lambda row: f"{row['mismatches']:,.0f}".replace("nan", "")),
    ("special", _count("special_mismatches")),
    ("unresolved", _count("unresolved")),
    ("unwritten", _count("unwritten")),
    (
        "runs",
        lambda row: {"repeats": "same", "likely race": "race?", "": ""}.get(
            row["repeatability"], "vary"
        ),
    ),
    ("ms", lambda row: f"{1000 * row['seconds']:.3g}"),
]
_POINTS: list[Column] = [
    ("variant", lambda row: row["variant"]),
    ("output", _output),
    ("got", lambda row: row["got"]),
    ("bits", lambda row: row["got_bits"]),
    ("exact", lambda row: brief(row["exact"])),
    ("ulp", lambda row: figure(row["ulp"])),
    ("input shift", lambda row: f"{row['input_shift']:.2g}" if row["input_shift"] else ""),
]
ATLAS_COLUMNS: list[Column] = [
    ("function", lambda row: row["function"]),
    ("variant", lambda row: row["variant"]),
    ("output", lambda row: row["output"].replace("result", "")),
    ("coverage", lambda row: row["coverage"]),
    ("max ulp", lambda row: figure(row["max_ulp"])),
    ("bound", lambda row: row["bound"]),
    ("measured", lambda row: row["bound_measured"]),
    ("held", lambda row: row["bound_held"]),
    ("ns/eval", lambda row: f"{row['ns_per_eval']:.3g}"),
]


def summary_columns(arrays: bool, library: str) -> list[Column]:
    return libraries.TABLES[library] if library else _ARRAYS if arrays else _SUMMARY


def columns_for(measured: pd.DataFrame) -> list[Column]:
    if "function" in measured:
        return ATLAS_COLUMNS
    return summary_columns(
        "rel_l2" in measured, measured.library.iloc[0] if "library" in measured else ""
    )


def _coverage(measured: pd.DataFrame) -> str:
    kinds = measured.groupby("coverage", sort=False).agg({"samples": "max", "searched": "max"})
    return "; ".join(
        f"{kind}: {int(row.samples + row.searched):,} point{'s' * int(row.samples != 1)}"
        for kind, row in kinds.iterrows()
    )


def print_measured(
    console: Console, summary: pd.DataFrame, points: pd.DataFrame, recorded: str = ""
) -> None:
    measured = summary[summary.status == "ok"]
    if measured.empty:
        return
    if "rel_l2" in measured:
        say(console, f"{recorded}Against {references(records(measured))}", "dim")
        print_table(console, records(measured), columns_for(measured))
        return
    say(console, f"{recorded}{_coverage(measured)}", "dim")
    print_table(console, measured.to_dict("records"), _SUMMARY)
    listed = points[(points.why == "listed") & (points.typed_input != "")]
    if listed.empty and (measured.samples == 1).all():
        listed = points[points.why == "listed"]
    if listed.typed_input.nunique() <= _MOST_LISTED:
        for typed, rows in listed.groupby("typed_input", sort=False):
            say(console, f"\nAt {str(typed) or 'the one point'}", "dim")
            print_table(console, rows.to_dict("records"), _POINTS)


def print_worst(console: Console, summary: pd.DataFrame) -> None:
    measured = summary[(summary.status == "ok") & (summary.samples > 1) & (summary.max_ulp > 0.5)]
    for row in measured.sort_values("max_ulp", ascending=False).head(1).to_dict("records"):
        say(
            console,
            f"Worst: {row['variant']} gives "
            f"{_output(row) + ' = ' if _output(row) else ''}{row['worst_got']} against an exact "
            f"{brief(row['worst_exact'])} at {row['worst_input']}.",
        )


def print_notes(console: Console, summary: pd.DataFrame) -> None:
    notes: dict[tuple[str, str], list[str]] = {}
    for row in summary.to_dict("records"):
        for note in filter(
            None, row["note"].split("; ") if row["status"] == "ok" else [row["note"]]
        ):
            notes.setdefault((row["status"], note), []).append(row["variant"])
    measured = set(summary.variant[summary.status == "ok"])
    for (status, note), variants in notes.items():
        who = "" if status == "ok" and set(variants) == measured else f" ({names(variants)})"
        label, style = {
            "ok": ("Note", "dim"),
            "skipped": ("Skipped", "yellow"),
            "failed": ("Failed", "red"),
        }[status]
        say(console, f"{label}{who}: {note}", style)


def print_run(
    console: Console, title: str, summary: pd.DataFrame, points: pd.DataFrame, recorded: Path | None
) -> None:
    """`recorded` is a folder of results to show in place of the cuda variants that could
    not run.
    """
    say(console, title, "bold")
    print_measured(console, summary, points)
    if recorded is not None:
        console.print()
        _print_recorded(console, recorded)
    console.print()
    print_notes(console, summary)
    if "rel_l2" not in summary:
        print_worst(console, summary)
    say(console, "\n".join(verdict(summary, points)))


def _print_recorded(console: Console, folder: Path) -> None:
    about = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    summary, points = read_csv(folder / "summary.csv"), read_csv(folder / "points.csv")
    summary = summary[summary.target == "cuda"]
    points = points[points.variant.isin(summary.variant)]
    label = (
        f"Recorded, not measured here: {about['gpu']['name']}, nvcc {about['compilers']['nvcc']}. "
    )
    shown = [table.assign(variant=table.variant + " (recorded)") for table in (summary, points)]
    print_measured(console, shown[0], shown[1], label)
