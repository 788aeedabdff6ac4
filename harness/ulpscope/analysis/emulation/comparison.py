"""Runs probes on a GPU and on the emulated target, and lists where their bits differ."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from ulpscope.analysis.emulation.operands import Words
from ulpscope.analysis.emulation.probes import Probe, Span, digests, operands_of
from ulpscope.analysis.emulation.suites import ProbeFile
from ulpscope.build.cache import built
from ulpscope.build.recipe import Recipe
from ulpscope.measure.pool import Pool
from ulpscope.numbers.formats import DOUBLE
from ulpscope.targets.cuda import CUDA
from ulpscope.targets.emulated import EMULATED
from ulpscope.targets.interface import Target
from ulpscope.variants.tools import Tools

# A task takes at most so many points, unless they are those of one probe's drawn operands.
_TASK_POINTS = 1 << 28
_SIGN = np.uint64(1 << 63)
_INFINITY = 0x7FF << 52


@dataclass(frozen=True)
class Outcome:
    """One probe under one flag set. A digest that differs may stand for many points.

    `other_nans` counts results that are a double's NaN on both sides, with other bits. `digest`
    is of the GPU's results, in which those NaNs are alike.
    """

    probe: str
    flags: str
    points: int
    differing: int = 0
    other_nans: int = 0
    example: str = ""
    digest: str = ""


@dataclass(frozen=True)
class _Part:
    """Some probes of a file, by their numbers, and the points that they are run on."""

    file: ProbeFile
    numbers: Sequence[int]
    span: Span


def _parts(file: ProbeFile) -> Iterator[_Part]:
    span = file.span
    numbers = range(len(file.probes))
    if span.points * len(numbers) <= _TASK_POINTS:
        yield _Part(file, numbers, span)
        return
    for number in numbers:
        for start in range(0, span.points, _TASK_POINTS):
            count = min(_TASK_POINTS, span.points) // span.each
            yield _Part(file, [number], replace(span, digests=count, start=start))


def _run(target: Target, recipe: Recipe, part: _Part) -> list[Words]:
    return [digests(target, recipe, n, part.file.probes[n], part.span) for n in part.numbers]


def _example(probe: Probe, span: Span, place: int, real: int, emulated: int) -> str:
    if span.each > 1:
        first = span.start + place * span.each
        return f"among the points from {first:#x} to {first + span.each - 1:#x}"
    operands = [place] if probe.is_exhaustive else operands_of(probe, span)[:, place].tolist()
    return f"at {' '.join(map(hex, operands))} the GPU gives {real:#x}, and not {emulated:#x}"


def _with_nans_alike(probe: Probe, span: Span, results: Words) -> Words:
    """Which of two NaNs a double's instruction hands on depends on how ptxas ordered them."""
    if span.each > 1 or DOUBLE not in probe.operands:
        return results
    return np.where(results & ~_SIGN > _INFINITY, ~_SIGN, results)


def _hashed(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def digest_of(probe: Probe, span: Span, results: Words) -> str:
    return _hashed(_with_nans_alike(probe, span, results).tobytes())


def outcome_of(probe: Probe, flags: str, span: Span, real: Words, emulated: Words) -> Outcome:
    differs = _with_nans_alike(probe, span, real) != _with_nans_alike(probe, span, emulated)
    count = int(differs.sum())
    first = int(differs.argmax())
    example = _example(probe, span, first, real[first], emulated[first]) if count else ""
    other_nans = int((real != emulated).sum()) - count
    digest = digest_of(probe, span, real)
    return Outcome(probe.name, flags, span.points, count, other_nans, example, digest)


def _merged(a: Outcome, b: Outcome) -> Outcome:
    counts = (a.points + b.points, a.differing + b.differing, a.other_nans + b.other_nans)
    digest = _hashed((a.digest + b.digest).encode())
    return Outcome(a.probe, a.flags, *counts, a.example or b.example, digest)


def count_of_tasks(files: Sequence[ProbeFile]) -> int:
    return sum(1 for file in files for _ in _parts(file))


def compared(
    files: Sequence[ProbeFile], tools: Tools, pool: Pool, done: Callable[[], None] = lambda: None
) -> list[Outcome]:
    def outcomes(part: _Part) -> list[Outcome]:
        recipe = part.file.recipe(tools)
        pool.builders.submit(built, recipe).result()
        futures = [pool.submit(each.lane, _run, each, recipe, part) for each in (CUDA, EMULATED)]
        sides = zip(part.numbers, *(each.result() for each in futures), strict=True)
        file = part.file
        done()
        return [outcome_of(file.probes[n], file.flags, part.span, *pair) for n, *pair in sides]

    parts = [part for file in files for part in _parts(file)]
    found: dict[tuple[ProbeFile, int], Outcome] = {}
    threads = ThreadPoolExecutor(2 * pool.cores)
    try:
        for part, own in zip(parts, threads.map(outcomes, parts), strict=True):
            for number, each in zip(part.numbers, own, strict=True):
                earlier = found.get((part.file, number))
                found[part.file, number] = _merged(earlier, each) if earlier else each
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    return list(found.values())
