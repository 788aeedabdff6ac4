"""The task that says what happened at each place in the source, and its share of the error."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from ulpscope.analysis.explain.graph import Graph, Node
from ulpscope.analysis.explain.instrument import Site
from ulpscope.analysis.explain.operations import Meanings
from ulpscope.analysis.explain.record import Log, Operation
from ulpscope.numbers.formats import DOUBLE, FLOAT, Real
from ulpscope.numbers.functions.bounds import documented
from ulpscope.numbers.functions.names import Name, NameKind
from ulpscope.numbers.measures import STEPS, ULP, score, to_real
from ulpscope.numbers.text import shortest, significant

# Less than this loses too few digits to speak of.
_CANCELLATION = 8
_FAR_OFF_ULPS = 16
_SUMS = (Operation.ADD, Operation.SUB)


@dataclass(frozen=True)
class Step:
    """One place in the source. Of a loop's passes it shows the one that matters most.

    `ulp` is its whole error and `own_ulp` what it adds itself. `events` holds a size for each.
    `call` is the name that it calls, and `bound` the documented steps, where there are any.
    """

    site: Site
    operation: int
    format: str
    count: int
    got: str
    exact: str
    ulp: float
    own_ulp: float
    share: float
    events: dict[str, float]
    fused: bool
    operands: tuple[str, ...]
    call: str = ""
    approximate: bool = False
    within_bound: bool | None = None


@dataclass(frozen=True)
class Account:
    """`sequence` holds every step's place and bits, in order. `unexplained` is the share of the
    error that no step makes: that of the method itself, or of blocks that were not logged.
    """

    steps: list[Step]
    sequence: list[tuple[Site, int, int]]
    bits: int
    condition: float
    amplification: float
    unexplained: float


@dataclass(frozen=True)
class LogContext:
    """What a log is read with. `fast_calls` says that the compiler turns calls into intrinsics."""

    sites: tuple[Site, ...]
    calls: tuple[Name, ...]
    meanings: Meanings
    on_gpu: bool
    fast_calls: bool

    def name(self, node: Node) -> Name | None:
        return (
            self.calls[node.operation - Operation.CALLS]
            if node.operation >= Operation.CALLS
            else None
        )

    def is_approximate(self, node: Node) -> bool:
        name = self.name(node)
        if name is None or not self.on_gpu:
            return False
        swapped = (
            self.fast_calls and name.kind is NameKind.LIBRARY and bool(name.function.intrinsic)
        )
        return name.kind is NameKind.APPROXIMATE or (swapped and node.format == FLOAT)


def _ulps(node: Node, exact: Any, measure: int = ULP) -> float:
    error = score(node.bits, to_real(exact), node.format).errors[measure]
    return error if error >= 0 else math.nan


def _events(graph: Graph, node: Node, context: LogContext) -> dict[str, float]:
    mp = graph.mp
    fmt = node.format
    operands = node.operands
    if node.decides:
        is_comparison = Operation.LT <= node.operation <= Operation.NE
        return {"branch" if is_comparison else "truncation": 1.0} if node.got != node.exact else {}
    if fmt.is_integer:
        return {}
    events = {}
    least = mp.ldexp(1, fmt.emin)
    if mp.isnan(node.got) and operands and not any(mp.isnan(each.got) for each in operands):
        events["nan"] = 1.0
    if mp.isinf(node.got) and mp.isfinite(node.local) and all(mp.isfinite(e.got) for e in operands):
        events["overflow"] = 1.0
    subnormal_operand = any(
        0 < abs(e.got) < mp.ldexp(1, e.format.emin) for e in operands if not e.format.is_integer
    )
    wrong = node.got != node.local and graph.rounds_to(node, node.local) != node.bits
    if wrong and (
        (not node.got and abs(node.local) < least)
        or (subnormal_operand and not _ulps(node, node.local) < _FAR_OFF_ULPS)
    ):
        events["flush"] = 1.0
    elif node.got != node.local and 0 < abs(node.local) < least:
        events["underflow"] = 1.0
    if node.operation in _SUMS and mp.isfinite(node.got):
        largest = max(abs(e.exact) for e in operands)
        inherits = any(e.got != e.exact for e in operands)
        if inherits and largest > _CANCELLATION * abs(node.exact):
            events["cancellation"] = float(largest / abs(node.exact)) if node.exact else math.inf
        elif (
            all(e.got for e in operands)
            and abs(node.got) == max(abs(e.got) for e in operands)
            and node.got != node.local
        ):
            events["absorption"] = 1.0
    if (
        context.is_approximate(node)
        and "flush" not in events
        and node.got != node.local
        and not _ulps(node, node.local) < _FAR_OFF_ULPS
    ):
        events["intrinsic-range"] = 1.0
    from_literal = any(
        e.operation == Operation.LITERAL
        or (e.operation == Operation.NEG and e.operands[0].operation == Operation.LITERAL)
        for e in operands
    )
    if fmt == DOUBLE and from_literal and any(e.operation == Operation.CONVERT for e in operands):
        events["fp64"] = 1.0
    return events


def _shares(graph: Graph, got: Real, exact: Real | None) -> tuple[dict[Node, Any], Any]:
    """What each node contributes, and what is left of the error."""
    mp = graph.mp
    root = graph.root
    live = [e for e in graph.nodes if e is root or e.weight or e.tangent]
    origin = next((e for e in live if {"nan", "overflow"} & set(e.events)), None)
    if (
        origin
        and root
        and not (mp.isfinite(root.got) and all(mp.isfinite(e.contribution) for e in live))
    ):
        return {origin: 1}, 0
    parts = {e: e.contribution for e in live if e.contribution and mp.isfinite(e.contribution)}
    if exact is None:
        return parts, 0
    error = graph.number(got) - graph.number(exact)
    left = (root.exact if root else graph.number(got)) - graph.number(exact)
    if abs(left) <= mp.ldexp(abs(error) + abs(graph.number(exact)) * 2**-40, -30):
        return parts, 0
    # The exact run went another way. The first decision that differs is what sent it there.
    turning = next((e for e in graph.nodes if e.decides and e.events), None)
    left = left if mp.isfinite(left) else 1 + 1e9 * sum(map(abs, parts.values()))
    return (parts | {turning: left}, 0) if turning else (parts, left)


def _step(nodes: list[Node], parts: dict[Node, Any], total: Any, context: LogContext) -> Step:
    def weight(node: Node) -> tuple[Any, ...]:
        return abs(parts.get(node, 0)), bool(node.events), node.events.get("cancellation", 0)

    node = max(reversed(nodes), key=weight)
    events: dict[str, float] = {}
    for event, size in (
        pair
        for each in nodes
        if each.weight or each.tangent or each.decides or each is node
        for pair in each.events.items()
    ):
        events[event] = max(size, events.get(event, 0))
    name = context.name(node)
    site = node.where
    bounds = (
        documented(name, node.format, False, 0)
        if name and context.on_gpu and not context.is_approximate(node)
        else []
    )
    if node.operation in (Operation.CONVERT, Operation.TO_INTEGER):
        inner = node.operands[0].site
        kind = "int" if node.decides else node.format.c_name
        site = replace(site, expression=f"({kind})({inner.expression if inner else 'input'})")
    return Step(
        site,
        node.operation,
        node.format.name,
        len(nodes),
        shortest(node.bits, node.format),
        significant(node.exact),
        _ulps(node, node.exact),
        _ulps(node, node.local),
        float(abs(sum(parts.get(each, 0) for each in nodes)) / total) if total else 0.0,
        events,
        any(each.fused for each in nodes),
        tuple(shortest(each.bits, each.format) for each in node.operands),
        name.spelling if name else "",
        context.is_approximate(node),
        _ulps(node, node.local, STEPS) <= bounds[0].limit if len(bounds) == 1 else None,
    )


def account_for(log: Log, context: LogContext, got: Real, exact: Real | None) -> Account:
    """`got` is the logged build's result, and `exact` the judge's answer."""
    graph = Graph(log, context.sites, context.meanings)
    places: dict[tuple[Site, int], list[Node]] = defaultdict(list)
    for node in graph.nodes:
        node.events = _events(graph, node, context)
        is_silent = (
            node.operation in (Operation.LITERAL, Operation.CONVERT) and node.got == node.local
        )
        if node.operation not in (Operation.INPUT, Operation.NEG) and not is_silent:
            places[node.where, node.operation].append(node)
    parts, left = _shares(graph, got, exact)
    total = abs(left) + sum(abs(sum(parts.get(e, 0) for e in nodes)) for nodes in places.values())
    return Account(
        [_step(nodes, parts, total, context) for nodes in places.values()],
        [
            (e.where, e.operation, e.bits)
            for e in graph.nodes
            if e.operands and e.operation != Operation.NEG
        ],
        log.bits,
        graph.condition(),
        graph.amplification(),
        float(abs(left) / total) if total else 0.0,
    )
