"""Accuracy against time, among the variants that solve one problem on one target."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ulpscope.analysis.stored import Stored
from ulpscope.model.rows import Summary
from ulpscope.model.wording import grouped, joined, params_of, spelled
from ulpscope.report.pages.plots import Height, Plot, Series, height_of, line_plot
from ulpscope.report.pages.rows import gpu_first, output_name, problem_params
from ulpscope.report.pages.scales import logarithmic
from ulpscope.report.pages.sections import Section

# Times within this factor count as equal, or chance would choose among equal programs.
_NOISE = 1.03


@dataclass(frozen=True)
class Entrant:
    """`time` is in ns for a function's evaluation, and in ms for a kernel or a library call."""

    row: Summary
    time: float
    error: float
    faults: Sequence[str]

    @property
    def counts(self) -> bool:
        """An answer with no correct bit is no trade-off, however fast."""
        return not self.faults and self.error < 0.5


def _entrants(results: Stored) -> Iterator[Entrant]:
    """A pipeline enters with its last stage's error and the time of all its stages."""
    column = results.kind.norm[0]
    for rows in grouped(results.measured, lambda row: row.variant).values():
        stages = {row.stage: row.seconds for row in rows}
        for row in rows:
            time = 1000 * sum(stages.values()) if row.is_array else row.ns_per_eval
            if row.stage == rows[-1].stage and 0 < time < math.inf:
                yield Entrant(row, time, row.value(column), row.left_out(column))


def contests(results: Stored) -> dict[str, list[Entrant]]:
    """The groups that compete, by title. The GPU's come first, and then the longest problems."""
    problem = problem_params(results)

    def title(entrant: Entrant) -> str:
        row = entrant.row
        given = spelled(
            {name: value for name, value in params_of(row.params).items() if name in problem}
        )
        meaning = f"meaning {row.meaning}" if row.meaning else ""
        return joined(row.target, output_name(results, row), given, meaning)

    entrants = sorted(_entrants(results), key=lambda each: gpu_first(each.row))
    found = [pair for pair in grouped(entrants, title).items() if len(pair[1]) > 1]
    if problem:
        found.sort(key=lambda p: (gpu_first(p[1][0].row), -max(e.time for e in p[1])))
    return dict(found)


def best_of(entrants: Sequence[Entrant]) -> list[Entrant]:
    """The entrants that no other matches in both time and error while beating it in one."""

    def beats(a: Entrant, b: Entrant) -> bool:
        if a.error == b.error:
            return a.time * _NOISE < b.time
        return a.error < b.error and a.time <= b.time * _NOISE

    sound = sorted((each for each in entrants if each.counts), key=lambda e: (e.time, e.error))
    return [each for each in sound if not any(beats(other, each) for other in sound)]


def _plot(title: str, entrants: Sequence[Entrant], unit: str, measure: str) -> Plot:
    best = best_of(entrants)
    series = []
    for each in entrants:
        label = each.row.variant
        if each.faults:
            label += f" ({', '.join(each.faults)})"
        style = "dots" if each.counts else "hollow"
        if any(each is other for other in best):
            label += " ★"
            style = "best"
        tip = f"{label}: {each.error:.3g} in {each.time:.3g} {unit}"
        series.append(Series(label, [(each.time, height_of(each.error), tip)], style=style))
    front: list[tuple[float, Height, str]] = []
    for each in best:
        front += [(each.time, y, "") for y in (*(mark[1] for mark in front[-1:]), each.error)]
    if front:
        series.append(Series("★ best trade-offs", front, style="guide"))
    times = [each.time for each in entrants]
    x = logarithmic(f"time ({unit})", min(times), max(times))
    return line_plot(f"Accuracy against time: {title}", x, measure, series)


def against_time(results: Stored) -> Section:
    unit = "ms" if results.is_array else "ns per evaluation"
    measure = results.kind.norm[1]
    note = (
        "Down and left is better. A ringed variant (★) is a best trade-off: no other in its plot "
        "beats it in time or error and matches it in the other, times within 3% being equal. A "
        "hollow one cannot be best: it is off by half or more, or has faults that its figure "
        "leaves out. Errors are for the inputs as rounded to each format."
    )
    if not results.is_array:
        note += " A GPU's time is with the whole device busy, and a CPU's is for one core."
        if any(row.max_rel == 1 for row in results.measured):
            note += " A result of 0 has a relative error of 1, even where it rightly underflows."
    elif len({row.stage for row in results.measured}) > 1:
        note += " The error is the last stage's, and the time is that of all stages."
    plots = [_plot(title, own, unit, measure) for title, own in contests(results).items()]
    return Section("time", "Accuracy against time", note, plots, 2 if len(plots) > 4 else 4)
