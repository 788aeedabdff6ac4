"""A subject that goes wrong costs its own row, and a run that is cut short costs nothing."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

import ulpscope
from marks import slow
from ulpscope.build import children
from ulpscope.cli.doctor import toolkit_advice
from ulpscope.errors import BadInput, Failed
from ulpscope.report import folders
from ulpscope.targets.cuda import CUDA
from ulpscope.targets.gpus import Gpu
from ulpscope.targets.interface import Lane

FAULTS = Path(__file__).parent / "sources" / "faults.cu"
SLOW = FAULTS.with_name("slow.cu")
ONE = ("--target=cpu", "--precision=float", "--flags=default")
COPY = {"x": "0:1[32]", "y": "[32]", "far": 1 << 42, "grid": 1, "block": 32, "reference": "x"}


def assert_fails_alone(result, cause):
    rows = result.summary
    assert (rows.status.tolist(), result.exit_status) == (["ok", "failed", "ok"], 3), (
        rows.note.tolist()
    )
    assert cause in rows.note[1]
    assert rows.max_ulp[[0, 2]].tolist() == [0, 0]


def around(fault):
    return ["default", f"-DFAULT={fault}", "fmad-off"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "causes"),
    [
        (1, dict.fromkeys(("cpu", "cuda"), "y[31] depends on what lies just beyond the ends of x")),
        (2, {"cpu": "Segmentation fault", "cuda": "illegal memory access"}),
        (3, {"cpu": "a failed assert", "cuda": "assert"}),
        (4, {"cpu": "still running after 5 s", "cuda": "still running after 5 s"}),
    ],
)
def test_a_broken_kernel_costs_one_row(target, fault, causes):
    result = ulpscope.check(
        f"{FAULTS}:copy",
        **COPY,
        target=target,
        flags=around(fault),
        time_limit=5 if fault == 4 else None,
    )
    assert_fails_alone(result, causes[target])


@pytest.mark.slow
def test_a_subject_that_exhausts_memory_costs_one_row(monkeypatch):
    monkeypatch.setenv("ULPSCOPE_MEMORY", "1")
    result = ulpscope.check(
        f"{FAULTS}:copy",
        **COPY | {"block": 1, "x": "1[1]", "y": "[1]"},
        target="cpu",
        flags=around(5),
    )
    assert_fails_alone(result, "out of memory")


def allocate_a_terabyte():
    CUDA.device.allocate(1 << 40)


@pytest.mark.gpu
def test_exhausting_device_memory_is_a_failure_with_its_cause(pool):
    with pytest.raises(Failed, match="out of memory"):
        pool.submit(Lane.GPU, allocate_a_terabyte).result()


@pytest.mark.parametrize(
    ("fault", "cause"), [(1, "an integer division by zero"), slow(2, "still running after 3 s")]
)
def test_a_broken_function_costs_one_row_of_those_that_ran_together(fault, cause):
    source = f"{FAULTS}:halve"
    settings = {
        "target": "cpu",
        "precision": "source",
        "reference": "x / 2",
        "time_limit": 3 if fault == 2 else None,
    }
    assert_fails_alone(ulpscope.check(source, x=3, n=0, flags=around(fault), **settings), cause)


def started(*arguments, **options):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "ulpscope", *map(str, arguments)]
    return subprocess.Popen(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def contents(folder):
    return {str(each): each.read_bytes() for each in Path(folder).rglob("*") if each.is_file()}


@pytest.mark.parametrize("number", [slow(signal.SIGINT), signal.SIGTERM, slow(signal.SIGKILL)])
def test_a_run_that_is_stopped_leaves_the_previous_result_and_no_worker(cli, number):
    cli("check", "x/3", "x=1", *ONE, "--out=out")
    before = contents("out")
    words = (
        f"{FAULTS}:halve",
        "x=1",
        "n=0",
        "--reference=x",
        "--flags=-DFAULT=2",
        *ONE[:2],
        "--format=csv",
        "--out=out",
    )
    process = started("check", *words)
    assert any("build" in line for line in process.stderr)
    time.sleep(1.5)
    process.send_signal(number)
    # The workers share its standard error, which therefore ends only when they have.
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode in (128 + number, -number), contents("out")) == (True, before)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "gigabytes", "cause"),
    [(1, "8", "the compiler was still running after 3 s"), (120, "0.3", "out of memory")],
)
@pytest.mark.nvcc
def test_a_compile_obeys_the_limits(cli, monkeypatch, limit, gigabytes, cause):
    monkeypatch.setenv("ULPSCOPE_MEMORY", gigabytes)
    monkeypatch.setattr("ulpscope.subjects.runner._LEAST_COMPILE_SECONDS", 3)
    status, text = cli("check", f"{SLOW}:f", "x=1", *ONE, f"--time-limit={limit}")
    assert (status, cause in text) == (2, True), text


def test_many_compilers_share_one_reading_of_the_process_table(monkeypatch, tmp_path):
    readings, read = [], psutil.process_iter
    monkeypatch.setattr(psutil, "process_iter", lambda names: readings.append(1) or read(names))
    monkeypatch.setattr(children, "_SECONDS_BETWEEN_READINGS", 1e12)
    children._resident_bytes.cache_clear()

    def wait(_):
        with children.limited(None, 1e10, tmp_path):
            return children.call("sleep", "1").returncode

    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(wait, range(16))) == [0] * 16
    assert len(readings) == 1


@pytest.mark.slow
def test_sigterm_ends_the_compilers(has_nvcc):
    def compilers():
        found = []
        for each in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if each.name() != psutil.Process().name() and each.memory_info().rss > 250e6:
                    found.append(each)
        return found

    process = started("check", f"{SLOW}:f", "x=1", *ONE)
    while not (running := compilers()):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.1)
    process.terminate()
    assert "Traceback" not in process.communicate(timeout=60)[1]
    for each in psutil.wait_procs(running, timeout=2)[1]:
        assert each.status() == psutil.STATUS_ZOMBIE


def test_a_kill_while_writing_leaves_the_previous_result_and_is_tidied_by_the_next(tmp_path):
    about = {"ulpscope": "0"}
    folders.write_folder(tmp_path, "e", {"a.csv": "old"}, about)
    before = contents(tmp_path / "e")
    code = (
        "import os, pathlib; from ulpscope.report import folders;"
        "folders._swap = lambda *paths: os.kill(os.getpid(), 9);"
        f"folders.write_folder(pathlib.Path({str(tmp_path)!r}), 'e', {{'a.csv': 'new'}}, {about})"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], env={"PYTHONPATH": os.pathsep.join(sys.path)}
    )
    assert (done.returncode, contents(tmp_path / "e"), len(list(tmp_path.iterdir()))) == (
        -9,
        before,
        2,
    )
    folders.write_folder(tmp_path, "e", {"b.csv": "new"}, about)
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["b.csv", "e", "run.json"]


def no_room():
    """Writing past this size fails as it does on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


