"""Which rows may be compared with each other, and which cannot be taken at their figure."""

import re
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from ulpscope.model.wording import Row
from ulpscope.report.pages.results import Results, channel

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")

_FAULTS = {
    "special_mismatches": "NaN or ∞",
    "unresolved": "unresolved",
    "unwritten": "unwritten",
    "undefined": "undefined",
    "disagreements": "in doubt",
    "info": "no answer",
}


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def faults(row: Row, normwise: bool = False) -> list[str]:
    """What the row's error figure leaves out. A norm covers false nonzeros; ulps do not."""
    found = [words for column, words in _FAULTS.items() if row.get(column, 0) > 0]
    found += ["not zero"] * (not normwise and row["false_nonzeros"] > 0)
    return found + ["likely race"] * (row.get("repeatability") == "likely race")


def params(row: Row) -> dict[str, str]:
    return dict(re.findall(r"(\w+)=(.*?)(?= \w+=|$)", row["params"]))


def spelled(values: dict[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


def joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def output_name(results: Results, row: Row) -> str:
    """Nothing where there is only one."""
    _, output, stage = channel(row)
    outputs = {channel(each)[1:] for each in results.measured}
    if len(outputs) > 1:
        return f"{output} after {stage}" if len({s for _, s in outputs}) > 1 else output
    return ""


def problem_params(results: Results) -> list[str]:
    """The params that change the exact answer, as a size does and a method does not."""
    values = grouped((pair for row in results.measured for pair in params(row).items()), _first)
    varying = [name for name, pairs in values.items() if len(set(pairs)) > 1]
    if results.kind == "library":
        return [name for name in varying if name != "method"]

    def changes_answer(name: str) -> bool:
        def rest(row: Row) -> tuple[str, ...]:
            others = spelled({k: v for k, v in params(row).items() if k != name})
            return row["target"], row["precision"], row["flags"], others, *channel(row)[1:]

        return any(
            len({row["answer"] or row["variant"] for row in rows}) > 1
            for rows in grouped(results.measured, rest).values()
        )

    return list(filter(changes_answer, varying)) if results.kind == "arrays" else []


def _first(pair: tuple[str, str]) -> str:
    return pair[0]


def norm_of(results: Results) -> tuple[str, str]:
    """The column that compares across formats, and its name."""
    if results.library == "solve":
        return "forward_error", "relative forward error"
    if results.kind == "function":
        return "max_rel", "largest relative error"
    return "rel_l2", "relative L2 error"
