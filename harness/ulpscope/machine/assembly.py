"""What ptxas did to a function that changes its results, as the SASS shows it.

It fuses a product into a sum, takes a power of two into a product, folds an approximate
instruction on a constant, and takes the reciprocal of 2^x as 2^-x and that of 1/x as x.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ulpscope.machine.dataflow import Node, fed_by_data
from ulpscope.machine.ptx import Instruction
from ulpscope.machine.sass import Sass

_REALS = ("f16", "f16x2", "bf16", "bf16x2", "f32", "f64")
_ROUNDINGS = ("rn", "rz", "rm", "rp")
_APPROXIMATE = {
    **{name: f"MUFU.{name.upper()}" for name in ("rcp", "sqrt", "ex2", "lg2", "sin", "cos")},
    "div": "MUFU.RCP",
    "rsqrt": "MUFU.RSQ",
}


@dataclass(frozen=True)
class Fusion:
    """The operand at `place` is not rounded: it is the `product`, or its negative."""

    product: Node
    place: int
    is_negated: bool


@dataclass
class Choices:
    """All go by the numbers of instructions. Those that are `unread` may have been changed too.

    inverted    for a reciprocal that is not taken, the ex2 or rcp that gave its operand
    absorbed    sign changes that have become a modifier of the operand that they feed
    zeroed      selections between 1 and -0, which ptxas takes for 1 and 0
    """

    fusions: dict[int, Fusion] = field(default_factory=dict)
    folded: set[int] = field(default_factory=set)
    inverted: dict[int, Node] = field(default_factory=dict)
    absorbed: set[int] = field(default_factory=set)
    zeroed: set[int] = field(default_factory=set)
    unread: list[Instruction] = field(default_factory=list)


def _is_free(node: Node, *opcodes: str) -> bool:
    """Whether it is one of these, and has no rounding mode, which would keep ptxas from fusing."""
    modifiers = set(node.instruction.modifiers)
    return (
        node.opcode in opcodes and bool(modifiers & set(_REALS)) and not modifiers & set(_ROUNDINGS)
    )


def _is_approximate(node: Node) -> bool:
    return _is_free(node, *_APPROXIMATE) and node.has("f32")


def _is_short(node: Node) -> bool:
    return not (node.has("f32") or node.has("f64"))


def _ends_in_product(node: Node) -> bool:
    if node.opcode == "rcp":
        return _is_approximate(node) and not node.has("ftz")
    return _is_free(node, "mul", "div") and not node.has("sat")


def _unchanged_operand(node: Node) -> int | None:
    """The place of the operand that it only copies or negates, if any."""
    if node.opcode in ("mov", "neg"):
        return 0
    if _is_free(node, "mul", "div") and abs(node.literal(1)) == 1:
        return 0
    return 1 if _is_free(node, "mul") and abs(node.literal(0)) == 1 else None


def _origin(node: Node, place: int) -> tuple[Node | None, bool]:
    """What an operand is a copy of, and whether it has been negated on the way."""
    source = node.sources[place]
    is_negated = False
    while source and (kept := _unchanged_operand(source)) is not None:
        by_minus_one = source.opcode in ("mul", "div") and source.literal(1 - kept) < 0
        is_negated ^= source.opcode == "neg" or by_minus_one
        source = source.sources[kept]
    return source, is_negated


def _candidates(node: Node) -> Iterator[Fusion]:
    for place in range(len(node.sources)):
        source, is_negated = _origin(node, place)
        if source and _ends_in_product(source):
            yield Fusion(source, place, is_negated)


class _Reader:
    """Reads the choices of one function. Of instructions with one value, ptxas keeps only one."""

    def __init__(self, nodes: Sequence[Node], sass: dict[int, list[Sass]]) -> None:
        self.choices = Choices()
        self._own = sass
        self._by_value: dict[int, list[Sass]] = defaultdict(list)
        self._reciprocals: dict[object, set[str]] = defaultdict(set)
        self._values = {node.number: node.value for node in nodes}
        for node in nodes:
            own = sass.get(node.number, [])
            self._by_value[node.value] += own
            if _is_free(node, "rcp", "div"):
                self._reciprocals[node.value_of(-1)] |= {e.opcode for e in own if e.kind == "mufu"}

    def _made_of(self, node: Node) -> list[Sass]:
        return self._own.get(node.number) or self._by_value[node.value]

    def _has(self, node: Node, kind: str) -> bool:
        return any(each.kind == kind for each in self._made_of(node))

    def _survives(self, product: Node) -> bool:
        """Whether it is still rounded somewhere. A quotient has other products, which scale it."""
        is_quotient = product.opcode != "mul" and product.number not in self.choices.folded
        products = (each for each in self._made_of(product) if each.kind == "mul")
        return any(each.reads_mufu or not is_quotient for each in products)

    def _is_scaled(self, node: Node) -> bool:
        return any(each.is_scaled for each in self._made_of(node))

    def read(self, node: Node) -> bool:
        """Returns whether it could."""
        if node.opcode in ("neg", "abs") and node.has("f32") and node.number not in self._own:
            self.choices.absorbed.add(node.number)
        if node.opcode == "selp" and any(e.opcode.startswith("FSET.") for e in self._made_of(node)):
            self.choices.zeroed.add(node.number)
        if _is_free(node, "mul", "div"):
            self._scaling(node)
        if _is_free(node, "add", "sub"):
            return self._sum(node)
        return not _is_approximate(node) or self._approximation(node)

    def is_left_over(self, node: Node) -> bool:
        """Whether it was changed for the sake of a later instruction that was not found."""
        if self._is_scaled(node):
            fusions = self.choices.fusions
            scaled = (each.product.value for each in fusions.values())
            return node.number not in fusions and node.value not in scaled
        return False

    def is_replaced(self, node: Node) -> bool:
        return any(each.value == node.value for each in self.choices.inverted.values())

    def _approximation(self, node: Node) -> bool:
        inverts = node.opcode in ("rcp", "div")
        made = {e.opcode for e in self._made_of(node) if e.kind == "mufu"}
        if inverts and not made:
            made = self._reciprocals[node.value_of(-1)]
        if made == {_APPROXIMATE[node.opcode]}:
            return True
        if not made and node.has_constant(-1):
            self.choices.folded.add(node.number)
            return True
        inner, is_negated = _origin(node, len(node.sources) - 1)
        if not (inverts and inner and _is_approximate(inner) and inner.has("ftz")) or is_negated:
            return False
        if made != {"ex2": {"MUFU.EX2"}, "rcp": set()}.get(inner.opcode):
            return False
        self.choices.inverted[node.number] = inner
        return True

    def _scaling(self, node: Node) -> None:
        """The SASS of a scaled product may bear the number of either instruction."""
        if self._has(node, "mul") and not self._is_scaled(node):
            return
        for each in _candidates(node):
            is_scale = node.has_constant(1 - each.place)
            is_theirs = self._is_scaled(each.product) and not self._has(node, "mul")
            is_own = self._is_scaled(node) and not self._has(each.product, "mul")
            if is_scale and (is_theirs or is_own) and (node.opcode, each.place) != ("div", 1):
                self.choices.fusions[node.number] = each

    def _sum(self, node: Node) -> bool:
        candidates = list(_candidates(node))
        fused = [each for each in self._made_of(node) if each.kind == "fma"]
        if not fused:
            return not candidates or self._is_plainly_unfused(node, candidates)
        if not candidates:
            return False
        addends = {each.addend for each in fused}
        signs = [self._signs_of_rounding(each.product, addends) for each in candidates]
        chosen = candidates[signs.index(min(signs))]
        self.choices.fusions[node.number] = chosen
        return signs.count(min(signs)) == 1 and not self._may_vary(node, chosen, addends)

    def _is_plainly_unfused(self, node: Node, candidates: Sequence[Fusion]) -> bool:
        """For a sum that has no fused multiply-add under its own number."""
        # A product less zero is only that product.
        is_product = self._has(node, "mul") and node.has_constant(1)
        # Two sums of 16 bits may share an instruction, which bears one of their numbers.
        is_paired = _is_short(node) and all(self._survives(each.product) for each in candidates)
        return self._has(node, "add") or is_product or is_paired or node.is_constant

    def _signs_of_rounding(self, product: Node, addends: set[int | None]) -> tuple[bool, ...]:
        """The signs that a product is what was added, and not what was fused. The surest is first.

        An addend of None is a constant.
        """
        is_addend = product.number in addends
        equals_addend = any(self._values.get(each) == product.value for each in addends if each)
        is_constant_addend = product.is_constant and None in addends
        was_folded = product.is_constant and not _is_short(product)
        return is_addend, equals_addend, is_constant_addend, self._survives(product), was_folded

    def _may_vary(self, node: Node, chosen: Fusion, addends: set[int | None]) -> bool:
        """Whether some copies of the sum, in a loop that ptxas has unrolled, may not fuse it.

        They would need the product rounded. They may fuse instead one from the round before.
        """
        other = 1 - chosen.place
        is_other_known = _origin(node, other)[0] is not None or node.has_constant(other)
        if chosen.product.number in addends:
            return True
        return self._survives(chosen.product) and (self._has(node, "add") or not is_other_known)


def choices_of(nodes: Sequence[Node], sass: dict[int, list[Sass]]) -> Choices:
    """With no SASS, nothing is taken to be fused, and all that might have been is unread."""
    reader = _Reader(nodes, sass)
    unread = [node for node in nodes if not reader.read(node)]
    unread = [node for node in unread if not reader.is_replaced(node)]
    if unread and sass:
        # A block that has left no SASS, and cannot have been folded to constants, is never reached.
        live = {node.block for node in nodes if node.number in sass}
        fed = fed_by_data(nodes)
        unread = [node for node in unread if node.block in live or node not in fed]
    unread += filter(reader.is_left_over, nodes)
    reader.choices.unread = [node.instruction for node in unread]
    return reader.choices
