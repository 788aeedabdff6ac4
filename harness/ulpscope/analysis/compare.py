"""What changed between two sets of results, row by row."""

import math
import re
from collections.abc import Iterator, Sequence

import pandas as pd

from ulpscope.errors import BadInput
from ulpscope.model.wording import Row, records
from ulpscope.report.result import Result

WORSE, BETTER, SAME, NOT_COMPARED = "worse", "better", "same", "not compared"
_KEYS = ("function", "variant", "stage", "output")
COLUMNS = [
    "experiment", *_KEYS, *"accuracy measure old new bits time_ratio ptx note worst_input".split()
]  # fmt: skip

_COUNTS = (
    "special_mismatches",
    "false_nonzeros",
    "unresolved",
    "disagreements",
    "unwritten",
    "undefined",
    "mismatches",
)
# Below half an ulp every result is the correctly rounded one, whichever point came nearest.
_HARMLESS_ULPS = 0.5
# A search that is timed reaches another point each time, within this share of the worst.
_SEARCH_SPREAD = 0.05
_DECIDE_INPUTS = ("seed", "samples", "inputs", "points")


def _number(row: Row, column: str) -> float:
    return float(row.get(column, math.nan))


def _slack(old: Row, new: Row, measure: str, tolerance: float) -> float:
    """How far the error may move and mean nothing."""
    share = max(
        tolerance, _SEARCH_SPREAD * ("searched" in (old.get("coverage"), new.get("coverage"))), 1e-9
    )
    # One run of atomics lands anywhere in their spread, of which a few repeats show a part.
    spreads = [
        _number(row, "spread")
        for row in (old, new)
        if row.get("repeatability") == "order-dependent rounding"
    ]
    return share * abs(_number(old, measure)) + 2 * max(spreads, default=0)


def _accuracy(old: Row, new: Row, tolerance: float) -> Row:
    measure = "max_ulp" if math.isnan(_number(old, "rel_l2")) or "rel_l2" not in new else "rel_l2"
    if old["format"] != new["format"] and measure == "max_ulp":
        measure = "max_rel"
    before, after = _number(old, measure), _number(new, measure)
    found = {"measure": measure, "old": before, "new": after}
    counts = [(name, _number(old, name), _number(new, name)) for name in _COUNTS]
    remarks = [f"{name} from {a:,.0f} to {b:,.0f}" for name, a, b in counts if a < b or b < a]
    raced = new.get("repeatability") == "likely race" != old.get("repeatability")
    floor, slack = _HARMLESS_ULPS * (measure == "max_ulp"), _slack(old, new, measure, tolerance)
    if raced or any(b > a for _, a, b in counts) or after > max(before + slack, floor):
        found["accuracy"] = WORSE
    elif remarks or before > max(after + slack, floor) or before == math.inf > after:
        found["accuracy"] = BETTER
    else:
        found["accuracy"] = SAME if math.isnan(before) == math.isnan(after) else NOT_COMPARED
    return found | {"note": "; ".join(remarks + ["a likely race is new"] * raced)}


def _instructions(result: Result, row: Row) -> list[str]:
    """Without comments, directives and the numbers of registers and labels."""
    text = result.files.get(row.get("ptx") or "", "")
    lines = (text if isinstance(text, str) else text.decode()).split("\n")
    code = (re.sub(r"//.*|(?<=%)([a-z]+)\d+|\$L__\w+", r"\1", each).split() for each in lines)
    return [" ".join(words) for words in code if words and not words[0].startswith(".")]


