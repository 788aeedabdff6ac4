"""The few sentences that a table comes to. They are made from the tables alone."""

import math
from collections.abc import Iterator

import pandas as pd

from ulpscope.model.wording import Row, brief, figure, names, records
from ulpscope.subjects.kernel import findings as array_verdict
from ulpscope.subjects.library import findings as libraries

_AXES = ("target", "precision", "calls", "params", "output", "compiler")
_MOST_SETS = 4


def verdict(summary: pd.DataFrame, points: pd.DataFrame) -> list[str]:
    measured = summary[summary.status == "ok"]
    if measured.empty:
        return ["Nothing was measured."]
    rows = records(measured)
    if "library" in measured:
        return list(libraries.VERDICTS[rows[0]["library"]](rows))
    if "rel_l2" in measured:
        return [
            *array_verdict.input_shift(rows),
            *array_verdict.faults(rows),
            *array_verdict.repeatability(rows),
            *array_verdict.stages(rows),
            *array_verdict.closest(rows),
            *_identical(measured),
            *_doubts(rows, points),
        ]
    return [
        *_input_shift(rows, points),
        *_closest(rows),
        *_identical(measured),
        *_fast_math(rows),
        *_undefined(rows),
        *_doubts(rows, points),
    ]


def _of(row: Row) -> str:
    return "" if row["output"] == "result" else f" for {row['output']}"


def _input_shift(rows: list[Row], points: pd.DataFrame) -> Iterator[str]:
    """Leads when rounding a typed input does more harm than the best variant's arithmetic."""
    formats = {(row["variant"], row["output"]): row["format"] for row in rows}
    typed = points[(points.input_shift.astype(float) > 0) & (points.typed_exact != "undecided")]
    for preferred in (typed.typed_input != "", typed.why == "listed"):
        if preferred.any():
            typed = typed[preferred]
            break
    typed = typed.assign(
        format=[formats[key] for key in zip(typed.variant, typed.output, strict=True)]
    )
    best = typed.sort_values("rel").drop_duplicates(["format", "output", "input"])
    best = best.sort_values("input_shift", ascending=False)
    # A shift within a few ulps is what rounding an input should do. It is news only if it is all
    # that parts two correctly rounded results.
    dominant = best[best.input_shift > best.rel * (4 / best.ulp).clip(lower=2).fillna(1)]
    dominant = dominant[dominant.got_bits != dominant.typed_bits]
    subtle = best[
        (best.why == "listed") & (best.ulp_rounded == 0) & (best.got_bits != best.typed_bits)
    ]
    for row in (subtle if dominant.empty else dominant).head(1).to_dict("records"):
        shift, place = row["input_shift"], row["typed_input"] or row["input"]
        size = (
            f"{shift:.0%}"
            if 0.01 <= shift < 100
            else f"{shift:.2g} of itself"
            if math.isfinite(shift)
            else "more than any ratio"
        )
        moved = (
            f"At {place}, rounding the inputs to {row['format']} alone moves the exact "
            f"answer{_of(row)} by {size}, from {float(row['typed_exact']):.15g} to "
            f"{float(row['exact']):.15g}."
        )
        if dominant.empty:
            yield (
                f"{moved} So {row['typed_bits']} and {row['got_bits']} are both correctly rounded: "
                f"the first for the inputs as typed, the second for those that {row['format']} "
                "code receives."
            )
        else:
            yield (
                f"{moved} That is more than the arithmetic loses ({figure(row['ulp'])} ulp at "
                "best), and no flag mends it."
            )


def _closest(rows: list[Row]) -> Iterator[str]:
    """Ulps of different formats do not compare, so across formats relative error ranks."""
    by_variant: dict[str, list[Row]] = {}
    for row in rows:
        by_variant.setdefault(row["variant"], []).append(row)

    def worst(variant: str, column: str) -> float:
        return max(
            (float(row[column]) for row in by_variant[variant] if not math.isnan(row[column])),
            default=0.0,
        )

    def formats(variant: str) -> str:
        return names(row["format"] for row in by_variant[variant])

    def best(variants: list[str], column: str) -> list[str]:
        keys = {
            v: (
                worst(v, "special_mismatches") > 0,
                worst(v, column),
                worst(v, "false_nonzeros") > 0,
            )
            for v in variants
        }
        return [v for v in variants if keys[v] == min(keys.values())]

    if all(math.isnan(row["max_ulp"]) for row in rows):
        return
    kinds = {
        kind: [v for v in by_variant if formats(v) == kind] for kind in map(formats, by_variant)
    }
    for kind, variants in kinds.items():
        winners = best(variants, "max_ulp")
        error = f"at most {figure(worst(winners[0], 'max_ulp'))} ulp"
        if all(
            row["misrounded"] == 0 and row["unresolved"] == 0
            for v in winners
            for row in by_variant[v]
        ):
            error += ", correctly rounded at every point"
        if len(winners) == len(variants):
            who = variants[0] + " errs" if len(variants) == 1 else "every variant errs"
            yield f"In {kind}, {who} by {error}."
        else:
            yield (
                f"In {kind}, {names(winners)} {'is' if len(winners) == 1 else 'are'} closest: "
                f"{error}."
            )
    winners = best(list(by_variant), "max_rel")
    if len(kinds) > 1 and len({formats(v) for v in winners}) == 1:
        yield (
            f"By relative error {formats(winners[0])} is closest, at "
            f"{worst(winners[0], 'max_rel'):.2g}."
        )


