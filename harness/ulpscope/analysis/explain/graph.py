"""Replays a log exactly, and shares the error of its result among its steps.

Between each value's computed and exact operands, an operation has a secant slope. With those for
sensitivities, the steps' contributions add up to the error exactly, however large it is.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import mpmath

from ulpscope.analysis.explain.instrument import Site
from ulpscope.analysis.explain.operations import Meanings
from ulpscope.analysis.explain.record import INPUT_MARK, Log, Operation
from ulpscope.numbers.formats import FORMATS, Format, Real, integer
from ulpscope.numbers.functions.constants import approximate
from ulpscope.numbers.measures import to_real

_FORMATS = {fmt.precision: fmt for fmt in FORMATS.values()} | {0: integer("integer", 64, True)}
# The slopes of the linear operations, by operand.
_SIGNS: dict[int, tuple[int, ...]] = {
    Operation.ADD: (1, 1),
    Operation.SUB: (1, -1),
    Operation.NEG: (-1,),
    Operation.CONVERT: (1,),
}
_UNKNOWN = Site("", 0, 0, "an atomic or a library's sum")


@dataclass(eq=False)
class Node:
    """`local` is the operation done exactly on the computed operands; `exact`, on exact ones.

    `weight` is how much of its own rounding reaches the result, and `tangent` the derivative of the
    exact result. A product that is `fused` into this sum passes none of its own rounding on.
    """

    operation: int
    format: Format
    bits: int
    operands: list["Node"]
    site: Site | None
    input: int = 0
    got: Any = None
    local: Any = None
    exact: Any = None
    fused: "Node | None" = None
    weight: Any = 0
    tangent: Any = 0
    contribution: Any = 0
    events: dict[str, float] = field(default_factory=dict)

    @property
    def decides(self) -> bool:
        return self.format.is_integer and self.operation != Operation.INPUT

    @property
    def where(self) -> Site:
        return self.site or _UNKNOWN


class Graph:
    """Owns the nodes of one log, in the order in which they were computed."""

    def __init__(self, log: Log, sites: tuple[Site, ...], meanings: Meanings) -> None:
        self.mp = mpmath.MPContext()
        self._meanings = meanings
        nodes: dict[int, Node] = {}
        for n, (operation, precision, site, _, _, operands, bits) in log.steps.items():
            is_input = operation == Operation.INPUT
            given = operands.tolist()
            nodes[n] = Node(
                operation,
                _FORMATS[precision],
                bits,
                [] if is_input else [nodes[each] for each in given if each],
                sites[site - 1] if site and not is_input else None,
                given[0] - INPUT_MARK if is_input and given[0] > INPUT_MARK else 0,
            )
        self.nodes = list(nodes.values())
        self.root = nodes.get(log.root)
        # A cancellation to fourth order in the smallest value must still leave digits.
        values = [each.format.value(each.bits) for each in self.nodes]
        sizes = [abs(math.frexp(each)[1]) for each in map(float, values) if math.isfinite(each)]
        self.mp.prec = 256 + 4 * max(sizes, default=0)
        for node, value in zip(self.nodes, values, strict=True):
            self._replay(node, self.number(value))
        self._place_unnamed()
        self._weigh()

    def number(self, value: Real) -> Any:
        if isinstance(value, float):
            return self.mp.mpf(value)
        return self.mp.mpf(value.numerator) / value.denominator

    def _apply(self, node: Node, operands: list[Any]) -> Any:
        return self._meanings.apply(self.mp, node.operation, operands)

    def _replay(self, node: Node, got: Any) -> None:
        node.got = node.local = node.exact = got
        if node.operation == Operation.LITERAL and node.site and node.site.meaning is not None:
            node.local = node.exact = self.number(approximate(node.site.meaning, self.mp.prec))
        if not node.operands:
            return
        computed = [each.got for each in node.operands]
        exact = [each.exact for each in node.operands]
        node.local = self._apply(node, computed)
        node.exact = node.local if computed == exact else self._apply(node, exact)
        if (
            node.operation in (Operation.ADD, Operation.SUB)
            and self.rounds_to(node, node.local) != node.bits
        ):
            self._find_fusion(node)

    def rounds_to(self, node: Node, value: Any) -> int:
        """The bits, with those of the node itself for either zero."""
        bits = node.format.round(to_real(value))
        return node.bits if not node.got and not bits % node.format.sign else bits

    def _find_fusion(self, node: Node) -> None:
        for k, operand in enumerate(node.operands):
            negated = operand.operation == Operation.NEG
            product = operand.operands[0] if negated else operand
            if product.operation == Operation.MUL:
                values = [each.got for each in node.operands]
                values[k] = -product.local if negated else product.local
                if self.rounds_to(node, whole := self._apply(node, values)) == node.bits:
                    node.local = whole
                    node.fused = product
                    return

    def _place_unnamed(self) -> None:
        """A conversion is where its operand is. Anything else unnamed is where it is first used."""
        for node in reversed(self.nodes):
            for each in (each for each in node.operands if each.operands and not each.site):
                each.site = node.site
        for node in (each for each in self.nodes if not each.site):
            node.site = next((each.site for each in reversed(node.operands) if each.site), None)

    def _slopes(self, node: Node) -> list[tuple[Any, Any]]:
        """For each operand, the secant slope and the derivative."""
        operands = node.operands
        operation = node.operation
        if operation in _SIGNS:
            return [(sign, sign) for sign in _SIGNS[operation]]
        if operation == Operation.MUL:
            return [(operands[1].got, operands[1].exact), (operands[0].exact, operands[0].exact)]
        values = [e.got for e in operands]
        exact = [e.exact for e in operands]
        before = node.local
        slopes = []
        for k, each in enumerate(operands):
            step = self.mp.ldexp(each.exact, -self.mp.prec // 3)
            derivative = 0
            secant = 0
            if step and not each.format.is_integer:
                derivative = (
                    self._apply(node, [*exact[:k], each.exact + step, *exact[k + 1 :]]) - node.exact
                ) / step
            if each.got != each.exact:
                values[k] = each.exact
                after = self._apply(node, values)
                secant = (before - after) / (each.got - each.exact)
                before = after
            slopes.append((secant, derivative))
        return slopes

    def _weigh(self) -> None:
        if self.root is None:
            return
        self.root.weight = self.root.tangent = 1
        withheld: dict[Node, Any] = defaultdict(int)
        for node in reversed(self.nodes):
            if not (node.weight or node.tangent):
                continue
            node.contribution = (node.weight - withheld[node]) * (node.got - node.local)
            for each, (secant, derivative) in zip(
                node.operands, self._slopes(node) if node.operands else [], strict=True
            ):
                each.weight += node.weight * secant
                each.tangent += node.tangent * derivative
                if node.fused is each or (
                    each.operation == Operation.NEG and node.fused in each.operands
                ):
                    withheld[node.fused or each] += (
                        node.weight * secant * (1 if node.fused is each else -1)
                    )

    def condition(self) -> float:
        """By how much the result magnifies relative changes of the inputs."""
        sums: dict[int, Any] = defaultdict(int)
        for node in (each for each in self.nodes if each.input):
            sums[node.input] += node.tangent * node.exact
        return self._relative(sum(map(abs, sums.values())))

    def amplification(self) -> float:
        """The most that the result magnifies the relative change of any one step that rounds."""
        rounded = (abs(e.tangent * e.exact) for e in self.nodes if e.got != e.local and e.tangent)
        return self._relative(max(rounded, default=0))

    def _relative(self, size: Any) -> float:
        exact = self.root.exact if self.root else 0
        if exact:
            return float(size / abs(exact))
        return math.inf if size else math.nan
