"""Which instruction gave each operand of a function's instructions, where that is plain."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ulpscope.machine.ptx import (
    Identifier,
    Instruction,
    Label,
    Location,
    Operand,
    OperandGroup,
    RealImmediate,
    Scope,
    Statement,
)
from ulpscope.numbers.formats import NATIVE_FORMATS

# Their results follow from their operands alone.
_PURE = (
    "add sub mul mad fma div rcp sqrt rsqrt ex2 lg2 sin cos tanh neg abs min max cvt selp setp "
    "copysign and or xor not shl shr prmt mov"
).split()


@dataclass(eq=False)
class Node:
    """An instruction of numbered PTX. `sources` has the node behind each operand but the first.

    Nodes that must have the same value have the same `value`, and those with no label or branch
    between them the same `block`.
    """

    number: int
    instruction: Instruction
    sources: list["Node | None"] = field(default_factory=list)
    value: int = 0
    block: int = 0
    is_constant: bool = False
    is_only_writer: bool = False

    @property
    def opcode(self) -> str:
        return self.instruction.opcode

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.instruction.operands[1:]

    @property
    def names_constant(self) -> bool:
        """Whether it moves an immediate to a register that nothing else writes."""
        is_move = self.opcode == "mov" and self.is_constant and not self.sources[0]
        return is_move and self.is_only_writer

    def has(self, modifier: str) -> bool:
        return modifier in self.instruction.modifiers

    def literal(self, place: int) -> float:
        """The value of an operand that is a real constant, as written. Otherwise NaN."""
        operand = self.operands[place]
        source = self.sources[place]
        if isinstance(operand, RealImmediate):
            return float(NATIVE_FORMATS[operand.size].value(operand.bits))
        is_copy = source and source.is_constant and source.opcode in ("mov", "cvt")
        return source.literal(0) if source and is_copy else math.nan

    def has_constant(self, place: int) -> bool:
        source = self.sources[place]
        return (
            source.is_constant if source else isinstance(self.operands[place], int | RealImmediate)
        )

    def value_of(self, place: int) -> object:
        source = self.sources[place]
        return source.value if source else repr(self.operands[place])


def _flat(scope: Scope) -> Iterator[Statement]:
    for each in scope.statements:
        if isinstance(each, Scope):
            yield from _flat(each)
        else:
            yield each


def registers_in(operand: Operand) -> list[str]:
    if isinstance(operand, OperandGroup):
        return [name for each in operand.items for name in registers_in(each)]
    return [operand.text] if isinstance(operand, Identifier) else []


def _written(instruction: Instruction) -> list[str]:
    return registers_in(instruction.operands[0]) if instruction.operands else []


def _number_value(node: Node, values: dict[object, int]) -> None:
    instruction = node.instruction
    places = range(len(node.operands))
    is_pure = node.opcode in _PURE and not instruction.guard
    node.is_constant = is_pure and all(map(node.has_constant, places))
    is_known = is_pure and all(node.sources[n] or node.has_constant(n) for n in places)
    if node.opcode == "mov" and is_known and node.sources[0] and len(_written(instruction)) == 1:
        node.value = node.sources[0].value
        return
    operands = [node.value_of(n) for n in places]
    if node.opcode in ("add", "mul", "fma"):
        operands[:2] = sorted(operands[:2], key=repr)
    key = (str(instruction), *operands) if is_known else node
    node.value = values.setdefault(key, len(values))


def nodes_of(body: Scope) -> list[Node]:
    """A register's source is its last writer since a label, or else its only writer."""
    statements = list(_flat(body))
    instructions = (each for each in statements if isinstance(each, Instruction))
    writers = Counter(name for each in instructions for name in _written(each))
    nodes: list[Node] = []
    known: dict[str, Node] = {}
    overwritten: set[str] = set()
    values: dict[object, int] = {}
    number = block = 0
    for each in statements:
        if isinstance(each, Location):
            number = each.line
        elif isinstance(each, Label):
            block += 1
            while overwritten:
                known.pop(overwritten.pop(), None)
        elif isinstance(each, Instruction):
            names = (e.text if isinstance(e, Identifier) else "" for e in each.operands[1:])
            node = Node(number, each, [known.get(name) for name in names])
            _number_value(node, values)
            node.block = block
            block += each.opcode == "bra"
            nodes.append(node)
            results = _written(each)
            node.is_only_writer = len(results) == 1 and writers[results[0]] == 1
            for name in results:
                # Of several results, each is a value of its own.
                known[name] = node if len(results) == 1 else _part(node, name, values)
                if each.guard:
                    del known[name]
                if writers[name] > 1:
                    overwritten.add(name)
    return nodes


def fed_by_data(nodes: Sequence[Node]) -> set[Node]:
    """The nodes that may get their operands from memory, a parameter or a call."""
    found: set[Node] = set()
    registers: set[str] = set()
    count = -1
    while count < len(found):
        count = len(found)
        for node in nodes:
            read = (name for each in node.operands for name in registers_in(each))
            if node.opcode == "ld" or not registers.isdisjoint(read):
                found.add(node)
                registers.update(_written(node.instruction))
    return found


def _part(node: Node, name: str, values: dict[object, int]) -> Node:
    value = values.setdefault((node, name), len(values))
    return Node(node.number, Instruction("part", (), ()), value=value)
