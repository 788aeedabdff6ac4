"""Seeded random expressions, in which ptxas has much to fuse and to fold."""

from collections.abc import Iterator
from random import Random

from ulpscope.analysis.emulation.probes import Probe
from ulpscope.numbers.formats import BFLOAT16, DOUBLE, FLOAT, HALF, Format

_FORMATS = (*[FLOAT] * 14, *[DOUBLE] * 4, HALF, BFLOAT16)
_CONSTANTS = ("0.5", "1.0", "2.0", "3.0", "4.0", "7.0", "0.1", "0.25", "1.7", "1e-3", "-1.0", "0.0")
_OPERATORS = (*["({} * {})"] * 6, *["({} + {})"] * 4, *["({} - {})"] * 3, *["({} / {})"] * 2)
_CHOICES = ("(-{})", "({} < {} ? {} : {})")
_LIBRARY = (
    *(f"{name}({{}})" for name in "fabs sqrt rsqrt exp exp2 log log2 sin cos tanh floor".split()),
    *(f"{name}({{}}, {{}})" for name in "fmin fmax pow copysign".split()),
    "fma({}, {}, {})",
    "fabs({})",
    "sqrt(fabs({}))",
)
_SHORT = ("__habs({})", "__hfma({}, {}, {})", "__hmax({}, {})", "hexp({})", "hsqrt({})", "hlog({})")
_CALLS = {
    FLOAT: (
        *_LIBRARY,
        *("__expf({})", "__logf({})", "__sinf({})", "__fdividef({}, {})", "__saturatef({})"),
        *("__fmul_rn({}, {})", "__fadd_rd({}, {})", "float(int({}))", "float(0.3 * {} + {})"),
    ),
    DOUBLE: (*_LIBRARY, "__dmul_ru({}, {})", "double(float({}))"),
    HALF: _SHORT,
    BFLOAT16: _SHORT,
}


def _term(random: Random, fmt: Format, names: list[str], depth: int) -> str:
    if depth == 0 or random.random() < 0.1:
        is_constant = random.random() < 0.2
        return f"{fmt.c_name}({random.choice(_CONSTANTS)})" if is_constant else random.choice(names)
    (patterns,) = random.choices((_OPERATORS, _CHOICES, _CALLS[fmt]), (15, 2, 3))
    pattern = random.choice(patterns)
    return pattern.format(
        *(_term(random, fmt, names, depth - 1) for _ in range(pattern.count("{")))
    )


def expression_probes(count: int, seed: int) -> Iterator[Probe]:
    """Each may have named parts, so that one product has several uses."""
    random = Random(seed)
    for _ in range(count):
        fmt = random.choice(_FORMATS)
        names = ["a0", "a1", "a2"]
        body = ""
        for n in range(random.randrange(3)):
            body += f"{fmt.c_name} t{n} = {_term(random, fmt, names, random.randint(1, 2))}; "
            names += [f"t{n}"] * 2
        body += f"return {_term(random, fmt, names, random.randint(2, 3))};"
        yield Probe(f"{fmt.name}: {body}", (fmt,) * 3, body)
