"""Measures many functions at once, so that the GPU works while others compile."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from ulpscope.analysis.atlas.bounds import BOUND_COLUMNS, bound_columns
from ulpscope.analysis.atlas.subjects import Charted, request_for
from ulpscope.measure.pool import Pool
from ulpscope.measure.tables import (
    SUMMARY_COLUMNS,
    channels_of,
    frame,
    summary_rows,
    variant_files,
)
from ulpscope.model.wording import Row
from ulpscope.subjects.runner import run_experiment

# Disassembling takes as long as compiling, so the atlas counts instructions in the PTX alone.
COLUMNS = [
    "function",
    *(each for each in SUMMARY_COLUMNS if "sass" not in each),
    *BOUND_COLUMNS,
    "sweep_seconds",
]


def _rows(charted: Charted, pool: Pool, search_seconds: float) -> list[Row]:
    run = run_experiment(request_for(charted, search_seconds), pool)
    files = {path: text for each in run.planned for path, text in variant_files(run, each).items()}
    channels = {
        tuple(each.key.values()): each for group in channels_of(run).values() for each in group
    }
    rows = summary_rows(run, files)
    for row in rows:
        # Listings of the whole library would be too large to keep; their counts are in the row.
        row.update(function=charted.function, ptx="", reference="mpmath")
        if channel := channels.get((row["variant"], row["output"])):
            row.update(bound_columns(channel, charted.bounds(row["flags"], channel.output)))
            row["sweep_seconds"] = round(channel.measurement.tally.seconds, 3)
    return rows


def chart(
    functions: Sequence[Charted], pool: Pool, search_seconds: float, done: Callable[[], None]
) -> pd.DataFrame:
    def measured(charted: Charted) -> list[Row]:
        rows = _rows(charted, pool, search_seconds)
        done()
        return rows

    threads = ThreadPoolExecutor(2 * pool.cores)
    try:
        return frame([row for rows in threads.map(measured, functions) for row in rows], COLUMNS)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
