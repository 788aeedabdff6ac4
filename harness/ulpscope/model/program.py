"""A program is all that a run needs besides its code: memory, arguments and launches."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ulpscope.files.pictures import generated_picture
from ulpscope.files.saved import Saved
from ulpscope.numbers.formats import Format
from ulpscope.numbers.reals import Values, rounded
from ulpscope.numbers.storage import Leaf, Stored, dtype_of, layout_of
from ulpscope.targets.interface import Launch, Texture

# The values of each leaf of memory that has any, by a name such as "x" or "bodies.mass".
State = dict[str, Values]


@dataclass(frozen=True)
class Drawn:
    """Values made from a seed, so that no task has to carry them. All formats round the
    same ones.
    """

    kind: str
    seed: int
    first: float = 0
    second: float = 0

    def values(self, shape: tuple[int, ...], fmt: Format) -> Values:
        random = np.random.default_rng(self.seed)
        a = self.first
        b = self.second
        if self.kind == "uniform" and fmt.is_integer:
            return random.integers(int(a), int(b), shape, dtype_of(fmt), endpoint=True)
        if self.kind == "uniform":
            share = random.random(shape)
            drawn = np.clip(a * (1 - share) + b * share, a, b)
        elif self.kind == "log":
            drawn = a * np.exp2(random.random(shape) * (np.log2(abs(b)) - np.log2(abs(a))))
        elif self.kind == "normal":
            drawn = random.normal(a, b, shape)
        elif self.kind == "picture":
            drawn = generated_picture(shape, random)
        else:
            drawn = np.arange(prod(shape), dtype=np.float64).reshape(shape)
        if fmt.is_integer:
            limits = np.iinfo(dtype_of(fmt))
            return np.clip(np.rint(drawn), limits.min, limits.max).astype(dtype_of(fmt))
        return rounded(drawn, fmt)


def filled(fill: Drawn | Saved, shape: tuple[int, ...], fmt: Format) -> Values:
    values = fill.values(shape, fmt) if isinstance(fill, Drawn) else fill.in_format(fmt)
    if values.size == prod(shape):
        return values.reshape(shape)
    return np.broadcast_to(values.ravel(), shape)


@dataclass(frozen=True, eq=False)
class Memory:
    """A buffer, or device variable number `variable`. A leaf with no fill is poisoned."""

    name: str
    stored: Stored
    shape: tuple[int, ...]
    fills: Mapping[str, Drawn | Saved]
    variable: int | None = None
    texture: Texture | None = None

    def leaves(self, number_bytes: int = 0) -> Iterator[tuple[str, Leaf, Format]]:
        for leaf in layout_of(self.stored, number_bytes).leaves:
            assert isinstance(leaf.kind, Format)
            yield self.name + leaf.path, leaf, leaf.kind

    def size(self, number_bytes: int = 0) -> int:
        return prod(self.shape) * layout_of(self.stored, number_bytes).size

    def initial(self) -> State:
        return {
            key: filled(self.fills[key], self.shape + leaf.shape, fmt)
            for key, leaf, fmt in self.leaves()
            if key in self.fills
        }


@dataclass(frozen=True, eq=False)
class Argument:
    """For each leaf, its values or the name of the memory that it points at. A null
    pointer has values too.
    """

    name: str
    stored: Stored
    leaves: tuple[Values | str, ...]


@dataclass(frozen=True, eq=False)
class Stage:
    """`writes` names the memory that it may change, and `outputs` what the user asked to see.

    A stage with a `symbol` is a kernel of ulpscope's own, whose arguments are 64-bit words.
    """

    name: str
    launch: Launch
    arguments: tuple[Argument, ...]
    writes: tuple[str, ...]
    outputs: tuple[str, ...] | None
    symbol: str = ""


@dataclass(frozen=True, eq=False)
class Program:
    memory: Mapping[str, Memory]
    stages: tuple[Stage, ...]
    notes: tuple[str, ...] = ()

    def initial(self) -> State:
        return {key: v for each in self.memory.values() for key, v in each.initial().items()}

    def memory_of(self, key: str) -> Memory:
        """The memory that has this leaf."""
        return next(m for m in self.memory.values() if any(key == k for k, _, _ in m.leaves()))

    def formats(self) -> dict[str, Format]:
        return {key: fmt for each in self.memory.values() for key, _, fmt in each.leaves()}

    def shapes(self) -> dict[str, tuple[int, ...]]:
        every = self.memory.values()
        return {key: m.shape + leaf.shape or (1,) for m in every for key, leaf, _ in m.leaves()}

    def values(self) -> int:
        """How many its memory holds."""
        return sum(map(prod, self.shapes().values()))

    def scalars(self) -> dict[str, tuple[Values, Format]]:
        """What is passed by value, by names such as "dt" or "settings.dt"."""
        return {
            each.name + leaf.path: (value, leaf.kind)
            for stage in self.stages
            for each in stage.arguments
            for leaf, value in zip(layout_of(each.stored).leaves, each.leaves, strict=True)
            if isinstance(leaf.kind, Format) and not isinstance(value, str)
        }

    def is_narrower_than(self, other: "Program") -> bool:
        """Whether some input has fewer digits here."""
        own, theirs = (
            {key: fmt for key, (_, fmt) in each.scalars().items()}
            | {
                key: fmt
                for m in each.memory.values()
                for key, _, fmt in m.leaves()
                if key in m.fills
            }
            for each in (self, other)
        )
        return any(fmt.precision < theirs.get(key, fmt).precision for key, fmt in own.items())

    def with_arguments_of(self, other: "Program") -> "Program":
        """They keep their own types here."""
        stages = []
        for own, theirs in zip(self.stages, other.stages, strict=True):
            pairs = zip(own.arguments, theirs.arguments, strict=False)
            stages.append(
                replace(own, arguments=tuple(replace(a, leaves=b.leaves) for a, b in pairs))
            )
        return replace(self, stages=tuple(stages))

    def fingerprint(self) -> str:
        """A hash that is equal only for programs with the same values and launches."""
        hashed = hashlib.sha256()
        for memory in self.memory.values():
            hashed.update(repr((memory.name, memory.stored, memory.shape, memory.texture)).encode())
            for key, fill in memory.fills.items():
                hashed.update(
                    key.encode()
                    + (repr(fill).encode() if isinstance(fill, Drawn) else _bytes(fill.values))
                )
        for stage in self.stages:
            hashed.update(repr((stage.launch, stage.writes)).encode())
            for leaf in (leaf for each in stage.arguments for leaf in each.leaves):
                hashed.update(leaf.encode() if isinstance(leaf, str) else _bytes(leaf))
        return hashed.hexdigest()


def _bytes(values: Values) -> bytes:
    data = repr(values.tolist()).encode() if values.dtype == object else values.tobytes()
    return repr((values.dtype, values.shape)).encode() + data
