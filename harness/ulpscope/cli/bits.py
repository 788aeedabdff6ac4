"""`ulpscope bits`."""

from collections.abc import Iterator, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from itertools import pairwise

from ulpscope.cli.options import one_format
from ulpscope.model.options import split_list
from ulpscope.numbers.formats import DOUBLE, FLOAT, Format
from ulpscope.numbers.text import (
    Typed,
    bit_fields,
    bit_pattern,
    hex_float,
    parse_number,
    shortest,
    significant,
    to_mpf,
)


def show_bits(words: Sequence[str], precision: list[str] | None) -> None:
    values = [parse_number(word) for word in words]
    asked = [one_format(name) for name in split_list(precision) or []]
    named = list(dict.fromkeys(value.format for value in values if value.format))
    blocks = []
    for fmt in asked or named or [FLOAT, DOUBLE]:
        blocks += [
            (f"{word} as {fmt.name}", _anatomy(value, fmt))
            for word, value in zip(words, values, strict=True)
        ]
        for (a, first), (b, second) in pairwise(zip(words, values, strict=True)):
            blocks.append(
                (
                    f"from {a} to {b} as {fmt.name}",
                    _difference(first.pattern(fmt), second.pattern(fmt), fmt),
                )
            )
    print(
        "\n\n".join(
            "\n".join([title, *(f"  {key:<10}{text}" for key, text in lines)])
            for title, lines in blocks
        )
    )


def _in_full(value: Fraction) -> str:
    """Every digit of a dyadic number."""
    digits = value.numerator.bit_length() + value.denominator.bit_length()
    return f"{Context(prec=digits).divide(Decimal(value.numerator), Decimal(value.denominator)):g}"


def _anatomy(typed: Typed, fmt: Format) -> Iterator[tuple[str, str]]:
    bits = typed.pattern(fmt)
    value = fmt.value(bits)
    field = bits % fmt.sign // fmt.hidden
    fraction = bits % fmt.hidden
    yield "bits", f"{bit_pattern(bits, fmt)} = {bit_fields(bits, fmt)}"
    yield "sign", "-" if bits & fmt.sign else "+"
    if not fmt.is_finite(bits):
        meaning = "NaN" if fmt.is_nan(bits) else "infinite"
    elif field:
        meaning = f"2^{field - fmt.bias}"
    else:
        meaning = "subnormal" if fraction else "zero"
    yield "exponent", f"{field} ({meaning})"
    yield "fraction", f"{fraction:#x}"
    yield "value", f"{shortest(bits, fmt)} = {hex_float(bits, fmt)}"
    if fmt.is_nan(bits):
        return
    spacing = Fraction(2) ** fmt.parts(bits)[1]
    if isinstance(value, Fraction):
        yield "exactly", _in_full(value)
    meant = typed.meant(fmt)
    if isinstance(meant, Fraction) and meant != value:
        finite = fmt.is_finite(bits)
        yield (
            "rounded",
            f"by {float((Fraction(value) - meant) / spacing):+.4g} of the spacing"
            if finite
            else "overflowed",
        )
    for label, step in (("below", -1), ("above", 1)):
        steps = fmt.steps(bits) + step
        if abs(steps) <= fmt.overflow:
            other = abs(steps) | (fmt.sign if steps < 0 else 0)
            yield label, f"{shortest(other, fmt)} = {bit_pattern(other, fmt)}"
    if fmt.is_finite(bits):
        yield "spacing", f"2^{fmt.parts(bits)[1]} = {significant(to_mpf(spacing), 8)}"


def _difference(a: int, b: int, fmt: Format) -> Iterator[tuple[str, str]]:
    ordered = not (fmt.is_nan(a) or fmt.is_nan(b))
    yield (
        "steps",
        f"{fmt.steps(b) - fmt.steps(a):,}" if ordered else "none: NaN has no place in the order",
    )
    if fmt.is_finite(a) and fmt.is_finite(b):
        yield "distance", significant(to_mpf(Fraction(fmt.value(b)) - Fraction(fmt.value(a))), 8)
    yield "first", bit_fields(a, fmt)
    yield "second", bit_fields(b, fmt)
    yield (
        "differ",
        bit_fields(a ^ b, fmt).replace("0", ".").replace("1", "^")
        + f"  {(a ^ b).bit_count()} bit(s)",
    )
