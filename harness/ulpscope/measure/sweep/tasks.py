"""The tasks that run subjects: over a slice of the space, at chosen points, and timed."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ulpscope.build.cache import built
from ulpscope.build.recipe import Recipe
from ulpscope.inputs.space import Indices, Space
from ulpscope.measure.sweep.buffers import Batch, Buffers
from ulpscope.measure.sweep.tally import Rows, Tally

# mpmath scores a run this small sooner than a screen could be built for it.
SMALL_RUN = 2048

# Enough tiles to keep a GPU's last wave of blocks short, and few enough to read back at once.
_GPU_TILES = 2048
_SMALLEST_TILE = 2048
_ROWS_BETWEEN_MERGES = 16_384

# mpmath is given this many points rather than wait for a wider screen to be built.
_CHEAPER_TO_JUDGE = 2048

# What one task may give the deep screen, which is some tens of seconds' work.
_DEEP_ON_CPU = 1 << 20
_DEEP_ON_GPU = 1 << 27
# It is not started where so many times the other screens' seconds would pass the time limit.
_DEEP_SLOWER = 50

_TIMINGS = 5
# A callable is timed on so many times as many, to thin out its overhead.
_CALLS_TIMED_ON = 64


def slices(batch: Batch, total: int) -> Iterator[tuple[int, int]]:
    """The tasks of a sweep. They do not depend on the machine, and so neither do the results."""
    fast = len(batch.screens) > 1
    size = (
        1 << (32 if fast else 30)
        if batch.target.on_gpu
        else min(max(total // 32, 1 << 14), 1 << (24 if fast else 19))
    )
    return ((first, min(first + size, total)) for first in range(0, total, size))


def sweep(
    batch: Batch,
    space: Space,
    first: int,
    end: int,
    judge_budget: int,
    time_limit: float = np.inf,
    settles_ties: bool = True,
) -> Tally:
    buffers = Buffers(batch, end - first)
    tally = Tally.empty(len(space.starts), len(batch.channels))
    spare = min(judge_budget, _CHEAPER_TO_JUDGE) * (end - first) / space.total
    allowance = judge_budget * (end - first) / space.total
    deep_points = _DEEP_ON_GPU if batch.target.on_gpu else _DEEP_ON_CPU
    rows: list[Rows] = []
    regions: list[NDArray[np.intp]] = []
    for start in range(first, end, buffers.capacity):
        count = min(buffers.capacity, end - start)
        bounds = _tile_bounds(batch, space, start, count)
        buffers.draw(space, start, count)
        buffers.run_subjects()
        waiting = tally.unresolved.sum()
        spare_ties = allowance - waiting if settles_ties else np.inf
        before = buffers.seconds
        screened = buffers.screen(
            bounds, start, spare - waiting if tally.screens < 2 else 0, spare_ties
        )
        has_time = buffers.seconds + _DEEP_SLOWER * (buffers.seconds - before) < time_limit
        if has_time and max(allowance - waiting, 0) < screened.pending.sum() <= deep_points:
            deep_points -= int(screened.pending.sum())
            screened = buffers.deepen(screened, start, spare_ties)

        region = space.region_of((bounds[:-1] + start).astype(np.uint64))
        np.add.at(tally.points, region, np.diff(bounds))
        np.add.at(tally.unresolved, region, screened.pending)
        tally.ties += screened.ties
        tally.screens = max(tally.screens, screened.screens)
        if screened.pending.any():
            left = buffers.read_pending(bounds, screened.pending, judge_budget)
            tally.add_pending(left + np.uint64(start), judge_budget)
        rows += list(screened.rows)
        regions += [region] * len(screened.rows)
        if start + count == end or sum(map(len, rows)) > _ROWS_BETWEEN_MERGES:
            tally.add_rows(np.concatenate(rows), np.concatenate(regions))
            rows = []
            regions = []
    tally.histogram = buffers.read_histogram()
    tally.seconds = buffers.seconds
    return tally


def _tile_bounds(batch: Batch, space: Space, first: int, count: int) -> NDArray[np.int64]:
    """No tile crosses from one region into the next."""
    # A tile ends by gathering each channel in turn, so with several it pays to have fewer tiles.
    tiles = _GPU_TILES if len(batch.channels) == 1 else _GPU_TILES // 2
    size = max(count // tiles, _SMALLEST_TILE) if batch.target.on_gpu else count
    starts = (each - first for each in space.starts if first < each < first + count)
    return np.array(sorted({*range(0, count, size), *starts, count}), np.int64)


@dataclass(frozen=True)
class Evaluated:
    """By point: the bits of the inputs, those of every channel, and the screen's view if it
    has one. `doubts` goes by variant, and says why its bits may not be the hardware's.
    """

    inputs: list[tuple[int, ...]]
    got: list[tuple[int, ...]]
    doubts: list[list[str]]
    screened: Rows | None = None
    resolved: NDArray[np.bool_] | None = None


def evaluate(
    batch: Batch, space: Space, indices: Indices, others: Sequence[Sequence[int]], screens: int
) -> Evaluated:
    """Runs the numbered points and then `others`, and puts them through so many screens."""
    buffers = Buffers(batch, len(indices) + len(others), watched=True)
    drawn = []
    if len(indices):
        buffers.draw_at(space, indices)
        drawn = buffers.read_inputs()
    inputs = drawn + [tuple(each) for each in others]
    buffers.load(inputs)
    buffers.run_subjects()
    got = buffers.read_results()
    doubts = [
        buffers.device.doubts(built(each)) if isinstance(each, Recipe) else []
        for each in batch.subjects
    ]
    if not screens:
        return Evaluated(inputs, got, doubts)
    screened = buffers.screen(np.arange(len(inputs) + 1), 0, 0 if screens > 1 else np.inf, np.inf)
    if screens > len(batch.screens):
        screened = buffers.deepen(screened, 0, np.inf)
    return Evaluated(inputs, got, doubts, screened.by_tile(), screened.pending == 0)


def time_variants(batch: Batch, space: Space, others: Sequence[Sequence[int]]) -> list[float]:
    return list(map(statistics.median, timings(batch, space, others)))


def timings(batch: Batch, space: Space, others: Sequence[Sequence[int]]) -> list[list[float]]:
    """By variant, several times for one evaluation in ns, with the target warm and kept full."""
    pace = batch.target.pace
    count = pace.timed_points
    if batch.is_called and space.total:
        count *= _CALLS_TIMED_ON
    buffers = Buffers(batch, count)
    if space.total:
        buffers.draw_at(space, np.resize(space.spread(pace.timed_points), count))
    else:
        buffers.load([others[n % len(others)] for n in range(count)])
    threads = 4 * buffers.device.width
    per_round = threads if batch.target.on_gpu else count

    def seconds(variant: int, recipe: Recipe, rounds: int) -> float:
        kernel = buffers.kernel(recipe, "ulpscope_time")
        arguments = buffers.arguments(variant)
        elapsed = buffers.device.stopwatch()
        kernel(threads, count, rounds, 0, *arguments)
        return elapsed()

    times = []
    for variant, subject in enumerate(batch.subjects):
        if not isinstance(subject, Recipe):
            calls = [buffers.call(variant, subject) for _ in range(1 + _TIMINGS)]
            times.append([each / count * 1e9 for each in calls[1:]])
            continue
        seconds(variant, subject, 1)
        rounds = 1
        while seconds(variant, subject, rounds) < pace.timed_seconds / 2 and rounds < 1 << 20:
            rounds *= 4
        timed = (seconds(variant, subject, rounds) for _ in range(_TIMINGS))
        times.append([each / (rounds * per_round) * 1e9 for each in timed])
    return times
