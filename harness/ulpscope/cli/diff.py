"""`ulpscope diff`."""

from pathlib import Path

from ulpscope.cli.options import one_format
from ulpscope.cli.outcome import Outcome
from ulpscope.files.saved import read_saved, split_name
from ulpscope.measure.tables import BIN_COLUMNS, POINT_COLUMNS, SUMMARY_COLUMNS, Tables, frame
from ulpscope.paths import shown
from ulpscope.report.console import plain_console, say
from ulpscope.report.folders import check_destination
from ulpscope.report.store import files_of, write_results
from ulpscope.subjects.saved.compare import compare, side_of

_COLUMNS = "rel_l2 rel_linf mismatches differing max_difference cluster rounding likeness".split()


def run_diff(
    first: str, second: str, exact: str | None, precision: str | None, out: Path | None
) -> Outcome:
    if out:
        check_destination(out, "diff")
    fmt, console = one_format(precision) if precision else None, plain_console()
    saved = [read_saved(*split_name(each)) for each in (first, second)]
    a, b = side_of("A", saved[0], saved[1], fmt), side_of("B", saved[1], saved[0], fmt)
    found = compare(a, b, read_saved(*split_name(exact)) if exact else None)
    for side, spec in ((a, first), (b, second)):
        say(
            console,
            f"{side.label}: {spec}, {' x '.join(map(str, side.values.shape))}, {side.format.name}",
            "dim",
        )
    say(console, "\n".join(found.sentences))
    names = [
        f"{each.variant} against {each.summary['reference'] if n == 0 else 'exact'}"
        for n, each in enumerate(found.results)
    ]
    results = list(zip(names, found.results, strict=True))
    tables = Tables(
        frame(
            [e.summary | {"experiment": "diff", "variant": name} for name, e in results],
            SUMMARY_COLUMNS + _COLUMNS,
        ),
        frame([row | {"variant": name} for name, e in results for row in e.points], POINT_COLUMNS),
        frame([row | {"variant": name} for name, e in results for row in e.bins], BIN_COLUMNS),
        {},
        found.results[0].files,
    )
    if out is None:
        say(console, "Add --out DIR for the CSV files and a picture of the difference.", "dim")
        return Outcome(0, tables.summary)
    about = {
        "name": "diff",
        "experiment": {"title": f"{first} against {second}", "exact": exact},
        "verdict": found.sentences,
    }
    say(
        console,
        "Tables, and A minus B as a picture: "
        f"{shown(write_results(out, 'diff', files_of(tables), about))}",
        "dim",
    )
    return Outcome(0, tables.summary)
