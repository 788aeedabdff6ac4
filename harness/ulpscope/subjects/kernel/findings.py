"""The sentences that a table of arrays comes to."""

import math
from collections import defaultdict
from collections.abc import Iterator

from ulpscope.model.wording import Row, figure, names
from ulpscope.numbers.formats import FORMATS

_MOST_SENTENCES = 4
_DOMINATES = 4


def input_shift(rows: list[Row]) -> Iterator[str]:
    """Leads where rounding the inputs does far more than the arithmetic, or than it should."""

    def dominates(row: Row) -> bool:
        own = row["rel_l2"] if row["rel_l2"] > 0 else 0
        unit = 2.0 ** -FORMATS[row["format"]].precision if row["format"] in FORMATS else 0
        return bool(row.get("rounded")) and row["max_input_shift"] > _DOMINATES * max(own, unit)

    for row in sorted(filter(dominates, rows), key=lambda row: -row["max_input_shift"])[:1]:
        shift = row["max_input_shift"]
        size = f"{shift:.0%}" if 0.01 <= shift < 100 else f"{shift:.2g} of itself"
        yield (
            f"In {row['precision']}, inputs are rounded ({row['rounded']}). That alone moves the "
            f"exact {row['output']} by {size} in L2, which is more than the arithmetic loses "
            f"({row['rel_l2']:.2g} in {row['variant']}), and no flag fixes it."
        )


def repeatability(rows: list[Row]) -> Iterator[str]:
    def labelled(label: str) -> list[Row]:
        return [row for row in rows if row["repeatability"] == label]

    if found := labelled("likely race"):
        row, varying = found[0], max(found, key=lambda each: each["spread"])
        signs = ["in exact arithmetic the result depends on the order of threads"] * (
            "order of threads" in row["note"]
        )
        signs += [
            f"{varying['repeats']} runs spread by {varying['spread']:.2g} of the largest value"
        ] * (varying["varying"] > 0)
        yield (
            f"Likely race in {row['stage']} ({names(each['variant'] for each in found)}): "
            f"{', and '.join(signs)}. That is not rounding: look for a missing barrier or atomic."
        )
    if found := labelled("order-dependent rounding"):
        row = max(found, key=lambda each: each["spread"])
        yield (
            f"Order-dependent rounding in {names(each['variant'] for each in found)}: atomics add "
            f"in another order each time, and the result moves by up to {row['spread']:.2g} of "
            "itself. No race was found."
        )
    if len(labelled("repeats")) == len(rows):
        yield "Every variant gives the same bits in every run."


def faults(rows: list[Row]) -> Iterator[str]:
    for column, words in (
        ("undefined", "NaN in exact arithmetic too"),
        ("unwritten", "never written"),
    ):
        if found := [row for row in rows if row.get(column, 0) > 0]:
            yield (
                f"In {names(row['variant'] for row in found)}, {found[0][column]:,} element(s) of "
                f"{found[0]['output']} are {words}, and no error figure covers them. See the notes."
            )


def stages(rows: list[Row]) -> Iterator[str]:
    """Where each GPU variant parts from the CPU, and which stage adds most."""
    by_variant = defaultdict(list)
    for row in rows:
        by_variant[row["variant"]].append(row)
    pipelines = [own for own in by_variant.values() if len({row["stage"] for row in own}) > 1]
    for own in [each for each in pipelines if isinstance(each[0]["peer"], str) and each[0]["peer"]][
        :_MOST_SENTENCES
    ]:
        first, last = next((row for row in own if row["differing"] > 0), None), own[-1]
        pair = f"{own[0]['variant']} and {own[0]['peer']}"
        if first is None:
            yield f"{pair} agree at every stage."
            continue
        ending = f" After {last['stage']}, {_differences(last)}." * (last is not first)
        yield f"{pair} first part at {first['stage']}: {_differences(first)}.{ending}"
    measured = [
        row
        for own in pipelines[:1]
        for row in own
        if row["added_rel_l2"] > 0 and math.isnan(row["mismatches"])
    ]
    if measured:
        most, last = max(measured, key=lambda row: row["added_rel_l2"]), pipelines[0][-1]
        yield (
            f"In {most['variant']}, {most['stage']} adds most error ({most['added_rel_l2']:.2g} in "
            f"L2). {last['stage']} adds {last['added_rel_l2']:.2g} and inherits "
            f"{last['inherited_rel_l2']:.2g}."
        )


def _differences(row: Row) -> str:
    if not row["differing"]:
        return f"no value of {row['output']} differs"
    return (
        f"{row['differing']:,} of {row['samples']:,} values of {row['output']} differ, by at most "
        f"{row['max_difference']:.3g}"
    )


def closest(rows: list[Row]) -> Iterator[str]:
    """Among variants with the same exact answer, by the last stage's relative L2 error."""
    last = {row["variant"]: row["stage"] for row in rows}
    groups = defaultdict(list)
    for row in rows:
        if row["stage"] == last[row["variant"]] and not math.isnan(row["rel_l2"]):
            groups[row["answer"], row["output"], row["format"]].append(row)
    widest = sorted(groups.values(), key=lambda group: -max(map(_badness, group))[1])
    for group in widest[:_MOST_SENTENCES]:
        best, worst = min(group, key=_badness), max(group, key=_badness)
        winners = [row["variant"] for row in group if _badness(row) == _badness(best)]
        if len(winners) == len(group):
            yield f"For {best['output']}, {names(winners)}: {_error(best)}."
        else:
            yield (
                f"For {best['output']}, {names(winners)} {'is' if len(winners) == 1 else 'are'} "
                f"closest: {_error(best)}. Farthest is {worst['variant']}: {_error(worst)}."
            )


def _badness(row: Row) -> tuple[bool, float]:
    return row["special_mismatches"] > 0, row["rel_l2"]


def _error(row: Row) -> str:
    if row["special_mismatches"]:
        return f"{row['special_mismatches']:,} NaN or infinite values"
    if not math.isnan(row["mismatches"]):
        count = int(row["mismatches"])
        return (
            f"{count:,} of {row['samples']:,} values wrong"
            + f", by at most {row['max_abs']:g}" * (count > 0)
        )
    if row["samples"] == 1:
        return f"{row['worst_got']}, a relative error of {row['rel_l2']:.2g}"
    return f"a relative L2 error of {row['rel_l2']:.2g}, and at most {figure(row['max_ulp'])} ulp"
