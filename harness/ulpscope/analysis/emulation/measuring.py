"""Measures the tables of the approximate instructions on a GPU."""

from dataclasses import replace

import numpy as np

from ulpscope.analysis.emulation.instructions import on_every_input
from ulpscope.analysis.emulation.probes import Span, digests_on
from ulpscope.analysis.emulation.suites import ProbeFile
from ulpscope.build.cache import built
from ulpscope.build.recipe import Recipe
from ulpscope.machine import tables
from ulpscope.machine.codes import Table
from ulpscope.measure.pool import Pool
from ulpscope.targets.cuda import CUDA
from ulpscope.targets.interface import Lane
from ulpscope.variants.tools import Tools


def _entries(recipe: Recipe, number: int, table: Table) -> tables.Entries:
    words = tables.operands_of(table).astype(np.uint64)
    return digests_on(CUDA, recipe, number, words, Span(len(words))).astype(np.uint32)


def _write(table: Table, entries: tables.Entries) -> bool:
    """Returns whether the table has changed. One that has not keeps its file."""
    path = tables.file_of(table)
    if path.exists() and np.array_equal(tables.unpacked(path.read_bytes()), entries):
        return False
    path.write_bytes(tables.packed(entries))
    return True


def measure_tables(tools: Tools, pool: Pool) -> dict[Table, bool]:
    """Writes each table into the package, and returns whether it has changed."""
    probes = (
        replace(on_every_input(e.form), is_exhaustive=False) for e in tables.MEASURED.values()
    )
    recipe = ProbeFile(tuple(probes), "default", Span(0)).recipe(tools)
    built(recipe)
    return {
        table: _write(table, pool.submit(Lane.GPU, _entries, recipe, number, table).result())
        for number, table in enumerate(tables.MEASURED)
    }
