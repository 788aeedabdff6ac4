"""Accuracy against time, among the variants that solve one problem on one target."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ulpscope.model.wording import Row
from ulpscope.report.pages.plots import Height, Plot, Series, height_of, line_plot
from ulpscope.report.pages.results import Results
from ulpscope.report.pages.rows import (
    faults,
    grouped,
    joined,
    norm_of,
    output_name,
    params,
    problem_params,
    spelled,
)
from ulpscope.report.pages.scales import logarithmic
from ulpscope.report.pages.sections import Section

# Times within this factor count as equal, or chance would choose among equal programs.
_NOISE = 1.03


@dataclass(frozen=True)
class Entrant:
    """`time` is in ns for a function's evaluation, and in ms for a kernel or a library call."""

    row: Row
    time: float
    error: float
    faults: Sequence[str]

    @property
    def counts(self) -> bool:
        """An answer with no correct bit is no trade-off, however fast."""
        return not self.faults and self.error < 0.5


def _entrants(results: Results) -> Iterator[Entrant]:
    """A pipeline enters with its last stage's error and the time of all its stages."""
    column, is_function = norm_of(results)[0], results.kind == "function"
    for rows in grouped(results.measured, lambda row: row["variant"]).values():
        stages = {row.get("stage"): row.get("seconds", math.nan) for row in rows}
        for row in rows:
            time = row["ns_per_eval"] if is_function else 1000 * sum(stages.values())
            if row.get("stage") == rows[-1].get("stage") and 0 < time < math.inf:
                yield Entrant(row, time, row[column], faults(row, normwise=not is_function))


def contests(results: Results) -> dict[str, list[Entrant]]:
    """By title. The GPU's come first, and of several problems the longest."""
    problem = problem_params(results)

    def title(entrant: Entrant) -> str:
        row = entrant.row
        given = spelled({name: value for name, value in params(row).items() if name in problem})
        meaning = "".join(row["reference"].partition("(meaning")[1:]).strip("()")
        return joined(row["target"], output_name(results, row), given, meaning)

    entrants = sorted(_entrants(results), key=lambda each: each.row["target"] != "cuda")
    found = [pair for pair in grouped(entrants, title).items() if len(pair[1]) > 1]
    if problem:
        found.sort(key=lambda p: (p[1][0].row["target"] != "cuda", -max(e.time for e in p[1])))
    return dict(found)


def best_of(entrants: Sequence[Entrant]) -> list[Entrant]:
    """Those that no other matches in both time and error while beating it in one."""

    def beats(a: Entrant, b: Entrant) -> bool:
        if a.error == b.error:
            return a.time * _NOISE < b.time
        return a.error < b.error and a.time <= b.time * _NOISE

    sound = sorted((each for each in entrants if each.counts), key=lambda e: (e.time, e.error))
    return [each for each in sound if not any(beats(other, each) for other in sound)]


def _plot(title: str, entrants: Sequence[Entrant], unit: str, measure: str) -> Plot:
    best, series = best_of(entrants), []
    for each in entrants:
        name, is_best = each.row["variant"], any(each is other for other in best)
        label = f"{name} ({', '.join(each.faults)})" if each.faults else name + " ★" * is_best
        tip = f"{label}: {each.error:.3g} in {each.time:.3g} {unit}"
        style = "best" if is_best else "dots" if each.counts else "hollow"
        series.append(Series(label, [(each.time, height_of(each.error), tip)], style=style))
    front: list[tuple[float, Height, str]] = []
    for each in best:
        front += [(each.time, y, "") for y in (*(mark[1] for mark in front[-1:]), each.error)]
    series += [Series("★ best trade-offs", front, style="guide")] * bool(front)
    times = [each.time for each in entrants]
    x = logarithmic(f"time ({unit})", min(times), max(times))
    return line_plot(f"Accuracy against time: {title}", x, measure, series)


def against_time(results: Results) -> Section:
    unit = "ns per evaluation" if results.kind == "function" else "ms"
    measure = norm_of(results)[1]
    note = (
        "Down and left is better. A ringed variant (★) is a best trade-off: no other in its plot "
        "beats it in time or error and matches it in the other, times within 3% being equal. A "
        "hollow one cannot be best: it is off by half or more, or has faults that its figure "
        "leaves out. Errors are for the inputs as rounded to each format."
    )
    if results.kind == "function":
        note += " A GPU's time is with the whole device busy, and a CPU's is for one core."
        if any(row["max_rel"] == 1 for row in results.measured):
            note += " A result of 0 has a relative error of 1, even where it rightly underflows."
    elif len({row.get("stage") for row in results.measured}) > 1:
        note += " The error is the last stage's, and the time is that of all stages."
    plots = [_plot(title, own, unit, measure) for title, own in contests(results).items()]
    return Section("time", "Accuracy against time", note, plots, 2 if len(plots) > 4 else 4)
