"""What every reader checks before it unpacks an array: its name and its size."""

import math
from collections.abc import Iterable

from ulpscope import limits
from ulpscope.errors import BadInput, suggestion


def chosen_name(every: Iterable[str], name: str) -> str:
    """Returns the name of the array that is meant. A file's only array needs no name."""
    # MATLAB keeps its own records under names such as __header__ and #refs#.
    names = [each for each in every if not each.startswith(("__", "#"))]
    if not names:
        raise BadInput("it holds no array")
    if name in names:
        return name
    held = f"It holds {', '.join(names)}"
    if name:
        raise BadInput(f'there is no "{name}".{suggestion(name, names)} {held}')
    if len(names) > 1:
        raise BadInput(f"say which array, as in FILE:NAME. {held}")
    return names[0]


def check_size(shape: Iterable[int], item_bytes: int = 1) -> None:
    sizes = [int(each) for each in shape]
    count = math.prod(sizes)
    if len(sizes) > limits.AXES:
        raise BadInput(f"an array has at most {limits.AXES} axes, and this has {len(sizes)}")
    if count > limits.VALUES or count * item_bytes > limits.ARRAY_BYTES:
        raise BadInput(
            f"its shape is {sizes}, and the limit is {limits.as_power(limits.VALUES)} values "
            f"or {limits.in_bytes(limits.ARRAY_BYTES)}"
        )
