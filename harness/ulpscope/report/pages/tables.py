"""The tables of a page. Those that the terminal has too keep its columns."""

from collections.abc import Callable, Sequence
from typing import Any

from ulpscope.analysis.stored import Stored
from ulpscope.model.kind import Shown, Style, cells_of, shown_text
from ulpscope.model.rows import FAILED, Summary
from ulpscope.model.wording import counted, grouped, names
from ulpscope.report.pages.sections import Cell, PageTable, Section
from ulpscope.report.pages.tradeoffs import best_of, contests


def table_of(
    rows: Sequence[Any],
    columns: Sequence[Shown[Any]],
    flagged: Callable[[Any], bool] = lambda row: False,
    caption: str = "",
) -> list[PageTable]:
    """One table, or none for no rows."""
    if not rows:
        return []
    cells = cells_of(rows, columns)
    for column, texts in cells.items():
        if column.style is Style.NUMBER:
            texts[:] = ["-" if text == "nan" else text for text in texts]
    body = [list(map(Cell, texts)) for texts in zip(*cells.values(), strict=True)]
    headings = [(column.title, column.style.value) for column in cells]
    return [PageTable(headings, body, list(map(flagged, rows)), caption)]


def _variants_of(rows: Sequence[Summary]) -> str:
    return ", ".join(dict.fromkeys(f"{row.function} {row.variant}".strip() for row in rows))


def unmeasured(results: Stored) -> list[PageTable]:
    """A line for each reason that variants were not measured."""
    missing = [row for row in results.rows if not row.is_ok]
    groups = list(grouped(missing, lambda row: (row.status, row.note)).values())
    columns: list[Shown[list[Summary]]] = [
        Shown("status", lambda rows: rows[0].status, Style.WORD),
        Shown("reason", lambda rows: rows[0].note, Style.PROSE),
        Shown("variants", _variants_of, Style.PROSE),
    ]
    return table_of(groups, columns, lambda rows: rows[0].status == FAILED, "Not measured")


def _coverage(rows: Sequence[Summary]) -> str:
    parts = []
    for coverage, own in grouped(rows, lambda row: row.coverage).items():
        least = min(row.samples for row in own)
        most = max(row.samples for row in own)
        points = counted(most, "point")
        parts.append(
            f"{coverage}, {least:,} to {points}" if least < most else f"{coverage}, {points}"
        )
    return "; ".join(parts)


def _telling_apart(results: Stored) -> list[Shown[Summary]]:
    """The further columns that these rows need."""
    rows = results.with_figures
    columns = []
    if results.kind.against_exact and any(row.format != row.precision for row in rows):
        columns.append(shown_text("format"))
    targets = {row.target for row in rows}
    for name in ("compiler", "gpu"):
        if len({(row.target, getattr(row, name)) for row in rows}) > len(targets):
            columns.append(shown_text(name))
    return columns


def variants(results: Stored) -> Section:
    rows = results.with_figures
    kind = results.kind
    best = {each.row.channel for own in contests(results).values() for each in best_of(own)}
    star: Shown[Summary] = Shown("best", lambda row: "★" if row.channel in best else "", Style.WORD)
    first, *others = kind.table
    columns = [first, star, *_telling_apart(results), *others]

    def has_faults(row: Summary) -> bool:
        return bool(row.left_out(row.main_measure))

    notes = []
    if rows and kind.against_exact:
        references = names(row.reference_name for row in rows)
        notes.append(f"Against {references}. Coverage: {_coverage(rows)}.")
    elif rows:
        notes.append("Error here is the distance from the second array named.")
    if rows and any(column.title == "max ulp" for column in columns):
        notes.append("Ulps are those of each output's own format.")
    if best:
        notes.append("★ marks a best trade-off of accuracy and time.")
    if any(map(has_faults, rows)):
        notes.append("A marked row has faults that its error figures leave out.")
    tables = table_of(rows, columns, has_faults) + unmeasured(results)
    title = "Variants" if kind.against_exact else "Comparison"
    return Section("variants", title, " ".join(notes), tables=tables)
