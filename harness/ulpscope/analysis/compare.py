"""What changed between two sets of results, row by row."""

import math
import re
from collections.abc import Iterator, Sequence

from ulpscope.analysis.rows import ChangeRow
from ulpscope.analysis.stored import Stored
from ulpscope.errors import BadInput
from ulpscope.model.findings import Finding, Severity, note
from ulpscope.model.rows import FAILED, Summary, joined_notes
from ulpscope.model.wording import params_of
from ulpscope.targets.registry import USER

CHANGED = "changed"
WORSE, BETTER, SAME, NOT_COMPARED = "worse", "better", "same", "not compared"
# A function, a variant, a stage and an output.
Key = tuple[str, str, str, str]

# Below half an ulp every result is the correctly rounded one, whichever point came nearest.
_HARMLESS_ULPS = 0.5
# A search that is timed reaches another point each time, within this share of the worst.
_SEARCH_SPREAD = 0.05
_DECIDE_INPUTS = ("seed", "samples", "inputs", "points", "steps", "swap")


def _is_searched(old: Summary, new: Summary) -> bool:
    return "searched" in (old.coverage, new.coverage)


def _measure(old: Summary, new: Summary) -> str:
    if new.is_array and not math.isnan(old.rel_l2):
        return "rel_l2"
    return "max_ulp" if old.format == new.format else "max_rel"


def _slack(old: Summary, new: Summary, error: float, tolerance: float) -> float:
    """How far the error may move and mean nothing."""
    share = max(tolerance, _SEARCH_SPREAD if _is_searched(old, new) else 1e-9)
    # One run of atomics lands anywhere in their spread, of which a few repeats show a part.
    return share * abs(error) + 2 * max(old.rounding_spread, new.rounding_spread)


def _fault_changes(old: Summary, new: Summary) -> Iterator[tuple[bool, str]]:
    """For each fault that came, went or changed its count: whether that is worse, and in words."""
    counted = [column.name for column in new.columns() if column.fault]
    for name in counted:
        before = getattr(old, name, math.nan)
        after = new.value(name)
        if before < after or after < before:
            yield after > before, f"{name} from {before:,.0f} to {after:,.0f}"
    known = {*counted, *(each.kind for each in old.faults())}
    for each in new.faults():
        if each.label and each.severity is Severity.FAULT and each.kind not in known:
            yield True, f"a {each.label} is new"


def _set_accuracy(change: ChangeRow, old: Summary, new: Summary, tolerance: float) -> None:
    change.measure = _measure(old, new)
    change.old = before = old.value(change.measure)
    change.new = after = new.value(change.measure)
    faults = list(_fault_changes(old, new))
    change.note = joined_notes(*(words for _, words in faults))
    floor = _HARMLESS_ULPS if change.measure == "max_ulp" else 0
    slack = _slack(old, new, before, tolerance)
    if any(is_worse for is_worse, _ in faults) or after > max(before + slack, floor):
        change.accuracy = WORSE
    elif faults or before > max(after + slack, floor) or before == math.inf > after:
        change.accuracy = BETTER
    elif math.isnan(before) == math.isnan(after):
        change.accuracy = SAME


def _instructions(result: Stored, row: Summary) -> list[str]:
    """The row's PTX, without comments, directives and the numbers of registers and labels."""
    lines = result.text(row.ptx).split("\n")
    code = (re.sub(r"//.*|(?<=%)([a-z]+)\d+|\$L__\w+", r"\1", each).split() for each in lines)
    return [" ".join(words) for words in code if words and not words[0].startswith(".")]


def _change(
    pair: tuple[Stored, Stored],
    key: Key,
    old: Summary | None,
    new: Summary | None,
    tolerance: float,
) -> ChangeRow:
    change = ChangeRow(experiment=pair[1].name, accuracy=NOT_COMPARED)
    change.function, change.variant, change.stage, change.output = key
    if old is None or new is None:
        change.note = "only in NEW" if old is None else "only in OLD"
        if any(row.unasked and _key(row) == key for each in pair for row in each.rows):
            change.note = f"not asked for in {'OLD' if old is None else 'NEW'}"
        return change
    listings = [_instructions(result, row) for result, row in zip(pair, (old, new), strict=True)]
    if all(listings):
        change.ptx = SAME if listings[0] == listings[1] else CHANGED
    if not new.is_ok:
        change.note = f"{new.status} in NEW: {new.note}"
        if old.is_ok and new.status == FAILED:
            change.accuracy = WORSE
        return change
    if not old.is_ok:
        change.note = f"{old.status} in OLD: {old.note}"
        return change
    _set_accuracy(change, old, new, tolerance)
    # The digest covers what a search found, and so tells nothing where that differs by chance.
    if old.digest == new.digest:
        change.bits = SAME
    elif not _is_searched(old, new):
        change.bits = CHANGED
    time = "seconds" if old.seconds > 0 else "ns_per_eval"
    change.time_ratio = round(new.value(time) / (old.value(time) or math.nan), 3)
    change.worst_input = new.worst_input
    return change


def _key(row: Summary) -> Key:
    variant = row.variant
    if row.target == USER.name:
        # The precision of a user's answer is told from its values, and may change with them.
        variant = "-".join([USER.name, *params_of(row.params).values()])
    return row.function, variant, row.stage, row.output


def _counterpart(rows: dict[Key, Summary], key: Key) -> Summary | None:
    """The row with this key. A variant that did not run may not know its stages and outputs."""
    absent = (row for own, row in rows.items() if own[:2] == key[:2] and not row.is_ok)
    return rows.get(key) or next(absent, None)


def paired(old: Sequence[Stored], new: Sequence[Stored]) -> list[tuple[Stored, Stored]]:
    """The results with the same name. Two single experiments are taken to be the same one."""
    old, new = ([each for each in side if each.rows] for side in (old, new))
    pairs = [(a, b) for a in old for b in new if a.name == b.name or len(old) == len(new) == 1]
    if not pairs:
        names = [", ".join(each.name for each in side) or "no summary" for side in (old, new)]
        raise BadInput(f"no experiment is in both: OLD has {names[0]}, and NEW has {names[1]}")
    return pairs


def changes(pairs: Sequence[tuple[Stored, Stored]], tolerance: float) -> Iterator[ChangeRow]:
    for pair in pairs:
        old, new = ({_key(row): row for row in each.rows if not row.unasked} for each in pair)
        measured = {key[:2] for side in (old, new) for key, row in side.items() if row.is_ok}
        for key, row in (old | new).items():
            if row.is_ok or key[:2] not in measured or (key in old and key in new):
                yield _change(pair, key, _counterpart(old, key), _counterpart(new, key), tolerance)


def surroundings(old: Stored, new: Stored) -> Iterator[Finding]:
    """What else differs, and so may be the cause."""

    def facts(result: Stored) -> dict[str, object]:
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

    before = facts(old)
    after = facts(new)
    for name in before | after:
        if before.get(name) != after.get(name):
            yield note(
                "other-surroundings",
                "The {name} changed from {before} to {after}.",
                name=name,
                before=before.get(name) or "none",
                after=after.get(name) or "none",
            )
    if other := [
        key for key in _DECIDE_INPUTS if old.experiment.get(key) != new.experiment.get(key)
    ]:
        yield note(
            "other-inputs",
            "{name} has other {keys}, so its errors and bits may differ for that reason alone.",
            name=new.name,
            keys=" and ".join(other),
        )
