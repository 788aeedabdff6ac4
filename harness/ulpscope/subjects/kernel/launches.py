"""The task that runs one variant's kernels: several times, on poisoned and guarded memory."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from ulpscope.build.cache import built
from ulpscope.build.recipe import Recipe
from ulpscope.errors import Failed
from ulpscope.model.execute import Compiled, execute
from ulpscope.model.memory_image import (
    GUARD,
    INTEGER_POISONS,
    Bytes,
    Numbers,
    guard_bytes,
    image_of,
    leaves_of,
    same_bits,
)
from ulpscope.model.program import Memory, Program, State
from ulpscope.numbers.array_measures import differing
from ulpscope.numbers.reals import Values
from ulpscope.targets.interface import Target

_AS_THEY_ARE = Numbers()


class Written:
    """A leaf after a stage: the first run's values, and how far the other runs stray from them."""

    def __init__(self, values: Values, unwritten: NDArray[np.bool_] | None = None) -> None:
        self.values = values
        self.varying = np.zeros(values.shape, np.bool_)
        self.unwritten = self.varying if unwritten is None else unwritten
        self._extremes: tuple[Values, Values] | None = None

    def add(self, values: Values) -> None:
        if (varying := differing(self.values, values)).any():
            self.varying = self.varying | varying
            low, high = self._extremes or (self.values.astype(float), self.values.astype(float))
            self._extremes = (
                np.minimum(low, values.astype(float)),
                np.maximum(high, values.astype(float)),
            )

    @property
    def spread(self) -> float:
        """The widest gap between two runs at one element."""
        if self._extremes is None:
            return 0.0
        gaps = self._extremes[1][self.varying] - self._extremes[0][self.varying]
        return float(np.where(np.isnan(gaps), np.inf, gaps).max())

    @property
    def relative_spread(self) -> float:
        """That gap over the largest finite element."""
        sizes = np.abs(self.values.astype(float))
        if largest := float(sizes[np.isfinite(sizes)].max(initial=0)):
            return self.spread / largest
        return math.inf if self.spread else 0.0


@dataclass
class StageRuns:
    """`changed` holds the leaves that the stage changed in any run, or was the first to be
    given. `doubts` says why the bits may not be the hardware's.
    """

    changed: dict[str, Written] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StageRun:
    """One launch of a stage, and all that it may write."""

    before: State
    after: State
    seconds: float


class Repeated(Compiled):
    """Executes a variant again and again, with other poisons and guards."""

    def __init__(self, target: Target, recipe: Recipe, program: Program) -> None:
        super().__init__(target, built(recipe), program, _AS_THEY_ARE)
        self._initial = program.initial()
        self._poison = INTEGER_POISONS[0]
        self._baited: set[str] = set()
        self._rebaited: set[str] = set()

    def image(self, memory: Memory, state: State) -> Bytes:
        image = image_of(memory, state, _AS_THEY_ARE, integer_poison=self._poison)
        if memory.name in self._baited:
            guard = guard_bytes(memory, _AS_THEY_ARE)
            image[:guard] = image[-guard:] = _bait(memory)
        return image

    def is_in_place(self, name: str) -> bool:
        return name in self.buffers and name not in self._rebaited

    def run(self, order: int, poison: int, baited: Collection[str] = ()) -> list[StageRun]:
        """The guards of the `baited` buffers hold other values than usual."""
        self.order = order
        self._poison = poison
        self._rebaited = set(baited) ^ self._baited
        self._baited = set(baited)
        program = self.program
        steps = []
        for stage, wrote in zip(cycle(program.stages), execute(program, self, self._initial)):
            for name, after in wrote.after.items():
                check_guards(program.memory[name], wrote.before[name], after, stage.name)
            steps.append(
                StageRun(self.leaves(wrote.before), self.leaves(wrote.after), wrote.seconds)
            )
        return steps

    def poisoned(self, poison: int) -> State:
        """The leaves that are given no values, as they are before the first stage."""
        blank = (
            m
            for m in self.program.memory.values()
            if m.variable is None and len(m.fills) < len(list(m.leaves()))
        )
        every = (
            leaves_of(m, image_of(m, {}, _AS_THEY_ARE, None, poison), _AS_THEY_ARE) for m in blank
        )
        return {key: v for each in every for key, v in each.items() if key not in self._initial}


