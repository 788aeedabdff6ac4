"""`ulpscope compare`."""

import math
from pathlib import Path

from ulpscope.analysis.budget import NOT_MEASURED, OVER_BUDGET
from ulpscope.analysis.compare import (
    BETTER,
    NOT_COMPARED,
    SAME,
    WORSE,
    changes,
    paired,
    surroundings,
)
from ulpscope.cli.outcome import Outcome
from ulpscope.errors import BadInput
from ulpscope.model.wording import Row, figure, names, records
from ulpscope.report.console import plain_console, say
from ulpscope.report.result import stored_results
from ulpscope.report.terminal import Column, print_table

# More rows than this, and only those with news are shown.
_MOST_ROWS = 30
_NOTABLE_TIME = 1.25


def _name(row: Row) -> str:
    parts = (
        row["function"],
        row["variant"],
        row["stage"],
        row["output"] * (row["output"] != "result"),
    )
    return " ".join(filter(None, parts))


_COLUMNS: list[Column] = [
    ("variant", _name),
    ("measure", lambda row: row["measure"]),
    ("old", lambda row: figure(row["old"])),
    ("new", lambda row: figure(row["new"])),
    ("accuracy", lambda row: row["accuracy"]),
    ("same bits", lambda row: {SAME: "yes", "": ""}.get(row["bits"], "no")),
    ("time", lambda row: f"x{row['time_ratio']:.2f}" * (not math.isnan(row["time_ratio"]))),
    ("PTX", lambda row: row["ptx"]),
]


def _is_news(row: Row) -> bool:
    moved = row["time_ratio"] > _NOTABLE_TIME or row["time_ratio"] < 1 / _NOTABLE_TIME
    return moved or row["accuracy"] in (WORSE, BETTER) or "changed" in (row["bits"], row["ptx"])


def compare_folders(old: Path, new: Path, tolerance: float) -> Outcome:
    if not 0 <= tolerance < math.inf:
        raise BadInput("--tolerance is a share of the old error, such as 0.05")
    sides, console = (stored_results(old), stored_results(new)), plain_console()
    pairs = paired(*sides)
    table = changes(pairs, tolerance)
    rows = records(table)
    compared = [row for row in rows if row["accuracy"] != NOT_COMPARED]
    for sentence in dict.fromkeys(s for pair in pairs for s in surroundings(*pair)):
        say(console, sentence)
    for _, result in pairs:
        own = [
            row
            for row in rows
            if row["experiment"] == result.name and (row["measure"] or row["ptx"])
        ]
        if own := [row for row in own if len(rows) <= _MOST_ROWS or _is_news(row)]:
            say(console, f"\n{result.name}", "bold")
            print_table(console, own, _COLUMNS)
    console.print()
    if alone := [e.name for side in sides for e in side if not any(e in pair for pair in pairs)]:
        say(console, f"Not compared ({names(alone)}): in one of the two folders only", "yellow")
    for note in dict.fromkeys(row["note"] for row in rows if row["accuracy"] == NOT_COMPARED):
        who = names(
            _name(row) for row in rows if (row["accuracy"], row["note"]) == (NOT_COMPARED, note)
        )
        say(
            console,
            f"Not compared ({who}): {note or 'only one of the two has an error figure'}",
            "yellow",
        )
    worse = [row for row in rows if row["accuracy"] == WORSE]
    for row in worse:
        grew = f"{row['measure']} from {row['old']:.6g} to {row['new']:.6g} at {row['worst_input']}"
        causes = filter(None, [grew * (row["new"] > row["old"]), row["note"]])
        say(console, f"Regression: {row['experiment']}, {_name(row)}: {'; '.join(causes)}", "red")
    say(
        console,
        f"Of {len(compared)} rows compared, {len(worse)} are less accurate and "
        f"{(table.accuracy == BETTER).sum()} more; bits changed in "
        f"{(table.bits == 'changed').sum()}, and PTX in {(table.ptx == 'changed').sum()}.",
    )
    return Outcome(OVER_BUDGET if worse else 0 if compared else NOT_MEASURED, table)
