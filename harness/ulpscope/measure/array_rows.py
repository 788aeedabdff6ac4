"""The errors of an array as rows of the tables."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from ulpscope.measure.sweep.tally import BUCKETS, bucket_ends, buckets_of
from ulpscope.numbers.array_measures import Errors
from ulpscope.numbers.formats import Format
from ulpscope.numbers.measures import MEASURES, STEPS, ULP, Outcome
from ulpscope.numbers.reals import Reals, Values, pattern_of
from ulpscope.numbers.text import bit_pattern, exact_text, shortest

Row = dict[str, Any]
_WORST_POINTS = 8
_LISTED_POINTS = 16
_REGIONS = 32
_HASHED_AT_ONCE = 1 << 16


@dataclass
class ArrayResult:
    """One output of one variant. Each row is without the variant's own columns."""

    variant: str
    summary: Row
    points: list[Row]
    bins: list[Row]
    got: Values
    exact: Reals
    format: Format
    files: dict[str, bytes] = field(default_factory=dict)


def digest(values: Values) -> str:
    """Equal for equal bits, all NaNs being alike."""
    hashed, flat = hashlib.blake2b(digest_size=8), values.ravel()
    for first in range(0, flat.size, _HASHED_AT_ONCE):
        part = flat[first : first + _HASHED_AT_ONCE]
        if part.dtype.kind not in "iu":
            with np.errstate(all="ignore"):
                part = np.where(part == part, part.astype(np.float64), np.nan)
        hashed.update(part.tobytes())
    if values.dtype == np.longdouble:
        hashed.update(Reals.of(values).low.tobytes())
    return f"x{hashed.hexdigest()}"


def array_result(
    variant: str, name: str, got: Values, exact: Reals, fmt: Format, found: Errors
) -> ArrayResult:
    points = list(_points(name, got, exact.reshape(got.shape), fmt, found))
    worst = next((each for each in points if each["why"] == "worst"), None)
    special = next((each for each in points if each["outcome"] == "special_mismatch"), None)
    shown = worst or special or points[0]
    summary = {
        "output": name,
        "status": "ok",
        **_statistics(found.outcome, found.errors),
        "rel_l2": found.rel_l2,
        "rel_linf": found.rel_linf,
        "worst_input": shown["input"],
        "worst_got": shown["got"],
        "worst_exact": shown["exact"],
        "special_input": special["input"] if special else "",
        "format": fmt.name,
        "coverage": "whole array",
        "digest": digest(got),
    }
    summary["mismatches"] = summary["misrounded"] if fmt.is_integer else None
    return ArrayResult(
        variant, summary, points, list(_bins(name, found)), got, exact.reshape(got.shape), fmt
    )


def _statistics(outcome: Values, errors: Values) -> Row:
    counts, scored = np.bincount(outcome, minlength=len(Outcome)), errors[ULP][errors[ULP] >= 0]
    wrong = int(counts[Outcome.SPECIAL_MISMATCH] + counts[Outcome.FALSE_NONZERO])
    with np.errstate(over="ignore"):
        mean = float(f"{scored.mean():.6g}") if scored.size else math.nan
    return {
        "samples": outcome.size,
        **{f"max_{name}": _given(each.max()) for name, each in zip(MEASURES, errors, strict=True)},
        "mean_ulp": mean,
        "misrounded": wrong + int(np.count_nonzero(errors[STEPS] > 0)),
        "special_mismatches": int(counts[Outcome.SPECIAL_MISMATCH]),
        "false_nonzeros": int(counts[Outcome.FALSE_NONZERO]),
        "unresolved": int(counts[Outcome.UNRESOLVED]),
    }


def _given(error: float) -> float:
    return float(error) if error >= 0 else math.nan


def _points(name: str, got: Values, exact: Reals, fmt: Format, found: Errors) -> Iterator[Row]:
    ulps, size = found.errors[ULP], got.size
    largest = np.argpartition(-ulps, min(_WORST_POINTS, size) - 1)[:_WORST_POINTS]
    reasons = {
        "worst": [n for n in sorted(largest, key=lambda n: (-ulps[n], n)) if ulps[n] >= 0],
        **{
            f"max_{m}": [e.argmax()] * bool(e.max() >= 0)
            for m, e in zip(MEASURES, found.errors, strict=True)
        },
        **{
            each.name.lower(): np.flatnonzero(found.outcome == each)[:1].tolist()
            for each in (Outcome.SPECIAL_MISMATCH, Outcome.FALSE_NONZERO, Outcome.UNRESOLVED)
        },
        "listed": list(range(size if size <= _LISTED_POINTS else 1)),
    }
    first_reason = {int(n): why for why, places in reversed(reasons.items()) for n in places}
    for n in dict.fromkeys(int(n) for places in reasons.values() for n in places):
        place = np.unravel_index(n, got.shape)
        bits = pattern_of(got, place, fmt)
        yield {
            "output": name,
            "input": f"{name}[{', '.join(map(str, place))}]",
            "got": shortest(bits, fmt),
            "got_bits": bit_pattern(bits, fmt),
            "exact": exact_text(exact.number(place), fmt),
            **{m: _given(e[n]) for m, e in zip(MEASURES, found.errors, strict=True)},
            "outcome": Outcome(found.outcome[n]).name.lower(),
            "why": first_reason[n],
        }


def _bins(name: str, found: Errors) -> Iterator[Row]:
    size = found.outcome.size
    ends = (
        np.linspace(0, size, min(_REGIONS, size) + 1).astype(int).tolist()
        if size > _LISTED_POINTS
        else []
    )
    for low, high in pairwise(ends):
        statistics = _statistics(found.outcome[low:high], found.errors[:, low:high])
        yield {
            "output": name,
            "kind": "region",
            "input": "index",
            "low": low,
            "high": high - 1,
            **statistics,
        }
    ulps = found.errors[ULP]
    for bucket, count in enumerate(np.bincount(buckets_of(ulps[ulps >= 0]), minlength=BUCKETS)):
        if count:
            yield {
                "output": name,
                "kind": "histogram",
                "input": "ulp",
                **bucket_ends(bucket),
                "samples": count,
            }
