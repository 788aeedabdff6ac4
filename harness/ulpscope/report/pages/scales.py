"""Axes: where a value lies between 0 and 1, and the ticks that say so."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import median

Span = tuple[float, float]

_MOST_TICKS = 7
# The characters of tick labels that fit along an axis.
_ROOM = 46


@dataclass(frozen=True)
class Scale:
    """`place_end` is for the last value of a region, where that differs from `place`."""

    label: str
    ticks: Sequence[tuple[float, str]]
    place: Callable[[float], float]
    place_end: Callable[[float], float] | None = None

    def span(self, low: float, high: float) -> Span:
        return self.place(low), (self.place_end or self.place)(high)


def number(value: float, digits: int = 3) -> str:
    if 1000 <= abs(value) < 100_000:
        digits = max(digits, 5)
    text = f"{value:.{digits - 1}e}" if 0 < abs(value) < 1e-3 else f"{value + 0.0:.{digits}g}"
    mantissa, _, exponent = text.partition("e")
    return (
        f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
        if exponent
        else mantissa.replace("inf", "∞")
    )


def _labels(values: Sequence[float], tolerance: float = math.inf) -> list[str]:
    """The fewest digits that tell the values apart and keep each within `tolerance`."""
    for digits in range(3, 18):
        read = [float(f"{value:.{digits}g}") for value in values]
        if len(set(read)) == len(values) and not any(
            abs(a - b) > tolerance for a, b in zip(read, values, strict=True)
        ):
            break
    return [number(value, digits) for value in values]


def _ticks(
    values: Sequence[float], labels: Sequence[str], place: Callable[[float], float]
) -> list[tuple[float, str]]:
    step = math.ceil(len(labels) * (max(map(len, labels), default=0) + 1) / _ROOM) or 1
    return [(place(value), label) for value, label in zip(values, labels, strict=True)][::step]


def linear(label: str, low: float, high: float) -> Scale:
    values = _round_values(low, high)

    def place(value: float) -> float:
        return (value - low) / (high - low)

    return Scale(label, _ticks(values, _labels(values, (high - low) / 1000), place), place)


def _round_values(low: float, high: float) -> list[float]:
    rough = (high - low) / _MOST_TICKS
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * n for n in (1, 2, 5, 10, 20) if unit * n >= rough)
    first = math.ceil(low / step - 0.01)
    last = math.floor(high / step + 0.01)
    return [n * step for n in range(first, last + 1)]


def logarithmic(label: str, low: float, high: float, margin: float = 0.06) -> Scale:
    start = math.log10(low)
    end = math.log10(high)
    pad = max((end - start) * margin, (0.4 - (end - start)) / 2) if margin else 0
    start = start - pad
    end = end + pad

    def place(value: float) -> float:
        return (math.log10(value) - start) / (end - start)

    stride = math.ceil((end - start) / _MOST_TICKS)
    decades = [n for n in range(math.floor(start), math.ceil(end) + 1) if n % stride == 0]
    for leads in ((1,), (1, 3), (1, 2, 5)):
        values = [float(f"{lead}e{n}") for n in decades for lead in leads]
        values = [each for each in values if 0 < each < math.inf and -0.001 < place(each) < 1.001]
        if len(values) >= 3:
            break
    else:
        is_ordinary = start > -306 and end < 308
        values = [v for v in _round_values(10**start, 10**end) if v > 0] if is_ordinary else values
    return Scale(f"{label}, log scale", _ticks(values, _labels(values), place), place)


def powers_of_two(label: str, low: float, high: float) -> Scale:
    scale = logarithmic(label, low, high)
    powers = range(round(math.log2(low)), round(math.log2(high)) + 1)
    labels = [f"2^{n}" if n > 13 else f"{2.0**n:g}" for n in powers]
    return replace(scale, ticks=_ticks([2.0**n for n in powers], labels, scale.place))


def ranked(label: str, spans: Sequence[Span]) -> Scale:
    """Every region is as wide as any other, whatever values it holds."""
    starts = sorted({low for low, _ in spans})

    def place(value: float) -> float:
        return bisect_left(starts, value) / len(starts)

    def place_end(value: float) -> float:
        return bisect_right(starts, value) / len(starts)

    values = starts[:: math.ceil(len(starts) / 8)]
    # Where each region is one value, its label belongs under its middle.
    shift = 0.5 / len(starts) if all(low == high for low, high in spans) else 0
    ticks = _ticks(values, _labels(values), lambda value: place(value) + shift)
    return Scale(f"{label}, in order, not to scale", ticks, place, place_end)


def _gapless(scale: Scale, spans: Sequence[Span]) -> Scale:
    """No value lies between a region's last and the next one's first, so they are drawn to meet."""
    edges = [*sorted({low for low, _ in spans}), max(high for _, high in spans)]
    return replace(scale, place_end=lambda value: scale.place(edges[bisect_left(edges, value)]))


def for_regions(label: str, spans: Sequence[Span]) -> Scale:
    """The first of the three on which no region dwarfs or hides the others."""
    low = min(a for a, _ in spans)
    high = max(b for _, b in spans)

    def are_even(widths: Sequence[float]) -> bool:
        return min(widths) > 0 and max(widths) <= 4 * median(widths)

    if max(abs(low), abs(high)) * 1e-13 + 1e-300 < high - low < 1e300 and are_even(
        [b - a for a, b in spans]
    ):
        return _gapless(linear(label, low, high), spans)
    if 0 < 10 * low < high < math.inf and are_even([math.log(b) - math.log(a) for a, b in spans]):
        return _gapless(logarithmic(label, low, high, margin=0), spans)
    return ranked(label, spans)
