"""The loaded modules and the buffers with which a worker runs a group of variants."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ulpscope.build.cache import built, is_built
from ulpscope.build.recipe import Recipe
from ulpscope.errors import Failed, NeedsBuild
from ulpscope.inputs.space import Draw, Indices, Space
from ulpscope.measure.sweep.tally import (
    BUCKETS,
    RECORD,
    TILE_RECORD,
    Rows,
    combined,
    rows_of_records,
)
from ulpscope.numbers.formats import Format
from ulpscope.numbers.reals import Values
from ulpscope.targets.interface import BLOCK, Buffer, Kernel, Target

_LARGEST_LAUNCH = 1 << 28
# A callable may make many temporaries of this size.
_LARGEST_CALL = 1 << 26

# A subject's threads each loop over this many points: few enough blocks to launch quickly.
_POINTS_PER_THREAD = 8


class ArrayFunction(Protocol):
    """A subject that is not compiled here, and is called on whole arrays."""

    def __call__(self, inputs: Sequence[Buffer], count: int) -> list[tuple[Buffer, Format]]:
        """Its results. The inputs are its own, to overwrite or to return."""


@dataclass(frozen=True)
class Batch:
    """Variants that share their inputs and their reference.

    `screens` has the fastest first. The `deep` one is for what they leave to the judge in excess.
    `same_code` has, for each subject, the first that is known to run the same instructions.
    """

    target: Target
    inputs: tuple[Format, ...]
    outputs: tuple[Format, ...]
    subjects: tuple[Recipe | ArrayFunction, ...]
    generator: Recipe
    screens: tuple[Recipe, ...]
    deep: Recipe | None = None
    same_code: tuple[int, ...] = ()

    @property
    def channels(self) -> tuple[Format, ...]:
        return self.outputs * len(self.subjects)

    @property
    def is_called(self) -> bool:
        return not isinstance(self.subjects[0], Recipe)


@dataclass(frozen=True)
class Screened:
    """`rows` goes by pass, tile and channel, and `pending` by tile. `screens` were needed."""

    rows: Rows
    pending: NDArray[np.int64]
    screens: int
    ties: int

    def by_tile(self) -> Rows:
        passes, tiles = self.rows.shape[:2]
        if passes == 1:
            return self.rows.reshape(self.rows.shape[1:])
        return combined(np.concatenate(self.rows), np.tile(np.arange(tiles), passes), tiles)


class Buffers:
    """Holds `capacity` points at a time: those that were last drawn or loaded.

    Points that are `watched` may raise the device's doubts, and may be slower for that.
    """

    def __init__(self, batch: Batch, wanted: int, watched: bool = False) -> None:
        self._in_bulk = not watched
        self.batch = batch
        # In bulk, subjects with the same code run once and share their results.
        self._runs_as = (self._in_bulk and batch.same_code) or range(len(batch.subjects))
        self.device = batch.target.device
        point_bytes = sum(fmt.storage_bytes for fmt in batch.inputs + batch.channels)
        fits = 1 << (self.device.free_memory() // point_bytes).bit_length() - 1
        self.capacity = max(
            min(wanted, fits, _LARGEST_CALL if batch.is_called else _LARGEST_LAUNCH), 1
        )
        self.count = 0
        self.seconds = 0.0
        self._kernels: dict[tuple[Recipe, str], Kernel] = {}
        self._buffers: dict[object, Buffer] = {}
        self._tables: dict[int, bytes] = {}
        self._columns: list[int] = []
        # The points as a space, the address of their numbers or 0, and the first; or as bits.
        self._points: tuple[Space, int, int] | list[Sequence[int]] = []

    def kernel(self, recipe: Recipe, name: str) -> Kernel:
        if (recipe, name) not in self._kernels:
            if recipe.arch and not is_built(recipe):
                raise NeedsBuild(recipe)
            self._kernels[recipe, name] = self.device.kernel(
                built(recipe).module, name, self._in_bulk
            )
            if name == "screen":
                self.kernel(recipe, "prepare")(1)
        return self._kernels[recipe, name]

    def _buffer(self, key: object, size: int) -> Buffer:
        if key not in self._buffers or self._buffers[key].size < size:
            self._buffers.pop(key, None)
            self._buffers[key] = self.device.allocate(size)
        return self._buffers[key]

    def _filled(self, key: object, data: bytes) -> Buffer:
        buffer = self._buffer(key, len(data))
        buffer.write(data)
        return buffer

    def _input(self, n: int, owner: int | None = None) -> Buffer:
        size = max(self.capacity, self.count) * self.batch.inputs[n].storage_bytes
        return self._buffer(("input", n, owner), size)

    def _result(self, c: int) -> Buffer:
        points = self.count if self.batch.is_called else max(self.capacity, self.count)
        subject, output = divmod(c, len(self.batch.outputs))
        c = self._runs_as[subject] * len(self.batch.outputs) + output
        return self._buffer(("result", c), points * self.batch.channels[c].storage_bytes)

    def _launch(self, kernel: Kernel, threads: int, *arguments: int) -> None:
        elapsed = self.device.stopwatch()
        kernel(threads, *arguments)
        self.seconds += elapsed()

    def _threads(self) -> int:
        if self.device.width == 1:
            return 1
        return max(min(self.count, self.device.width), self.count // _POINTS_PER_THREAD)

    def draw(self, space: Space, first: int, count: int) -> None:
        """Makes the points numbered from `first`."""
        self.count = count
        self._columns = []
        self._points = (space, 0, first)
        for n, axis in enumerate(space.axes):
            consecutive = axis.draw is Draw.SEQUENCE and axis.size == space.total
            self._columns += [0, axis.origin + first] if consecutive else [self._fill(n).address, 0]

    def draw_at(self, space: Space, indices: Indices) -> None:
        self.count = len(indices)
        self._points = (space, self._filled("indices", indices.tobytes()).address, 0)
        self._fill_all()

    def load(self, points: Sequence[Sequence[int]]) -> None:
        """Takes points given by their bits."""
        self.count = len(points)
        self._points = list(points)
        self._fill_all()

    def _fill_all(self) -> None:
        inputs = range(len(self.batch.inputs))
        self._columns = [word for n in inputs for word in (self._fill(n).address, 0)]

    def _fill(self, n: int, owner: int | None = None) -> Buffer:
        """A buffer with input n of the points: the screen's, or a callable's own."""
        out = self._input(n, owner)
        if isinstance(self._points, list):
            out.write(self.batch.inputs[n].pack(point[n] for point in self._points))
            return out
        space, indices, first = self._points
        axis = space.axes[n]
        if self._tables.get(n) is not axis.table:
            self._tables[n] = axis.table
            self._filled(("table", n), axis.table)
        which = (indices, first, self.count, axis.draw, self._buffers["table", n].address)
        place = (axis.origin, axis.stride, axis.size, space.cells, space.total)
        limits = struct.unpack("QQ", struct.pack("dd", *axis.limits))
        kernel = self.kernel(self.batch.generator, f"generate_{axis.format.traits}")
        self._launch(kernel, self._threads(), out.address, *which, *place, axis.seed, *limits)
        return out

    def read_inputs(self) -> list[tuple[int, ...]]:
        """The bits of the points that draw_at or load has set."""
        return self._read([(self._input(n), fmt) for n, fmt in enumerate(self.batch.inputs)])

    def read_results(self) -> list[tuple[int, ...]]:
        return self._read([(self._result(c), fmt) for c, fmt in enumerate(self.batch.channels)])

    def read_arrays(self) -> list[Values]:
        """The results, as an array for each channel."""
        return [
            np.frombuffer(self._result(c).read(self.count * fmt.storage_bytes), fmt.dtype)
            for c, fmt in enumerate(self.batch.channels)
        ]

    def _read(self, columns: list[tuple[Buffer, Format]]) -> list[tuple[int, ...]]:
        values = [
            fmt.unpack(buffer.read(self.count * fmt.storage_bytes)) for buffer, fmt in columns
        ]
        return list(zip(*values, strict=True)) if values else [()] * self.count

    def arguments(self, variant: int) -> list[int]:
        """The inputs and the results, as a subject's kernels take them."""
        outputs = len(self.batch.outputs)
        return self._columns + [self._result(variant * outputs + n).address for n in range(outputs)]

    def run_subjects(self) -> None:
        launches = []
        for n, subject in enumerate(self.batch.subjects):
            if self._runs_as[n] != n:
                continue
            if isinstance(subject, Recipe):
                launches.append((self.kernel(subject, "ulpscope_run"), self.arguments(n)))
            else:
                # The call adds to the seconds too, as it fills its inputs.
                seconds = self.call(n, subject)
                self.seconds += seconds
        elapsed = self.device.stopwatch()
        for kernel, arguments in launches:
            kernel(self._threads(), self.count, *arguments)
        self.seconds += elapsed()

    def call(self, variant: int, called: ArrayFunction) -> float:
        """Calls it, and gives the seconds that it took. Its results are screened where they lie."""
        inputs = [self._fill(n, variant) for n in range(len(self.batch.inputs))]
        elapsed = self.device.stopwatch()
        results = called(inputs, self.count)
        seconds = elapsed()
        if tuple(fmt for _, fmt in results) != self.batch.outputs:
            raise Failed("its results are not always as many, or of the same types")
        for n, (buffer, _) in enumerate(results, variant * len(results)):
            self._buffers["result", n] = buffer
        return seconds

    def screen(
        self,
        bounds: NDArray[np.int64],
        first: int,
        spare: float,
        spare_ties: float,
        roughly: bool = False,
    ) -> Screened:
        """Scores the tiles between `bounds`.

        A wider screen is tried, and built if need be, when more than `spare` points are left over.
        Likely ties are left over too, unless there are more than `spare_ties`. `roughly` scores
        whatever is left if its error is plainly larger than the doubt about it.
        """
        self._filled("bounds", bounds.astype(np.uint32).tobytes())
        words = -(-self.count // 32)
        tiles = len(bounds) - 1
        screens = self.batch.screens
        self._buffer("pending", 4 * words).clear(4 * words)
        rows, pending, ties = self._screen(screens[0], tiles, first, retry=False)
        passes = [rows]
        if len(screens) > 1 and pending.sum() > spare:
            rows, pending, ties = self._screen(screens[1], tiles, first, retry=True)
            passes.append(rows)
        used = len(passes)
        settled = int(ties.sum())
        roughly = roughly and used == len(screens) and bool(pending.any())
        if settled <= max(spare_ties, 0) and not roughly:
            return Screened(np.stack(passes), pending, used, 0)
        rows, pending, _ = self._screen(screens[-1], tiles, first, retry=True, leniency=1 + roughly)
        return Screened(np.stack([*passes, rows]), pending, used, settled)

    def deepen(self, screened: Screened, first: int, spare_ties: float) -> Screened:
        """Gives the deep screen the points that `screen` has just left."""
        deep = self.batch.deep
        assert deep is not None
        tiles = len(screened.pending)
        rows, pending, ties = self._screen(deep, tiles, first, retry=True)
        passes = [*screened.rows, rows]
        settled = screened.ties
        if ties.sum() > max(spare_ties, 0):
            rows, pending, _ = self._screen(deep, tiles, first, retry=True, leniency=1)
            passes.append(rows)
            settled += int(ties.sum())
        return Screened(np.stack(passes), pending, len(self.batch.screens) + 1, settled)

    def _screen(
        self, recipe: Recipe, tiles: int, first: int, retry: bool, leniency: int = 0
    ) -> tuple[Rows, NDArray[np.int64], NDArray[np.int64]]:
        channels = len(self.batch.channels)
        sizes = (tiles * TILE_RECORD.itemsize, tiles * channels * RECORD.itemsize)
        counts = self._buffer("counts", sizes[0])
        records = self._buffer("records", sizes[1])
        places = [self._buffers["bounds"].address, first, retry, leniency]
        places += [self._buffers["pending"].address]
        places += [counts.address, records.address, self._histogram().address, *self._columns]
        places += [self._result(c).address for c in range(channels)]
        self._launch(self.kernel(recipe, "screen"), tiles * BLOCK, tiles, *places)
        by_tile = np.frombuffer(counts.read(sizes[0]), TILE_RECORD)
        rows = rows_of_records(
            np.frombuffer(records.read(sizes[1]), RECORD).reshape(tiles, channels), first
        )
        return rows, by_tile["pending"].astype(np.int64), by_tile["ties"].astype(np.int64)

    def _histogram(self) -> Buffer:
        size = len(self.batch.channels) * BUCKETS * 8
        return self._buffers.get("histogram") or self._filled("histogram", bytes(size))

    def read_histogram(self) -> NDArray[np.uint64]:
        """The histogram of everything that has been screened here."""
        buffer = self._histogram()
        return np.frombuffer(buffer.read(buffer.size), np.uint64).reshape(-1, BUCKETS).copy()

    def read_pending(
        self, bounds: NDArray[np.int64], counts: NDArray[np.int64], most: int
    ) -> Indices:
        """The places of the points that the last screen left: all, or about `most` from all
        over.
        """
        found = [np.empty(0, np.int64)]
        share = min(1.0, most / max(int(counts.sum()), 1))
        quotas = np.diff(np.ceil(np.cumsum(counts) * share), prepend=0).astype(np.int64)
        for tile in np.flatnonzero(quotas):
            low = int(bounds[tile])
            high = int(bounds[tile + 1])
            data = self._buffers["pending"].read(-(-high // 8) - low // 8, low // 8)
            places = (
                np.flatnonzero(np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little"))
                + low // 8 * 8
            )
            places = places[(places >= low) & (places < high)]
            found.append(places[np.arange(quotas[tile]) * len(places) // quotas[tile]])
        return np.concatenate(found).astype(np.uint64)
