"""Holds users' templates and formulas to the stated limits, so that a slip cannot hang a run.

This is no protection from a hostile template, whose output is compiled and run anyway. Jinja2's
sandbox is the base class only because nothing else in Jinja2 has hooks for calls and operators.
The limit on calls needs the first. Those on digits and on text need the second, since 9**(9**9)
or "x" * 10**10 would take all the time or memory before there was a result to check.
"""

from collections.abc import Mapping, Sized
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from ulpscope import limits


class Bounded(SandboxedEnvironment):
    """Owns a count of steps: the calls made, and the items of every range."""

    intercepted_binops = frozenset(("*", "**"))

    def __init__(self, **options: Any) -> None:
        super().__init__(undefined=jinja2.StrictUndefined, **options)
        self.globals["range"] = self._range
        self.steps = 0

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > limits.TEMPLATE_STEPS:
            raise OverflowError(
                f"more loop steps and calls than the limit of {limits.TEMPLATE_STEPS:,}"
            )

    def _range(self, *ends: int) -> range:
        items = range(*ends)
        # len() fails on a range of 2^63 items or more, so it is cut first.
        self._spend(len(items[: limits.TEMPLATE_STEPS + 1]))
        return items

    def call(self, context: Any, function: Any, /, *arguments: Any, **named: Any) -> Any:
        self._spend(1)
        return super().call(context, function, *arguments, **named)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            size = max(left.bit_length() - 1, 0)
            bits = size * right if operator == "**" else size + right.bit_length()
            # A decimal digit holds more than three bits.
            if bits > 3 * limits.DIGITS:
                raise OverflowError(f"a number may have at most {limits.DIGITS} digits")
        for items, times in ((left, right), (right, left)):
            if isinstance(items, Sized) and isinstance(times, int):
                _check_length(len(items) * times)
        return super().call_binop(context, operator, left, right)

    def rendered(self, template: jinja2.Template, variables: Mapping[str, object]) -> str:
        self.steps = 0
        pieces = []
        length = 0
        for piece in template.generate(variables):
            pieces.append(piece)
            length += len(piece)
            _check_length(length)
        return "".join(pieces)


def _check_length(length: int) -> None:
    if length > limits.SOURCE_BYTES:
        raise OverflowError(f"more text than the limit of {limits.in_bytes(limits.SOURCE_BYTES)}")
