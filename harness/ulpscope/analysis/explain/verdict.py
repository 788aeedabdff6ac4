"""The findings in a few plain sentences."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

from ulpscope.analysis.explain.blame import Account, Step
from ulpscope.analysis.explain.inquiry import Findings, Trial, is_fine, overall
from ulpscope.analysis.explain.instrument import Site
from ulpscope.analysis.explain.observations import Sight
from ulpscope.analysis.explain.record import Operation
from ulpscope.errors import BadInput
from ulpscope.model.wording import brief, figure, names
from ulpscope.numbers.functions.names import NAMES
from ulpscope.numbers.measures import REL, ULP, Outcome, score, to_real
from ulpscope.numbers.text import exact_text, parse_number, shortest

_WORTH_NAMING = 0.1


def _where(site: Site) -> str:
    place = f" at {Path(site.file).name}:{site.line}"
    return f"`{site.expression}`" + place * (site.file not in ("", "expression"))


def _times(size: float) -> str:
    return (
        "without limit"
        if math.isinf(size)
        else f"{size / 1e6:.2g} million times"
        if 1e6 <= size < 1e8
        else f"{size:.2g} times"
        if size >= 1e4
        else f"{size:.0f} times"
    )


def error_of(sight: Sight) -> str:
    found = sight.score
    words = {
        Outcome.SPECIAL_MATCH: "as it should",
        Outcome.SPECIAL_MISMATCH: "wrongly",
        Outcome.FALSE_NONZERO: "not zero",
        Outcome.UNRESOLVED: "unscored",
    }
    if found.outcome in words or sight.format.is_integer:
        return words.get(found.outcome, f"off by {found.errors[ULP]:g}")
    return (
        f"{found.errors[REL]:.0%} off"
        if 0.01 <= found.errors[REL] < 100
        else f"{figure(found.errors[ULP])} ulp"
    )


def verdict(findings: Findings) -> Iterator[str]:
    first, sights = findings.sights[0], findings.sights
    exact = brief(exact_text(first.exact, first.format), 12 if first.format.precision <= 24 else 20)
    output = f" for {findings.focus.output}" * (
        findings.focus.point is not None and findings.focus.output != "result"
    )
    yield (
        f"At {findings.focus.label or 'its one point'}, {first.name} gives {first.value}{output} "
        f"({error_of(first)}); the exact answer is {exact}."
    )
    yield from _standing(first, sights)
    for sight in (
        each
        for each in sights
        if each is first or each in findings.patients or _is_distinct(each, findings)
    ):
        if not is_fine(sight) and (account := findings.account(sight)):
            lead = (
                "" if sight is first else f"{sight.name} gives {sight.value} ({error_of(sight)}). "
            )
            yield lead + _cause(account)
    yield from _three_parts(findings)
    yield from _best_remedies(findings)
    yield from _doubts(findings)


def _is_distinct(sight: Sight, findings: Findings) -> bool:
    return sight.name in findings.causes and not is_fine(sight)


def _standing(first: Sight, sights: list[Sight]) -> Iterator[str]:
    if first.exact is None:
        yield (
            "The exact answer could not be decided here, so no variant can be called right or "
            "wrong."
        )
        return
    plain = [
        e for e in sights if e is first or e.planned.variant.flags in ("default", "fmad-off", "fma")
    ]
    other = next((each for each in plain if not each.agrees(first)), None)
    cpu = next((e for e in plain if e.planned.variant.target == "cpu"), None)
    if is_fine(first) and other and all(map(is_fine, plain)):
        quality = (
            "as good as the format allows"
            if max(e.badness for e in plain) <= 1
            else "within a few roundings of it"
        )
        yield (
            f"Nothing is wrong: {other.name} gives {other.value} ({error_of(other)}), and both "
            f"are {quality}."
        )
    elif is_fine(first) and all(map(is_fine, plain)):
        yield (
            "Nothing is wrong: that is "
            f"{'correctly rounded' if not first.score.misrounded else 'ordinary rounding'}."
        )
    elif (
        cpu
        and cpu is not first
        and first.planned.variant.target == "cuda"
        and is_fine(first) != is_fine(cpu)
    ):
        yield (
            f"The {'CPU' if is_fine(first) else 'GPU'} is the wrong one: {cpu.name} gives "
            f"{cpu.value} ({error_of(cpu)})."
        )


def _described(step: Step) -> str:
    if step.approximate:
        name = NAMES[step.call].function
        return f"the approximate {name.name} ({name.intrinsic}) in {_where(step.site)}"
    if step.operation == Operation.LITERAL:
        return f"the rounding of the literal {_where(step.site)}"
    return f"the rounding of {_where(step.site)}" + f", {step.count:,} times over" * (
        step.count > 1
    )


def _cause(account: Account) -> str:
    ranked = sorted(account.steps, key=lambda each: -each.share)
    if account.unexplained > 0.5 or not ranked or not ranked[0].share:
        return (
            "Most of that is not from the roundings that were followed: the formula differs from "
            "its reference, or the error comes from other blocks."
        )
    top, place = ranked[0], _where(ranked[0].site)
    given = f" of {' and '.join(top.operands)}" * bool(top.operands)
    if "nan" in top.events:
        culprit = (
            f"{NAMES[top.call].function.intrinsic}, the intrinsic that {place} is built with,"
            if top.approximate
            else place
        )
        return f"The NaN comes from {culprit} on {' and '.join(top.operands)}."
    if "truncation" in top.events:
        source = next((e for e in account.steps if e.got == top.operands[0] and e is not top), None)
        bound = ", which is within its documented bound" * bool(source and source.within_bound)
        lead = (
            f"{_where(source.site)} gives {source.got} for an exact "
            f"{brief(source.exact, 12)}{bound}"
            if source
            else f"The value is {top.operands[0]}"
        )
        return f"{lead}; the truncation to an integer makes it {top.got}."
    if "branch" in top.events:
        return (
            f"The branch {place}, comparing {' with '.join(top.operands)}, goes the other way in "
            "exact arithmetic."
        )
    for event, words in (
        ("overflow", "overflows"),
        ("flush", "is flushed to zero, or has a subnormal operand flushed"),
        ("underflow", "underflows"),
    ):
        if event in top.events:
            return (
                f"The value {place}{given} {words}: it is {top.got}, for an exact "
                f"{brief(top.exact, 9)}."
            )
    guilty = [each for each in ranked[:3] if each.share >= _WORTH_NAMING] or [top]
    listed = names(f"{_described(each)} ({each.share:.0%})" for each in guilty)
    cancelling = max(
        account.steps,
        key=lambda each: each.events.get("cancellation", 0) * (each.count == 1 or each.share > 0),
    )
    size = cancelling.events.get("cancellation", 0)
    if size and not size * 64 < account.amplification:
        kind = "subtraction" if cancelling.operation == Operation.SUB else "sum"
        return (
            f"The cause is cancellation: the {kind} {_where(cancelling.site)} magnifies earlier "
            f"errors {_times(size)}. Those are mostly {listed}."
        )
    absorbed = " Small terms are absorbed whole there." * ("absorption" in top.events)
    magnified = (
        f" The rest of the computation magnifies it up to {_times(account.amplification)}."
        * (account.amplification > 8)
    )
    return f"The error is {listed}.{absorbed}{magnified}"


def _three_parts(findings: Findings) -> Iterator[str]:
    first = findings.sights[0]
    account = findings.account(first)
    if account and not math.isnan(account.condition):
        shift = (
            f" Rounding the inputs as typed to {first.format.name} moves the exact answer by "
            f"{first.input_shift:.2g} of itself." * (first.input_shift > 0)
        )
        sensitive = "is sensitive" if account.condition > 16 else "is well conditioned"
        yield (f"The problem {sensitive}: its condition number is {account.condition:.2g}.{shift}")
        unstable = account.amplification > 16 * max(account.condition, 1)
        if account.amplification > 16:
            remark = (
                "far more than the problem itself does: it is unstable here"
                if unstable
                else "no more than the problem itself does, but a form that keeps exact inputs "
                "exact may do better"
            )
            yield (
                f"The formula magnifies its own roundings {_times(account.amplification)}, "
                f"{remark}."
            )
        else:
            yield "The formula is stable here."
    choices = list(dict.fromkeys(sentence for _, _, sentence, _ in differences(findings)))
    yield (
        f"The compiler: {' '.join(choices)}"
        if choices
        else "The compiler's choices do not matter here: every variant gives the same bits."
    )


def first_parting(findings: Findings, a: Sight, b: Sight) -> tuple[Site, int] | None:
    one, other = findings.account(a), findings.account(b)
    pairs = zip(one.sequence, other.sequence, strict=False) if one and other else ()
    return next(((x[0], x[1]) for x, y in pairs if x[1:] != y[1:]), None)


def differences(findings: Findings) -> Iterator[tuple[Sight, Sight, str, Site | None]]:
    """For each variant that differs from its target's default, and for the two defaults:
    the cause.
    """
    by_axes = {(e.planned.variant.target, e.planned.variant.flags): e for e in findings.sights}
    pairs = [(by_axes.get((target, "default")), sight) for (target, _), sight in by_axes.items()]
    pairs.append(
        (by_axes.get(("cuda", "default")), by_axes.get(("cpu", "default")) or findings.sights[0])
    )
    for a, b in pairs:
        if (
            a is None
            or a.agrees(b)
            or (
                a.planned.variant.target != b.planned.variant.target
                and b.planned.variant.flags != "default"
            )
        ):
            continue
        parting, flags = first_parting(findings, a, b), b.planned.variant.flags
        site = parting[0] if parting else None
        trial, unfused = findings.causes.get(b.name), by_axes.get(("cuda", "fmad-off"))
        if b.row.get("varying") or a.row.get("varying"):
            cause = "the order of threads, which changes from run to run"
        elif trial:
            cause, site = (
                f"{trial.edit.words} alone",
                trial.edit.step.site if trial.edit.step else site,
            )
        elif flags in ("fmad-off", "fma") or (flags == "default" and unfused and unfused.agrees(b)):
            cause = "fusion"
        elif flags == "default":
            cause = (
                "each target's own math library"
                if parting and parting[1] >= Operation.CALLS
                else "the target"
            )
        else:
            cause = flags
        where = f", first at {_where(site)}" if site else ""
        yield (
            a,
            b,
            f"{b.name} gives {b.value} where {a.name} gives {a.value}, because of {cause}{where}.",
            site,
        )


def over_inputs(sight: Sight) -> str:
    wrong, error = overall(sight)
    size = f"{error:.2g} in L2" if "rel_l2" in sight.row else f"{figure(error)} ulp"
    others = f"{wrong:,} wrong NaN, infinite or nonzero"
    return size if not wrong else others if not error else f"{size} and {others}"


def time_change(trial: Trial) -> float:
    return float(trial.sight.row["ns_per_eval"] / trial.patient.row["ns_per_eval"])


def _best_remedies(findings: Findings) -> Iterator[str]:
    for patient in findings.patients:
        best = next((each for each in findings.remedies if each.patient.name == patient.name), None)
        if best is None:
            yield (
                f"No remedy that was tried helps {patient.name}. It needs another formula, or a "
                "wider type."
            )
            continue
        yield (
            f"Fix for {patient.name}: {best.edit.words} gives {best.sight.value} here, and takes "
            f"the error over the inputs from {over_inputs(best.patient)} to "
            f"{over_inputs(best.sight)}, in {time_change(best):.2f} times the time."
        )


def _doubts(findings: Findings) -> Iterator[str]:
    reasons = {
        e.name: a for e in findings.sights if isinstance(a := findings.accounts[e.name], str)
    }
    for reason in dict.fromkeys(reasons.values()):
        yield f"No steps for {names(n for n in reasons if reasons[n] == reason)}: {reason}."
    for sight in findings.sights:
        account = findings.account(sight)
        if account and not sight.format.same(account.bits, sight.bits):
            yield (
                f"Looking changed the result of {sight.name}: with logging it gives "
                f"{shortest(account.bits, sight.format)}, and without {sight.value}. Its steps "
                "are only a guide."
            )
    first = findings.account(findings.sights[0])
    for step in [each for each in first.steps if "fp64" in each.events][:1] if first else []:
        yield (
            f"A double literal pulls {_where(step.site)} into FP64, which is slow on most GPUs. "
            "Give it an f."
        )


def held_value(findings: Findings, given: str) -> str:
    """Scores LABEL=VALUE, and names the variants that give it."""
    label, _, written = given.rpartition("=")
    if not label:
        raise BadInput(f'--got takes LABEL=VALUE, as in gpu=0.58609378, not "{given}"')
    first, typed = findings.sights[0], parse_number(written)
    fmt, decimal = (
        first.format,
        re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", written.strip(), re.IGNORECASE),
    )
    bits = typed.pattern(fmt)
    slack = (
        Fraction(10) ** int(Decimal(written).as_tuple().exponent) / 2
        if decimal and not fmt.is_integer
        else 0
    )
    coarse = fmt.is_finite(bits) and slack > Fraction(2) ** fmt.parts(bits)[1]
    coarse = coarse and not any(each.bits == bits for each in findings.sights)

    def gives(sight: Sight) -> bool:
        value = sight.format.value(sight.bits)
        if coarse and sight.format.is_finite(sight.bits):
            return abs(Fraction(value) - Fraction(typed.value)) <= slack
        return fmt.round(value) == bits or (sight.format.is_nan(sight.bits) and fmt.is_nan(bits))

    found = score(bits, None if first.exact is None else to_real(first.exact), fmt)
    error = (
        f"{figure(found.errors[ULP])} ulp from"
        if found.outcome == Outcome.SCORED
        else "equal to"
        if found.outcome == Outcome.SPECIAL_MATCH
        else "not"
    )
    same, wider = (
        [e.name for e in each if gives(e)] for each in (findings.sights, findings.others)
    )
    makers = (
        names(same)
        if same
        else f"{names(wider)}, once rounded to {fmt.name}"
        if wider
        else "no variant here"
    )
    digits = (
        " It has too few digits to tell neighbouring values apart; print it with %.9g, %.17g or %a."
        * coarse
    )
    return (
        f"{label} = {written} is {error} the exact answer, and is reproduced by {makers}.{digits}"
    )
