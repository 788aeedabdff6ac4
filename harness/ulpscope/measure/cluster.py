"""The same tasks on a dask.distributed cluster. Each of its workers keeps a pool of its own."""

import hashlib
import pickle
import platform
import socket
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ulpscope.build.toolchain import processor
from ulpscope.errors import BadInput, Failed
from ulpscope.measure.pool import Pool, Task
from ulpscope.paths import PACKAGE, TEMPLATES
from ulpscope.targets.gpus import Gpu, of_one_model
from ulpscope.targets.interface import Lane
from ulpscope.targets.registry import TARGETS

T = TypeVar("T")

INSTALL_DASK = "pip install 'dask[distributed]'"
_CONNECT_SECONDS = 10
# A worker that died may be restarted. After this long with none, it is given up.
_PATIENCE_SECONDS = 30
_LOCK = threading.Lock()


@dataclass(frozen=True)
class Machine:
    """All about a worker that can change a result. Compilers are checked by each build."""

    code: str
    cpu: tuple[str, ...]
    gpu: Gpu | str

    def kind(self, lane: Lane) -> object:
        model = self.gpu.name if isinstance(self.gpu, Gpu) else None
        return self.code, self.cpu if lane is Lane.HOST else model


@cache
def _code() -> str:
    """A hash of the tasks, the headers and the harness's own flags."""
    files = [*sorted(PACKAGE.rglob("*.py")), *sorted(TEMPLATES.rglob("*.h"))]
    return hashlib.sha256(
        b"".join(map(Path.read_bytes, files))
        + repr([each.strict_flags for each in TARGETS.values()]).encode()
    ).hexdigest()


@cache
def _opened() -> tuple[Pool, Machine]:
    pool = Pool()
    cpu = (processor(), " ".join(platform.libc_ver()))
    return pool, Machine(_code(), cpu, pool.gpu())


def machine() -> Machine:
    with _LOCK:
        return _opened()[1]


def run_task(packed: bytes) -> bytes:
    """Runs on a Dask worker. The task travels as bytes, since Dask would look inside it."""
    lane, kind, (function, arguments), limit = pickle.loads(packed)
    if machine().kind(lane) != kind:
        raise Failed(
            f"{socket.gethostname()} joined with other hardware or code, and results of two kinds "
            "are never merged"
        )
    pool = _opened()[0]
    gpus: set[str] = set()
    (result,) = pool.in_order(
        [lambda: pool.submit(lane, function, *arguments, limit=limit, ran_on=gpus)]
    )
    return pickle.dumps((result, "".join(f"{each} on {socket.gethostname()}" for each in gpus)))


class Cluster(Pool):
    """Uses the workers that have the first one's processor, and those that have its GPU."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self._client = _connected(address)
        try:
            self._machines = self._survey(address)
        except BaseException:
            self._client.close()
            raise
        machines = self._machines.values()
        threads = self._client.nthreads()
        gpus = [each.gpu for each in machines if isinstance(each.gpu, Gpu)]
        self._gpus = of_one_model(gpus, self.warnings) if gpus else []
        self._host = next((e for e in machines if isinstance(e.gpu, Gpu)), next(iter(machines)))
        self._workers = {
            lane: [
                name for name, e in self._machines.items() if e.kind(lane) == self._host.kind(lane)
            ]
            for lane in self._lanes
        }
        if others := {each.cpu for each in machines} - {self._host.cpu}:
            self.warnings.append(
                f"cpu tasks ran only on {', '.join(self._host.cpu)}, and not on "
                f"{', '.join(min(others))}, whose results could differ"
            )
        self.cores = sum(threads.get(name, 1) for name in self._workers[Lane.HOST])
        for lane, names in self._workers.items():
            self._lanes[lane] = ThreadPoolExecutor(2 * sum(threads.get(name, 1) for name in names))

    def _survey(self, address: str) -> dict[str, Machine]:
        try:
            # The scheduler unpickles each task, and so imports its function.
            self._client.run_on_scheduler(_code)
        except ImportError as error:
            raise BadInput(
                f"--scheduler: the scheduler lacks ulpscope or what it needs: {error}"
            ) from None
        try:
            self._client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise BadInput(
                f"--scheduler: {address} has no workers. Start one with: dask worker {address}"
            ) from None
        try:
            machines: dict[str, Machine] = dict(sorted(self._client.run(machine).items()))
        except ImportError as error:
            raise BadInput(
                f"--scheduler: a worker lacks ulpscope or what it needs: {error}"
            ) from None
        if others := [name for name, each in machines.items() if each.code != _code()]:
            raise BadInput(
                f"--scheduler: the worker {others[0]} has another version of ulpscope than this "
                "machine, or another instruction set"
            )
        return machines

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self._client.close()

    def about(self) -> dict[str, Any]:
        name, libc = self._host.cpu
        return {
            "cpu": {"name": name, "cores": self.cores, "libc": libc},
            "workers": len(self._machines),
        }

    def start_gpu(self) -> None:
        """The workers have done so."""

    def gpu(self) -> Gpu | str:
        return self._gpus[0] if self._gpus else f"on the cluster, {self._host.gpu}"

    def _call(self, lane: Lane, task: Task[T], limit: float | None) -> tuple[T, str]:
        from distributed import KilledWorker

        # Where all are alike, so may be one that is restarted under another address.
        names = self._workers[lane] if len(self._workers[lane]) < len(self._machines) else None
        packed = pickle.dumps((lane, self._host.kind(lane), task, limit))
        future = self._client.submit(run_task, packed, workers=names, pure=False)
        served = time.monotonic()
        while time.monotonic() - served < _PATIENCE_SECONDS and not self._closed:
            try:
                result: tuple[T, str] = pickle.loads(future.result(timeout=1))
                return result
            except TimeoutError:
                served = time.monotonic() if self._client.nthreads(names) else served
            except KilledWorker:
                raise Failed("every worker that tried this task died") from None
            except (OSError, CancelledError) as error:
                raise Failed(f"the scheduler was lost: {error}") from None
        raise Failed("the cluster has no worker left for this task")


def _connected(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise BadInput(f"--scheduler needs Dask. Install it with: {INSTALL_DASK}") from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(
            f"--scheduler: {address} does not answer as a Dask scheduler: {error}"
        ) from None
