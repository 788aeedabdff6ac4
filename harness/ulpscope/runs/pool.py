"""Worker processes, started when needed and replaced after a fault."""

import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing import Pipe
from typing import Any, Self, TypeVar

from ulpscope.build.cache import built
from ulpscope.build.toolchain import cores
from ulpscope.errors import Failed, NeedsBuild, Unavailable
from ulpscope.targets.cuda import Gpu, describe_gpu, has_driver
from ulpscope.targets.interface import warm_up

T = TypeVar("T")


class _Worker:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        # A fresh interpreter: a CUDA context does not survive fork, and the user's main module
        # must not be run again. A subject's printf goes nowhere.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ulpscope.runs.worker", str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            process_group=0,
        )
        theirs.close()

    def call(
        self, function: Callable[..., T], arguments: tuple[Any, ...], limit: float | None
    ) -> T:
        try:
            self._connection.send((function, arguments))
            if not self._connection.poll(limit):
                raise Failed(
                    f"still running after {limit:g} s. If it is only slow, raise time_limit"
                )
            succeeded, result = self._connection.recv()
        except (EOFError, OSError):
            code = self._process.wait()
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            raise Failed(
                f"crashed: {cause}. An integer division by zero, an index out of range or a "
                "failed assert can do that"
            ) from None
        if not succeeded:
            raise result
        returned: T = result
        return returned

    def stop(self) -> None:
        """Ends the worker, and any compiler that it started."""
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)


class Pool:
    """One worker for the GPU, and one for each core."""

    def __init__(self) -> None:
        self.cores = cores()
        self._lanes = {"cuda": ThreadPoolExecutor(1), "cpu": ThreadPoolExecutor(self.cores)}
        # Builds are other programs' work, so threads suffice for them.
        self.builders = ThreadPoolExecutor(self.cores)
        self._own = threading.local()
        self._workers: list[_Worker] = []
        self._gpu: Future[Gpu] | None = None
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed = True
        for executor in (*self._lanes.values(), self.builders):
            executor.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.stop()

    def submit(
        self, lane: str, function: Callable[..., T], *arguments: Any, limit: float | None = None
    ) -> Future[T]:
        return self._lanes[lane].submit(self._call, function, arguments, limit)

    def in_order(self, tasks: Iterable[Callable[[], Future[T]]]) -> Iterator[T]:
        """Starts tasks only a little ahead, so that memory does not grow with their number."""
        window: deque[tuple[Callable[[], Future[T]], Future[T]]] = deque()
        try:
            for start in tasks:
                window.append((start, start()))
                if len(window) > 2 * self.cores:
                    yield self._result(*window.popleft())
            while window:
                yield self._result(*window.popleft())
        finally:
            for _, future in window:
                future.cancel()

    def _result(self, start: Callable[[], Future[T]], future: Future[T]) -> T:
        try:
            return future.result()
        except NeedsBuild as need:
            self.builders.submit(built, *need.args).result()
        return self._result(start, start())

    def _call(
        self, function: Callable[..., T], arguments: tuple[Any, ...], limit: float | None
    ) -> T:
        with self._lock:
            if self._closed:
                raise Failed("the run was stopped")
            if getattr(self._own, "worker", None) is None:
                self._own.worker = _Worker()
                self._workers.append(self._own.worker)
        worker: _Worker = self._own.worker
        try:
            return worker.call(function, arguments, limit)
        except Failed:
            # A fault ruins a CUDA context, and may have ruined the heap.
            worker.stop()
            self._own.worker = None
            raise

    def start_gpu(self) -> None:
        """Begins to make the context, which takes as long as all else before the first launch."""
        with self._lock:
            if self._gpu is None and has_driver():
                self._gpu = self.submit("cuda", describe_gpu)
                self.submit("cuda", warm_up, "cuda")

    def gpu(self) -> Gpu | str:
        """The GPU, or the reason that there is none."""
        self.start_gpu()
        try:
            return self._gpu.result() if self._gpu else describe_gpu()
        except (Unavailable, Failed) as error:
            return str(error)
