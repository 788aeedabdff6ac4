"""The tables of a page. Those that the terminal has too keep its columns."""

from collections.abc import Callable, Sequence

from ulpscope.model.wording import Row, figure, references
from ulpscope.report.pages.results import Results, channel
from ulpscope.report.pages.rows import faults, grouped
from ulpscope.report.pages.sections import Cell, Section, Table
from ulpscope.report.pages.tradeoffs import best_of, contests
from ulpscope.report.terminal import ATLAS_COLUMNS, Column, summary_columns

_STYLES = {
    "code": ("worst input", "broken at", "source", "instructions", "expression", "got", "exact"),
    "prose": ("reason", "hazard", "domain", "variants"),
    "word": (
        *"variant output stage format compiler gpu function coverage status place change".split(),
        *"runs held bound measure faults event best rounding likeness".split(),
    ),
}


def style_of(title: str) -> str:
    return next((style for style, titles in _STYLES.items() if title in titles), "number")


def table_of(
    rows: Sequence[Row],
    columns: Sequence[Column],
    flagged: Callable[[Row], bool] = lambda row: False,
    caption: str = "",
) -> list[Table]:
    """No table for no rows. Columns with nothing to say are left out."""
    cells = {title: [str(cell(row)) for row in rows] for title, cell in columns}
    cells = {
        title: ["-" if t == "nan" and style_of(title) == "number" else t for t in texts]
        for title, texts in cells.items()
        if any(texts)
    }
    body = [list(map(Cell, texts)) for texts in zip(*cells.values(), strict=True)]
    headings = [(title, style_of(title)) for title in cells]
    return [Table(headings, body, list(map(flagged, rows)), caption)] * bool(rows)


def text_column(name: str, title: str = "") -> Column:
    return title or name, lambda row: row[name] if isinstance(row.get(name), str) else ""


def _unmeasured(results: Results) -> list[Table]:
    missing = [row for row in results.rows if row["status"] != "ok"]
    rows = [
        {
            "status": status,
            "reason": note,
            "variants": ", ".join(
                dict.fromkeys(f"{r.get('function', '')} {r['variant']}".strip() for r in own)
            ),
        }
        for (status, note), own in grouped(missing, lambda r: (r["status"], r["note"])).items()
    ]
    columns = list(map(text_column, ("status", "reason", "variants")))
    return table_of(rows, columns, lambda row: row["status"] == "failed", "Not measured")


_DIFF: list[Column] = [
    text_column("variant"),
    text_column("format"),
    ("values", lambda row: f"{row['samples']:,}"),
    ("differing", lambda row: f"{row['differing']:,}"),
    ("max ulp", lambda row: figure(row["max_ulp"])),
    ("max abs", lambda row: f"{row['max_abs']:.3g}"),
    ("rel L2", lambda row: f"{row['rel_l2']:.2g}"),
    ("special", lambda row: f"{row['special_mismatches']:,}"),
    text_column("rounding"),
    text_column("likeness"),
]


def _samples(rows: Sequence[Row]) -> str:
    counts = [int(row["samples"]) for row in rows]
    least, most = min(counts), max(counts)
    return f"{least:,} to " * (least < most) + f"{most:,} point{'s' * (most != 1)}"


def variants(results: Results) -> Section:
    rows, is_diff = results.measured, results.kind == "diff"
    columns = list(
        _DIFF if is_diff else summary_columns(results.kind != "function", results.library)
    )
    best = {channel(each.row) for own in contests(results).values() for each in best_of(own)}
    further: list[Column] = [("best", lambda row: "★" * (channel(row) in best))]
    if not is_diff and any(row["format"] != row["precision"] for row in rows):
        further.append(text_column("format"))
    for name in ("compiler", "gpu"):
        if len({(row["target"], row.get(name)) for row in rows}) > len({r["target"] for r in rows}):
            further.append(text_column(name))
    columns[1:1] = further
    note = ""
    if rows:
        coverage = "; ".join(
            f"{kind}, {_samples(own)}"
            for kind, own in grouped(rows, lambda row: row["coverage"]).items()
        )
        note = (
            "Error here is the distance from the second array named. "
            if is_diff
            else f"Against {references(rows)}. Coverage: {coverage}. "
        )
        note += "Ulps are those of each output's own format. " * (not results.library)
        note += "★ marks a best trade-off of accuracy and time. " * bool(best)

    def has_faults(row: Row) -> bool:
        return bool(faults(row, normwise=results.kind != "function"))

    note += "A marked row has faults that its error figures leave out." * any(map(has_faults, rows))
    tables = table_of(rows, columns, has_faults) + _unmeasured(results)
    return Section("variants", "Comparison" if is_diff else "Variants", note.strip(), tables=tables)


def atlas(results: Results) -> list[Section]:
    further: list[Column] = [
        ("special", lambda row: f"{row['special_mismatches']:,}" * (row["special_mismatches"] > 0)),
        ("unresolved", lambda row: f"{row['unresolved']:,}" * (row["unresolved"] > 0)),
        text_column("bound_measure", "measure"),
        text_column("worst_input", "worst input"),
    ]
    brief = [
        *(
            each
            for each in ATLAS_COLUMNS
            if each[0] in ("function", "variant", "output", "bound", "measured")
        ),
        text_column("bound_measure", "measure"),
        text_column("bound_domain", "domain"),
        text_column("bound_broken_at", "broken at"),
    ]

    def is_broken(row: Row) -> bool:
        return bool(row["bound_held"] == "no")

    broken = [row for row in results.measured if is_broken(row) and row["flags"] == "default"]
    note = (
        "The bound is NVIDIA's, and measured is the largest error in its domain by its measure: "
        "mostly ulp_rounded, the steps from the correctly rounded result. "
        "Held is yes; specials, if only for finite results; flushed, if broken at subnormals "
        "alone; unsure; no; or no bound. Only exhaustive rows are sure to hold the true maximum."
    )
    whole = table_of(results.measured, [*ATLAS_COLUMNS, *further], is_broken)
    return [
        Section("broken", "Bounds broken under the default flags", tables=table_of(broken, brief)),
        Section("atlas", "Every function", note, tables=whole + _unmeasured(results)),
    ]


def scan(results: Results) -> Section:
    rows = results.text_rows("scan.csv")
    place: Column = ("place", lambda row: f"{row['file']}:{row['line']}")
    columns = [place, *map(text_column, ("change", "source", "instructions"))]
    hazards = [own[0] for own in grouped(rows, lambda row: (row["change"], row["hazard"])).values()]
    tables = table_of(rows, columns)
    tables += table_of(hazards, list(map(text_column, ("change", "hazard"))), caption="Hazards")
    note = "Read from the PTX. It says what may go wrong, not what does."
    return Section("changes", "Changes by line", note, tables=tables)
