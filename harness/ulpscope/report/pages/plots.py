"""Lays a plot out in pixels. templates/pages/plot.svg.j2 draws it, for HTML and Markdown alike."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from ulpscope.report.pages.scales import Scale, Span, linear, logarithmic, number

# A value that a scale cannot hold goes in a strip of its own, and is given by that strip's name.
Height = float | str
ZERO, TINY = "0", "< 0.01"

WIDTH = 480
MOST_SERIES = 7
# Okabe and Ito's colours, less the yellow that is lost on white. Shapes and dashes repeat them.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_DASHES = ("", "6 2", "2 2", "8 2 2 2")
_SHAPES = (
    "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0z",
    "m-3-3h6v6h-6z",
    "m0-4.4 4 7.4h-8z",
    "m0-4.4 4.4 4.4-4.4 4.4-4.4-4.4z",
    "m0 4.4 4-7.4h-8z",
)
# Viridis from light to dark, whose order survives colour blindness and grey print.
_SHADES = ("#f8f4c4", "#c2df23", "#6ccd5a", "#28ae80", "#21918c", "#31688e", "#443983", "#440154")
_NO_SCORE = "#c4c4c4"
_FRAME_HEIGHT, _STRIP, _LINE, _CHARACTER = 220, 20, 17, 6.7


@dataclass(frozen=True)
class Series:
    """`marks` are (x, y, tooltip), and `steps` are (first x, last x, y).

    `style` is line, dots, best (a ringed dot), hollow, or guide (a grey line with no marks).
    """

    label: str
    marks: Sequence[tuple[float, Height, str]] = ()
    steps: Sequence[tuple[float, float, Height]] = ()
    style: str = "line"
    caveat: str = ""


@dataclass(frozen=True)
class Ink:
    """One entry of the legend, and the paths drawn for it."""

    lines: Sequence[str]
    colour: str
    style: str
    dash: str = ""
    shape: str = ""
    path: str = ""
    bars: str = ""
    marks: Sequence[tuple[float, float, str]] = ()
    key: tuple[float, float] = (0, 0)


@dataclass
class Plot:
    title: str
    x_label: str
    y_label: str
    left: float
    top: float
    bottom: float
    right: float = WIDTH - 22
    height: float = 0
    x_ticks: list[tuple[float, str]] = field(default_factory=list)
    y_ticks: list[tuple[float, str]] = field(default_factory=list)
    strips: list[tuple[float, str]] = field(default_factory=list)
    inks: list[Ink] = field(default_factory=list)
    is_map: bool = False

    @property
    def title_lines(self) -> list[str]:
        return _wrapped(self.title, 58)

    def across(self, share: float) -> float:
        return round(self.left + share * (self.right - self.left), 1)


def _wrapped(text: str, width: int) -> list[str]:
    printable = "".join(each if each.isprintable() else " " for each in text)
    return textwrap.wrap(printable, width, break_on_hyphens=False)


def height_of(error: float) -> Height:
    if math.isnan(error):
        return "no score"
    return "∞" if math.isinf(error) else error


def _frame(title: str, x: Scale, y: Scale, strips: Sequence[str]) -> Plot:
    widest = max(map(len, [*(label for _, label in y.ticks), *strips, "0.5"]))
    top = 16 + _LINE * len(_wrapped(title, 58))
    bottom = top + _FRAME_HEIGHT + _STRIP * len(strips)
    plot = Plot(title, x.label, y.label, round(32 + _CHARACTER * widest), top, bottom)
    plot.right = WIDTH - max([18, *(4 + round(3.5 * len(label)) for _, label in x.ticks)])
    plot.x_ticks = [(plot.across(share), label) for share, label in x.ticks]
    return plot


def _with_legend(plot: Plot, inks: Sequence[Ink]) -> Plot:
    widest = max((len(line) for ink in inks for line in ink.lines), default=0)
    columns = max(int((WIDTH - 16) / (36 + 6.1 * widest)), 1)
    y = plot.bottom + 58
    for start in range(0, len(inks), columns):
        row = inks[start : start + columns]
        plot.inks += [
            replace(ink, key=(round(12 + n * (WIDTH - 16) / columns), y))
            for n, ink in enumerate(row)
        ]
        y += _LINE * max(len(ink.lines) for ink in row)
    plot.height = y - 2
    return plot


def _heights(series: Sequence[Series]) -> list[Height]:
    return [
        y for each in series for y in (*(m[1] for m in each.marks), *(s[2] for s in each.steps))
    ]


def line_plot(
    title: str, x: Scale, y_label: str, series: Sequence[Series], ulps: bool = False
) -> Plot:
    """A few ulps get a linear scale from zero. All else gets a logarithmic one, with 0 apart."""
    largest = max((y for y in _heights(series) if not isinstance(y, str)), default=0)
    is_linear = ulps and largest <= 16

    def held(y: Height) -> Height:
        if isinstance(y, str) or is_linear:
            return y
        return TINY if ulps and y < 0.01 else y or ZERO

    heights = list(map(held, _heights(series)))
    values = [y for y in heights if not isinstance(y, str)]
    if is_linear:
        scale = linear(y_label, 0, max(largest, 0.5) * 1.08)
    elif values:
        scale = logarithmic(y_label, min(values), max(values))
    else:
        scale = Scale(y_label, [], float)
    strips = list(dict.fromkeys(y for y in heights if isinstance(y, str)))
    above = [each for each in strips if each not in (ZERO, TINY)]
    plot = _frame(title, x, scale, strips)
    floor = plot.top + _STRIP * len(above) + _FRAME_HEIGHT
    middles = dict.fromkeys(strips, floor + _STRIP / 2 + 2)
    middles |= {name: plot.top + _STRIP * n + _STRIP / 2 - 2 for n, name in enumerate(above)}

    def down(y: Height) -> float:
        y = held(y)
        return (
            middles[y] if isinstance(y, str) else round(floor - scale.place(y) * _FRAME_HEIGHT, 1)
        )

    plot.strips = [(y, name) for name, y in middles.items()]
    plot.y_ticks = [(round(floor - share * _FRAME_HEIGHT, 1), text) for share, text in scale.ticks]
    inks = []
    coloured = sum(each.style != "guide" for each in series)
    for n, each in enumerate(sorted(series, key=lambda each: each.style == "guide")):
        # Series share a strip in lanes, so that none hides another.
        lane = round(((n + 0.5) / max(coloured, 1) - 0.5) * 12, 1) if each.steps else 0
        path = []
        bars = []
        last = math.nan
        for low, high, y in each.steps:
            start, end = map(plot.across, x.span(low, high))
            if y in above:
                bars.append(f"M{start} {down(y) + lane:g}H{max(end, start + 1)}")
            else:
                path.append(
                    f"V{down(y)}H{end}" if abs(start - last) < 1 else f"M{start} {down(y)}H{end}"
                )
                last = end
        marks = [(plot.across(x.place(at)), down(y), tip) for at, y, tip in each.marks]
        if each.style in ("line", "guide"):
            broken = [True, *(a[1] in above or b[1] in above for a, b in pairwise(each.marks))]
            path += [
                f"{'M' if gap else 'L'}{m[0]} {m[1]}" for m, gap in zip(marks, broken, strict=False)
            ]
        is_guide = each.style == "guide"
        inks.append(
            Ink(
                _wrapped(each.label + each.caveat, 68),
                "#777777" if is_guide else _COLOURS[n % len(_COLOURS)],
                each.style,
                "3 3" if is_guide else _DASHES[n % len(_DASHES)],
                _SHAPES[n % len(_SHAPES)] if marks and not is_guide else "",
                "".join(path),
                "".join(bars),
                () if is_guide else marks,
            )
        )
    return _with_legend(plot, inks)


def shade_limits(largest: float) -> list[float]:
    """The upper ends of a map's shades: half an ulp, then powers of two up to `largest`."""
    top = min(math.ceil(math.log2(max(largest, 1))), 1000)
    step = max(math.ceil(top / (len(_SHADES) - 2)), 1)
    limits = [0.5, *(2.0**n for n in range(0, top + step, step))]
    return [*limits[:-1], max(limits[-1], largest)]


