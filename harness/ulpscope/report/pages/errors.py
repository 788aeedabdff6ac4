"""Plots of bins.csv: error against input, and its distribution. Each plot keeps to one format."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ulpscope.analysis.stored import Stored
from ulpscope.model.rows import BinRow, Summary
from ulpscope.model.wording import figure, grouped, joined, names
from ulpscope.report.pages.plots import (
    MOST_SERIES,
    Height,
    Plot,
    Series,
    height_of,
    line_plot,
    map_plot,
    shade_limits,
)
from ulpscope.report.pages.points import FAULTS
from ulpscope.report.pages.rows import gpu_first, output_name
from ulpscope.report.pages.scales import Span, for_regions, number, powers_of_two, ranked
from ulpscope.report.pages.sections import Section

_NUMBERS = "low high low2 high2 max_ulp special_mismatches unresolved false_nonzeros".split()


def _by_format(results: Stored, kind: str) -> dict[str, list[Summary]]:
    """The rows that have such bins, by the title of their plot."""
    rows = [row for row in results.measured if row.samples > 1 and results.bins(kind, row)]
    rows.sort(key=gpu_first)
    groups = grouped(rows, lambda row: (row.output, row.stage, row.format)).values()
    return {joined(output_name(results, own[0]), own[0].format): own for own in groups}


def _merged(series: Sequence[Series]) -> Iterator[list[Series]]:
    """Equal curves become one, and what is left is dealt out evenly over plots."""
    alike = grouped(
        series, lambda each: (tuple(m[:2] for m in each.marks), tuple(each.steps), each.caveat)
    )
    merged = [replace(own[0], label=names(e.label for e in own)) for own in alike.values()]
    plots = math.ceil(len(merged) / MOST_SERIES)
    for n in range(plots):
        yield merged[n * len(merged) // plots : (n + 1) * len(merged) // plots]


def _span(low: float, high: float) -> Span:
    """An end that is NaN lies beyond the infinity on its side."""
    return -math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high


def _is_all_nan(region: BinRow) -> bool:
    if math.isnan(region.low) and math.isnan(region.high):
        return True
    return bool(region.input2) and math.isnan(region.low2) and math.isnan(region.high2)


def _regions(results: Stored, row: Summary) -> list[BinRow]:
    regions = results.bins("region", row)
    if results.is_array:
        return [replace(each, high=each.high + 1) for each in regions]
    return [each for each in regions if not _is_all_nan(each)]


def _steps(regions: Sequence[BinRow]) -> Iterator[tuple[float, float, Height]]:
    for region in regions:
        span = _span(region.low, region.high)
        if not math.isnan(region.max_ulp):
            yield *span, height_of(region.max_ulp)
        for label in region.left_out("max_ulp"):
            yield *span, label


def _curves(title: str, label: str, regions: dict[str, list[BinRow]]) -> Iterator[Plot]:
    spans = [_span(each.low, each.high) for own in regions.values() for each in own]
    x = for_regions(label, spans)
    for series in _merged([Series(name, steps=list(_steps(own))) for name, own in regions.items()]):
        yield line_plot(f"Largest error: {title}", x, "error (ulps)", series, ulps=True)


def _maps(title: str, regions: dict[str, list[BinRow]]) -> Iterator[Plot]:
    errors = [each.max_ulp for own in regions.values() for each in own]
    limits = shade_limits(max(filter(math.isfinite, errors), default=0))

    def look(name: str) -> str:
        return str([[getattr(each, column) for column in _NUMBERS] for each in regions[name]])

    for variants in grouped(regions, look).values():
        own = regions[variants[0]]
        cells = [
            (_span(e.low, e.high), _span(e.low2, e.high2), e.max_ulp, bool(e.left_out("max_ulp")))
            for e in own
        ]
        scored = [cell[2] for cell in cells if not math.isnan(cell[2])]
        largest = f"up to {figure(max(scored))} ulp" if scored else "no score"
        yield map_plot(
            f"{names(variants)} ({title}): {largest}",
            for_regions(own[0].input, [cell[0] for cell in cells]),
            for_regions(own[0].input2, [cell[1] for cell in cells]),
            cells,
            limits,
        )


def _value(text: str) -> float:
    try:
        return float.fromhex(text) if "0x" in text else float(text)
    except (ValueError, OverflowError):
        return math.nan


def _listed(results: Stored) -> Iterator[Plot]:
    """A run over a short list of values of one input has no regions, but has every point."""
    listed = grouped((p for p in results.points if p.why == "listed"), lambda p: p.channel)
    rows = [
        row
        for row in results.measured
        if len(listed.get(row.channel, [])) == row.samples > 1 and not results.bins("region", row)
    ]
    for own in grouped(rows, lambda row: (row.output, row.format)).values():
        points = [point for row in own for point in listed[row.channel]]
        inputs = [dict(pair.partition("=")[::2] for pair in p.input.split()) for p in points]
        varying = [name for name in inputs[0] if len({each.get(name) for each in inputs}) > 1]
        if len(varying) != 1:
            continue
        steps: dict[str, list[tuple[float, float, Height]]] = {}
        for point, given in zip(points, inputs, strict=True):
            at = _value(given[varying[0]])
            if not math.isnan(at) and point.outcome != "special_match":
                height = FAULTS.get(point.outcome) or height_of(point.ulp)
                steps.setdefault(point.variant, []).append((at, at, height))
        ordered = {name: sorted(each, key=lambda step: step[0]) for name, each in steps.items()}
        if spans := [step[:2] for each in steps.values() for step in each]:
            title = f"Error: {joined(output_name(results, own[0]), own[0].format)}"
            for series in _merged([Series(name, steps=each) for name, each in ordered.items()]):
                yield line_plot(title, ranked(varying[0], spans), "error (ulps)", series, ulps=True)


def against_input(results: Stored) -> Section:
    plots: list[Plot] = []
    for title, rows in _by_format(results, "region").items():
        found = {row.variant: own for row in rows if (own := _regions(results, row))}
        axes = grouped(found.items(), lambda pair: (pair[1][0].input, pair[1][0].input2))
        for (first, second), pairs in axes.items():
            label = "element (flat index)" if results.is_array else first
            plots += _maps(title, dict(pairs)) if second else _curves(title, label, dict(pairs))
    if not results.is_array:
        plots += _listed(results)
    is_map = any(plot.is_map for plot in plots)
    note = (
        "The largest error in each cell, over any other inputs. Maps of one output and format "
        "share their colours. A cross marks faults that ulps leave out: NaN or infinity on one "
        "side, a false nonzero, or an unresolved point. Grey has no finite result to score."
        if is_map
        else "The largest error in each region. A correctly rounded result is within 0.5 ulp. "
        "Strips above the scale mark faults that ulps leave out, and a gap has no finite result "
        "to score."
    )
    if results.is_array:
        return Section("input", "Error by element", note, plots)
    note += " Inputs that are NaN, listed points and a search's finds may lie outside the plots."
    return Section("input", "Error against input", note, plots, shown=6 if is_map else 4)


def _tail(row: Summary, buckets: Sequence[BinRow]) -> Series:
    """At the ends of the buckets the share above is known exactly."""
    total = sum(each.samples for each in buckets)
    last = max(each.high if each.high < math.inf else each.low for each in buckets)
    marks: list[tuple[float, Height, str]] = []
    for power in range(-1, round(math.log2(last)) + 1):
        count = sum(each.samples for each in buckets if each.low >= 2.0**power)
        tip = f"{count:,.0f} of {total:,.0f} above {number(2.0**power)} ulp"
        marks.append((2.0**power, count / total, tip))
    faults = row.left_out("max_ulp")
    left_out = f" (leaves out: {', '.join(faults)})" if faults else ""
    return Series(row.variant, marks, caveat=left_out)


def distribution(results: Stored) -> Section:
    plots = []
    for title, rows in _by_format(results, "histogram").items():
        for series in _merged([_tail(row, results.bins("histogram", row)) for row in rows]):
            last = max(each.marks[-1][0] for each in series)
            x = powers_of_two("error (ulps)", 0.5, max(last, 2))
            plots.append(line_plot(f"Distribution: {title}", x, "share above that error", series))
    note = (
        "The share of the scored results whose error is above each power of two. A curve that "
        "reaches 0 has no larger error."
    )
    if results.is_array:
        note += " An element near zero can be many ulps off and hardly matter to the norm."
    if not all(results.bins("histogram", row) for row in results.with_figures):
        note += " Variants with no result scored by itself are left out."
    return Section(
        "distribution", "Error distribution", note, plots, 4 if results.kind.plots_regions else 2
    )
