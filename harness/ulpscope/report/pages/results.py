"""One folder of results, read from its files whether they are in memory or on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from io import StringIO
from typing import Any

import pandas as pd

from ulpscope.measure.tables import BIN_COLUMNS, POINT_COLUMNS, columns_of_summary, frame
from ulpscope.model.wording import Row, records
from ulpscope.report.csv_files import csv_text, read_csv

Files = Mapping[str, str | bytes]

_WORDS = (
    "target precision calls format reference coverage library compiler outcome why input2 "
    "function bound bound_domain bound_measured bound_held bound_broken_at"
).split()


@dataclass(frozen=True)
class Results:
    """`about` is run.json. `explained` names the folder beside this one that holds the blame."""

    name: str
    files: Files
    about: Mapping[str, Any]
    explained: str = ""

    def text(self, path: str) -> str:
        held = self.files.get(path, "")
        return held if isinstance(held, str) else held.decode(errors="replace")

    def table(self, path: str, columns: Sequence[str] = ()) -> pd.DataFrame:
        """Any of `columns` that an older folder lacks is there, and empty."""
        table = read_csv(StringIO(self.text(path) or ",".join(columns)))
        if missing := [each for each in columns if each not in table]:
            table = read_csv(StringIO(csv_text(table.reindex(columns=[*table, *missing]))))
        words = {name: table[name].astype(object).fillna("") for name in _WORDS if name in table}
        return table.assign(**words)

    def text_rows(self, path: str) -> list[Row]:
        text = self.text(path)
        return (
            records(read_csv(StringIO(text), as_text=True).astype(object).fillna(""))
            if text
            else []
        )

    @cached_property
    def _header(self) -> list[str]:
        return self.text("summary.csv").partition("\n")[0].strip().split(",")

    @cached_property
    def kind(self) -> str:
        """scan, atlas, diff, library, arrays or function."""
        if "scan.csv" in self.files:
            return "scan"
        marks = {"function": "atlas", "likeness": "diff", "library": "library", "rel_l2": "arrays"}
        return next((kind for name, kind in marks.items() if name in self._header), "function")

    @property
    def experiment(self) -> Mapping[str, Any]:
        return self.about.get("experiment") or {}

    @property
    def library(self) -> str:
        return str(self.experiment.get("subject", {}).get("library") or "")

    @cached_property
    def summary(self) -> pd.DataFrame:
        table = self.table("summary.csv", columns_of_summary(self.kind == "arrays", self.library))
        return frame(records(table), list(table.columns))

    @cached_property
    def points(self) -> pd.DataFrame:
        return self.table("points.csv", POINT_COLUMNS)

    @cached_property
    def rows(self) -> list[Row]:
        return records(self.summary)

    @cached_property
    def measured(self) -> list[Row]:
        return [row for row in self.rows if row["status"] == "ok"]

    @cached_property
    def _bins(self) -> dict[tuple[str, ...], list[Row]]:
        table = self.table("bins.csv", [*BIN_COLUMNS, "stage"])
        columns = list(table.columns)
        found: dict[tuple[str, ...], list[Row]] = {}
        for values in table.astype(object).to_numpy().tolist():
            row = dict(zip(columns, values, strict=True))
            found.setdefault((row["kind"], *channel(row)), []).append(row)
        return found

    def bins(self, kind: str, row: Row) -> list[Row]:
        """The regions or the histogram of one row of the summary."""
        return self._bins.get((kind, *channel(row)), [])


def channel(row: Row) -> tuple[str, str, str]:
    """Two stages of a pipeline may write the same output."""
    stage = row.get("stage")
    return row["variant"], row["output"], stage if isinstance(stage, str) else ""
