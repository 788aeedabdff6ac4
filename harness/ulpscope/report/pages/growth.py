"""The error of a time loop against the step."""

import math
from collections.abc import Iterator, Sequence

from ulpscope.analysis.stored import Stored
from ulpscope.model.rows import GrowthRow, Summary
from ulpscope.model.wording import grouped, joined
from ulpscope.report.pages.plots import MOST_SERIES, Height, Plot, Series, height_of, line_plot
from ulpscope.report.pages.rows import gpu_first, output_name
from ulpscope.report.pages.scales import logarithmic
from ulpscope.report.pages.sections import Section

_NOTE = (
    "Each mark is a step that was scored, and lines only join the marks. The grey lines show the "
    "slopes of √n and of n. growth.csv has the figures."
)


def _mark(point: GrowthRow) -> tuple[float, Height, str]:
    height = "NaN or ∞" if point.special_mismatches > 0 else height_of(point.rel_l2)
    shown = height if isinstance(height, str) else f"{height:.3g}"
    return point.step, height, f"{point.variant}, step {point.step:,}: {shown}"


def _guides(points: Sequence[GrowthRow]) -> list[Series]:
    """They begin at the first error, and end at the last step or at an error of 1."""
    erring = [each for each in points if 0 < each.rel_l2 < 1]
    if not erring:
        return []
    start = min(erring, key=lambda each: (each.step, each.rel_l2))
    guides = []
    for label, exponent in (("√n (lower)", 0.5), ("n (upper)", 1.0)):
        span = min(max(e.step for e in points) / start.step, start.rel_l2 ** max(-1 / exponent, -2))
        marks = [(start.step * each, start.rel_l2 * each**exponent, "") for each in (1, span)]
        guides.append(Series(label, marks, style="guide"))
    return guides


def _plots(results: Stored) -> Iterator[Plot]:
    curves = grouped(results.growth, lambda each: each.channel)

    def is_drawn(row: Summary) -> bool:
        return sum(not math.isnan(each.rel_l2) for each in curves.get(row.channel, ())) > 1

    rows = filter(is_drawn, results.measured)
    for (*_, fmt), own in grouped(rows, lambda e: (e.output, e.stage, e.format)).items():
        own = sorted(own, key=gpu_first)
        for first in range(0, len(own), MOST_SERIES):
            part = own[first : first + MOST_SERIES]
            points = [each for row in part for each in curves[row.channel]]
            series = [Series(row.variant, list(map(_mark, curves[row.channel]))) for row in part]
            yield line_plot(
                f"Error: {joined(output_name(results, part[0]) or part[0].output, fmt)}",
                logarithmic("step", 1, max(each.step for each in points)),
                "relative L2 error",
                [*series, *_guides(points)],
            )


def growth(results: Stored) -> Section:
    return Section("growth", "Error against step", _NOTE, list(_plots(results)))
