"""Whether a run kept to its budget, and its exit status."""

import math
from collections.abc import Iterator

import pandas as pd

from ulpscope.experiment.model import Budget
from ulpscope.report.wording import records

BAD_INPUT, NOT_MEASURED, OVER_BUDGET = 2, 3, 1

_NEVER_WITHIN_BUDGET = {
    "special_mismatches": "special_mismatch",
    "unresolved": "unresolved",
    "disagreements": "disagreement",
}


def breaches(summary: pd.DataFrame, points: pd.DataFrame, budget: Budget) -> Iterator[str]:
    """A sentence for each, with the input that shows it."""
    limits = budget.model_dump(exclude_none=True)
    if not limits:
        return
    counts = dict(_NEVER_WITHIN_BUDGET)
    if limits.keys() - {"max_abs"}:
        counts["false_nonzeros"] = "false_nonzero"
    for row in records(summary[summary.status == "ok"]):
        own = points[(points.variant == row["variant"]) & (points.output == row["output"])]
        name = row["variant"] + (f" ({row['output']})" if row["output"] != "result" else "")
        for column, limit in limits.items():
            if "library" in row and math.isnan(row[column]):
                yield (
                    f"{name}: {column} is not measured against a wider type, so it cannot be "
                    "within budget"
                )
            if row[column] > limit:
                worst = (
                    own.input[own[column.removeprefix("max_")].idxmax()]
                    if len(own)
                    else row["worst_input"]
                )
                yield (
                    f"{name}: {column} is {row[column]:.6g}, over the budget of {limit:g}, at "
                    f"{worst}"
                )
        faults = {
            "it has a likely race": row.get("repeatability") == "likely race",
            "it wrote nothing": not row["samples"],
            "it has results that are NaN in exact arithmetic too": row.get("undefined", 0) > 0,
        }
        yield from (
            f"{name}: {fault}, which no budget allows" for fault in filter(faults.get, faults)
        )
        for column, outcome in counts.items():
            if row[column] > 0:
                examples = own.input[(own.outcome == outcome) | (own.why == outcome)]
                example = f", as at {examples.iloc[0]}" if len(examples) else ""
                yield f"{name}: {column} is {row[column]:,}, which no budget allows{example}"


def exit_status(summary: pd.DataFrame, over_budget: bool) -> int:
    if (summary.status == "failed").any() or not (summary.status == "ok").any():
        return NOT_MEASURED
    return OVER_BUDGET if over_budget else 0