def _row(pair: tuple[Result, Result], old: Row | None, new: Row | None, tolerance: float) -> Row:
    if old is None or new is None:
        return {"accuracy": NOT_COMPARED, "note": f"only in {'NEW' if old is None else 'OLD'}"}
    listings = [_instructions(result, row) for result, row in zip(pair, (old, new), strict=True)]
    ptx = "" if not all(listings) else SAME if listings[0] == listings[1] else "changed"
    if {old["status"], new["status"]} != {"ok"}:
        side, row = ("NEW", new) if new["status"] != "ok" else ("OLD", old)
        broke = (old["status"], new["status"]) == ("ok", "failed")
        return {
            "accuracy": WORSE if broke else NOT_COMPARED,
            "ptx": ptx,
            "note": f"{row['status']} in {side}: {row['note']}",
        }
    time = "seconds" if _number(old, "seconds") > 0 else "ns_per_eval"
    # The digest covers what a search found, and so tells nothing where that differs by chance.
    known = old["digest"] == new["digest"] or "searched" not in (
        old.get("coverage"),
        new.get("coverage"),
    )
    return _accuracy(old, new, tolerance) | {
        "bits": "" if not known else SAME if old["digest"] == new["digest"] else "changed",
        "time_ratio": round(_number(new, time) / (_number(old, time) or math.nan), 3),
        "ptx": ptx,
        "worst_input": new["worst_input"],
    }


def _keyed(result: Result) -> dict[tuple[str, ...], Row]:
    def key(row: Row) -> tuple[str, ...]:
        if row.get("target") == "user":
            # The precision of a user's answer is told from its values, and may change with them.
            row = row | {"variant": f"user-{row['params'].partition('=')[2]}"}
        return tuple(row[name] if isinstance(row.get(name), str) else "" for name in _KEYS)

    return {key(row): row for row in records(result.summary)}


def _counterpart(rows: dict[tuple[str, ...], Row], key: tuple[str, ...]) -> Row | None:
    """A variant that did not run may not know its stages and outputs."""
    absent = (row for own, row in rows.items() if own[:2] == key[:2] and row["status"] != "ok")
    return rows.get(key) or next(absent, None)


def paired(old: Sequence[Result], new: Sequence[Result]) -> list[tuple[Result, Result]]:
    """By name; two single experiments are taken to be the same one."""
    old, new = ([each for each in side if len(each.summary)] for side in (old, new))
    pairs = [(a, b) for a in old for b in new if a.name == b.name or len(old) == len(new) == 1]
    if not pairs:
        names = [", ".join(each.name for each in side) or "no summary" for side in (old, new)]
        raise BadInput(f"no experiment is in both: OLD has {names[0]}, and NEW has {names[1]}")
    return pairs


def changes(pairs: Sequence[tuple[Result, Result]], tolerance: float) -> pd.DataFrame:
    rows = []
    for pair in pairs:
        old, new = map(_keyed, pair)
        measured = {
            key[:2] for side in (old, new) for key, row in side.items() if row["status"] == "ok"
        }
        for key, row in (old | new).items():
            if row["status"] == "ok" or key[:2] not in measured or (key in old and key in new):
                found = _row(pair, _counterpart(old, key), _counterpart(new, key), tolerance)
                rows.append(
                    {"experiment": pair[1].name, **dict(zip(_KEYS, key, strict=True)), **found}
                )
    blank = dict.fromkeys(("measure", "bits", "ptx", "note", "worst_input"), "")
    return pd.DataFrame([blank | row for row in rows], columns=COLUMNS)


def surroundings(old: Result, new: Result) -> Iterator[str]:
    """What else differs, and so may be the cause."""

    def facts(result: Result) -> dict[str, object]:
        gpu, cpu = (result.about.get(name) or {} for name in ("gpu", "cpu"))
        return {
            "GPU": gpu.get("name"),
            "driver": gpu.get("driver_cuda"),
            "architecture": result.about.get("arch"),
            "processor": cpu.get("name"),
            "C library": cpu.get("libc"),
            **result.about.get("compilers", {}),
            "ulpscope": result.about["ulpscope"],
        }

    before, after = facts(old), facts(new)
    for name in (name for name in before | after if before.get(name) != after.get(name)):
        yield (
            f"The {name} changed from {before.get(name) or 'none'} to {after.get(name) or 'none'}."
        )
    first, second = (each.about.get("experiment", {}) for each in (old, new))
    if other := [key for key in _DECIDE_INPUTS if first.get(key) != second.get(key)]:
        yield (
            f"{new.name} has other {' and '.join(other)}, so its errors and bits may differ for "
            "that reason alone."
        )
