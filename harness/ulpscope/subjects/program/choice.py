"""Chooses the launches to judge. Work is counted and not timed, so every machine chooses alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import ceil, gcd, prod

from ulpscope.exact.exact_runs import apart
from ulpscope.exact.ptx_code import PtxCode
from ulpscope.machine.codes import Event
from ulpscope.machine.engine import Schedule
from ulpscope.machine.records import NULL_REGION
from ulpscope.machine.remarks import problem
from ulpscope.model.wording import grouped
from ulpscope.recording.records import Kernel, RecordedLaunch, Recording, Store
from ulpscope.subjects.program.ledger import held
from ulpscope.subjects.program.machine import ExactMachine
from ulpscope.subjects.program.outputs import outputs_of

# About what two cores do, in exact arithmetic.
STEPS_A_SECOND = 100_000_000
# In steps, for each variant: to handle a launch, a byte that it can reach, and a value to score.
_A_LAUNCH = 300_000
_A_BYTE = 0.5
_A_VALUE = 50
TOO_LARGE = "it is too large to judge in the time. Raise --judge-seconds"


@dataclass(frozen=True)
class _Block:
    """What the first block of a launch does. One that `settles` changes nothing if run again."""

    steps: int = 0
    values: int = 0
    meets_others: bool = False
    settles: bool = False
    problem: str = ""


@dataclass(frozen=True)
class Chosen:
    """One block in `stride` is judged. An exact run that takes over `most_steps` is given up."""

    stride: int
    most_steps: int


@dataclass
class Choice:
    """Up to the launch `chain_end`, each starts from what those before it gave in the same run.
    Later ones start from the recording.

    `same_as` has the launches that only repeat an earlier one, with the number of that.
    """

    launches: dict[int, Chosen] = field(default_factory=dict)
    chain_end: int = 0
    same_as: dict[int, int] = field(default_factory=dict)
    left_out: dict[Kernel, str] = field(default_factory=dict)


def _first_block(machine: ExactMachine, launch: RecordedLaunch, store: Store, steps: int) -> _Block:
    before, memory = ({k: held(store, v) for k, v in launch.before.items()} for _ in range(2))
    how = Schedule(most_steps=steps, block_stride=launch.blocks)
    if not machine.run(launch, memory, [], how):
        if machine.engine.found(Event.WILD_CALL):
            return _Block(problem="it is given a function's address, which differs in each build")
        is_long = machine.engine.found(Event.TOO_LONG)
        return _Block(problem=TOO_LARGE if is_long else problem(machine.engine))
    engine = machine.engine
    if any(each.region == NULL_REGION for each in engine.found(Event.READ_OUTSIDE)):
        return _Block(problem="it reads memory that CUDA did not allocate, which is not recorded")
    steps = engine.steps
    meets_others = any(each.other for each in engine.found(Event.ATOMIC))
    written = [
        pair
        for each, views in launch.views_by_allocation.items()
        for pair in outputs_of(engine, views, [(before[each], memory[each])]).items()
    ]
    first = [machine.read(view, memory[view.allocation], mask).values for view, mask in written]
    settles = steps < how.most_steps // 10 and machine.run(launch, memory, [], how)
    settles = settles and not any(
        apart(
            machine.read(view, memory[view.allocation], mask).values, own, view.format, None
        ).any()
        for (view, mask), own in zip(written, first, strict=True)
    )
    return _Block(steps, sum(int(mask.sum()) for _, mask in written), meets_others, settles)


def _repeats(launch: RecordedLaunch, last: RecordedLaunch) -> bool:
    """Whether it is the launch before it once more, and neither changes anything."""
    own, theirs = ((e.kernel, e.shape, e.arguments, e.textures) for e in (launch, last))
    is_still = last.before == last.after == launch.before == launch.after
    return own == theirs and is_still and not launch.since


class _Chooser:
    def __init__(self, blocks: Mapping[int, _Block], variants: int) -> None:
        self.choice = Choice()
        self._blocks = blocks
        self._variants = variants

    def cost(self, launch: RecordedLaunch, inherits: bool) -> float:
        """About half the variants inherit values that no other has, and need an exact run."""
        block = self._blocks[launch.number]
        runs = (1 + self._variants / 2 * inherits) * (1 + block.meets_others)
        handling = _A_LAUNCH + launch.size * _A_BYTE + launch.blocks * block.values * _A_VALUE
        return runs * launch.blocks * block.steps + self._variants * handling

    def add(self, launch: RecordedLaunch, stride: int, budget: float) -> None:
        expected = self._blocks[launch.number].steps * launch.blocks // stride
        self.choice.launches[launch.number] = Chosen(stride, int(4 * expected + budget))

    def add_part(self, launch: RecordedLaunch, share: float) -> None:
        stride = min(ceil(self.cost(launch, inherits=False) / max(share, 1)), launch.blocks)
        if stride > 1 and self._blocks[launch.number].meets_others:
            seconds = self.cost(launch, inherits=False) / STEPS_A_SECOND
            reason = (
                "its blocks meet in atomics, so none is judged alone, and a whole launch needs "
                f"about {ceil(seconds):,} s. Raise --judge-seconds to twice that"
            )
            self.choice.left_out.setdefault(launch.kernel, reason)
            return
        # So that the blocks are not all in one column of the grid.
        while stride < launch.blocks and gcd(stride, prod(launch.shape.grid[:2])) > 1:
            stride += 1
        self.add(launch, stride, share)


def choose(
    recording: Recording, codes: Mapping[int, PtxCode], seconds: float, variants: int
) -> Choice:
    """All launches if they fit. Otherwise half the time goes to the first ones, and the rest to
    the first and the last launch of each kernel after those.
    """
    budget = max(seconds, 0.1) * STEPS_A_SECOND
    machine = ExactMachine(codes, recording.store)
    blocks: dict[int, _Block] = {}
    for alike in grouped(recording.launches, lambda e: (e.kernel, e.shape.block, e.size)).values():
        block = _first_block(machine, alike[0], recording.store, int(budget / 2))
        blocks |= {each.number: block for each in alike}
    chooser = _Chooser(blocks, variants)
    choice = chooser.choice
    wanted: list[RecordedLaunch] = []
    for last, each in zip([None, *recording.launches], recording.launches, strict=False):
        if blocks[each.number].problem:
            choice.left_out.setdefault(each.kernel, blocks[each.number].problem)
        elif last and blocks[each.number].settles and _repeats(each, last):
            choice.same_as[each.number] = choice.same_as.get(last.number, last.number)
        else:
            wanted.append(each)
    costs = [chooser.cost(each, inherits=n > 0) for n, each in enumerate(wanted)]
    reserve = 0 if sum(costs) <= budget else budget / 2
    for each, cost in zip(wanted, costs, strict=True):
        if cost > budget - reserve:
            break
        chooser.add(each, 1, budget)
        choice.chain_end = each.number
        budget -= cost
    begun = {each.kernel for each in wanted if each.number <= choice.chain_end}
    rest = grouped((each for each in wanted if each.number > choice.chain_end), lambda e: e.kernel)
    parts = {
        e for kernel, own in rest.items() for e in (own[-1], own[-1 if kernel in begun else 0])
    }
    for n, each in enumerate(sorted(parts, key=lambda e: (chooser.cost(e, False), e.number))):
        share = budget / (len(parts) - n)
        chooser.add_part(each, share)
        budget -= min(share, chooser.cost(each, inherits=False))
    return choice
