"""Error and time against a numeric param: a size, or a condition number."""

import math
from collections.abc import Iterator, Sequence

from ulpscope.model.wording import Row
from ulpscope.report.pages.plots import MOST_SERIES, Height, Plot, Series, height_of, line_plot
from ulpscope.report.pages.results import Results, channel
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

_SIZES = ("n", "size", "length", "count", "rows", "columns")
_EXPECTED = {"fft": "roundoff x sqrt(log2 N)", "solve": "expected of a stable method"}


def _size(text: str) -> float:
    """480x640 is the product."""
    try:
        return math.prod(map(float, text.split("x")))
    except ValueError:
        return math.nan


def _swept(results: Results, problem: Sequence[str]) -> Iterator[str]:
    for name in problem:
        values = {_size(params(row)[name]) for row in results.measured if name in params(row)}
        is_size = name.lower() in _SIZES or name == "condition"
        if all(0 < each < math.inf for each in values) and len(values) >= (2 if is_size else 3):
            yield name


def _plots(results: Results, name: str, problem: Sequence[str], timed: bool) -> Iterator[Plot]:
    column, measure = ("seconds", "time (ms)") if timed else norm_of(results)
    is_condition = name == "condition" and results.library == "solve"
    label = f"{name} (elements)" if name.lower() in ("n", "size", "length") else name
    if results.library == "gemm":
        label = "size (a side, or the product of three)"

    def x_of(row: Row) -> float:
        return float(row["condition"]) if is_condition else _size(params(row).get(name, ""))

    def mark(row: Row) -> tuple[float, Height, str]:
        value = row[column] * (1000 if timed else 1)
        wrong = [] if timed else faults(row, normwise=True)
        height = wrong[0] if wrong else height_of(value)
        return x_of(row), height, f"{row['variant']}: {joined(f'{value:.3g}', *wrong)}"

    def facet(row: Row) -> tuple[str, ...]:
        others = {k: v for k, v in params(row).items() if k in problem and k != name}
        return *channel(row)[1:], row["format"], spelled(others)

    def curve(row: Row) -> str:
        methods = [v for k, v in params(row).items() if k not in problem and k in varying]
        axes = [row[axis] for axis in ("precision", "flags", "calls") if axis in differing]
        primes = ", a prime factor above 7" * bool(row.get("faster_size"))
        return " ".join([row["target"], *axes, *methods]) + primes

    rows = sorted((row for row in results.measured if 0 < x_of(row) < math.inf), key=x_of)
    order = list(dict.fromkeys(map(facet, results.measured)))
    for key, own in sorted(grouped(rows, facet).items(), key=lambda pair: order.index(pair[0])):
        varying = {k for row in own for k, v in params(row).items() if v != params(own[0]).get(k)}
        differing = {a for a in ("precision", "flags", "calls") if len({r[a] for r in own}) > 1}
        crowded = len(set(map(curve, own))) > MOST_SERIES
        parts = grouped(own, lambda row: row["target"]) if crowded else {"": own}
        for target, part in sorted(parts.items(), key=lambda pair: pair[0] != "cuda"):
            series = [
                Series(words, list(map(mark, each))) for words, each in grouped(part, curve).items()
            ]
            if results.library in _EXPECTED and not timed:
                guide = {
                    x_of(r): r["expected_error"] for r in part if 0 < r["expected_error"] < math.inf
                }
                marks = [(x, y, "") for x, y in guide.items()]
                series.append(Series(_EXPECTED[results.library], marks, style="guide"))
            title = joined(target, output_name(results, part[0]), *key[2:])
            x = logarithmic(
                "condition number" if is_condition else label, x_of(rows[0]), x_of(rows[-1])
            )
            yield line_plot(f"{'Time' if timed else 'Error'}: {title}", x, measure, series)


def sweeps(results: Results) -> Iterator[Section]:
    problem = problem_params(results)
    for n, name in enumerate(_swept(results, problem)):
        words = "size" if name.lower() in ("n", "size") else name
        note = "Each mark is one variant. Lines only join the marks."
        if name == "condition" and results.library == "solve":
            words = "condition number"
            note += (
                " The condition number is that of the matrix as rounded to the format; a variant "
                "whose matrix became singular is in the table only."
            )
        suffix = f"-{n + 1}" * (n > 0)
        plots = list(_plots(results, name, problem, timed=False))
        yield Section(f"sweep{suffix}", f"Error against {words}", note, plots, shown=6)
        if results.library in ("fft", "gemm"):
            plots = list(_plots(results, name, problem, timed=True))
            yield Section(f"sweep-time{suffix}", f"Time against {words}", "", plots, shown=2)
