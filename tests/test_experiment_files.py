"""Experiment files keep their numbers as text, and every error names its line."""

import re
import tomllib

import pytest

from ulpscope.errors import BadInput
from ulpscope.model.experiment_file import as_toml, load, toml_key

SUBJECT = '[subject]\nexpr = "x"\n'


@pytest.fixture
def loaded(tmp_path):
    def request(text):
        (tmp_path / "e.toml").write_text(text, "utf-8")
        return load(tmp_path / "e.toml")

    return request


def test_a_decimal_keeps_every_digit(loaded):
    request = loaded(f"{SUBJECT}[inputs]\nx = [1.000_000_059_604_644_775_390_626, 1e-400]")
    assert request.experiment.inputs["x"].values == ["1.000000059604644775390626", "1e-400"]


@pytest.mark.parametrize(
    "line",
    ["x = 0x3f800000", 'x = ["1", 0x3f800000]', '"p.x" = 0x3f800000', "x.range = [0, 0x3f800000]"],
)
def test_bare_hex_is_refused_wherever_it_stands(loaded, line):
    with pytest.raises(BadInput, match=r"e\.toml:5: 0x3f800000 could be a number or a bit pattern"):
        loaded(f"seed = 0x10\n{SUBJECT}[inputs]\n{line}")


def test_a_seed_may_be_hex(loaded):
    assert loaded(f"seed = 0x10\n{SUBJECT}").experiment.seed == 16


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'{SUBJECT}[inputs]\nx = 1\n"p.x" = "one"', ":5: [inputs] p.x"),
        (f"{SUBJECT}[ inputs . 'x' ]\nrange = [0, 1]\nspacing = 2", ":5: [inputs] x.spacing"),
        ('[subject]\ncode = """\nrounding = 1;\n[a]\n"""\nrounding = 2', ":6: [subject] rounding"),
        (f"{SUBJECT}include = [\n  'a',\n]\nrounding = 2", ":6: [subject] rounding"),
        (f'{SUBJECT}[[points]]\nx = 1\n[[points]]\ny = 1\nx = "one"', ":7: points.x"),
        (
            f'{SUBJECT}[[stages]]\nentry = "f"\n[[stages]]\nentry = "g"\n'
            "[stages.arguments]\nx = []",
            ":8: [stages] arguments.x",
        ),
        (f"{SUBJECT}include = [\n", ":3: Invalid value"),
    ],
)
def test_an_error_names_the_line_of_its_key(loaded, text, message):
    with pytest.raises(BadInput, match=re.escape(f"e.toml{message}")):
        loaded(text)


def test_the_last_of_many_points_has_its_line(loaded):
    request = loaded(SUBJECT + "".join(f"[[points]]\nx = {n}.5\n" for n in range(20_000)))
    assert request.origin(("points", 19_999, "x"))[1] == 40_002


def test_what_is_written_reads_back():
    data = {
        "subject": {"expr": 'x /* "µ" \\ \x7f */\n+ 1'},
        "samples": 10,
        "inputs": {"p.x": "1:2", "a[0]": "@my file.csv"},
        "variants": {"flags": ["default"], "params": {"tile size": [8, True]}},
        "budget": {"max_ulp": float("inf"), "max_rel": 1e-7},
    }
    assert tomllib.loads(as_toml(data)) == data
    assert [toml_key(each) for each in ("x_1", "p.x")] == ["x_1", '"p.x"']
