"""The values at which functions tend to go wrong, and which random samples would miss."""

import math
import random
from functools import cache

from ulpscope.inputs.ranges import Range
from ulpscope.numbers.formats import Format

# Powers of two are all tried this near to 1, and farther out only one in this many.
_NEAR_BINADES = 32


@cache
def _sizes(fmt: Format) -> list[float]:
    if fmt.is_integer:
        return [0.0, 1.0, 2.0, 3.0, *(2.0**n for n in (7, 8, 15, 16, 24, 31))]
    least, normal, most = (float(fmt.value(b)) for b in (1, fmt.hidden, fmt.largest))
    edges = [
        abs(f(x))
        for x in (least, normal, most)
        for f in (math.log, math.log2, math.log10, math.sqrt)
    ]
    turns = [k * math.pi / 2 for k in (0.5, 1, 2, 3, 4, 5, 6, 8)]
    return [
        0.0,
        1.0,
        least,
        normal,
        most,
        math.inf,
        0.5,
        2.0,
        *turns,
        *edges,
        90.0,
        180.0,
        270.0,
        360.0,
    ]


def hard_ordinals(span: Range) -> list[int]:
    """Returns the ends, the hard values in the range, their neighbours, and powers of two."""
    fmt = span.format.drawn_as
    centres = [span.ordinal(sign * size) for size in _sizes(fmt) for sign in (1, -1)]
    neighbours = [centre + step for centre in centres for step in (-1, 1)]
    exponents = [] if fmt.is_integer else range(fmt.emin, fmt.emax + 1)
    sparse = (e for e in exponents if abs(e) <= _NEAR_BINADES or e % _NEAR_BINADES == 0)
    powers = [span.ordinal(sign * 2.0**e) for e in sparse for sign in (1, -1)]
    found = dict.fromkeys([span.first, span.last, *centres, *neighbours, *powers])
    return [ordinal for ordinal in found if span.first <= ordinal <= span.last]


def binade_ordinals(span: Range, generator: random.Random) -> list[int]:
    """Draws one value from each binade of the range."""
    if span.format.is_integer:
        return []
    width = span.format.drawn_as.hidden
    starts = range(span.first // width * width, span.last + 1, width)
    return [generator.randint(max(s, span.first), min(s + width - 1, span.last)) for s in starts]