@pytest.mark.slow
def test_a_full_disk_leaves_the_previous_result_and_no_cache_entry(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("ULPSCOPE_CACHE", str(tmp_path / "cache"))
    words = ("check", "x/3", "x=1", *ONE, "--out=out")
    cold = started(*words, preexec_fn=no_room)
    assert ("cannot be written" in cold.communicate()[1], cold.returncode) == (True, 2)
    assert not [each for each in Path("cache").iterdir() if each.is_dir()]
    assert cli(*words)[0] == 0
    before, cached = contents("out"), started(*words, preexec_fn=no_room)
    assert ("results cannot be written" in cached.communicate()[1], cached.returncode) == (True, 2)
    assert contents("out") == before


@pytest.mark.slow
def test_two_runs_share_a_cache_and_a_folder(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("ULPSCOPE_CACHE", str(tmp_path / "cache"))
    runs = [started("check", "x/3", "x=1", *ONE, "--out=out") for _ in range(2)]
    assert [(each.communicate()[1], each.returncode) for each in runs] == [("", 0)] * 2
    assert ulpscope.load("out").summary.max_ulp[0] == pytest.approx(1 / 3)


@pytest.mark.slow
def test_a_changed_header_flag_or_compiler_is_never_served_from_the_cache(cli):
    Path("f.cu").write_text(
        '#include "k.h"\n__device__ float f(float x) { return x * K + OFFSET; }'
    )
    Path("cxx").touch(0o755)

    def result(factor, offset, extra):
        Path("k.h").write_text(f"#define K {factor}")
        script = f'#!/bin/sh\nexec {shutil.which("g++") or shutil.which("clang++")} "$@" {extra}\n'
        if Path("cxx").read_text() != script:
            Path("cxx").write_text(script)
        arguments = {
            "target": "cpu",
            "precision": "source",
            "flags": f"-DOFFSET={offset}",
            "cxx": "./cxx",
        }
        return ulpscope.check("f.cu:f", x=1e-40, **arguments).summary.worst_got[0]

    got = [result(1, 0, ""), result(2, 0, ""), result(2, 1, ""), result(2, 0, "-ffast-math")]
    assert got == ["1e-40", "1.99999e-40", "1.0", "0.0"]


@pytest.mark.nvcc
def test_another_gpu_is_never_served_from_the_cache(cli):
    for arch in ("sm_80", "sm_90"):
        cli("check", "x/3", "x=1", *ONE[1:], "--ptx-only", "--arch", arch, "--out=out")
        assert (
            f".target {arch}"
            in Path("out/check/variants/cuda-float-default/kernel.ptx").read_text()
        )


def test_out_removes_only_what_the_product_wrote(cli):
    cli("check", "x/3", "x=1", *ONE, "--out=out")
    Path("out/check/empty").mkdir()
    own = [Path("out/notes.txt"), Path("out/check/variants/cpu-float-default/notes.txt")]
    for path in own:
        path.write_text("mine")
    assert cli("check", "x/3", "x=1", "--target=cpu", "--precision=double", "--out=out")[0] == 0
    assert [each.read_text() for each in own] == ["mine"] * 2
    assert (Path("out/check/empty").is_dir(), [each.name for each in own[1].parent.iterdir()]) == (
        True,
        ["notes.txt"],
    )
    Path("out/check/explain.csv").write_text("mine")
    with pytest.raises(BadInput, match=r"explain\.csv was not written by ulpscope"):
        folders.write_folder(Path("out"), "check", {"explain.csv": "ours"}, {})


def test_names_stay_inside_the_folder_and_out_of_shells_and_formulas(cli):
    Path("f.cu.j2").write_text("__device__ float f(float x) { return x; } // {{ name }}")
    text = (
        '[subject]\nsource = "f.cu.j2"\nentry = "f"\ndefine = '
        '"A=$(touch${IFS}reached)"\n[inputs]\nx = -1\n'
        '[variants]\nprecision = "float"\nflags = "-O1"\nparams.name = "../../../../$(touch '
        'reached)"\n'
    )
    for name in ("=1+1.toml", "...toml"):
        Path(name).write_text(text)
    assert cli("run", "=1+1.toml", "--out=a/out")[0] == 0
    assert {each.name for each in Path().iterdir()} == {"f.cu.j2", "=1+1.toml", "...toml", "a"}
    assert [each.name for each in Path("a").iterdir()] == ["out"]
    cells = pd.read_csv("a/out/summary.csv", dtype=str).iloc[-1]
    assert cells[["experiment", "flags", "worst_got"]].tolist() == ["'=1+1", "'-O1", "-1.0"]
    assert ulpscope.load("a/out").summary.experiment[0] == "=1+1"
    assert "cannot name a folder" in cli("run", "...toml", "--out=a/out")[1]
    assert "hands its flags to a shell" in cli("check", "x", "x=1", "--flags=-DA=`id`")[1]


@pytest.mark.parametrize(
    ("arch", "toolkit"),
    [("sm_70", "12.9"), ("sm_61", "12.9"), ("sm_37", "11.8"), ("sm_30", "10.2")],
)
def test_doctor_names_a_toolkit_for_an_old_gpu(arch, toolkit):
    assert f"CUDA {toolkit} is the last" in toolkit_advice(Gpu("", arch, 0, "12.0", ""), None)
