"""How a program's results are reported."""

import math

from ulpscope.model.kind import Kind, Shown, Style, shown_figure, shown_text
from ulpscope.subjects.kernel.kind import ELEMENT_ERRORS
from ulpscope.subjects.kernel.rows import RACE, ROUNDING
from ulpscope.subjects.program.findings import findings
from ulpscope.subjects.program.rows import ProgramRow

_RUNS = {ROUNDING: "vary", RACE: "race?"}


def _worst_first(row: ProgramRow) -> tuple[bool, bool, bool, float]:
    added = 0 if math.isnan(row.added_rel_l2) else row.added_rel_l2
    return not row.is_ok, row.is_printed, not row.special_mismatches > 0, -added


def _launches(row: ProgramRow) -> str:
    if math.isnan(row.judged):
        return ""
    return (
        f"{row.judged:,}" if row.judged == row.launches else f"{row.judged:,} of {row.launches:,}"
    )


PROGRAM = Kind(
    name="program",
    row=ProgramRow,
    table=[
        shown_text("variant"),
        shown_text("stage", "kernel"),
        shown_text("output"),
        Shown("launches", _launches),
        shown_figure("added_rel_l2", "added"),
        shown_figure("inherited_rel_l2", "inherited"),
        shown_figure("rel_l2", "rel L2"),
        *ELEMENT_ERRORS,
        Shown("runs", lambda row: _RUNS.get(row.repeatability, ""), Style.WORD),
    ],
    findings=findings,
    plots_regions=False,
    order=_worst_first,
    has_figures=lambda row: not row.is_printed,
)
