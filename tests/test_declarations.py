"""What is declared once agrees with all that repeats it: the manual, and the options."""

import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from ulpscope.analysis.kinds import KINDS, RECORDS
from ulpscope.model.experiment import Experiment
from ulpscope.model.findings import note
from ulpscope.model.options import SETTINGS
from ulpscope.model.rows import Summary
from ulpscope.numbers.formats import FORMATS
from ulpscope.targets.flags import FLAG_SETS
from ulpscope.targets.registry import TARGETS

MANUAL = (Path(__file__).parents[1] / "docs" / "columns.md").read_text()
DOCUMENTED = set(re.findall(r"^\| `(\w+)` \| (.*) \|$", MANUAL, re.MULTILINE))
DECLARED = {(column.name, column.meaning) for each in RECORDS for column in each.columns()}
BY_KEY = {each.key: each for each in SETTINGS}


def test_the_manual_has_every_column_as_it_is_declared():
    assert sorted(DECLARED - DOCUMENTED) == []


def test_the_manual_has_no_other_column():
    assert sorted(DOCUMENTED - DECLARED) == []


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_each_table_shows_a_row_that_has_no_figures(kind):
    row = kind.row(variant="v")
    assert all(isinstance(column.cell(row), str) for column in kind.table)
    assert issubclass(kind.row, Summary)


def test_braces_in_a_users_text_stay_text():
    assert str(note("any", "{variants:names}.", variants=["{a}", "b{0.x}"])) == "{a} and b{0.x}."


def field_of(key):
    model = Experiment
    *tables, name = key.split(".")
    for table in tables:
        annotation = model.model_fields[table].annotation
        model = next(e for e in (*get_args(annotation), annotation) if issubclass(e, BaseModel))
    return model.model_fields[name]


@pytest.mark.parametrize("key", BY_KEY)
def test_an_option_is_a_key_of_the_experiment_and_states_its_default(key):
    default = field_of(key).default
    if isinstance(default, int | float) and default:
        assert f"[default: {default}]" in BY_KEY[key].help


@pytest.mark.parametrize(
    ("key", "choices"),
    [
        ("variants.target", TARGETS),
        ("variants.precision", ["source", *FORMATS]),
        ("variants.flags", FLAG_SETS),
    ],
)
def test_the_help_lists_every_choice(key, choices):
    assert BY_KEY[key].help.partition(";")[0].split(", ") == list(choices)
