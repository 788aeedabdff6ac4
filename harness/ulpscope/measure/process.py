"""One worker process, as its parent sees it."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, TypeVar

from ulpscope.errors import Failed, TimedOut

T = TypeVar("T")

_SECONDS_BETWEEN_LOOKS = 0.1
_CAUSES: dict[int, str] = {
    signal.SIGSEGV: "an index out of range, a bad pointer or too deep a recursion",
    signal.SIGBUS: "an index out of range or a bad pointer",
    signal.SIGFPE: "an integer division by zero",
    signal.SIGABRT: "a failed assert, or a damaged heap",
    signal.SIGKILL: "the system running out of memory",
}


class Process:
    """`device` is the one GPU that it sees. With none, it sees those that its parent does."""

    def __init__(self, device: str = "") -> None:
        self._connection, theirs = Pipe()
        settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        # A fresh interpreter: a CUDA context does not survive fork, and the user's main module
        # must not be run again. A subject's printf goes nowhere.
        self._process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "ulpscope.measure.worker",
                str(theirs.fileno()),
                str(os.getpid()),
            ],
            pass_fds=[theirs.fileno()],
            env=os.environ | settings | ({"CUDA_VISIBLE_DEVICES": device} if device else {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            process_group=0,
        )
        theirs.close()

    def call(
        self,
        task: tuple[Callable[..., T], tuple[Any, ...]],
        limit: float | None,
        watch: Callable[[], None],
    ) -> T:
        """`watch` is called now and then meanwhile, and may end the task by raising."""
        started = time.monotonic()
        try:
            self._connection.send(task)
            while not self._connection.poll(_SECONDS_BETWEEN_LOOKS):
                watch()
                if limit and time.monotonic() - started > limit:
                    raise TimedOut(
                        f"still running after {limit:g} s. If it is only slow, raise time_limit"
                    )
            succeeded, result = self._connection.recv()
        except (EOFError, OSError):
            if self._process.wait() == -signal.SIGALRM:
                raise TimedOut(
                    "one step took longer than time_limit. If it is only slow, raise that"
                ) from None
            raise Failed(self._last_words()) from None
        if not succeeded:
            raise result
        returned: T = result
        return returned

    def _last_words(self) -> str:
        code = self._process.wait()
        if code >= 0:
            return f"crashed: it exited with status {code}"
        crash = f"crashed: {signal.strsignal(-code)}"
        return f"{crash}. The usual cause is {_CAUSES[-code]}" if -code in _CAUSES else crash

    def resident_bytes(self) -> int:
        with suppress(OSError, IndexError):
            pages = Path(f"/proc/{self._process.pid}/statm").read_text().split()[1]
            return int(pages) * os.sysconf("SC_PAGE_SIZE")
        return 0

    def stop(self) -> None:
        """Ends it, and any compiler that it started."""
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def wait(self) -> None:
        """Waits until its memory, and its GPU, are free again."""
        self._process.wait()