def map_plot(
    title: str,
    x: Scale,
    y: Scale,
    cells: Sequence[tuple[Span, Span, float, bool]],
    limits: Sequence[float],
) -> Plot:
    """A cell is its two spans, its largest error in ulps, and whether that leaves any point out."""
    plot = _frame(title, x, y, ())
    plot.is_map = True

    def down(share: float) -> float:
        return round(plot.bottom - share * _FRAME_HEIGHT, 1)

    plot.y_ticks = [(down(share), label) for share, label in y.ticks]
    names = [f"≤ {number(limit)} ulp" for limit in limits]
    colours = {
        name: _SHADES[round(n * (len(_SHADES) - 1) / max(len(limits) - 1, 3))]
        for n, name in enumerate(names)
    }
    paths: dict[str, list[str]] = {name: [] for name in names}
    crosses = []
    for across, up, error, is_faulty in cells:
        x0, x1 = map(plot.across, x.span(*across))
        y0, y1 = map(down, y.span(*up))
        shade = next(
            (name for name, limit in zip(names, limits, strict=True) if error <= limit), ""
        )
        paths.setdefault(shade or str(height_of(error)), []).append(f"M{x0} {y0}H{x1}V{y1}H{x0}z")
        if is_faulty:
            crosses.append(f"M{(x0 + x1) / 2:.1f} {(y0 + y1) / 2:.1f}m-3-3 6 6m0-6-6 6")
    colours |= {"no score": _NO_SCORE, "∞": "#000000"}
    inks = [Ink([name], colours[name], "cells", path="".join(own)) for name, own in paths.items()]
    if crosses:
        inks.append(Ink(["faults too"], "#000000", "crosses", path="".join(crosses)))
    return _with_legend(plot, inks)
