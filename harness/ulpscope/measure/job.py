"""What every kind of subject needs while it is measured."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from ulpscope.build.cache import built
from ulpscope.build.recipe import Build, Recipe
from ulpscope.measure.pool import Pool
from ulpscope.measure.progress import Progress
from ulpscope.measure.run import Run

T = TypeVar("T")
R = TypeVar("R")


class Job:
    """Owns a run while it fills, and the builds that it has started."""

    def __init__(self, run: Run, pool: Pool, progress: Progress) -> None:
        self.run = run
        self.pool = pool
        self.progress = progress
        self.request = run.request
        self.experiment = run.request.experiment
        self.start: Callable[[Recipe], Future[Build]] = cache(
            lambda recipe: pool.builders.submit(built, recipe)
        )

    def side_by_side(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Calls the function on all items at once, for work that mostly waits for the pool."""
        if self.request.stays_here:
            # The caller's objects may count on its thread's settings, and mpmath's are global.
            return list(map(function, items))
        threads = ThreadPoolExecutor(self.pool.width + 1)
        try:
            return list(threads.map(function, items))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
