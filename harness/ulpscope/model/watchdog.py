"""Ends a worker whose time loop has stopped moving. The loop as a whole may take any time."""

import signal
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

# The longest that the system's timer takes everywhere.
_LONGEST = 1e8
_seconds = 0.0


def watched(seconds: float, task: Callable[..., T], *arguments: Any) -> T:
    """Runs the task, and lets SIGALRM end this process if one step takes so many seconds."""
    global _seconds
    _seconds = min(seconds, _LONGEST)
    try:
        step_done()
        return task(*arguments)
    finally:
        _seconds = 0
        signal.setitimer(signal.ITIMER_REAL, 0)


def step_done() -> None:
    if _seconds:
        signal.setitimer(signal.ITIMER_REAL, _seconds)
