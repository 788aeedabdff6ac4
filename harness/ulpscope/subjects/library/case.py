"""One call of a library, and the row that it comes to."""

import math
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np

from ulpscope.files.saved import Saved
from ulpscope.measure.array_rows import ArrayResult, Row, array_result, digest
from ulpscope.numbers.array_measures import errors_of
from ulpscope.numbers.formats import Format
from ulpscope.numbers.reals import Reals, Values, pattern_of
from ulpscope.numbers.text import shortest
from ulpscope.subjects.library.answers import Answer

_TIMINGS = 5
_CHUNK = 1 << 18


@dataclass(frozen=True, eq=False)
class Case:
    """With an `answer`, nothing is called, and that is judged."""

    variant: str
    target: str
    format: Format
    params: Mapping[str, Any]
    files: Mapping[str, Saved]
    seed: int
    answer: Answer | None = None

    @property
    def roundoff(self) -> float:
        return 2.0**-self.format.precision

    @property
    def wide(self) -> type:
        """A type with 11 bits or more to spare."""
        return np.float64 if self.format.precision <= 24 else np.longdouble


def median_seconds(
    stopwatch: Callable[[], Callable[[], float]], work: Callable[[], object]
) -> float:
    """After warming up. What takes long is timed once."""
    times: list[float] = []
    while len(times) <= _TIMINGS and (len(times) < 2 or sum(times) < 0.5):
        elapsed = stopwatch()
        work()
        times.append(elapsed())
    return statistics.median(times[1:])


def as_mpf(value: Any) -> mpmath.mpf:
    """Exactly, at any precision of 64 bits or more."""
    top, bottom = np.longdouble(value).as_integer_ratio()
    return mpmath.mpf(top) / bottom


def against_mpmath(case: Case, name: str, got: Values, exact: Reals) -> ArrayResult:
    result = array_result(
        case.variant, name, got, exact, case.format, errors_of(got, exact, case.format)
    )
    result.summary |= {"reference": "mpmath", "answer": digest(exact.doubles()), "note": ""}
    return result


def against_wider(case: Case, name: str, got: Values, wide: Values, reference: str) -> ArrayResult:
    """Normwise only: a wider type cannot tell the ulps of an element that is near zero."""
    flat, exact, wrong = got.ravel(), wide.ravel(), 0
    squares, worst, largest = np.zeros(2, np.longdouble), (0.0, 0), 0.0
    for first in range(0, flat.size, _CHUNK):
        own, theirs = flat[first : first + _CHUNK].astype(wide.dtype), exact[first : first + _CHUNK]
        gaps = np.where(np.isfinite(own), np.abs(own - theirs), 0)
        wrong += int(np.count_nonzero(~np.isfinite(own)))
        squares += [gaps @ gaps, theirs @ theirs]
        worst, largest = (
            max(worst, (float(gaps.max()), first + int(gaps.argmax()))),
            max(largest, float(np.abs(theirs).max())),
        )
    place = np.unravel_index(worst[1], got.shape)
    summary: Row = {
        "output": name,
        "status": "ok",
        "note": "",
        "samples": got.size,
        "max_abs": worst[0],
        "special_mismatches": wrong,
        "unresolved": 0,
        "rel_l2": float(np.sqrt(squares[0] / squares[1]))
        if squares[1]
        else math.inf
        if worst[0]
        else 0.0,
        "rel_linf": worst[0] / largest if largest else math.nan,
        "worst_input": f"{name}{[int(n) for n in place]}",
        "worst_got": shortest(pattern_of(got, place, case.format), case.format),
        "worst_exact": str(wide[place]),
        "format": case.format.name,
        "coverage": "whole array",
        "reference": reference,
        "digest": digest(got),
    }
    return ArrayResult(
        case.variant, summary, [], [], flat[:1].copy(), Reals.of(exact[:1]), case.format
    )
