"""Scores a number that the user holds, and finds the variants that give it."""

import re
from decimal import Decimal
from fractions import Fraction

from ulpscope.analysis.explain.inquiry import Inquiry
from ulpscope.analysis.explain.observations import Observation
from ulpscope.errors import BadInput
from ulpscope.model.findings import Finding, note
from ulpscope.numbers.measures import ULP, Outcome, score, to_real
from ulpscope.numbers.text import parse_number


def _last_digit(written: str) -> Fraction:
    """The unit in the last place of a decimal, or 0 for a number that is written otherwise."""
    if re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", written.strip(), re.IGNORECASE):
        return Fraction(10) ** int(Decimal(written).as_tuple().exponent)
    return Fraction(0)


def held_value(inquiry: Inquiry, given: str) -> Finding:
    """The finding on LABEL=VALUE."""
    label, _, written = given.rpartition("=")
    if not label:
        raise BadInput(f'--got takes LABEL=VALUE, as in gpu=0.58609378, not "{given}"')
    first = inquiry.observations[0]
    fmt = first.format
    typed = parse_number(written)
    bits = typed.pattern(fmt)
    slack = 0 if fmt.is_integer else _last_digit(written) / 2
    is_coarse = (
        fmt.is_finite(bits)
        and slack > Fraction(2) ** fmt.parts(bits)[1]
        and not any(each.bits == bits for each in inquiry.observations)
    )

    def gives(seen: Observation) -> bool:
        value = seen.format.value(seen.bits)
        if is_coarse and seen.format.is_finite(seen.bits):
            return abs(Fraction(value) - Fraction(typed.value)) <= slack
        return fmt.round(value) == bits or (seen.format.is_nan(seen.bits) and fmt.is_nan(bits))

    found = score(bits, None if first.exact is None else to_real(first.exact), fmt)
    standings = {Outcome.SCORED: "{ulps:figure} ulp from", Outcome.SPECIAL_MATCH: "equal to"}
    wording = "{label} = {written} is " + standings.get(found.outcome, "not") + " the exact answer"
    same = [each.name for each in inquiry.observations if gives(each)]
    wider = [each.name for each in inquiry.others if gives(each)]
    if same:
        wording += ", and is reproduced by {variants:names}."
    elif wider:
        wording += ", and is reproduced by {variants:names}, once rounded to {format}."
    else:
        wording += ", and is reproduced by no variant here."
    if is_coarse:
        wording += (
            " It has too few digits to tell neighbouring values apart; print it with %.9g, %.17g "
            "or %a."
        )
    return note(
        "held-value",
        wording,
        label=label,
        written=written,
        ulps=found.errors[ULP],
        variants=same or wider,
        format=fmt.name,
    )
