"""Tells apart forms of one experiment whose exact values differ."""

from collections import defaultdict
from collections.abc import Sequence
from string import ascii_uppercase

from ulpscope.numbers.measures import relative_change
from ulpscope.subjects.function.measurement import Measurement

# Far above the judge's own error, and far below a double's.
_SAME = 2.0**-70


def _same(one: Measurement, other: Measurement) -> bool:
    """Whether they have the same exact answers at the points that both gave to the judge."""
    known = {
        each.point.bits: each.judged.exact for each in one.points.values() if each.judged.is_decided
    }
    shared = (
        each
        for each in other.points.values()
        if each.judged.is_decided and each.point.bits in known
    )
    pairs = (
        pair
        for each in shared
        for pair in zip(known[each.point.bits], each.judged.exact, strict=False)
    )
    return all(relative_change(*pair) <= _SAME for pair in pairs)


def meaning_labels(measurements: Sequence[Measurement]) -> dict[str, str]:
    """A letter for each variant's meaning. There are none where all forms mean the same."""
    families: dict[object, list[list[Measurement]]] = defaultdict(list)
    for each in measurements:
        family = families[tuple(axis.format for axis in each.layout.space.axes)]
        home = next((alike for alike in family if _same(alike[0], each)), None)
        if home is None:
            family.append([each])
        else:
            home.append(each)
    return {
        planned.variant.name: f"{ascii_uppercase[n % 26]}{n // 26 or ''}"
        for family in families.values()
        if len(family) > 1
        for n, alike in enumerate(family)
        for each in alike
        for planned in each.variants
    }
