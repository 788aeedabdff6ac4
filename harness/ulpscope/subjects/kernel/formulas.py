"""Computes whole numbers that follow from others: shapes, launch sizes and scalar arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from math import prod
from typing import Any

import jinja2
import jinja2.meta

from ulpscope import limits
from ulpscope.errors import BadInput
from ulpscope.source.sandbox import Bounded

_DEPTH_STEPS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


@dataclass(frozen=True)
class Extent:
    """A formula sees this much of a buffer."""

    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def height(self) -> int:
        return self.shape[0]

    @property
    def width(self) -> int:
        return self.shape[1] if len(self.shape) > 1 else 1

    @property
    def channels(self) -> int:
        return prod(self.shape[2:])


class _WholeDivision(Bounded):
    """In a formula, / rounds down to a whole number."""

    intercepted_binops = Bounded.intercepted_binops | {"/"}

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "/":
            return left // right
        return super().call_binop(context, operator, left, right)


def _check_length(formula: str, place: str) -> None:
    depths = accumulate(_DEPTH_STEPS.get(each, 0) for each in formula)
    if len(formula) > limits.FORMULA_CHARACTERS or max(depths, default=0) > limits.FORMULA_DEPTH:
        raise BadInput(
            f"{place}: the limit for a formula is {limits.FORMULA_CHARACTERS} characters, and "
            f"brackets {limits.FORMULA_DEPTH} deep"
        )


def whole_numbers(formula: int | str, lookup: Callable[[str], object], place: str) -> list[int]:
    """Returns the value of a Jinja2 expression, which may be a whole shape."""
    if isinstance(formula, int):
        return [formula]
    _check_length(formula, place)
    environment = _WholeDivision()
    try:
        names = jinja2.meta.find_undeclared_variables(environment.parse(f"{{{{ {formula} }}}}"))
        compiled = environment.compile_expression(formula, undefined_to_none=False)
        value = compiled({name: lookup(name) for name in names})
        values: list[Any] = list(value) if isinstance(value, tuple | list) else [value]
        if any(abs(each) >= 1 << 64 for each in values if isinstance(each, int | float)):
            raise OverflowError("its value is beyond the limit of 2^64")
        if all(each == int(each) for each in values):
            return [int(each) for each in values]
    except (RecursionError, SyntaxError):
        raise BadInput(f'{place}: "{formula}" has too many operations in a row') from None
    except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
        raise BadInput(f'{place}: "{formula}": {error}') from None
    raise BadInput(f'{place}: "{formula}" is {value}, and a whole number is needed')


def with_params(text: str, params: dict[str, Any], place: str) -> str:
    """Fills the params into an entry such as "sum_{{ method }}"."""
    if "{" not in text:
        return text
    _check_length(text, place)
    environment = _WholeDivision()
    try:
        return environment.rendered(environment.from_string(text), params)
    except jinja2.TemplateError as error:
        raise BadInput(f"{place}: {error}. Set it under [variants] as params.NAME") from None
    except (ArithmeticError, TypeError, ValueError, RecursionError, SyntaxError) as error:
        raise BadInput(f'{place}: "{text}": {error}') from None
