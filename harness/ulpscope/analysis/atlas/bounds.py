"""Whether a documented bound held, region by region."""

import math
from collections.abc import Callable

from ulpscope.analysis.atlas.kind import NO_BOUND, AtlasRow
from ulpscope.measure.run import Measured
from ulpscope.numbers.formats import Format, Real
from ulpscope.numbers.functions.bounds import Bound
from ulpscope.numbers.measures import ABS, MEASURES, to_real
from ulpscope.subjects.function.measurement import Inspected
from ulpscope.subjects.function.output import FunctionOutput

# From best to worst:
#   specials  every finite result kept to it, but some were NaN or infinite on one side only
#   flushed   the worst point of each region that broke it has a subnormal input or answer
_STANDINGS = ("yes", "specials", "flushed", "unsure", "no")


def _is_subnormal(output: FunctionOutput, found: Inspected) -> bool:
    axes = output.measurement.layout.space.axes
    exact = found.judged.exact[output.output]
    values: list[tuple[Format, Real]] = [
        *(
            (axis.format, axis.format.value(bits))
            for axis, bits in zip(axes, found.point.bits, strict=True)
        ),
        (output.format, to_real(exact)),
    ]
    return any(
        not fmt.is_integer and x != 0 and -(2.0**fmt.emin) <= x <= 2.0**fmt.emin
        for fmt, x in values
    )


def _check(output: FunctionOutput, bound: Bound) -> tuple[float, str, str]:
    """The largest error in the bound's domain, how it stands, and an input that broke it."""
    layout = output.measurement.layout
    tally = output.measurement.tally
    span = layout.ranges[bound.domain.on]
    largest = 0.0
    standing = "yes"
    example = (0.0, "")
    for n, region in enumerate(layout.regions()):
        ends = [span.value(each) for each in region.get(bound.domain.on, (span.first, span.last))]
        value = next((end for end in ends if not math.isnan(end)), math.inf)
        if not bound.domain.holds(value):
            continue
        row = tally.rows[n, output.channel]
        error = float(row["worst"][bound.measure])
        largest = max(largest, error)
        breaking = [output.point(row["worst_at"][bound.measure])] if error > bound.at(value) else []
        if bound.measure != ABS:
            breaking.append(output.point(row["nonzero_at"]))
        if tally.unresolved[n]:
            states = [("unsure", "")]
        else:
            states = [("specials" if row["specials"] else "yes", "")]
        states += [
            ("flushed" if _is_subnormal(output, each) else "no", output.input_text(each))
            for each in breaking
            if each
        ]
        for state, place in states:
            if (_STANDINGS.index(state), error) > (_STANDINGS.index(standing), example[0]):
                standing = state
                example = (error, place)
    return largest, standing, example[1]


def set_bounds(
    row: AtlasRow, output: Measured, bounds_of: Callable[[str, int], list[Bound]]
) -> None:
    """Several bounds, each with its domain, stand in one cell with semicolons between them."""
    assert isinstance(output, FunctionOutput)
    row.sweep_seconds = round(output.measurement.tally.seconds, 3)
    bounds = bounds_of(row.flags, output.output)
    if not bounds:
        row.bound_held = NO_BOUND
        return
    checks = [_check(output, bound) for bound in bounds]
    _, row.bound_held, row.bound_broken_at = max(checks, key=lambda e: _STANDINGS.index(e[1]))
    row.bound = "; ".join(map(str, bounds))
    row.bound_measure = "; ".join(MEASURES[each.measure] for each in bounds)
    row.bound_domain = "; ".join(each.domain.text for each in bounds)
    row.bound_measured = "; ".join(f"{largest:.4g}" for largest, _, _ in checks)
