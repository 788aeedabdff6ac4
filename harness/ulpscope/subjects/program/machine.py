"""Runs recorded launches exactly, on memory that keeps the addresses of the recording."""

from collections.abc import Iterator, Mapping, Sequence
from ctypes import c_uint64
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ulpscope.build.cache import built
from ulpscope.exact.exact_runs import Mask, ball_values
from ulpscope.exact.ptx_code import PtxCode
from ulpscope.exact.ptx_numbers import BallNumbers
from ulpscope.machine.codes import Event, Type
from ulpscope.machine.engine import Engine, Region, Schedule, Tags
from ulpscope.machine.image import Image
from ulpscope.machine.listing import listing_at
from ulpscope.machine.lowering.functions import lower
from ulpscope.machine.records import FIRST_NUMBER
from ulpscope.numbers.reals import Doubles, Reals
from ulpscope.recording.pointers import words_of
from ulpscope.recording.records import Allocation, Kernel, RecordedLaunch, Store, View
from ulpscope.recording.textures import texture_region
from ulpscope.subjects.program.ledger import Held

Memory = dict[Allocation, Held]

# No kernel can reach this address. Memory lies there only so that its numbers are kept.
_OUT_OF_REACH = 1 << 63
_TEXTURES = 1 << 62


@dataclass(frozen=True)
class Reading:
    """Some values, the bound on the error of each, and the poison of any that has no value."""

    values: Reals
    radii: Doubles
    poisons: Tags


def is_number(tags: Tags) -> Mask:
    return np.asarray(tags >> 3 >= FIRST_NUMBER)


class ExactMachine:
    """Owns the engine. Numbers live only in the memory of a launch, and in what it `keeps`."""

    def __init__(self, codes: Mapping[int, PtxCode], store: Store) -> None:
        self._codes = codes
        self._store = store
        self._numbers: BallNumbers | None = None
        self._image = cache(self._lowered)

    def _lowered(self, kernel: Kernel) -> Image:
        code = self._codes[kernel.file]
        listing = listing_at(built(code.ptx).path("ptx"), code.files)
        variables = [symbol for symbol, _ in kernel.variables.values()]
        return lower(listing, [kernel.symbol], variables, code.constants)

    @property
    def numbers(self) -> BallNumbers:
        assert self._numbers is not None
        return self._numbers

    @property
    def engine(self) -> Engine:
        """It has the findings of the last launch."""
        return self.numbers.engine

    def _load(self, kernel: Kernel, seed: int) -> None:
        if self._numbers is None:
            self._numbers = BallNumbers(self._codes[kernel.file], self._image(kernel))
        self.engine.load(self._image(kernel))
        self.numbers.library.exact_begin(c_uint64(seed))
        self.numbers.literals.clear()
        self.numbers.set_constants()

    def _regions(self, launch: RecordedLaunch, memory: Memory) -> Iterator[tuple[Held, Region]]:
        for allocation, own in memory.items():
            views = [each for each in launch.views if each.allocation == allocation]
            tags = np.zeros(allocation.size, np.uint32) if own.tags is None else own.tags
            name = views[0].name.partition(".")[0] if views else "a buffer"
            region = Region(name, 0, own.data, tags, lent_at=allocation.address)
            region.has_tags = own.tags is not None
            if views:
                region.element_bytes = views[0].stride
                region.grain = min(each.format.dtype.itemsize for each in views)
            yield own, region
            variable = allocation.variable
            if variable and variable.file == launch.kernel.file:
                symbol, _ = launch.kernel.variables.get(variable.key, ("", None))
                if symbol:
                    number = self.engine.variables[symbol].number
                    self.engine.regions[number] = replace(region, number=number, lent_at=0)
                    yield own, self.engine.regions[number]

    def run(
        self,
        launch: RecordedLaunch,
        memory: Memory,
        keeps: Sequence[Held],
        how: Schedule,
        seed: int = 0,
    ) -> bool:
        """Changes the memory. Returns whether the launch ran to its end."""
        self._load(launch.kernel, seed)
        engine = self.engine
        parameters, offsets = engine.parameters_of(launch.kernel.symbol)
        for offset, data in zip(offsets, launch.arguments, strict=True):
            parameters.data[offset : offset + len(data)] = np.frombuffer(data, np.uint8)
        engine.regions += [
            Region("", 0, each.data, each.tags, has_tags=True, lent_at=_OUT_OF_REACH)
            for each in keeps
            if each.tags is not None
        ]
        for k, ((n, offset), each) in enumerate(launch.textures.items()):
            handle = _TEXTURES + (k << 40)
            words_of(parameters.data[offsets[n] + offset :])[0] = handle
            values = each.values(self._store)
            engine.regions.append(texture_region(handle, values, each.axes, each.texture))
        placed = list(self._regions(launch, memory))
        engine.regions += [region for _, region in placed if region.lent_at]
        shape = launch.shape
        ended = engine.launch(
            launch.kernel.symbol, shape.grid, shape.block, shape.shared_bytes, how
        )
        for own, region in placed:
            if region.has_tags:
                own.tags = region.tags
                own.digest = None
        return ended

    @property
    def order_may_matter(self) -> bool:
        return bool(self.engine.found(Event.RACE, Event.ATOMIC, Event.POISONED_BRANCH))

    def read(self, view: View, own: Held, mask: Mask) -> Reading:
        fmt = view.format
        data = view.items(own.data)[mask].ravel()
        tags = np.zeros(len(data), np.uint32) if own.tags is None else view.items(own.tags)[mask]
        size = fmt.dtype.itemsize
        region = Region("", 0, data, tags.ravel())
        operands, poisons = self.engine.read(region, 0, Type.of(fmt), len(data) // size, size)
        if fmt.is_integer:
            values = Reals.of(operands["bits"].astype(fmt.dtype))
            return Reading(values.where(poisons == 0), np.zeros(len(poisons)), poisons)
        operands["number"][poisons != 0] = 0
        balls = self.numbers.read(operands)
        with np.errstate(over="ignore"):
            radii = np.ldexp(balls["radius"], balls["radius_exponent"].astype(np.int32))
        return Reading(ball_values(balls, fmt).where(poisons == 0), radii, poisons)
