"""The columns, tables and sentences of library calls."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

from ulpscope.model.wording import Row, names

COLUMNS = {
    "fft": "size factors correct_digits expected_error over_expected loses_digits faster_size "
    "plan_seconds copy_in_seconds copy_out_seconds all_cores_seconds gigabytes_per_second "
    "saved_digits diagnosis diagnosed_rel_l2",
    "solve": "method size forward_error residual backward_error condition rank expected_error "
    "stable diagnosis info iterations fell_back saved_digits",
    "gemm": "method size scaled_error gigaflops",
}
_MOST_SENTENCES = 4


def _figure(column: str, digits: int = 2, unit: float = 1) -> Callable[[Row], str]:
    return lambda row: "" if math.isnan(row[column]) else f"{row[column] * unit:.{digits}g}"


def _said(value: object) -> bool:
    return value is True or value == "True"


_FIRST = [("variant", lambda row: str(row["variant"]))]
_MS = ("ms", _figure("seconds", 3, 1000))
TABLES: dict[str, list[tuple[str, Callable[[Row], str]]]] = {
    "fft": [
        *_FIRST,
        ("rel L2", _figure("rel_l2")),
        ("max/max", _figure("rel_linf")),
        ("digits", _figure("correct_digits", 3)),
        ("/expected", lambda row: f"{row['over_expected']:.2g}" + "!" * _said(row["loses_digits"])),
        _MS,
        *(
            (title, _figure(f"{title.replace(' ', '_')}_seconds", 3, 1000))
            for title in ("all cores", "plan", "copy in", "copy out")
        ),
        ("GB/s", _figure("gigabytes_per_second", 4)),
    ],
    "solve": [
        *_FIRST,
        *((name, _figure(f"{name}_error")) for name in ("forward", "expected", "backward")),
        *((name, _figure(name)) for name in ("residual", "condition")),
        ("rank", _figure("rank", 4)),
        (
            "info",
            lambda row: (
                f"{row['info']:g}" * (row["info"] > 0) + "fell back" * _said(row["fell_back"])
            ),
        ),
        _MS,
    ],
    "gemm": [
        *_FIRST,
        ("rel L2", _figure("rel_l2")),
        ("over |A||B|", _figure("scaled_error")),
        _MS,
        ("GFLOP/s", _figure("gigaflops", 6)),
    ],
}


def _who(row: Row) -> str:
    return (
        f"Your answer {row['params'].partition('-')[2]}"
        if row["target"] == "user"
        else str(row["variant"])
    )


def _too_few_digits(row: Row, error: float) -> str:
    """Of an answer whose printing hides whether it is as good as its format allows."""
    if not row["saved_digits"] > 0:
        return ""
    digits = f"its {row['saved_digits']:g} saved digits"
    state = f"off by {error:.2g}, which {digits} account for" if error else f"exact to {digits}"
    return (
        f"{_who(row)} is {state}. Whether it is as good as {row['format']} allows cannot be told: "
        f"save it with {9 if row['format'] == 'float' else 17}."
    )


def _diagnosis(row: Row) -> str:
    return row["diagnosis"] if isinstance(row["diagnosis"], str) else ""


def _not_finite(row: Row) -> str:
    count = row["special_mismatches"]
    return f"{_who(row)} has NaN or infinity in {count:,.0f} place(s)." if count else ""


def _lost_digits(row: Row) -> str:
    if _diagnosis(row):
        return (
            f"{_who(row)} follows another convention than cuFFT: it is {_diagnosis(row)}. As that, "
            f"its relative L2 error is {row['diagnosed_rel_l2']:.2g}, where "
            f"{row['expected_error']:.2g} is expected of {row['format']}."
        )
    return _not_finite(row) or (
        f"{_who(row)} loses digits: its error of {row['rel_l2']:.2g} is {row['over_expected']:.2g} "
        f"times what is expected of {row['format']} at size {row['size']}."
    )


def _fft(rows: list[Row]) -> Iterator[str]:
    flagged = [row for row in rows if _said(row["loses_digits"])]
    yield from map(_lost_digits, flagged[:_MOST_SENTENCES])
    if more := flagged[_MOST_SENTENCES:]:
        yield f"Digits are also lost by {names(map(_who, more))}."
    for row in (row for row in rows if row["target"] == "user" and row not in flagged):
        yield _too_few_digits(row, row["rel_l2"]) or (
            f"{_who(row)} is as accurate as {row['format']} allows: a relative L2 error of "
            f"{row['rel_l2']:.2g}."
        )
    if fine := [row for row in rows if row not in flagged and row["target"] != "user"]:
        worst = max(fine, key=lambda row: row["over_expected"])
        yield (
            f"{'No other' if flagged else 'No'} transform loses digits. The worst is "
            f"{worst['variant']}, at {worst['rel_l2']:.2g}, which is {worst['over_expected']:.2g} "
            "times roundoff x sqrt(log2 N)."
        )
    slow = {
        row["size"]: row
        for row in rows
        if isinstance(row["faster_size"], str) and row["faster_size"]
    }
    for row in list(slow.values())[-2:]:
        yield (
            f"{row['size']} has a prime factor above 7 ({row['factors']}). {row['faster_size']} "
            "has none and is usually faster, but padding to it gives another transform."
        )


def _own_solution(row: Row) -> str:
    stable, cause = _said(row["stable"]), _diagnosis(row)
    error, possible = row["forward_error"], row["expected_error"]
    if sentence := _not_finite(row) or _too_few_digits(row, error) * stable:
        return sentence + f" {cause}." * (stable and bool(cause))
    # Where no digit need be right, or many need not, the backward error is what tells.
    if possible < 1 and (stable or error > possible):
        figures = (
            f"it is off by {error:.2g}, where {possible:.2g} is possible at a condition number of "
            f"{row['condition']:.2g}"
        )
    else:
        figures = (
            f"it is off by {error:.2g}, and its backward error is {row['backward_error']:.2g}, "
            "where a stable method's is a few roundings"
        )
    head = (
        f"{_who(row)} {'is' if stable else 'is not'} as good as {row['format']} allows: {figures}."
    )
    if stable:
        return f"{head} {cause}." if cause else head
    return f"{head} " + (
        f"The cause: {cause}." if cause else "None of the usual mistakes accounts for it."
    )


def _solve(rows: list[Row]) -> Iterator[str]:
    yield from (_own_solution(row) for row in rows if row["target"] == "user")
    groups = defaultdict(list)
    for row in (row for row in rows if row["target"] != "user"):
        mistaken = _diagnosis(row) if "rank deficient" not in _diagnosis(row) else ""
        groups[
            "failed" if row["info"] > 0 else "stable" if _said(row["stable"]) else mistaken
        ].append(row)
    for kind, own in groups.items():
        who, worst = names(row["variant"] for row in own), max(row["forward_error"] for row in own)
        yield {
            "stable": f"As good as their precision and the condition number allow: {who}.",
            "failed": f"No answer, as the factorisation broke down (see info): {who}.",
            "": f"Less accurate than a stable method such as QR would be: {who}.",
        }.get(kind, f"Off by up to {worst:.0%} in {who}: {kind}. The library is not at fault.")
    if any("rank deficient" in _diagnosis(row) for row in rows if row["target"] != "user"):
        yield "Where rank is below the number of unknowns, very different answers are equally good."


def _gemm(rows: list[Row]) -> Iterator[str]:
    def problem(row: Row) -> tuple[object, ...]:
        return (
            row["target"],
            row["format"],
            row["params"].replace("method=tf32", "").replace("method=default", ""),
        )

    plain = {problem(row): row for row in rows if row["method"] == "default"}
    for row in [row for row in rows if row["method"] == "tf32" and row["scaled_error"] > 2.0**-18][
        :_MOST_SENTENCES
    ]:
        other = plain.get(problem(row))
        beside = (
            f", against {other['scaled_error']:.2g} without it, and is "
            f"{other['seconds'] / row['seconds']:.2g} times as fast"
            if other
            else ""
        )
        yield (
            f"TF32 rounds the inputs of {row['variant']} to 11 bits: it gives {row['worst_got']} "
            f"for an exact {float(row['worst_exact']):.9g}, and errs by {row['scaled_error']:.2g} "
            f"of |A||B|{beside}."
        )
    largest = max(rows, key=lambda row: row["scaled_error"])
    yield (
        f"The largest error beside |A||B| is {largest['scaled_error']:.2g}, in "
        f"{largest['variant']}."
    )


VERDICTS = {"fft": _fft, "solve": _solve, "gemm": _gemm}