def check_guards(memory: Memory, before: Bytes, after: Bytes, stage: str) -> None:
    guard = guard_bytes(memory, _AS_THEY_ARE)
    if not guard:
        return
    sides = {"before the start": slice(guard), "past the end": slice(-guard, None)}
    for side, part in sides.items():
        hit = np.flatnonzero((before[part] != after[part]).reshape(GUARD, -1).any(axis=1))
        if hit.size:
            first = hit[0] - GUARD if part.start is None else hit[0] + np.prod(memory.shape)
            raise Failed(
                f"{stage} wrote {hit.size:,} element(s) {side} of {memory.name}, the first being "
                f"{memory.name}[{first}]. Check its bounds test, its grid and the shape"
            )


def _bait(memory: Memory) -> int:
    """A byte that makes a large finite real; or where there are integers, a harmless index."""
    return 0 if any(fmt.is_integer for _, _, fmt in memory.leaves()) else 0x77


def _check_reads(
    subject: Repeated, program: Program, first: list[StageRun], results: list[StageRuns]
) -> None:
    """A result that follows the contents of a buffer's guards was read from them."""

    def moved(baited: Collection[str]) -> tuple[int, str, int] | None:
        for n, step in enumerate(subject.run(0, INTEGER_POISONS[0], baited)):
            for key, written in results[n].changed.items():
                before = first[n].after[key]
                after = step.after[key]
                # Of results that vary anyway, only a NaN that goes away is a sign.
                signs = (
                    (before != before) & (after == after)
                    if written.varying.any()
                    else differing(before, after)
                )
                if (signs := signs & ~written.varying).any():
                    return n, key, int(signs.argmax())
        return None

    buffers = [name for name, e in program.memory.items() if e.variable is None and not e.texture]
    if not moved(buffers):
        return
    for name in buffers:
        if (found := moved([name])) and not moved([]) and found == moved([name]):
            stage = program.stages[found[0] % len(program.stages)]
            raise Failed(
                f"{stage.name} read outside a buffer: {found[1]}[{found[2]}] "
                f"depends on what lies just beyond the ends of {name}. Check its bounds test, its "
                "grid and the shape"
            )


def still_poisoned(subject: Repeated, first: list[StageRun]) -> list[State]:
    """By stage, which elements of the leaves with no values still hold their poison."""
    masks: list[State] = []
    for poison in INTEGER_POISONS:
        poisoned = subject.poisoned(poison)
        steps = subject.run(0, poison) if masks else first
        found = [
            {k: same_bits(v, poisoned[k]) for k, v in e.after.items() if k in poisoned}
            for e in steps
        ]
        masks = [{k: a[k] & b[k] for k in a} for a, b in zip(found, masks or found, strict=True)]
        if not any(v.any() and poisoned[k].dtype.kind in "iu" for e in masks for k, v in e.items()):
            break
    return masks


def launch_variant(
    target: Target, recipe: Recipe, program: Program, repeats: int
) -> list[StageRuns]:
    """On the CPU each repeat takes blocks and threads in another order."""
    subject = Repeated(target, recipe, program)
    first = subject.run(0, INTEGER_POISONS[0])
    unwritten = still_poisoned(subject, first)
    results = [StageRuns() for _ in first]
    for order in range(repeats):
        for n, step in enumerate(subject.run(order, INTEGER_POISONS[0]) if order else first):
            changed = results[n].changed
            results[n].seconds.append(step.seconds)
            for key, values in step.after.items():
                is_new = key in unwritten[n] and not any(key in each for each in unwritten[:n])
                if key in changed:
                    changed[key].add(values)
                elif is_new or not same_bits(step.before[key], values).all():
                    changed[key] = Written(first[n].after[key], unwritten[n].get(key))
                    changed[key].add(values)
    doubts = target.device.doubts(subject.build)
    for each in results:
        each.doubts = doubts
    _check_reads(subject, program, first, results)
    return results
