"""Reads the values of options: lists and formats."""

from collections.abc import Iterable

from ulpscope.errors import BadInput
from ulpscope.numbers.formats import FORMATS, Format


def split_list(given: Iterable[str] | None) -> list[str] | None:
    """Items are separated by commas. One that starts with - is raw, and takes all that follows."""
    items = []
    for option in given or ():
        rest = option.strip()
        while rest and not rest.startswith("-"):
            item, _, rest = (part.strip() for part in rest.partition(","))
            items.append(item)
        items += [rest] * bool(rest)
    return items if given else None


def one_format(name: str) -> Format:
    if name not in FORMATS:
        raise BadInput(f'--precision: "{name}" is none of {", ".join(FORMATS)}')
    return FORMATS[name]
