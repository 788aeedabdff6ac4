"""The words of PTX, and its constant expressions."""

import operator
import re
import struct
from collections.abc import Callable

from ulpscope.machine.ptx import PtxError, RealImmediate

SKIPPED = r"//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"
STRING = r'"(?:[^"\\\n]|\\.)*"'
_PART = r"\.\w+(?:::\w+)*"
_TOKEN = re.compile(
    rf"{SKIPPED}|({STRING}|[A-Za-z_$%][\w$]*(?:{_PART})*|0[fFdDxXbB]\w+"
    rf"|\d+(?:\.\d*)?(?:[eE][-+]?\d+)?U?|{_PART}|<<|>>|\S)",
    re.ASCII,
)
_NAME = re.compile(r"[A-Za-z_$%]")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9][0-9]{0,19})U?")
_BITS = re.compile(r"0[fF]([0-9a-fA-F]{8})|0[dD]([0-9a-fA-F]{16})")
_DECIMAL = re.compile(r"[0-9]+(\.[0-9]*([eE][-+]?[0-9]+)?|[eE][-+]?[0-9]+)")
_DEEPEST = 64


def _quotient(a: int, b: int) -> int:
    if b == 0:
        raise PtxError("a constant is divided by zero")
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# Those that bind least come first.
_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"<<": lambda a, b: a << (b & 63), ">>": lambda a, b: a >> (b & 63)},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _quotient},
)


def is_name(token: str) -> bool:
    return bool(_NAME.match(token)) and token != "WARP_SZ"


def _wrapped(value: int) -> int:
    return (value + (1 << 63)) % (1 << 64) - (1 << 63)


class Tokens:
    """Owns a place in the words of some text. Past the end they are empty."""

    def __init__(self, text: str) -> None:
        self._tokens = [token for token in _TOKEN.findall(text) if token]
        self._place = self._depth = 0

    def peek(self, ahead: int = 0) -> str:
        place = self._place + ahead
        return self._tokens[place] if place < len(self._tokens) else ""

    def take(self) -> str:
        token = self.peek()
        if not token:
            raise PtxError("the text ends too soon")
        self._place += 1
        return token

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        if found:
            self._place += 1
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise PtxError(f"`{token}` was expected before `{self.peek()}`")

    def name(self) -> str:
        if not is_name(self.peek()):
            raise PtxError(f"a name was expected before `{self.peek()}`")
        return self.take()

    def __enter__(self) -> None:
        """Counts a level of brackets."""
        self._depth += 1
        if self._depth > _DEEPEST:
            raise PtxError(f"brackets are nested deeper than {_DEEPEST}")

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1

    def real(self) -> RealImmediate | None:
        """Takes a floating-point immediate, if one comes next."""
        negative = self.peek() == "-"
        token = self.peek(1 if negative else 0)
        if bits := _BITS.fullmatch(token):
            value = RealImmediate(int(token[2:], 16), 4 if bits[1] else 8)
        elif _DECIMAL.fullmatch(token):
            value = RealImmediate(int.from_bytes(struct.pack(">d", float(token))), 8)
        else:
            return None
        self.accept("-")
        self.take()
        sign = 1 << 8 * value.size - 1
        return RealImmediate(value.bits ^ sign, value.size) if negative else value

    def integer(self, level: int = 0) -> int:
        """Takes a constant expression, in 64 bits with a sign."""
        if level == len(_LEVELS):
            return self.whole()
        value = self.integer(level + 1)
        while apply := _LEVELS[level].get(self.peek()):
            self.take()
            value = _wrapped(apply(value, self.integer(level + 1)))
        return value

    def whole(self) -> int:
        """Takes a number with any signs before it, or an expression in brackets."""
        token = self.take()
        if digits := _INTEGER.fullmatch(token):
            return _wrapped(int(re.sub(r"^0(?=\d)", "0o", digits[1]), 0))
        if token == "WARP_SZ":
            return 32
        with self:
            if token == "(":
                value = self.integer()
                self.expect(")")
                return value
            if token in ("-", "+", "~"):
                value = self.whole()
                return _wrapped({"-": -value, "+": value, "~": ~value}[token])
        raise PtxError(f"a number was expected before `{token}`")
