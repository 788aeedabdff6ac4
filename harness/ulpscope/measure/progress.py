"""What a run is doing, and how long each phase has taken."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Takes the phase, and how many of its steps are done and known.
Listener = Callable[[str, int, int], None]


class Progress:
    """Phases overlap, so a phase's time is that during which any step of it was under way."""

    def __init__(self, listener: Listener | None = None) -> None:
        self.seconds: dict[str, float] = {}
        self._listener = listener
        self._active: Counter[str] = Counter()
        self._done: Counter[str] = Counter()
        self._known: Counter[str] = Counter()
        self._since: dict[str, float] = {}
        self._lock = threading.Lock()

    @contextmanager
    def phase(self, name: str, steps: int = 1) -> Iterator[Callable[[], None]]:
        """Gives the function to call after each step."""
        with self._lock:
            self._known[name] += steps
            self._active[name] += 1
            self._since.setdefault(name, time.perf_counter())
        self._advance(name, 0)
        try:
            yield lambda: self._advance(name, 1)
        finally:
            with self._lock:
                self._active[name] -= 1
                if not self._active[name]:
                    self.seconds[name] = (
                        self.seconds.get(name, 0) + time.perf_counter() - self._since.pop(name)
                    )

    def _advance(self, name: str, steps: int) -> None:
        with self._lock:
            self._done[name] += steps
            if self._listener:
                self._listener(name, self._done[name], self._known[name])
