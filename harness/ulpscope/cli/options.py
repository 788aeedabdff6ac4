"""Reads a format from an option."""

from ulpscope.errors import BadInput
from ulpscope.numbers.formats import FORMATS, Format


def one_format(name: str) -> Format:
    if name not in FORMATS:
        raise BadInput(f'--precision: "{name}" is none of {", ".join(FORMATS)}')
    return FORMATS[name]
