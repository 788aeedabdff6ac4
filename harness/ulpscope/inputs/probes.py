"""The points that are tried in every run, whatever else is drawn."""

import math
import random
from collections.abc import Sequence
from itertools import islice, product

from ulpscope.inputs.hard import binade_ordinals, hard_ordinals
from ulpscope.inputs.ranges import Range

_MOST_CORNERS = 256
_MIXED_POINTS = 256
_EQUAL_POINTS = 16


def probe_ordinals(spans: Sequence[Range], seed: int) -> list[tuple[int, ...]]:
    """Returns the corners, then hard values, then a value from every binade of every input."""
    if not spans:
        return []
    generator = random.Random(seed)
    hard = [hard_ordinals(span) for span in spans]
    corners = [tuple(span.last for span in spans)]
    corners += islice(product(*((span.first, span.last) for span in spans)), _MOST_CORNERS)
    mixed = []
    if len(spans) > 1:
        # The commonest hard values, 0 and 1, stand first in each list.
        mixed = [
            tuple(each[int(len(each) * generator.random() ** 3)] for each in hard)
            for _ in range(_MIXED_POINTS)
        ]
        mixed += [_equal_inputs(spans, generator) for _ in range(_EQUAL_POINTS)]
    binades = [
        binade_ordinals(span, generator) or each for span, each in zip(spans, hard, strict=True)
    ]
    return list(
        dict.fromkeys(
            [*corners, *_covering(hard, generator), *mixed, *_covering(binades, generator)]
        )
    )


def _equal_inputs(spans: Sequence[Range], generator: random.Random) -> tuple[int, ...]:
    """Returns a random point at which every input is as near to the first as its range allows."""
    value = spans[0].value(generator.randint(spans[0].first, spans[0].last))
    if math.isnan(value):
        return tuple(span.last for span in spans)
    return tuple(min(max(span.ordinal(value), span.first), span.last) for span in spans)


def _covering(lists: list[list[int]], generator: random.Random) -> list[tuple[int, ...]]:
    """Returns as few points as hold every value of every list."""
    count = max(map(len, lists))
    columns = [lists[0], *(generator.sample(each, len(each)) for each in lists[1:])]
    return [tuple(each[n % len(each)] for each in columns) for n in range(count)]
