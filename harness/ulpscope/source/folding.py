"""What the constants in a source's PTX stand for.

The compiler rounds each literal, and folds 1.0f / 3 into one number. Here each constant expression
is worked out twice: as the compiler would, and exactly. A constant in the PTX is taken to be one of
them only if it has those very bits, so a slip here finds nothing rather than something wrong.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import chain, islice, product

from tree_sitter import Node

from ulpscope.numbers.formats import DOUBLE, FLOAT, INT, NATIVE_FORMATS, Format
from ulpscope.numbers.functions.constants import (
    CONSTANTS,
    OPERATORS,
    Combined,
    Meaning,
    approximate,
)
from ulpscope.source.declarations import aliases_in, bare, callee, format_of, qualifiers
from ulpscope.source.literals import real_literal, whole_literal
from ulpscope.source.syntax import Origin, Source, field, operands, parse, text, walk

# What a template's type is tried as.
_TYPES = (FLOAT, DOUBLE, INT)
# A name may have several definitions, and each several types.
_MOST_READINGS = 48
# What a sizeof is tried as.
_SIZES = (4, 8, 2, 16, 1, 12)
_DEEPEST = 64
# A constant whose last bits are zeros, as many as these, is hardly the result of a rounding.
_SPARE_BITS = {4: 12, 8: 29}
_HOLDERS = ("statement", "declaration", "field_initializer")


@dataclass(frozen=True)
class _Reading:
    """A whole number has no format."""

    format: Format | None
    compiled: Fraction
    meaning: Meaning


Key = tuple[int, int]  # the size and the bits of a constant, without its sign


@dataclass(frozen=True, eq=False)
class Folded:
    """The meanings of the outermost constant expressions by line, and of all of them anywhere."""

    by_line: Mapping[tuple[Origin, Key], tuple[Meaning, ...]]
    anywhere: Mapping[Key, tuple[Meaning, ...]]

    def meanings(self, size: int, bits: int, origin: Origin | None) -> list[Meaning]:
        fmt = NATIVE_FORMATS[size]
        key = (size, bits % fmt.sign)
        found = self.by_line.get((origin, key), ()) if origin else ()
        if not found and bits % (1 << _SPARE_BITS[size]):
            found = self.anywhere.get(key, ())
        return [_negated(each) if bits & fmt.sign else each for each in found]


def _negated(meaning: Meaning) -> Meaning:
    return _combined("*", Fraction(-1), meaning)


def _combined(operator: str, left: Meaning, right: Meaning) -> Meaning:
    if isinstance(left, str | Combined) or isinstance(right, str | Combined):
        return Combined(operator, left, right)
    return Fraction(OPERATORS[operator](Fraction(left), Fraction(right)))


def _rounded(fmt: Format, value: Fraction, meaning: Meaning) -> Iterator[_Reading]:
    bits = fmt.round(value)
    if fmt.is_finite(bits):
        yield _Reading(fmt, Fraction(fmt.value(bits)), meaning)


def _operated(operator: str, a: _Reading, b: _Reading) -> Iterator[_Reading]:
    if operator == "/" and not (b.compiled and approximate(b.meaning)):
        return
    formats = [each.format for each in (a, b) if each.format]
    if not formats:
        whole = Fraction(math.trunc(OPERATORS[operator](a.compiled, b.compiled)))
        yield _Reading(None, whole, whole)
        return
    fmt = max(formats, key=lambda each: each.precision)
    for x, y in product(*(_rounded(fmt, each.compiled, each.meaning) for each in (a, b))):
        meaning = _combined(operator, a.meaning, b.meaning)
        yield from _rounded(fmt, OPERATORS[operator](x.compiled, y.compiled), meaning)


class _ConstantFolder:
    """Owns the definitions of a source's named constants, and what each expression comes to."""

    def __init__(self, source: Source, arguments: Mapping[str, str]) -> None:
        self._aliases = aliases_in(source.root)
        self._definitions: dict[str, list[tuple[str, Node]]] = defaultdict(list)
        self._depth = 0
        self.readings = cache(self._readings)
        given = parse("".join(f"const auto {name} = {to};" for name, to in arguments.items()))
        for root in (source.root, given):
            for node in walk(root, "declaration", "field_declaration", "enumerator"):
                self._define(node)

    def _define(self, node: Node) -> None:
        if node.type == "enumerator":
            pairs = [(field(node, "name"), field(node, "value"))]
        elif not qualifiers(node) & {"const", "constexpr"}:
            return
        elif node.type == "field_declaration":
            pairs = [(field(node, "declarator"), field(node, "default_value"))]
        else:
            named = (each for each in node.children if each.type == "init_declarator")
            pairs = [(field(each, "declarator"), field(each, "value")) for each in named]
        for name, value in pairs:
            if value is not None:
                self._definitions[text(name)].append((text(field(node, "type")) or "auto", value))

    def _readings(self, node: Node) -> tuple[_Reading, ...]:
        if self._depth > _DEEPEST:
            return ()
        self._depth += 1
        found = tuple(dict.fromkeys(islice(self._read(node), _MOST_READINGS)))
        self._depth -= 1
        return found

    def _read(self, node: Node) -> Iterator[_Reading]:
        parts = operands(node)
        operator = text(field(node, "operator"))
        match node.type:
            case "number_literal":
                yield from self._literal(node)
            case "identifier" | "qualified_identifier" | "template_function":
                yield from self._named(bare(node))
            case "sizeof_expression":
                yield from (_Reading(None, Fraction(each), Fraction(each)) for each in _SIZES)
            case "conditional_expression" if len(parts) == 3 and self._is_constant(parts[0]):
                yield from chain(*map(self.readings, parts[1:]))
            case "parenthesized_expression" | "argument_list" | "initializer_list":
                if len(parts) == 1:
                    yield from self.readings(parts[0])
            case "unary_expression" if operator == "+":
                yield from self.readings(parts[0])
            case "unary_expression" if operator == "-":
                minus_one = _Reading(None, Fraction(-1), Fraction(-1))
                for each in self.readings(parts[0]):
                    yield from _operated("*", minus_one, each)
            case "binary_expression" if operator in OPERATORS and len(parts) == 2:
                for a, b in product(*map(self.readings, parts)):
                    yield from _operated(operator, a, b)
            case "binary_expression" if operator == "<<" and len(parts) == 2:
                for a, b in product(*map(self.readings, parts)):
                    if 0 <= b.compiled < 64 and not (a.format or b.format):
                        whole = a.compiled * 2 ** int(b.compiled)
                        yield _Reading(None, whole, whole)
            case "cast_expression" | "compound_literal_expression" if len(parts) == 2:
                yield from self._converted(text(parts[0]), parts[1])
            case "call_expression" if self._is_type(callee(node)) and len(parts) == 2:
                yield from self._converted(
                    callee(node).removeprefix("static_cast").strip("<>()"), parts[1]
                )

    def _is_constant(self, condition: Node) -> bool:
        """Whether a condition is a constant, or an operation on constants such as a comparison."""
        is_operation = condition.type in ("binary_expression", "parenthesized_expression")
        if self.readings(condition) or not is_operation:
            return bool(self.readings(condition))
        return all(map(self._is_constant, operands(condition)))

    def _is_type(self, name: str) -> bool:
        """Whether a call is a cast. A capitalised name is taken for a template's parameter."""
        return (
            name.startswith("static_cast")
            or name in self._aliases
            or bool(format_of(name, {}))
            or name[:1].isupper()
        )

    def _literal(self, node: Node) -> Iterator[_Reading]:
        if literal := real_literal(node):
            size = Fraction(literal.value)
            if literal.sign == "-":
                yield from _rounded(literal.format, -size, _negated(literal.meaning))
            else:
                yield from _rounded(literal.format, size, literal.meaning)
        elif (whole := whole_literal(node)) is not None:
            yield _Reading(None, Fraction(whole), Fraction(whole))

    def _named(self, name: str) -> Iterator[_Reading]:
        for type_name, value in self._definitions.get(name, ()):
            yield from (
                self.readings(value) if type_name == "auto" else self._converted(type_name, value)
            )
        constant = CONSTANTS.get(name)
        if constant and not isinstance(constant.meaning, float):
            yield from _rounded(
                constant.format, Fraction(approximate(constant.meaning)), constant.meaning
            )

    def _converted(self, type_name: str, value: Node) -> Iterator[_Reading]:
        known = format_of(type_name, self._aliases)
        for fmt, each in product([known] if known else _TYPES, self.readings(value)):
            if fmt.is_integer:
                whole = Fraction(math.trunc(each.compiled))
                yield _Reading(None, whole, whole)
            elif not fmt.is_short:
                yield from _rounded(fmt, each.compiled, each.meaning)


