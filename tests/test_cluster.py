"""A Dask cluster on loopback, whose workers each have a folder and a cache of their own."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

import ulpscope
from frames import tables
from ulpscope.errors import Failed
from ulpscope.measure import cluster
from ulpscope.measure.pool import Pool
from ulpscope.measure.progress import Progress
from ulpscope.model.command import check_data, check_request
from ulpscope.subjects.runner import run_experiment
from ulpscope.targets.gpus import Gpu, of_one_model
from ulpscope.targets.interface import Lane

distributed = pytest.importorskip("distributed")

ERRORS = "variant status samples misrounded unresolved worst_input digest".split()
ERRORS += "max_ulp mean_ulp max_abs max_rel".split()


@contextmanager
def loopback(folder, count):
    """Gives the scheduler's address and the workers' processes."""
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with (
        distributed.LocalCluster(**options) as own,
        distributed.Client(own, set_as_default=False) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", own.scheduler_address]
        command += "--no-nanny --no-dashboard --host 127.0.0.1 --nthreads 1".split()
        workers = []
        try:
            for home in (folder / str(n) for n in range(count)):
                home.mkdir()
                settings = {"PYTHONPATH": os.pathsep.join(sys.path), "ULPSCOPE_CACHE": str(home)}
                workers.append(
                    subprocess.Popen(
                        command, cwd=home, env=os.environ | settings, stderr=subprocess.DEVNULL
                    )
                )
            client.wait_for_workers(count, timeout=120)
            yield own.scheduler_address, workers
        finally:
            for each in workers:
                each.kill()
                each.wait()


def request_for(target, samples):
    axes = {"target": target, "precision": "float", "flags": ["default", "fast-math"]}
    return check_request(
        check_data(["expf(x)", "x=-10:10"], {"samples": samples, "variants": axes}), ""
    )


@pytest.mark.slow
def test_two_workers_give_the_local_errors_even_if_one_is_killed_midway(
    pool, tmp_path, monkeypatch
):
    request = request_for("cpu", 2_000_000)
    local = tables(run_experiment(request, pool))
    with loopback(tmp_path, 2) as (address, workers):

        def kill_midway(phase, done, known):
            if phase == "screen" and done == 4 < known:
                workers[0].kill()

        for listener in (None, kill_midway):
            with cluster.Cluster(address) as remote:
                found = tables(run_experiment(request, remote, Progress(listener)))
            assert found.summary[ERRORS].equals(local.summary[ERRORS])
            assert found.bins.equals(local.bins)
        assert workers[0].wait() == -9
        assert all(list(tmp_path.glob(f"{n}/*/module")) for n in range(2))

        # The path is relative, and means nothing where the worker is.
        monkeypatch.chdir(tmp_path)
        Path("exact.py").write_text("def total(x):\n    return sum(x)\n")
        kernel = f"{Path(__file__).parent}/sources/kernels.cu:block_sum<float,64>"
        arguments = {
            "x": "0:1[64]",
            "y": "[1]",
            "grid": 1,
            "block": 64,
            "reference": "exact.py:total",
        }
        first, second = (
            ulpscope.check(kernel, **arguments, target="cpu", flags="default", scheduler=each)
            for each in (None, address)
        )
        assert (second.exit_status, second.about["workers"]) == (0, 1)
        assert first.summary[ERRORS].equals(second.summary[ERRORS])

        with cluster.Cluster(address) as remote:
            remote._host = replace(remote._host, cpu=("another", "libc"))
            with pytest.raises(Failed, match="never merged"):
                remote.submit(Lane.HOST, int).result()
        with cluster.Cluster(address) as remote:
            monkeypatch.setattr(cluster, "_PATIENCE_SECONDS", 2)
            workers[1].kill()
            with pytest.raises(Failed, match="no worker left"):
                remote.submit(Lane.HOST, int).result()


def test_a_scheduler_without_ulpscope_is_named(tmp_path):
    (tmp_path / "ulpscope.py").write_text("raise ImportError('not installed here')")
    note = tmp_path / "scheduler.json"
    command = [sys.executable, "-m", "distributed.cli.dask_scheduler", f"--scheduler-file={note}"]
    command += "--host 127.0.0.1 --port 0 --no-dashboard --dashboard-address 127.0.0.1:0".split()
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as scheduler:
        try:
            with (
                distributed.Client(scheduler_file=str(note), set_as_default=False) as client,
                pytest.raises(ulpscope.BadInput, match="the scheduler lacks ulpscope"),
            ):
                cluster.Cluster(client.scheduler.address)
        finally:
            scheduler.kill()


@pytest.mark.gpu
def test_a_gpu_worker_gives_the_local_errors_and_is_recorded(pool, tmp_path):
    request = request_for("cuda", 1 << 24)
    with loopback(tmp_path, 1) as (address, _), ThreadPoolExecutor(1) as beside:
        local = beside.submit(run_experiment, request, pool)
        with cluster.Cluster(address) as remote:
            found = tables(run_experiment(request, remote)).summary
        expected = tables(local.result()).summary
    assert (set(found.status), found[ERRORS].equals(expected[ERRORS])) == ({"ok"}, True)
    assert found.gpu[0].startswith(f"{pool.gpu()} on ")


@pytest.mark.gpu
def test_each_gpu_gets_a_worker_of_its_own(pool):
    """With one GPU, it takes both seats."""
    with Pool() as two:
        two._seat_gpus([pool.gpu()] * 2)
        slow = [two.submit(Lane.GPU, os.getpid) for _ in range(8)]
        assert len({each.result() for each in slow}) == 2
        assert two.submit(Lane.GPU, os.getenv, "CUDA_VISIBLE_DEVICES").result() == pool.gpu().device


def test_gpus_of_another_model_are_left_out_with_a_warning():
    gpus, warnings = [Gpu(name, "", 0, "", "", str(n)) for n, name in enumerate("ABA")], []
    assert list(map(str, of_one_model(gpus, warnings))) == ["A #0", "A #2"]
    assert warnings[0].startswith("the B is not used beside the A")
