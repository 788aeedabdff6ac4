"""Computes numbers that follow from others: shapes, launch sizes and scalar arguments."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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


class _RealDivision(Bounded):
    """In a formula for a real, / is never left to round down unasked."""

    intercepted_binops = Bounded.intercepted_binops | {"/"}

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator != "/" or not (isinstance(left, int) and isinstance(right, int)):
            return super().call_binop(context, operator, left, right)
        if left % right:
            raise ValueError(
                f"{left} / {right} would round down. Write {right}.0, or 1.0 * before a name, for "
                "the real quotient; or // to round down"
            )
        return left // right


def _check_length(formula: str, place: str) -> None:
    depths = accumulate(_DEPTH_STEPS.get(each, 0) for each in formula)
    if len(formula) > limits.FORMULA_CHARACTERS or max(depths, default=0) > limits.FORMULA_DEPTH:
        raise BadInput(
            f"{place}: the limit for a formula is {limits.FORMULA_CHARACTERS} characters, and "
            f"brackets {limits.FORMULA_DEPTH} deep"
        )


class Formula:
    """Owns a compiled Jinja2 expression. Unless it `is_real`, its / rounds down."""

    def __init__(self, text: str, place: str, is_real: bool = False) -> None:
        _check_length(text, place)
        self._text = text
        self._place = place
        self._environment = environment = _RealDivision() if is_real else _WholeDivision()
        with self._explained():
            parsed = environment.parse(f"{{{{ {text} }}}}")
            self.names = sorted(jinja2.meta.find_undeclared_variables(parsed))
            self._compiled = environment.compile_expression(text, undefined_to_none=False)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        said = f'{self._place}: "{self._text}"'
        try:
            yield
        except (RecursionError, SyntaxError):
            raise BadInput(f"{said} has too many operations in a row") from None
        except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
            raise BadInput(f"{said}: {error}") from None

    def numbers(self, meanings: Mapping[str, object], are_whole: bool = True) -> list[Any]:
        """Returns its value, which may be a whole shape."""
        self._environment.steps = 0
        with self._explained():
            value = self._compiled(meanings)
            values: list[Any] = list(value) if isinstance(value, tuple | list) else [value]
            if not are_whole:
                if not all(isinstance(each, int | float) for each in values):
                    raise TypeError("its value is no real number")
                return [each if isinstance(each, float) else int(each) for each in values]
            if any(abs(each) >= 1 << 64 for each in values if isinstance(each, int | float)):
                raise OverflowError("its value is beyond the limit of 2^64")
            if all(each == int(each) for each in values):
                return [int(each) for each in values]
        raise BadInput(f'{self._place}: "{self._text}" is {value}, and a whole number is needed')


def whole_numbers(formula: int | str, lookup: Callable[[str], object], place: str) -> list[int]:
    """Returns the value of a Jinja2 expression, which may be a whole shape."""
    if isinstance(formula, int):
        return [formula]
    compiled = Formula(formula, place)
    return compiled.numbers({name: lookup(name) for name in compiled.names})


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
