"""Runs compilers and other tools, within limits of time and memory."""

import os
import subprocess
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ulpscope.errors import Failed

_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_BETWEEN_READINGS = 0.5
_running: dict[subprocess.Popen[str], "Crew | None"] = {}
_thread = threading.local()
_looking = threading.Lock()


class OverLimit(Failed):
    """A tool was ended for taking too much time or memory."""


@contextmanager
def limited(seconds: float | None, memory: float, scratch: Path) -> Iterator[None]:
    """Limits the tools that this thread starts meanwhile, and puts their files in `scratch`."""
    _thread.limits = (seconds, memory, {"TMPDIR": str(scratch)})
    try:
        yield
    finally:
        del _thread.limits


def _family(process: subprocess.Popen[str]) -> list[Any]:
    """The process and all that it has started."""
    # Most runs end before any tool is looked at, and need not import it.
    import psutil

    with suppress(psutil.Error):
        own = psutil.Process(process.pid)
        return [own, *own.children(recursive=True)]
    return []


@lru_cache(maxsize=1)
def _resident_bytes(look: int) -> Counter[int]:
    """The memory of each running tool with all that it has started, by process number.

    Reading the process table is slow, so all the threads share one reading for each `look`.
    """
    import psutil

    tools = {each.pid for each in list(_running)}
    sizes = Counter[int]()
    children = defaultdict(list)
    for each in psutil.process_iter(["ppid"]):
        children[each.info["ppid"]].append(each.pid)
    for tool in tools:
        waiting = [tool]
        while waiting:
            member = waiting.pop()
            waiting += children.pop(member, [])
            with suppress(psutil.Error):
                sizes[tool] += psutil.Process(member).memory_info().rss
    return sizes


def _end(process: subprocess.Popen[str]) -> None:
    import psutil

    # Once stopped, a compiler's driver cannot start its next phase unseen.
    for action in ("suspend", "kill"):
        if process.poll() is not None:
            return
        for each in _family(process):
            with suppress(psutil.Error):
                getattr(each, action)()


class Crew:
    """Owns the tools that some threads start, so that they can all be ended."""

    def __init__(self) -> None:
        self.is_dismissed = False

    def join(self) -> None:
        """Makes the calling thread one of them."""
        _thread.crew = self

    def dismiss(self) -> None:
        self.is_dismissed = True
        for process in (each for each, crew in list(_running.items()) if crew is self):
            _end(process)


def _watch(
    process: subprocess.Popen[str], started: float, seconds: float | None, memory: float
) -> None:
    if seconds and time.monotonic() - started > seconds:
        raise OverLimit(
            f"the compiler was still running after {seconds:g} s. If it is only slow, raise "
            "time_limit"
        )
    if not memory:
        return
    with _looking:
        sizes = _resident_bytes(int(time.monotonic() / _SECONDS_BETWEEN_READINGS))
    own = sizes[process.pid]
    if sizes.total() > memory and own == max(sizes.values()):
        raise OverLimit(
            f"out of memory: the compiler held {own / 1e9:.3g} GB when the compilers "
            f"together passed the limit of {memory / 1e9:.3g} GB. ULPSCOPE_MEMORY sets that, in GB"
        )


def call(*command: str, folder: Path | str | None = None) -> subprocess.CompletedProcess[str]:
    """Runs a tool with no shell, and with its messages in English."""
    seconds, memory, settings = getattr(_thread, "limits", (None, 0, {}))
    started = time.monotonic()
    crew = getattr(_thread, "crew", None)
    with subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        env=os.environ | {"LC_ALL": "C"} | settings,
    ) as process:
        _running[process] = crew
        try:
            while not (crew and crew.is_dismissed):
                with suppress(subprocess.TimeoutExpired):
                    output, errors = process.communicate(timeout=_SECONDS_BETWEEN_LOOKS)
                    return subprocess.CompletedProcess(command, process.returncode, output, errors)
                _watch(process, started, seconds, memory)
            raise Failed("the run was stopped")
        except BaseException:
            _end(process)
            raise
        finally:
            del _running[process]


def call_for_pycuda(
    cmdline: Sequence[str], cwd: str | None = None, error_on_nonzero: bool = True
) -> tuple[int, bytes, bytes]:
    """What PyCUDA starts nvcc with, in place of pytools' call_capture_output."""
    done = call(*cmdline, folder=cwd)
    return done.returncode, done.stdout.encode(), done.stderr.encode()
