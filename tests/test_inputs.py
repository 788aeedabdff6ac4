import numpy as np
import pytest

from ulpscope.errors import BadInput
from ulpscope.files.saved import read_saved
from ulpscope.numbers.formats import DOUBLE


def drawn(check, *words, **settings):
    points = check(*words, **settings).points
    return np.array([[float.fromhex(w[2:]) for w in each.split()] for each in points.input])


def test_a_range_holds_its_ends_and_the_hard_values_inside(check):
    values = set(drawn(check, "x", "x=-3:7", samples=2000)[:, 0])
    assert {-3, 7, 0, 1, 2.0**-149, 2.0**-126, float(np.float32(np.pi))} <= values
    assert (min(values), max(values)) == (-3, 7)


@pytest.mark.parametrize(("spacing", "median"), [("uniform", 5000), ("log", 100), ("bits", 100)])
def test_spacings_spread_as_named(check, spacing, median):
    values = drawn(check, "x", f"x=1:10000:{spacing}", samples=2000)
    assert np.median(values) == pytest.approx(median, rel=0.2)


def test_inputs_follow_the_seed(check):
    def digest(seed):
        return check("x", "x=0:1", seed=seed, samples=100).summary.digest[0]

    assert digest(1) == digest(1) != digest(2)


def test_lists_combine_and_files_pair(check, tmp_path):
    (tmp_path / "p.csv").write_text("x,y\n1,10\n2,20\n")
    np.save(tmp_path / "y.npy", np.array([10, 20], np.float32))
    paired = [[1, 10], [2, 20]]
    assert drawn(check, "x+y", "x=1,2", "y=10,20").tolist() == [[1, 10], [1, 20], [2, 10], [2, 20]]
    assert drawn(check, "x+y", *(f"{n}=@{tmp_path}/p.csv" for n in "xy")).tolist() == paired
    assert drawn(check, "x+y", f"x=@{tmp_path}/p.csv", f"y=@{tmp_path}/y.npy").tolist() == paired


def test_a_worst_input_pastes_back(check):
    row = check("x*y+x", "x=-5:5", "y=-5:5", samples=1000).summary.iloc[0]
    assert check("x*y+x", *row.worst_input.split()).summary.max_ulp[0] == row.max_ulp


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,2\n-0.001,4\n",
        "\ufeffX,Y\r\n1.5,2\r\n\r\n-0.001,4\r\n",
        "Run of Monday\n\nx;y\n1,5;2\n-0,001;4\n",
        "y\tx\n2\t1.5f\n4\t\N{MINUS SIGN}1.0D-3\n",
        "  x      y\n  0x1.8p0    2\n -1e-3   4\n",
        "case,x,remark\n-,m,-\na,1.5,fine\nb,-0.001,low\n",
        "[1.5; -0.001]",
        "array([ 1.5e+00, -1.0e-03])",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    column = read_saved(tmp_path / "t.csv", "", "x", as_column=True)
    assert np.frombuffer(column.packed(DOUBLE)).tolist() == [1.5, -0.001]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n3\n", "t.csv:3: this row has 1 value"),
        ("x,y\n1,2\nn/a,4\n", 't.csv:3: column 1: "n/a" is not a number'),
        ("x\n#DIV/0!\n3\n", 't.csv:2: column 1: "#DIV/0!" is not a number'),
        ("y\n1\n2\n", 'no column "x"'),
        ("y,x\n1,\n2,\n", '"x" is empty'),
        ('x\n"1,234"\n', "t.csv:2: the comma"),
        ("a,b\n1,2\n", 'no column "x"'),
        ("", "holds no numbers"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(BadInput, match=message):
        read_saved(tmp_path / "t.csv", "", "x", ["y"], as_column=True)
