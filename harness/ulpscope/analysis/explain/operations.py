"""The exact meaning of each operation in a log."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import mpmath

from ulpscope.analysis.explain.instrument import Traced
from ulpscope.analysis.explain.record import Operation
from ulpscope.exact.arithmetic import Arithmetic, TooCoarse, Undecided
from ulpscope.exact.judge import Judge, load
from ulpscope.numbers.formats import Rounding
from ulpscope.numbers.functions.table import FUNCTIONS, Function
from ulpscope.numbers.measures import to_real
from ulpscope.source.entry import Entry, find_entry
from ulpscope.source.reference import derive
from ulpscope.source.signature import read_signature
from ulpscope.source.syntax import Source
from ulpscope.templating import render
from ulpscope.variants.references import ExactFunction, judge_for
from ulpscope.variants.tools import Tools

_PLAIN: dict[int, Callable[..., Any]] = {
    Operation.CONVERT: lambda x: x,
    **{
        Operation[name]: getattr(operator, name.lower())
        for name in "NEG ADD SUB MUL LT LE GT GE EQ NE".split()
    },
}
_BUILT_IN = {
    Operation.DIV: "div",
    Operation.TO_INTEGER: "trunc",
    Operation.FMIN: "fmin",
    Operation.FMAX: "fmax",
    Operation.FABS: "fabs",
}


@dataclass(frozen=True)
class Meanings:
    """`functions` holds the table's row for each operation that the judge evaluates."""

    judge: Judge
    functions: dict[int, Function]

    def apply(self, mp: Any, operation: int, operands: Sequence[mpmath.mpf]) -> mpmath.mpf:
        if operation in _PLAIN:
            return mp.mpf(_PLAIN[operation](*operands))
        if operation == Operation.DIV and operands[1]:
            return operands[0] / operands[1]
        point = [
            *map(to_real, (mp.mpf(list(self.functions).index(operation)), *operands)),
            0.0,
            0.0,
            0.0,
        ]
        for precision in (mp.prec // 2, 2304):
            try:
                (value,) = load(self.judge).evaluate(Arithmetic(precision), point[:5])
                return mp.mpf(value) if isinstance(value, float) else +mp.make_mpf(value[1])
            except TooCoarse:
                continue
            except Undecided:
                break
        return mp.nan


def meanings_of(traced: Traced, tools: Tools) -> Meanings:
    functions = {int(operation): FUNCTIONS[name] for operation, name in _BUILT_IN.items()}
    for n, name in enumerate(traced.operations):
        row = name.function
        if row.arguments == "rpp":
            row = FUNCTIONS[("sin" if traced.operations.index(name) == n else "cos") + row.name[6:]]
        functions[Operation.CALLS + n] = row
    source = Source.from_directives(render("trace/operations.cu.j2", functions=functions.values()))
    entry, function, _ = find_entry(source, Entry("operation"), "", ())
    signature = read_signature(source, function, entry, ())
    exact = ExactFunction(derive(source, [entry]), signature)
    return Meanings(judge_for(exact, signature, Rounding.NEAREST, tools), functions)
