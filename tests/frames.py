"""A run's tables as DataFrames, as they would be written."""

from types import SimpleNamespace

from ulpscope.measure import tables as rows
from ulpscope.model.csv_files import frame
from ulpscope.model.rows import BinRow, PointRow


def tables(run):
    found = rows.tables(run)
    return SimpleNamespace(
        summary=frame(found.kind.row, found.summary),
        points=frame(PointRow, found.points),
        bins=frame(BinRow, found.bins),
        files=found.files,
    )
