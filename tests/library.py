"""Every function that MPFR can check as one subject, so that one build serves them all."""

import math
import random

import mpfr
from ulpscope.numbers.functions.table import FUNCTIONS

NAMES = list(mpfr.FUNCTIONS)
SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -2.5, 3.0, math.inf, -math.inf, math.nan]
# Overflow, underflow, subnormal results, and the double nearest to a multiple of pi/2.
EDGES = [709.78, -708.5, -744.4, 1023.9, -1074.0, 308.2, 26.5, 27.2, 171.6, -177.5, 710.4]
EDGES += [5e-324, 2.3e-308, 1.7e308, 6381956970095103 * 2.0**797, math.pi, 1 - 2**-53, 1 + 2**-52]


def source(real):
    suffix = "f" * (real == "float")
    calls = {"r": "x", "rr": "x, y", "ir": "7, x"}
    cases = "".join(
        f"    case {n}: return {name}{suffix}({calls[FUNCTIONS[name].arguments]});\n"
        for n, name in enumerate(NAMES)
    )
    head = f"__device__ {real} library(int which, {real} x, {real} y)"
    return f"{head} {{\n  switch (which) {{\n{cases}  }}\n  return 0;\n}}\n"


def answer(name, x, y):
    return mpfr.evaluate(name, *{"r": [x], "rr": [x, y], "ir": [7, x]}[FUNCTIONS[name].arguments])


def points(name, count):
    generator = random.Random(name)

    def draw():
        reach = generator.choice([0, 0, 3, 3, 6, 10, 60, 1000])
        return generator.uniform(-1, 1) * 2.0 ** generator.randint(-reach, reach)

    if FUNCTIONS[name].arguments == "rr":
        fixed = [(x, y) for x in SPECIAL for y in SPECIAL]
    else:
        fixed = [(x, 0.0) for x in SPECIAL + EDGES]
    return fixed + [(draw(), draw()) for _ in range(count)]
