"""A probe is a few lines of CUDA. Both targets run one build of it, on the same operands."""

from dataclasses import dataclass

import numpy as np

from ulpscope.analysis.emulation.operands import Words, drawn
from ulpscope.build.cache import built
from ulpscope.build.recipe import Recipe
from ulpscope.numbers.formats import Format
from ulpscope.targets.interface import Target


@dataclass(frozen=True)
class Probe:
    """Its `body` returns a result for the operands a0, a1 and so on, and may use `*scratch`.

    The one operand of a probe that `is_exhaustive` takes each bit pattern in turn.
    """

    name: str
    operands: tuple[Format, ...]
    body: str
    definitions: str = ""
    is_exhaustive: bool = False


@dataclass(frozen=True)
class Span:
    """Which points are run: `each` for every digest, from `start` on or drawn with `seed`."""

    digests: int
    each: int = 1
    start: int = 0
    seed: int = 1

    @property
    def points(self) -> int:
        return self.digests * self.each


def operands_of(probe: Probe, span: Span) -> Words:
    return drawn(() if probe.is_exhaustive else probe.operands, span.points, span.seed)


def digests(target: Target, recipe: Recipe, number: int, probe: Probe, span: Span) -> Words:
    """Runs the probe that has this number in the recipe's source."""
    return digests_on(target, recipe, number, operands_of(probe, span), span)


def digests_on(target: Target, recipe: Recipe, number: int, words: Words, span: Span) -> Words:
    """Runs it on operands of the caller's, with a row for each."""
    device = target.device
    given = device.allocate(words.nbytes)
    given.write(words.tobytes())
    results = device.allocate(8 * span.digests)
    kernel = device.kernel(built(recipe).module, f"probe{number}", in_bulk=True)
    kernel(span.digests, span.digests, span.each, span.start, given.address, results.address)
    return np.frombuffer(results.read(results.size), np.uint64)
