"""The functions that the atlas charts, and the experiment that measures each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from ulpscope.model.experiment import Request
from ulpscope.model.experiment_file import validated
from ulpscope.numbers.formats import DOUBLE, FLOAT, SHORT_FORMATS, Format, Rounding
from ulpscope.numbers.functions.bounds import ORDERS, Bound, documented
from ulpscope.numbers.functions.names import NAMES, Name, NameKind
from ulpscope.numbers.text import hex_float
from ulpscope.targets.interface import Target
from ulpscope.targets.registry import TARGETS
from ulpscope.templating import render

PARTS = ("exhaustive", "searched", "short", "host")

_OPERATORS = {"add": "x+y", "sub": "x-y", "mul": "x*y", "div": "x/y", "rcp": "1/x"}
_RESULT_NAMES = {
    "sincos": ("sine", "cosine"),
    "sincospi": ("sine", "cosine"),
    "modf": ("whole",),
    "frexp": ("exponent",),
    "remquo": ("quotient",),
}

# Beyond this the exponential intrinsics have overflowed or underflowed.
_SLOPED_UP_TO = 128

# Drawn by bit pattern, few samples would have these sizes, where the host's errors are largest.
_MODERATE = (0.0625, 0.25, 0.5, 1, 2, 4, 8, 32, 128, 1024)


@dataclass(frozen=True)
class Charted:
    name: Name
    format: Format
    target: Target

    @property
    def is_operator(self) -> bool:
        return self.name.kind is NameKind.STAND_IN

    @property
    def function(self) -> str:
        return _OPERATORS[self.name.function.name] if self.is_operator else self.name.spelling

    @property
    def parameters(self) -> list[tuple[str, str]]:
        row = self.name.function
        if "v" in row.arguments:
            return [("r", name) for name in "xyz"]
        results = iter(_RESULT_NAMES.get(row.name, ()))
        supply = {"r": iter("xyzw"), "i": iter("n"), "p": results, "q": results}
        return [(kind, next(supply[kind])) for kind in row.arguments]

    @property
    def inputs(self) -> list[str]:
        return [name for kind, name in self.parameters if kind in "ri"]

    @property
    def part(self) -> str:
        if not self.target.is_device_code:
            return "host"
        if self.format.is_short:
            return "short"
        return "exhaustive" if self.format == FLOAT and len(self.inputs) == 1 else "searched"

    def bounds(self, flags: str, output: int) -> list[Bound]:
        return (
            documented(self.name, self.format, flags == "fast-math", output)
            if self.target.is_device_code
            else []
        )


def _formats(name: Name) -> tuple[Format, ...]:
    """Conversions and classifications have no error to chart."""
    function = name.function
    converts = name.operand or (name.kind is NameKind.ROUNDED and name.result)
    if converts or function.result == "bool" or function.name == "nan":
        return ()
    # What stands in for __hadd in a wider type is only x + y again.
    if name.kind is NameKind.STAND_IN and (function.name not in _OPERATORS or name.halves_integers):
        return ()
    if name.short:
        return SHORT_FORMATS
    return (name.format or DOUBLE,) if name.format in (FLOAT, DOUBLE, None) else ()


def charted_functions() -> Iterator[Charted]:
    for name in NAMES.values():
        is_in_c = name.kind is NameKind.LIBRARY and name.function.library == "c"
        for fmt in _formats(name):
            for target in TARGETS.values():
                if target.is_device_code or is_in_c:
                    yield Charted(name, fmt, target)


def _edges(charted: Charted, name: str) -> list[str]:
    """Where a region must begin, so that one bound holds all over it."""
    fmt = charted.format
    bounds = {
        b for flags in ("default", "fast-math") for n in (0, 1) for b in charted.bounds(flags, n)
    }
    intervals: list[tuple[float | Fraction, float | Fraction]] = []
    for bound in (each for each in bounds if each.domain.on == name):
        intervals += bound.domain.intervals
        slope = Fraction(bound.slope)
        sizes = [k / slope for k in range(1, math.ceil(slope * _SLOPED_UP_TO))]
        intervals += [
            interval for size in sizes for interval in ((size, math.inf), (-math.inf, -size))
        ]
    if charted.part == "host" and len(charted.inputs) == 1:
        intervals += [(sign * size, math.inf) for size in _MODERATE for sign in (1, -1)]
    firsts = {fmt.round(low, Rounding.UP) for low, _ in intervals if low and math.isfinite(low)}
    lasts = (
        fmt.round(high, Rounding.DOWN) for _, high in intervals if high and math.isfinite(high)
    )
    firsts |= {fmt.from_ordinal(fmt.ordinal(bits) + 1) for bits in lasts}
    return [hex_float(bits, fmt) for bits in sorted(firsts)]


def _input(charted: Charted, name: str) -> dict[str, object]:
    fmt = charted.format
    function = charted.name.function
    if name == "n":
        reach = 2 * (fmt.emax + fmt.precision)
        return (
            {"value": ORDERS[function.name]}
            if function.name in ORDERS
            else {"range": [-reach, reach]}
        )
    whole = charted.part == "exhaustive" or (charted.part == "short" and len(charted.inputs) < 3)
    # Rounding to an integer type is undefined outside it.
    ends = ["-0x1p62", "0x1p62"] if "long" in function.result else None
    if whole:
        return {"all": True, "range": ends, "edges": _edges(charted, name)}
    if charted.name.rounding not in (None, Rounding.NEAREST) and function.name in (
        "add",
        "sub",
        "fma",
    ):
        # Most pairs of bit patterns are too far apart for a screen to tell which way their
        # sum rounds.
        largest = hex_float(fmt.largest, fmt)
        return {"range": [f"-{largest}", largest], "spacing": "uniform"}
    return {"range": ends or ["-inf", "inf"], "edges": _edges(charted, name)}


def charted_source(charted: Charted) -> str:
    """CUDA C in which the function `charted` makes the call."""
    return render(
        "charted.cu.j2",
        name=charted.name,
        real=charted.format.c_name,
        header=charted.format.header,
        parameters=charted.parameters,
        is_operator=charted.is_operator,
    )


def request_for(charted: Charted, search_seconds: float) -> Request:
    name = charted.name
    fmt = charted.format
    on_gpu = charted.target.is_device_code
    # A correctly rounded operation has no envelope to climb.
    seconds = search_seconds / (8 if charted.bounds("default", 0) == [Bound(0)] else 1)
    data = {
        "title": charted.function,
        "toolchain": {"sass": False},
        "search": seconds if on_gpu else None,
        "subject": {
            "code": charted_source(charted),
            "entry": "charted",
            "rounding": name.rounding or Rounding.NEAREST,
        },
        "inputs": {each: _input(charted, each) for each in charted.inputs},
        "variants": {
            "target": charted.target.name,
            "precision": fmt.name,
            "flags": ["default", "fmad-off", "fast-math"] if on_gpu else "default",
        },
    }
    return Request(
        "atlas", validated(data, str), Path(), lambda _: (charted.function, 1), from_file=False
    )