def _keys(reading: _Reading) -> Iterator[tuple[Key, Meaning]]:
    """Yields its key as a float and as a double, since it may yet be converted to either."""
    meaning = _negated(reading.meaning) if reading.compiled < 0 else reading.meaning
    for size, fmt in NATIVE_FORMATS.items():
        if fmt.is_finite(bits := fmt.round(abs(reading.compiled))):
            yield (size, bits), meaning


def _rows(node: Node) -> range:
    """Returns the rows at which a constant may be placed: its statement's, up to its own."""
    start = node
    while start.parent is not None and not start.type.endswith(_HOLDERS):
        start = start.parent
    return range(max(start.start_point[0], node.start_point[0] - _DEEPEST), node.end_point[0] + 1)


def fold_constants(source: Source, arguments: Mapping[str, str]) -> Folded:
    """Works out every constant expression. `arguments` are the entry's, if it is a template."""
    folder = _ConstantFolder(source, arguments)
    by_line: dict[tuple[Origin, Key], dict[Meaning, None]] = defaultdict(dict)
    anywhere: dict[Key, dict[Meaning, None]] = defaultdict(dict)
    stack = [(source.root, False)]
    while stack:
        node, is_inner = stack.pop()
        readings = folder.readings(node)
        for key, meaning in (pair for each in readings for pair in _keys(each)):
            anywhere[key][meaning] = None
            if not is_inner:
                for row in _rows(node):
                    by_line[source.origins[row], key][meaning] = None
        stack += [(child, bool(readings)) for child in node.named_children]
    return Folded(
        {key: tuple(found) for key, found in by_line.items()},
        {key: tuple(found) for key, found in anywhere.items()},
    )
