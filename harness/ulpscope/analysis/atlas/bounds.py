"""Whether a documented bound held, region by region."""

import math
from collections.abc import Sequence

from ulpscope.measure.run import Inspected
from ulpscope.measure.tables import Channel
from ulpscope.model.wording import Row
from ulpscope.numbers.formats import Format, Real
from ulpscope.numbers.functions.bounds import Bound
from ulpscope.numbers.measures import ABS, MEASURES, to_real

BOUND_COLUMNS = [
    "bound",
    "bound_measure",
    "bound_domain",
    "bound_measured",
    "bound_held",
    "bound_broken_at",
]

# From best to worst:
#   specials  every finite result kept to it, but some were NaN or infinite on one side only
#   flushed   the worst point of each region that broke it has a subnormal input or answer
_STANDINGS = ("yes", "specials", "flushed", "unsure", "no")


def _is_subnormal(channel: Channel, found: Inspected) -> bool:
    axes, exact = channel.measurement.layout.space.axes, found.judged.exact[channel.output]
    values: list[tuple[Format, Real]] = [
        *(
            (axis.format, axis.format.value(bits))
            for axis, bits in zip(axes, found.point.bits, strict=True)
        ),
        (channel.described.format, to_real(exact)),
    ]
    return any(
        not fmt.is_integer and x != 0 and -(2.0**fmt.emin) <= x <= 2.0**fmt.emin
        for fmt, x in values
    )


def _check(channel: Channel, bound: Bound) -> tuple[float, str, str]:
    """The largest error in the bound's domain, how it stands, and an input that broke it."""
    layout, tally = channel.measurement.layout, channel.measurement.tally
    span, largest = layout.ranges[bound.domain.on], 0.0
    standing, example = "yes", (0.0, "")
    for n, region in enumerate(layout.regions()):
        ends = [span.value(each) for each in region.get(bound.domain.on, (span.first, span.last))]
        value = next((end for end in ends if not math.isnan(end)), math.inf)
        if not bound.domain.holds(value):
            continue
        row = tally.rows[n, channel.number]
        error = float(row["worst"][bound.measure])
        largest = max(largest, error)
        breaking = [channel.point(row["worst_at"][bound.measure])] * (error > bound.at(value))
        breaking += [channel.point(row["nonzero_at"])] * (bound.measure != ABS)
        states = [
            ("unsure" if tally.unresolved[n] else "specials" if row["specials"] else "yes", "")
        ]
        states += [
            ("flushed" if _is_subnormal(channel, each) else "no", channel.input_text(each))
            for each in breaking
            if each
        ]
        for state, place in states:
            if (_STANDINGS.index(state), error) > (_STANDINGS.index(standing), example[0]):
                standing, example = state, (error, place)
    return largest, standing, example[1]


def bound_columns(channel: Channel, bounds: Sequence[Bound]) -> Row:
    """Several bounds, each with its domain, stand in one cell with semicolons between them."""
    if not bounds:
        return {"bound_held": "no bound"}
    checks = [_check(channel, bound) for bound in bounds]
    _, standing, example = max(checks, key=lambda check: _STANDINGS.index(check[1]))
    return {
        "bound": "; ".join(map(str, bounds)),
        "bound_measure": "; ".join(MEASURES[each.measure] for each in bounds),
        "bound_domain": "; ".join(each.domain.text for each in bounds),
        "bound_measured": "; ".join(f"{largest:.4g}" for largest, _, _ in checks),
        "bound_held": standing,
        "bound_broken_at": example,
    }
