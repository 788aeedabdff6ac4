"""Measures many functions at once, so that the GPU works while others compile."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from ulpscope.analysis.atlas.bounds import set_bounds
from ulpscope.analysis.atlas.kind import AtlasRow
from ulpscope.analysis.atlas.subjects import Charted, request_for
from ulpscope.measure.pool import Pool
from ulpscope.measure.tables import summary_rows, variant_files
from ulpscope.model.rows import Summary
from ulpscope.subjects.runner import run_experiment


def _rows(charted: Charted, pool: Pool, search_seconds: float) -> list[AtlasRow]:
    run = run_experiment(request_for(charted, search_seconds), pool)
    outputs = {each.summary.channel: each for each in run.measured}
    rows = []
    for summary in summary_rows(run, variant_files(run)):
        row = AtlasRow(**{each.name: getattr(summary, each.name) for each in Summary.columns()})
        row.function = charted.function
        row.reference = "mpmath"
        # Listings of the whole library would be too large to keep; their counts are in the row.
        row.ptx = ""
        if output := outputs.get(row.channel):
            set_bounds(row, output, charted.bounds)
        rows.append(row)
    return rows


def chart(
    functions: Sequence[Charted], pool: Pool, search_seconds: float, done: Callable[[], None]
) -> list[AtlasRow]:
    def measured(charted: Charted) -> list[AtlasRow]:
        rows = _rows(charted, pool, search_seconds)
        done()
        return rows

    threads = ThreadPoolExecutor(2 * pool.cores)
    try:
        return [row for rows in threads.map(measured, functions) for row in rows]
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
