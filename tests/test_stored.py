"""Stored tables that were saved again, damaged, or differ in what means nothing."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import ulpscope
from ulpscope.paths import RECORDED


def edited(name, file, change, to="copy"):
    shutil.copytree(RECORDED / name, to, symlinks=True)
    table = pd.read_csv(Path(to, file), dtype=str, keep_default_na=False)
    change(table).to_csv(Path(to, file), index=False)
    return to


def test_truth_values_in_a_spreadsheets_capitals_mean_the_same(cli):
    folder = edited("least-squares", "summary.csv", lambda t: t.assign(stable=t.stable.str.upper()))
    assert ulpscope.load(folder).verdict == ulpscope.load(RECORDED / "least-squares").verdict


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("summary.csv", lambda table: table.drop(columns="digest"), "has no column digest"),
        ("summary.csv", lambda table: table.assign(samples="inf"), '"inf" is no count'),
        ("points.csv", lambda table: table.assign(ulp="big"), "in the column ulp"),
    ],
)
def test_a_damaged_table_is_named_and_gives_no_verdict(cli, file, change, cause):
    folder = edited("fma", file, change)
    with pytest.raises(ulpscope.BadInput, match=f"{file} .*{cause}"):
        ulpscope.load(folder)
    status, text = cli("report", folder)
    assert (status, cause in text) == (2, True)


def test_a_factorisation_that_breaks_down_at_a_later_pivot_is_no_regression(cli):
    def later(table):
        assert (table["info"] != "0").any()
        return table.assign(info=[each if each == "0" else f"{each}0" for each in table["info"]])

    status, text = cli(
        "compare", RECORDED / "conditioning", edited("conditioning", "summary.csv", later)
    )
    assert (status, "0 are less accurate and 0 more" in text) == (0, True), text
