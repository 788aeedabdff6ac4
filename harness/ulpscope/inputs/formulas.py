"""Whole numbers that follow from others: shapes, launch sizes and scalar arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

import jinja2
import jinja2.meta
from jinja2.sandbox import SandboxedEnvironment

from ulpscope.errors import BadInput


@dataclass(frozen=True)
class Extent:
    """What a formula sees of a buffer."""

    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def height(self) -> int:
        return self.shape[0]

    @property
    def width(self) -> int:
        return (*self.shape, 1)[1]

    @property
    def channels(self) -> int:
        return prod(self.shape[2:])


class _AsInC(SandboxedEnvironment):
    intercepted_binops = frozenset("/")

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        return left // right


@cache
def _environment() -> SandboxedEnvironment:
    return _AsInC(undefined=jinja2.StrictUndefined)


def whole_numbers(formula: int | str, lookup: Callable[[str], object], place: str) -> list[int]:
    """The value of a Jinja2 expression, which may be a whole shape."""
    if isinstance(formula, int):
        return [formula]
    try:
        names = jinja2.meta.find_undeclared_variables(_environment().parse(f"{{{{ {formula} }}}}"))
        compiled = _environment().compile_expression(formula, undefined_to_none=False)
        value = compiled({name: lookup(name) for name in names})
        values: list[Any] = list(value) if isinstance(value, tuple | list) else [value]
        if all(each == int(each) for each in values):
            return [int(each) for each in values]
    except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
        raise BadInput(f'{place}: "{formula}": {error}') from None
    raise BadInput(f'{place}: "{formula}" is {value}, and a whole number is needed')


def with_params(text: str, params: dict[str, Any], place: str) -> str:
    """An entry such as "sum_{{ method }}"."""
    try:
        return _environment().from_string(text).render(params)
    except jinja2.TemplateError as error:
        raise BadInput(f"{place}: {error}. Set it under [variants] as params.NAME") from None
