"""Whether a run kept to its budget, and its exit status."""

import math
from collections.abc import Iterator
from fnmatch import fnmatchcase

import pandas as pd

from ulpscope.model.experiment import Budget, Experiment, Where
from ulpscope.model.wording import Row, records
from ulpscope.numbers.formats import FORMATS

BAD_INPUT, NOT_MEASURED, OVER_BUDGET = 2, 3, 1

_NEVER_WITHIN_BUDGET = {
    "special_mismatches": "special_mismatch",
    "unresolved": "unresolved",
    "disagreements": "disagreement",
}


def _matches(where: Where, row: Row) -> bool:
    return fnmatchcase(row["variant"], where.variant) and fnmatchcase(row["output"], where.output)


def _limits(budget: Budget, row: Row) -> dict[str, float]:
    """Later tables replace the limits of earlier ones."""
    tables = [budget, *(each for each in budget.where if _matches(each, row))]
    return {column: limit for each in tables for column, limit in each.limits.items()}


def breaches(summary: pd.DataFrame, points: pd.DataFrame, experiment: Experiment) -> Iterator[str]:
    """A sentence for each, with the input that shows it."""
    budget, rows = experiment.budget, records(summary)
    for where in budget.where:
        unknown = [row | {"output": where.output} for row in rows if row["status"] != "ok"]
        if not any(_matches(where, row) for row in rows + unknown):
            yield (
                f'no row has the variant "{where.variant}" and the output "{where.output}", so '
                "their limits were not tested"
            )
    for row in rows:
        if row["status"] == "ok" and (limits := _limits(budget, row)):
            yield from _narrowed(row, limits) if experiment.subject.python else ()
            yield from _of_row(
                row,
                points[(points.variant == row["variant"]) & (points.output == row["output"])],
                limits,
            )
    skipped = {row["variant"]: row["note"] for row in rows if row["status"] == "skipped"}
    for variant, note in skipped.items():
        if any(fnmatchcase(variant, pattern) for pattern in _required(experiment)):
            yield f"{variant} is required, and was skipped: {note}"


def _required(experiment: Experiment) -> list[str]:
    """Unless it says otherwise, a budget requires what was asked for by name."""
    budget = experiment.budget
    if budget.require is not None or not (budget.limits or budget.where):
        return budget.require or []
    return [
        *(f"{target}-*" for target in experiment.variants.target or []),
        *(each.variant for each in budget.where if each.variant != "*"),
    ]


def _narrowed(row: Row, limits: dict[str, float]) -> Iterator[str]:
    """A callable chooses its result's type, and would so choose the size of an ulp."""
    in_ulps = any(math.isfinite(limit) for column, limit in limits.items() if "ulp" in column)
    if in_ulps and FORMATS[row["format"]].precision < FORMATS[row["precision"]].precision:
        yield (
            f"{row['variant']}: its result is {row['format']}, so it cannot keep to a limit in "
            f"ulps of {row['precision']}. If that type is meant, limit max_rel"
        )


def _of_row(row: Row, points: pd.DataFrame, limits: dict[str, float]) -> Iterator[str]:
    name = row["variant"] + (f" ({row['output']})" if row["output"] != "result" else "")
    if isinstance(row.get("stage"), str):
        points = points[points.stage == row["stage"]]
    for column, limit in limits.items():
        error = row.get(column, math.nan)
        if math.isnan(error) and math.isfinite(limit) and (column not in row or "library" in row):
            yield f"{name}: {column} is not measured here, so it cannot be within budget"
        if error > limit:
            errors = points[
                column.removeprefix("max_") if column.startswith("max_") else "abs"
            ].dropna()
            worst = (
                points.input[errors.index].iloc[int(errors.argmax())]
                if len(errors)
                else row["worst_input"]
            )
            yield f"{name}: {column} is {error:.6g}, over the budget of {limit:g}, at {worst}"
    is_array, undefined = "rel_l2" in row, row.get("undefined", 0)
    faults = {
        "it has a likely race": row.get("repeatability") == "likely race",
        "it wrote nothing": not row["samples"],
        "it has results that are NaN in exact arithmetic too": is_array and undefined > 0,
        "none of its points has a real answer": not is_array and 0 < undefined == row["samples"],
    }
    yield from (f"{name}: {fault}, which no budget allows" for fault in filter(faults.get, faults))
    counts = dict(_NEVER_WITHIN_BUDGET)
    if any(
        math.isfinite(limits.get(each, math.inf))
        for each in ("max_ulp", "max_ulp_rounded", "max_rel")
    ):
        counts["false_nonzeros"] = "false_nonzero"
    for column, outcome in counts.items():
        if row[column] > 0:
            examples = points.input[(points.outcome == outcome) | (points.why == outcome)]
            example = f", as at {examples.iloc[0]}" if len(examples) else ""
            yield f"{name}: {column} is {int(row[column]):,}, which no budget allows{example}"


def exit_status(summary: pd.DataFrame, over_budget: bool) -> int:
    if (summary.status == "failed").any() or not (summary.status == "ok").any():
        return NOT_MEASURED
    return OVER_BUDGET if over_budget else 0
