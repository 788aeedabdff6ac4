"""Parses TOML with its numbers left as text, and finds the line of each key.

tomllib does the parsing. tomlkit is over ten times slower, and knows no key's line either.
"""

import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ulpscope import limits
from ulpscope.errors import BadInput
from ulpscope.model.experiment import Keys

_STRING = r""""(?:\\.|[^"\\\n])*"|'[^'\n]*'"""
_LONG_STRING = r'"""(?:\\.|[^\\])*?"{3,5}|' r"'''.*?'{3,5}"
_STRING_OR_COMMENT = re.compile(rf"{_LONG_STRING}|{_STRING}|#[^\n]*", re.DOTALL)
_KEY_OR_HEADER = re.compile(rf"\s*(?P<opening>\[*)(?P<key>(?:[\w. \t-]|{_STRING})+)")
_BRACKET = re.compile(r"[\[\]{}]")
_HEX_VALUE = re.compile(r"(?P<seed>^[ \t]*seed[ \t]*)?[=\[,]\s*(?P<hex>0x[0-9a-fA-F_]+)", re.M)
_DEEP_KEY = re.compile(rf"""(\. *[\w"-]+ *){{{limits.TOML_DEPTH}}}""")
_LONG_NUMBER = re.compile(rf"(?<!\w)\w{{{limits.DIGITS + 1}}}")
_POSITION = re.compile(r" \(at (?:line (?P<line>\d+).*|end of document)\)")


def parse_toml(file: str, text: str) -> tuple[dict[str, Any], dict[Keys, int]]:
    """Returns the tables, in which every float is its own text, and the line of each key."""
    outline = _STRING_OR_COMMENT.sub(_emptied, text)
    starts = list(_statement_lines(file, outline))
    _check_hex(file, outline)
    try:
        data = tomllib.loads(text, parse_float=lambda digits: digits.replace("_", ""))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(_syntax_message(file, str(error), outline)) from None
    return data, _key_lines(text.split("\n"), starts)


def _emptied(found: re.Match[str]) -> str:
    """Drops a comment, and empties a string while keeping its lines."""
    if found[0].startswith("#"):
        return ""
    return '""' + "\n" * found[0].count("\n")


def _statement_lines(file: str, outline: str) -> Iterator[int]:
    """Yields the number of each line that starts a key or a header, and checks the limits."""
    depth = 0
    for number, line in enumerate(outline.split("\n"), 1):
        if depth == 0 and line.strip():
            yield number
        deepest = depth
        for bracket in _BRACKET.findall(line):
            depth += 1 if bracket in "[{" else -1
            deepest = max(deepest, depth)
        if deepest > limits.TOML_DEPTH or _DEEP_KEY.search(line):
            raise BadInput(
                f"{file}:{number}: lists or tables are nested deeper than the limit of "
                f"{limits.TOML_DEPTH}"
            )
        if _LONG_NUMBER.search(line):
            raise BadInput(f"{file}:{number}: a number may have at most {limits.DIGITS} digits")


def _check_hex(file: str, outline: str) -> None:
    """TOML would read 0x3f800000 as an integer, where the user may mean the bits of 1.0f."""
    for found in _HEX_VALUE.finditer(outline):
        if not found["seed"]:
            line = outline.count("\n", 0, found.end()) + 1
            digits = found["hex"]
            raise BadInput(
                f"{file}:{line}: {digits} could be a number or a bit pattern. "
                f'Write "bits:{digits}" or "{digits}p0"'
            )


def _syntax_message(file: str, error: str, outline: str) -> str:
    position = _POSITION.search(error)
    if position and position["line"]:
        number = int(position["line"])
    else:
        number = outline.rstrip().count("\n") + 1
    message = f"{file}:{number}: {_POSITION.sub('', error)}"
    # A web page or a word processor may have left a character outside the line's strings.
    stray = re.search(r"[^\0-\x7f]|`", outline.split("\n")[number - 1])
    if stray and (name := unicodedata.name(stray[0], "")):
        message += f". The line has a {name.lower()}, which TOML does not take there"
    return message


def _key_lines(lines: list[str], starts: list[int]) -> dict[Keys, int]:
    """The text is valid TOML, so each of the lines at `starts` begins with a key or a header."""
    found: dict[Keys, int] = {}
    lengths: Counter[Keys] = Counter()
    table: Keys = ()
    for number in starts:
        start = _KEY_OR_HEADER.match(lines[number - 1])
        assert start is not None
        keys = _parts(start["key"])
        if start["opening"] == "[[":
            full = table = (*keys, lengths[keys])
            lengths[keys] += 1
        elif start["opening"]:
            # [stages.arguments] belongs to the latest [[stages]].
            parent = keys[:-1]
            full = table = (*parent, lengths[parent] - 1, keys[-1]) if lengths[parent] else keys
        else:
            full = table + keys
        for length in range(1, len(full) + 1):
            found.setdefault(full[:length], number)
    return found


@lru_cache(maxsize=1024)
def _parts(dotted: str) -> Keys:
    """Splits a key such as a."b.c" at the dots outside its quotes."""
    parts = []
    level = tomllib.loads(f"{dotted} = {{}}")
    while level:
        ((part, level),) = level.items()
        parts.append(part)
    return tuple(parts)
