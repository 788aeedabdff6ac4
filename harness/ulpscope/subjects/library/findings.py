"""What the tables of library calls come to."""

from collections.abc import Iterator, Sequence

from ulpscope.model.findings import Finding, Severity, doubt, fault, note
from ulpscope.model.rows import PointRow
from ulpscope.model.wording import grouped, params_of, spelled
from ulpscope.numbers.formats import FORMATS
from ulpscope.subjects.library.rows import LibraryRow, ProductRow, SolutionRow, TransformRow

_MOST_SENTENCES = 4
# An error beside |A||B| that is above this is TF32's, and not float's.
_BEYOND_FLOAT = 2.0**-18


def _too_few_digits(row: TransformRow | SolutionRow, error: float, cause: str = "") -> Finding:
    """The finding for an answer whose printing hides whether it is as good as it can be."""
    if error:
        state = "off by {error:.2g}, which its {row.saved_digits} saved digits account for"
    else:
        state = "exact to its {row.saved_digits} saved digits"
    return doubt(
        "too-few-digits",
        "{row.who} is " + state + ". Whether it is as good as {row.format} allows cannot be told: "
        "save it with {needed}.{cause}",
        row=row,
        error=error,
        needed=FORMATS[row.format].round_trip_digits,
        cause=cause,
    )


def _not_finite(row: LibraryRow) -> Finding:
    wording = "{row.who} has NaN or infinity in {row.special_mismatches:,} place(s)."
    return fault("special_mismatches", wording, row=row)


def _lost_digits(row: TransformRow) -> Finding:
    if row.diagnosis:
        return doubt(
            "other-convention",
            "{row.who} follows another convention than cuFFT: it is {row.diagnosis}. As that, its "
            "relative L2 error is {row.diagnosed_rel_l2:.2g}, where {row.expected_error:.2g} is "
            "expected of {row.format}.",
            row=row,
        )
    if row.special_mismatches:
        return _not_finite(row)
    return doubt(
        "loses-digits",
        "{row.who} loses digits: its error of {row.rel_l2:.2g} is {row.over_expected:.2g} times "
        "what is expected of {row.format} at size {row.size}.",
        row=row,
    )


def of_transforms(rows: Sequence[TransformRow], points: Sequence[PointRow]) -> Iterator[Finding]:
    flagged = [row for row in rows if row.loses_digits]
    sound = [row for row in rows if not row.loses_digits]
    yield from map(_lost_digits, flagged[:_MOST_SENTENCES])
    if more := flagged[_MOST_SENTENCES:]:
        yield doubt(
            "loses-digits", "Digits are also lost by {who:names}.", who=[e.who for e in more]
        )
    for row in sound:
        if row.is_answer and row.saved_digits > 0:
            yield _too_few_digits(row, row.rel_l2)
        elif row.is_answer:
            yield note(
                "accurate",
                "{row.who} is as accurate as {row.format} allows: a relative L2 error of "
                "{row.rel_l2:.2g}.",
                row=row,
            )
    if called := [row for row in sound if not row.is_answer]:
        yield note(
            "accurate",
            "{none} transform loses digits. The worst is {worst.variant}, at {worst.rel_l2:.2g}, "
            "which is {worst.over_expected:.2g} times roundoff x sqrt(log2 N).",
            none="No other" if flagged else "No",
            worst=max(called, key=lambda row: row.over_expected),
        )
    slow = {row.size: row for row in rows if row.faster_size}
    for row in list(slow.values())[-2:]:
        yield note(
            "slow-size",
            "{row.size} has a prime factor above 7 ({row.factors}). {row.faster_size} has none and "
            "is usually faster, but padding to it gives another transform.",
            row=row,
        )


def _own_solution(row: SolutionRow) -> Finding:
    remark = f" {row.diagnosis}." if row.diagnosis else ""
    if row.special_mismatches:
        return _not_finite(row)
    if row.stable and row.saved_digits > 0:
        return _too_few_digits(row, row.forward_error, remark)
    # Where no digit need be right, or many need not, the backward error is what tells.
    if row.expected_error < 1 and (row.stable or row.forward_error > row.expected_error):
        figures = (
            "it is off by {row.forward_error:.2g}, where {row.expected_error:.2g} is possible at a "
            "condition number of {row.condition:.2g}."
        )
    else:
        figures = (
            "it is off by {row.forward_error:.2g}, and its backward error is "
            "{row.backward_error:.2g}, where a stable method's is a few roundings."
        )
    if row.stable:
        wording = "{row.who} is as good as {row.format} allows: " + figures + "{remark}"
        return note("stable", wording, row=row, remark=remark)
    cause = (
        "The cause: {row.diagnosis}."
        if row.diagnosis
        else "None of the usual mistakes accounts for it."
    )
    wording = "{row.who} is not as good as {row.format} allows: " + f"{figures} {cause}"
    return doubt("unstable", wording, row=row)


_STANDINGS = {
    "stable": "As good as their precision and the condition number allow: {variants:names}.",
    "broke-down": "No answer, as the factorisation broke down (see info): {variants:names}.",
    "unstable": "Less accurate than a stable method such as QR would be: {variants:names}.",
    "mistake": "Off by up to {worst:.0%} in {variants:names}: {mistake}. The library is not at "
    "fault.",
}


def _standing(row: SolutionRow) -> tuple[str, str]:
    """A key of _STANDINGS, and the mistake if it is one."""
    if row.info > 0:
        return "broke-down", ""
    if row.stable:
        return "stable", ""
    if row.diagnosis and not row.rank_deficient:
        return "mistake", row.diagnosis
    return "unstable", ""


def of_solutions(rows: Sequence[SolutionRow], points: Sequence[PointRow]) -> Iterator[Finding]:
    yield from (_own_solution(row) for row in rows if row.is_answer)
    called = [row for row in rows if not row.is_answer]
    for (standing, mistake), own in grouped(called, _standing).items():
        data = {
            "variants": [row.variant for row in own],
            "worst": max(row.forward_error for row in own),
            "mistake": mistake,
        }
        severity = Severity.NOTE if standing == "stable" else Severity.DOUBT
        yield Finding(standing, severity, _STANDINGS[standing], data)
    if any(row.rank_deficient for row in called):
        yield note(
            "rank-deficient",
            "Where rank is below the number of unknowns, very different answers are equally good.",
        )


def of_products(rows: Sequence[ProductRow], points: Sequence[PointRow]) -> Iterator[Finding]:
    def problem(row: ProductRow) -> tuple[str, ...]:
        params = {name: value for name, value in params_of(row.params).items() if name != "method"}
        return row.target, row.format, spelled(params)

    plain = {problem(row): row for row in rows if row.method == "default"}
    coarse = [row for row in rows if row.method == "tf32" and row.scaled_error > _BEYOND_FLOAT]
    for row in coarse[:_MOST_SENTENCES]:
        wording = (
            "TF32 rounds the inputs of {row.variant} to 11 bits: it gives {row.worst_got} for an "
            "exact {exact:.9g}, and errs by {row.scaled_error:.2g} of |A||B|"
        )
        data: dict[str, object] = {"row": row, "exact": float(row.worst_exact)}
        if other := plain.get(problem(row)):
            wording += ", against {without:.2g} without it, and is {speed:.2g} times as fast"
            data |= {"without": other.scaled_error, "speed": other.seconds / row.seconds}
        yield doubt("tf32", wording + ".", **data)
    yield note(
        "largest-error",
        "The largest error beside |A||B| is {row.scaled_error:.2g}, in {row.variant}.",
        row=max(rows, key=lambda row: row.scaled_error),
    )