def _identical(measured: pd.DataFrame) -> Iterator[str]:
    prints: dict[str, str] = {}
    for row in measured.to_dict("records"):
        prints[row["variant"]] = (
            prints.get(row["variant"], "") + f"{row['format']} {row['samples']} {row['digest']}"
        )
    alike = [[v for v in prints if prints[v] == each] for each in dict.fromkeys(prints.values())]
    sets = [
        names(variants).replace(" and ", " = ").replace(", ", " = ")
        for variants in alike
        if len(variants) > 1
    ]
    if sets:
        more = f"; and {len(sets) - _MOST_SETS} more sets (see digest)" * (len(sets) > _MOST_SETS)
        yield f"Bit-identical at every point: {'; '.join(sets[:_MOST_SETS])}{more}."


def _fast_math(rows: list[Row]) -> Iterator[str]:
    """For the variant that it harms most."""
    plain = {tuple(map(row.get, _AXES)): row for row in rows if row["flags"] == "default"}
    pairs = [
        (plain.get(tuple(map(row.get, _AXES))), row) for row in rows if row["flags"] == "fast-math"
    ]
    changed = [
        (before, after) for before, after in pairs if before and before["digest"] != after["digest"]
    ]
    if not changed:
        if any(before for before, _ in pairs):
            yield "Fast math changes no result here."
        return
    before, after = max(
        changed,
        key=lambda pair: (
            pair[1]["target"] == "cuda",
            (pair[1]["max_ulp"] + 1) / (pair[0]["max_ulp"] + 1),
        ),
    )
    ratio = before["ns_per_eval"] / after["ns_per_eval"]
    buys = f"runs {ratio:.2f} times as fast" if ratio > 1.05 else "is no faster"
    yield (
        f"Fast math takes {before['variant']}{_of(before)} from {figure(before['max_ulp'])} to "
        f"{figure(after['max_ulp'])} ulp, and {buys}."
    )


def _undefined(rows: list[Row]) -> Iterator[str]:
    if found := [row for row in rows if row.get("undefined", 0) > 0]:
        most = max(found, key=lambda row: row["undefined"] / row["samples"])
        alike = (
            len(found) == len(rows)
            and len({(row["undefined"], row["samples"]) for row in found}) == 1
        )
        where = "" if alike else f"{_of(most)} in {most['variant']}"
        yield (
            f"No real answer: {most['undefined']:,} of {most['samples']:,} points are NaN in exact "
            f"arithmetic{where}, and no error figure covers them."
        )


def _doubts(rows: list[Row], points: pd.DataFrame) -> Iterator[str]:
    def having(column: str) -> list[Row]:
        return [row for row in rows if row[column] > 0]

    def example(row: Row, outcome: str) -> str:
        own = points[
            (points.variant == row["variant"])
            & (points.output == row["output"])
            & (points.outcome == outcome)
        ]
        return "".join(
            f": {each.got} for an exact {brief(str(each.exact), 9)} at {each.input}"
            for each in own.head(1).itertuples()
        )

    if found := having("special_mismatches"):
        yield (
            "NaN or infinity on one side only, which max_ulp leaves out, in "
            f"{names(r['variant'] for r in found)}{example(found[0], 'special_mismatch')}."
        )
    if found := having("false_nonzeros"):
        yield (
            "Not zero where the exact answer is, in "
            f"{names(r['variant'] for r in found)}{example(found[0], 'false_nonzero')}."
        )
    if found := having("unresolved"):
        most = max(found, key=lambda row: row["unresolved"])
        yield (
            f"Unresolved: up to {most['unresolved']:,} of {most['samples']:,} points have no "
            f"score, in {names(r['variant'] for r in found)}, so the maxima there may be too low. "
            + (
                "See the notes."
                if "rel_l2" in most
                else "They have no exact value, or were beyond judge_budget."
            )
        )
    if found := having("disagreements"):
        yield (
            "The screen and mpmath disagree at some points of "
            f"{names(r['variant'] for r in found)} (see points.csv). The maxima are mpmath's, but "
            "may be too low, and the counts are in doubt."
        )
    meanings = {row["reference"].partition(" (meaning")[2] for row in rows} - {""}
    if meanings:
        yield (
            "These forms do not compute the same function: their exact values differ. Each is "
            "judged against its own; see the reference column."
        )
    hopeless = [
        row["samples"] > 100 and row["misrounded"] > 0.9 * row["samples"] and row["mean_ulp"] > 1000
        for row in rows
    ]
    if all(hopeless) and all("derived" in row["reference"] and "rel_l2" not in row for row in rows):
        yield (
            "Nearly every result is far from the exact one. If the source relies on rounding on "
            "purpose, give a reference."
        )
