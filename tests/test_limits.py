"""Each limit of docs/limits.md is refused with exit status 2, before any work is done."""

import io
import struct
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from scipy import sparse
from scipy.io import savemat

MIB = 1 << 20
EXPRESSION = '[subject]\nexpr = "x"\n[inputs]\nx = 1\n'
KERNELS = """
struct Pair { float a, b; };
__device__ Pair table[2000000];
__global__ void five(float* a, float* b, float* c, float* d, float* e) { *a = 1; }
__global__ void one(float* y) { *y = 1; }
__global__ void pairs(Pair* y) { y->a = 1; }
__global__ void tabled(float* y) { *y = table[0].a; }
"""


@pytest.fixture
def refused(cli):
    def message(*words):
        options = [] if words[0] == "diff" else ["--target=cpu"]
        status, text = cli(*words, *options)
        assert status == 2, text
        return text

    return message


def doubling(lines):
    macros = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(lines))
    return f"#define M0 {'x' * 1000}\n{macros}M{lines}\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["exp(x)", "x=all"], "all double values of x are 1.8e+19 points, too many to try"),
        (["x", "x=all", "--precision=double"], "Add --search"),
        (
            ["1.0+" + "+".join("abcdefghijklmnopq"), *(f"{n}=all" for n in "abcdefghijklmnopq")],
            "2^40",
        ),
        (["x", "x=0:1", "--samples=1e13"], "points are more than the limit of 2^40"),
        (["x", "x=0:1", "--samples=1e19999"], "should be less than"),
        (["x", "x=1e999999999999"], "the limit of 20,000"),
        (["x*1e999999999999f", "x=1"], "the limit of 20,000"),
        (["x", "x=" + "1" * 5000], "at most 4000 digits"),
        (["x", "x=1" + "[1]" * 5000], "a shape is written once"),
        (
            ["(" * 5000 + "x" + ")" * 5000, "x=1"],
            "brackets are nested deeper than the limit of 200",
        ),
        (["x<1?2:" * 101 + "x", "x=1"], "?: operators are nested deeper than the limit of 100"),
        (["x+(x<1?2:" * 99 + "x" + ")" * 99, "x=1"], "the limit of 1 MiB"),
        (["x" + "+x" * 5000, "x=1"], "nested deeper than the limit of 2,000"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_command_beyond_a_limit_is_refused(refused, words, message):
    assert message in refused("check", *words)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{EXPRESSION}[variants]\nparams.a = {[*range(2001)]}", "more than the limit of 2000"),
        (
            f"{EXPRESSION}[variants]\n"
            + "".join(f"params.{n} = {[*range(99)]}\n" for n in "abcdefg"),
            "combinations of the axes are more than the limit of 2000 variants",
        ),
        ("a = " + "[" * 5000 + "]" * 5000, "e.toml:1: lists or tables are nested deeper"),
        ("\na" + ".a" * 5000 + " = 1", "e.toml:2: lists or tables are nested deeper"),
        ("seed = " + "1" * 5000, "at most 4000 digits"),
        (f"judge_budget = 1e19999\n{EXPRESSION}", "judge_budget: the limit is 2^40"),
        (
            '[subject]\nexpr = "x+y+z"\n[inputs]\n'
            + "".join(f"{n} = {{ range = [0, 99], edges = {[*range(1, 99)]} }}\n" for n in "xyz"),
            "regions, and the limit is 65,536",
        ),
    ],
    ids=lambda each: each[-30:],
)
def test_an_experiment_beyond_a_limit_is_refused(refused, text, message):
    Path("e.toml").write_text(text)
    assert message in refused("run", "e.toml")


def test_brackets_and_hex_inside_strings_and_comments_are_not_the_experiments(refused):
    code = f'code = """\nint a = 0x5f3759df; // {"[" * 99}\n"""  # {"{" * 99}\n'
    Path("e.toml").write_text(f'[subject]\n{code}entry = "f"\nwrong = 1\n')
    assert "e.toml:6: [subject] wrong is not a known key" in refused("run", "e.toml")


