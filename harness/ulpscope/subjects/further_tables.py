"""The tables that only some runs have."""

from collections.abc import Sequence
from typing import TypeVar

from ulpscope.measure.run import Run
from ulpscope.model.columns import Record

R = TypeVar("R", bound=Record)


def add_table(run: Run, path: str, record: type[R], rows: Sequence[R]) -> None:
    # It brings pandas, which is slow to import.
    from ulpscope.model.csv_files import rows_as_csv

    run.files[path] = rows_as_csv(record, rows)
