"""`ulpscope atlas`."""

from collections.abc import Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd

from ulpscope.analysis.atlas.chart import chart
from ulpscope.analysis.atlas.subjects import PARTS, Charted, charted_functions
from ulpscope.analysis.budget import exit_status
from ulpscope.cli.options import split_list
from ulpscope.cli.outcome import Outcome
from ulpscope.errors import BadInput, suggestion
from ulpscope.measure.pool import open_pool
from ulpscope.measure.progress import Progress
from ulpscope.model.experiment import Toolchain
from ulpscope.paths import shown
from ulpscope.report.console import plain_console, say, showing_progress
from ulpscope.report.csv_files import csv_text, read_csv
from ulpscope.report.folders import check_destination, manifest_of
from ulpscope.report.store import provenance, write_results
from ulpscope.report.terminal import ATLAS_COLUMNS, print_table
from ulpscope.variants.tools import find_tools

# More rows than this, and only those with default flags or a broken bound are shown.
_MOST_ROWS = 60


def _chosen(names: Sequence[str], targets: Sequence[str], parts: Sequence[str]) -> list[Charted]:
    every = list(charted_functions())
    known = {
        "function": [each.function for each in every],
        "--target": ["cuda", "cpu"],
        "--part": PARTS,
    }
    for (label, allowed), given in zip(known.items(), (names, targets, parts), strict=True):
        for word in set(given) - set(allowed):
            raise BadInput(f'the atlas has no {label} "{word}".{suggestion(word, allowed)}')
    chosen = [
        each
        for each in every
        if (not names or each.function in names) and each.target in targets and each.part in parts
    ]
    if not chosen:
        raise BadInput("no function of the atlas matches all of these options")
    return chosen


def _earlier_rows(
    folder: Path, functions: Sequence[Charted], about: Mapping[str, Any]
) -> pd.DataFrame | None:
    """The folder's table, if it has functions besides these. Their rows are kept."""
    earlier = manifest_of(folder)
    if not (earlier and functions and (folder / "summary.csv").is_file()):
        return None
    rows = read_csv(folder / "summary.csv", as_text=True)
    again = {(each.function, each.target, each.format.name) for each in functions}
    if again.issuperset(zip(rows.function, rows.target, rows.precision, strict=True)):
        return None
    if any(earlier.get(key) != about[key] for key in ("gpu", "compilers")):
        raise BadInput(
            f"{shown(folder)} has other functions, charted with another GPU or compiler. Their "
            "rows would be lost or mixed with these, so choose another --out"
        )
    return rows


def _merged(earlier: pd.DataFrame, fresh: pd.DataFrame) -> pd.DataFrame:
    """A row that was measured again keeps its place."""
    keys, new = ["function", "variant", "output"], read_csv(StringIO(csv_text(fresh)), as_text=True)
    both = pd.concat([earlier, new])
    latest = both.drop_duplicates(keys, keep="last")
    return both[keys].drop_duplicates().merge(latest, on=keys)[list(new.columns)]


def run_atlas(
    names: Sequence[str],
    target: list[str] | None,
    part: list[str] | None,
    search_seconds: float,
    out: Path,
    scheduler: str | None,
) -> Outcome:
    functions = _chosen(names, split_list(target) or ["cuda", "cpu"], split_list(part) or PARTS)
    if not search_seconds > 0:
        raise BadInput("--search takes a number of seconds above 0")
    check_destination(out, "atlas")
    console = plain_console()
    with open_pool(scheduler, split_list(target)) as pool, showing_progress("atlas") as listener:
        tools, progress = find_tools(Toolchain(), pool.gpu()), Progress(listener)
        runnable = [each for each in functions if each.target == "cpu" or not tools.no_cuda]
        if len(runnable) < len(functions):
            say(
                console,
                f"Skipped ({len(functions) - len(runnable)} cuda functions): {tools.no_cuda}",
                "yellow",
            )
        about = provenance(tools) | pool.about()
        earlier = _earlier_rows(out / "atlas", runnable, about)
        with progress.phase("functions", len(runnable)) as done:
            summary = chart(runnable, pool, search_seconds, done)
    if summary.empty:
        return Outcome(exit_status(summary, over_budget=False), summary)

    about |= {"search_seconds": search_seconds, "seconds": round(progress.seconds["functions"], 1)}
    if earlier is not None:
        last = manifest_of(out / "atlas")
        own = {key: last.get(key) for key in ("date", "search_seconds", "seconds")}
        about["earlier"] = [*last.get("earlier", []), own]
    whole = summary if earlier is None else _merged(earlier, summary)
    folder = write_results(out, "atlas", {"summary.csv": csv_text(whole)}, about)
    rows = summary[summary.status == "ok"].fillna({"bound": "", "bound_measured": ""})
    if len(rows) > _MOST_ROWS:
        rows = rows[(rows["flags"] == "default") | (rows.bound_held == "no")]
    print_table(console, rows.to_dict("records"), ATLAS_COLUMNS)
    for row in summary[summary.status != "ok"].to_dict("records"):
        say(console, f"{row['function']}, {row['variant']}: {row['status']}: {row['note']}", "red")
    say(
        console,
        f"\n{len(summary)} rows in {about['seconds']} s: {shown(folder / 'summary.csv')}",
        "dim",
    )
    return Outcome(exit_status(summary, over_budget=False), summary)
