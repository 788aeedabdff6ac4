"""What keeps a short run short, and that it changes no result."""

import os
import subprocess
import sys
from concurrent.futures import Future

import jinja2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ulpscope
from ulpscope.errors import Failed, NeedsBuild
from ulpscope.model.csv_files import csv_text, frame, read_rows, rows_as_csv
from ulpscope.model.rows import BinRow, PointRow
from ulpscope.paths import RECORDED
from ulpscope.templating import compiled_templates

TEXT = st.text("ab=-+@'\",\n \té1", max_size=5)
COUNTS = st.integers(0, 2**53) | st.just(np.nan)


def test_a_check_with_its_files_never_imports_pandas(tmp_path):
    words = ["check", "x/3", "x=1", "--target=cpu", "--precision=source", "--flags=default"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ulpscope", *words, "--out=out"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert ("numpy" in imported, "pandas" in imported) == (True, False)
    assert (tmp_path / "out/summary.csv").read_text() == (
        tmp_path / "out/check/summary.csv"
    ).read_text()


@given(st.lists(st.builds(BinRow, variant=TEXT, low=st.floats(), samples=COUNTS), max_size=3))
def test_rows_are_written_as_pandas_writes_them_and_read_back(rows):
    text = rows_as_csv(BinRow, rows)
    assert text == csv_text(frame(BinRow, rows))
    assert repr(read_rows(BinRow, text)) == repr(rows)


def test_a_carriage_return_starts_no_row_and_no_formula():
    rows = [BinRow(variant="a\r=1"), BinRow(variant="b\r\n")]
    assert repr(read_rows(BinRow, rows_as_csv(BinRow, rows))) == repr(rows)
    assert csv_text(frame(BinRow, rows)) == rows_as_csv(BinRow, rows)


@pytest.mark.parametrize("name", ["exp", "softmax", "least-squares"])
def test_recorded_rows_are_written_as_pandas_writes_them(name):
    stored = ulpscope.load(RECORDED / name).stored
    for record, rows in ((stored.kind.row, stored.rows), (PointRow, stored.points)):
        assert rows_as_csv(record, rows) == csv_text(frame(record, rows))


@pytest.mark.parametrize("text", ['variant,low\n"a,1\n', "variant,low\na,1,2\n"])
def test_text_that_is_no_table_is_refused_with_its_line(text):
    with pytest.raises(ValueError, match="line 2"):
        read_rows(BinRow, text)


def test_a_cache_that_cannot_hold_templates_costs_only_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ULPSCOPE_CACHE", str(tmp_path / "file"))
    loader = jinja2.DictLoader({"t": "{{ x }}"})
    kept = compiled_templates(__file__)
    assert (
        jinja2.Environment(loader=loader, bytecode_cache=kept).get_template("t").render(x=1) == "1"
    )


def test_a_worker_that_never_finds_its_build_fails_its_task(pool, monkeypatch):
    def start():
        future = Future()
        future.set_exception(NeedsBuild("a recipe"))
        return future

    monkeypatch.setattr("ulpscope.measure.pool.built", lambda recipe: None)
    with pytest.raises(Failed, match="does not find what was built"):
        list(pool.in_order([start]))
