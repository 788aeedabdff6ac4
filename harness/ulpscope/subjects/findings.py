"""The findings that functions and kernels have in common."""

from collections.abc import Iterator, Sequence

from ulpscope.model.findings import Finding, fault, note
from ulpscope.model.rows import PointRow, Summary
from ulpscope.model.wording import brief, grouped, names

_MOST_SETS = 4


def identical(rows: Sequence[Summary]) -> Iterator[Finding]:
    by_variant = grouped(rows, lambda row: row.variant)

    def bits(variant: str) -> tuple[object, ...]:
        return tuple((row.format, row.samples, row.digest) for row in by_variant[variant])

    sets = [variants for variants in grouped(by_variant, bits).values() if len(variants) > 1]
    if not sets:
        return
    listed = [names(variants, " = ", " = ") for variants in sets[:_MOST_SETS]]
    if len(sets) > _MOST_SETS:
        listed.append(f"and {len(sets) - _MOST_SETS} more sets (see digest)")
    yield note("identical", "Bit-identical at every point: {sets}.", sets="; ".join(listed))


def _example(row: Summary, points: Sequence[PointRow], outcome: str) -> str:
    for point in points:
        if point.channel == row.channel and point.outcome == outcome:
            return f": {point.got} for an exact {brief(point.exact, 9)} at {point.input}"
    return ""


def unscored(rows: Sequence[Summary], points: Sequence[PointRow], advice: str) -> Iterator[Finding]:
    """The results that the error figures leave out. `advice` follows a count of unresolved ones."""
    if found := [row for row in rows if row.special_mismatches > 0]:
        yield fault(
            "special_mismatches",
            "NaN or infinity on one side only, which max_ulp leaves out, in {variants:names}"
            "{example}.",
            variants=[row.variant for row in found],
            example=_example(found[0], points, "special_mismatch"),
        )
    if found := [row for row in rows if row.false_nonzeros > 0]:
        yield fault(
            "false_nonzeros",
            "Not zero where the exact answer is, in {variants:names}{example}.",
            variants=[row.variant for row in found],
            example=_example(found[0], points, "false_nonzero"),
        )
    if found := [row for row in rows if row.unresolved > 0]:
        yield fault(
            "unresolved",
            "Unresolved: up to {most.unresolved:,} of {most.samples:,} points have no score, in "
            "{variants:names}, so the maxima there may be too low. {advice}",
            most=max(found, key=lambda row: row.unresolved),
            variants=[row.variant for row in found],
            advice=advice,
        )
    if found := [row for row in rows if row.disagreements > 0]:
        yield fault(
            "disagreements",
            "The screen and mpmath disagree at some points of {variants:names} (see points.csv). "
            "The maxima are mpmath's, but may be too low, and the counts are in doubt.",
            variants=[row.variant for row in found],
        )