@pytest.mark.parametrize(
    ("entry", "launch", "inputs", "message"),
    [
        ("one", "", "y.shape = [268435457]", "from 1 to 2^28 values"),
        ("pairs", "", "y.shape = [268435456]", "2^28 values, not 536,870,912"),
        ("five", "", "".join(f"{n}.shape = [268435456]\n" for n in "abcde"), "the limit is 2^30"),
        ("one", "", f"y.shape = {[1] * 70}", "from 1 to 16 axes"),
        ("tabled", "", "y.shape = [1]", "more members than the limit of 2^20"),
        ("one", "grid = [1, 65536]\nblock = 1", "y.shape = [1]", "cannot be launched"),
        ("one", "grid = 1\nblock = [64, 64]", "y.shape = [1]", "at most 1024 threads"),
        ("one", "grid = [65535, 65535]\nblock = 256", "y.shape = [1]", "the limit of 2^36"),
        ("one", "grid = 1\nblock = 1\nshared_bytes = 300000", "y.shape = [1]", "0 to 232448"),
        ("one", "", 'y.shape = ["9**(9**9)"]', "at most 4000 digits"),
        ("one", "", 'y.shape = ["2**99"]', "the limit of 2^64"),
        ("one", "", f'y.shape = ["{"(" * 99}1{")" * 99}"]', "brackets 32 deep"),
        ("one", "", f'y.shape = ["1{"+1" * 5000}"]', "1000 characters"),
        ("one", "", f'y.shape = ["{"-" * 900}1"]', "too many operations"),
        (
            "one",
            "",
            'y.shape = ["n0"]\n' + "".join(f'n{n}.formula = "n{n + 1}"\n' for n in range(999)),
            "deeper than the limit of 32",
        ),
    ],
    ids=lambda each: each[:20],
)
def test_a_kernel_beyond_a_limit_is_refused(refused, entry, launch, inputs, message):
    Path("k.cu").write_text(KERNELS)
    launch = launch or "grid = 1\nblock = 1"
    subject = f'source = "k.cu"\nentry = "{entry}"\n{launch}'
    Path("e.toml").write_text(f"[subject]\n{subject}\n[inputs]\n{inputs}")
    assert message in refused("run", "e.toml")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("f.cu", "\nvoid f() " + "{" * 5000 + "}" * 5000, "f.cu:2: brackets are nested deeper"),
        ("f.cu", doubling(40), "macros expanded, it is larger than the limit of 16 MiB"),
        ("f.cu", '#include "f.cu"', "nested"),
        ("f.cu.j2", "{% for n in range(10**12) %}{% endfor %}", "the limit of 1,000,000"),
        ("f.cu.j2", "{% for n in range(999) %}" + "x" * 99999 + "{% endfor %}", "limit of 16 MiB"),
        (
            "f.cu.j2",
            "{% macro m(n) %}{{ n and m(n - 1) and m(n - 1) }}{% endmacro %}{{ m(40) }}",
            "the limit of 1,000,000",
        ),
        ("f.cu.j2", "{{ 9**(9**9) }}", "at most 4000 digits"),
        ("f.cu.j2", '{{ "x" * 10**12 }}', "the limit of 16 MiB"),
        ("f.cu.j2", "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "nested deeper"),
        ("f.cu.j2", "{% for n in [1] %}" * 30 + "{% endfor %}" * 30, "nested deeper"),
        ("f.cu.j2", "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "nested deeper"),
        ("f.cu.j2", '{% include "f.cu.j2" %}', "nested deeper"),
    ],
    ids=lambda each: each[:20],
)
def test_a_source_beyond_a_limit_is_refused(refused, name, text, message):
    Path(name).write_text(text)
    assert message in refused("check", f"{name}:f", "x=1")


def test_explain_refuses_a_sum_too_long_to_follow(refused):
    words = ("x" + "+x" * 400, "x=0.1", "--precision=source", "--flags=default")
    assert "nested too deeply to follow" in refused("explain", *words)


@pytest.mark.slow
def test_a_source_at_the_limits_is_measured(check):
    nested = "fmaxf(0.5f, " * 190 + "x" + ")" * 190
    pieces = "".join(f"x < {-n} ? {n}.5{'f' * (n % 2)} : " for n in range(30))
    exact = check(f"{nested}{'+x' * 500}, {pieces}x", "x=1").points.exact
    assert exact.astype(float).tolist() == [501, 1]


@pytest.mark.parametrize(
    ("name", "limit", "words"),
    [
        ("e.toml", 4, ["run", "e.toml"]),
        ("f.cu", 16, ["check", "f.cu:f", "x=1"]),
        ("x.csv", 256, ["check", "x", "x=@x.csv"]),
        ("x.npy", 4096, ["diff", "x.npy", "x.npy"]),
    ],
)
def test_a_file_beyond_its_limit_is_refused_unread(refused, name, limit, words):
    with open(name, "wb") as file:
        file.truncate(limit * MIB + 1)
    assert f"{name} is larger than {limit:,} MiB" in refused(*words)


def npy_header():
    about = {"descr": "<f8", "fortran_order": False, "shape": (10**5, 10**5)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), about)
    return file.getvalue()


def npz(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("m.npy", npy_header())


def hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("m", (10**5, 10**5), "f8", chunks=(8, 8))


def png(path, depth):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", 10**5, 10**5, depth, 0, 0, 0, 0), b"IDAT", b"IEND"]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def tiff(path):
    tifffile.imwrite(path, np.zeros((2, 2), np.uint8), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[tag].overwrite(10**5)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("x.npy", lambda path: path.write_bytes(npy_header())),
        ("x.npz", npz),
        ("x.h5", hdf5),
        ("x.mat", lambda path: savemat(path, {"m": sparse.csc_array((10**5, 10**5))})),
        ("x.png", lambda path: png(path, 8)),
        ("x.png", lambda path: png(path, 16)),
        ("x.tiff", tiff),
    ],
)
def test_a_small_file_that_claims_an_enormous_array_is_refused(refused, name, save):
    save(Path(name))
    assert "the limit is 2^28 values" in refused("diff", name, name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x\n1\n1e999999999999\n", "x.csv:3: column 1: the exponent"),
        ("[" * 500 + "1" + "]" * 500, "x.csv:1: an array has at most 16 axes"),
    ],
    ids=["exponent", "axes"],
)
def test_text_beyond_a_limit_is_refused_with_its_line(refused, text, message):
    Path("x.csv").write_text(text)
    assert message in refused("diff", "x.csv", "x.csv")
