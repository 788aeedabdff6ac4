"""Seeded random expressions, as C and as MPFR evaluates them."""

from dataclasses import dataclass
from operator import add, mul, neg, sub, truediv

import gmpy2 as g

import mpfr
from ulpscope.numbers.functions.table import FUNCTIONS

OPERATORS = {"+": add, "-": sub, "*": mul, "/": truediv}
OPERATIONS = {
    **OPERATORS,
    **mpfr.FUNCTIONS,
    "negative": neg,
    "fma": g.fma,
    "choice": lambda a, b, c, d: c if a < b else d,
}
CALLS = {
    name: len(FUNCTIONS[name].arguments)
    for name in [*mpfr.FUNCTIONS, "fma"]
    if "i" not in FUNCTIONS[name].arguments
}
SLOW = ("cyl_bessel_i0", "cyl_bessel_i1", "j0", "j1", "y0", "y1", "tgamma", "lgamma")
STEPS = ("fmod", "remainder", "choice")
LITERALS = ["1.0", "2.0", "0.5", "3.0", "0.1", "1.7", "1e-3", "12.25", "1e4"]


class Unsure(Exception):
    """A fixed precision cannot vouch for this value."""


def is_nearly_short(value, inexact):
    """Whether only rounding errors may part it from a number of few bits, or make it one."""
    gap = abs(g.mpfr(value, 64) / value - 1)
    return gap < g.exp2(-g.get_context().precision // 2) and bool(gap or inexact)


@dataclass(frozen=True)
class Tree:
    """With no operands, `name` is a variable or a literal."""

    name: str
    operands: tuple["Tree", ...] = ()

    def code(self, suffix):
        parts = [each.code(suffix) for each in self.operands]
        if not parts:
            return self.name + suffix * (self.name in LITERALS)
        if self.name in OPERATORS:
            return f"({parts[0]} {self.name} {parts[1]})"
        shapes = {"negative": "(-{})", "choice": "({} < {} ? {} : {})"}
        call = f"{self.name}{suffix}({', '.join(parts)})"
        return shapes[self.name].format(*parts) if self.name in shapes else call

    def has_decimal(self):
        return self.name in ("0.1", "1.7", "1e-3") or any(e.has_decimal() for e in self.operands)

    def value(self, variables):
        if not self.operands:
            return g.mpfr(variables.get(self.name, self.name))
        operands = [each.value(variables) for each in self.operands]
        # MPFR is slow far out. C specifies neither the sign of a NaN nor that of fmin(0, -0).
        far = self.name in SLOW and g.is_finite(operands[0]) and abs(operands[0]) > 1000
        if far or (self.name == "copysign" and g.is_nan(operands[1])):
            raise Unsure
        if self.name in ("fmin", "fmax") and not any(operands):
            raise Unsure
        if self.name in STEPS and is_nearly_short(operands[0] / operands[1], self.has_decimal()):
            raise Unsure
        context = g.get_context()
        context.clear_flags()
        value = g.mpfr(OPERATIONS[self.name](*operands))
        if self.name == "sinpi" and value == 0:
            return g.copy_sign(value, operands[0])
        if context.overflow or context.underflow:
            raise Unsure
        if g.is_regular(value):
            # A sum may absorb a far smaller value, and tanh(1000) is not 1 though it rounds to it.
            if is_nearly_short(value, context.inexact):
                raise Unsure
            if abs(g.get_exp(value)) > context.precision // 2:
                raise Unsure
        return value


def random_tree(random, depth):
    if depth == 0:
        return Tree(random.choice(["x", "y", random.choice(LITERALS)]))
    name, count = random.choice(
        [*((each, 2) for each in OPERATORS), ("negative", 1), ("choice", 4)]
        + [random.choice(list(CALLS.items()))] * 6
    )
    depths = [depth - 1] + [random.randrange(depth) for _ in range(count - 1)]
    random.shuffle(depths)
    return Tree(name, tuple(random_tree(random, each) for each in depths))


def source(trees, real):
    suffix = "f" * (real == "float")
    cases = "".join(f"    case {n}: return {tree.code(suffix)};\n" for n, tree in enumerate(trees))
    head = f"__device__ {real} f(int which, {real} x, {real} y)"
    return f"{head} {{\n  switch (which) {{\n{cases}  }}\n  return 0;\n}}\n"


def exact(tree, x, y, bits=mpfr.BITS):
    """The value, if two precisions agree on it. Otherwise None."""
    values = []
    for precision in (bits, bits + 100):
        try:
            with mpfr.precise(precision):
                values.append(tree.value({"x": x, "y": y}))
        except Unsure:
            return None
    low, high = values
    with mpfr.precise(bits):
        close = g.is_regular(high) and abs(low / high - 1) < 2.0**-150
    return high if close or low == high or (g.is_nan(low) and g.is_nan(high)) else None
