"""The finding on where one variant's error comes from."""

import math
from pathlib import Path

from ulpscope.analysis.explain.blame import Account, Step
from ulpscope.analysis.explain.instrument import Site
from ulpscope.analysis.explain.record import Operation
from ulpscope.model.findings import Finding, doubt
from ulpscope.model.wording import brief
from ulpscope.numbers.functions.names import NAMES

_WORTH_NAMING = 0.1
_OUT_OF_RANGE = {
    "overflow": "overflows",
    "flush": "is flushed to zero, or has a subnormal operand flushed",
    "underflow": "underflows",
}


def where(site: Site) -> str:
    if site.file in ("", "expression"):
        return f"`{site.expression}`"
    return f"`{site.expression}` at {Path(site.file).name}:{site.line}"


def times(size: float) -> str:
    if math.isinf(size):
        return "without limit"
    if 1e6 <= size < 1e8:
        return f"{size / 1e6:.2g} million times"
    return f"{size:.2g} times" if size >= 1e4 else f"{size:.0f} times"


def cause_of(account: Account) -> Finding:
    ranked = sorted(account.steps, key=lambda each: -each.share)
    if account.unexplained > 0.5 or not ranked or not ranked[0].share:
        return doubt(
            "unexplained",
            "Most of that is not from the roundings that were followed: the formula differs from "
            "its reference, or the error comes from other blocks.",
        )
    return _event(account, ranked[0]) or _roundings(account, ranked)


def _event(account: Account, top: Step) -> Finding | None:
    """The finding on what happened at the step, if that is more than a rounding."""
    place = where(top.site)
    operands = " and ".join(top.operands)
    if "nan" in top.events:
        if top.approximate:
            place = (
                f"{NAMES[top.call].function.intrinsic}, the intrinsic that {place} is built with,"
            )
        return doubt(
            "nan", "The NaN comes from {place} on {operands}.", place=place, operands=operands
        )
    if "truncation" in top.events:
        return _truncation(account, top)
    if "branch" in top.events:
        return doubt(
            "branch",
            "The branch {place}, comparing {operands}, goes the other way in exact arithmetic.",
            place=place,
            operands=" with ".join(top.operands),
        )
    for event, happens in _OUT_OF_RANGE.items():
        if event in top.events:
            return doubt(
                event,
                "The value {value} {happens}: it is {got}, for an exact {exact}.",
                value=f"{place} of {operands}" if operands else place,
                happens=happens,
                got=top.got,
                exact=brief(top.exact, 9),
            )
    return None


def _truncation(account: Account, top: Step) -> Finding:
    ending = "; the truncation to an integer makes it {got}."
    source = next((e for e in account.steps if e.got == top.operands[0] and e is not top), None)
    if source is None:
        return doubt(
            "truncation", "The value is {value}" + ending, value=top.operands[0], got=top.got
        )
    wording = "{place} gives {value} for an exact {exact}"
    if source.within_bound:
        wording += ", which is within its documented bound"
    return doubt(
        "truncation",
        wording + ending,
        place=where(source.site),
        value=source.got,
        exact=brief(source.exact, 12),
        got=top.got,
    )


def _described(step: Step) -> str:
    if step.approximate:
        function = NAMES[step.call].function
        return f"the approximate {function.name} ({function.intrinsic}) in {where(step.site)}"
    if step.operation == Operation.LITERAL:
        return f"the rounding of the literal {where(step.site)}"
    if step.count > 1:
        return f"the rounding of {where(step.site)}, {step.count:,} times over"
    return f"the rounding of {where(step.site)}"


def _magnification(step: Step) -> float:
    """How much its cancellation magnifies. One in a loop counts only if it has a share."""
    return step.events.get("cancellation", 0) if step.count == 1 or step.share > 0 else 0


def _roundings(account: Account, ranked: list[Step]) -> Finding:
    guilty = [each for each in ranked[:3] if each.share >= _WORTH_NAMING] or ranked[:1]
    roundings = [f"{_described(each)} ({each.share:.0%})" for each in guilty]
    cancelling = max(account.steps, key=_magnification)
    size = cancelling.events.get("cancellation", 0)
    # Where the rest of the computation magnifies far more, the cancellation is not the cause.
    is_outdone = account.amplification > 64 * size
    if size and not is_outdone:
        return doubt(
            "cancellation",
            "The cause is cancellation: the {operation} {place} magnifies earlier errors {times}. "
            "Those are mostly {roundings:names}.",
            operation="subtraction" if cancelling.operation == Operation.SUB else "sum",
            place=where(cancelling.site),
            times=times(size),
            roundings=roundings,
        )
    wording = "The error is {roundings:names}."
    if "absorption" in ranked[0].events:
        wording += " Small terms are absorbed whole there."
    if account.amplification > 8:
        wording += " The rest of the computation magnifies it up to {times}."
    return doubt("roundings", wording, roundings=roundings, times=times(account.amplification))
