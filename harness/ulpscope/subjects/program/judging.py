"""The task that judges the chosen launches, and scores every variant's replay of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ulpscope.exact.exact_runs import BOUNDED, PERTURBED, Mask
from ulpscope.exact.ptx_code import PtxCode
from ulpscope.measure.array_rows import ArrayResult
from ulpscope.model.wording import reference_source
from ulpscope.recording.records import Allocation, Contents, Kernel, RecordedLaunch, Recording, View
from ulpscope.subjects.program.answers import Answer, BoundsGrew, ExactValues, NoAnswer
from ulpscope.subjects.program.choice import Choice
from ulpscope.subjects.program.ledger import Held, Ledger, held
from ulpscope.subjects.program.machine import ExactMachine, is_number
from ulpscope.subjects.program.outputs import outputs_of
from ulpscope.subjects.program.replay import Replay, Replayed
from ulpscope.subjects.program.rows import ProgramRow
from ulpscope.subjects.program.scores import Folded, Scored, score


@dataclass
class Judged:
    """`results` go by variant, kernel and output. `launches` has the numbers of those judged."""

    results: dict[tuple[str, Kernel, str], ArrayResult[ProgramRow]] = field(default_factory=dict)
    launches: dict[Kernel, list[int]] = field(default_factory=dict)
    left_out: dict[Kernel, str] = field(default_factory=dict)


class _Judge:
    """Owns the exact run of the whole chain: one, or two that are perturbed."""

    def __init__(
        self, machine: ExactMachine, recording: Recording, choice: Choice, is_perturbed: bool
    ) -> None:
        self.judged = Judged()
        self.folded: dict[tuple[str, Kernel, str], Folded] = defaultdict(Folded)
        self._machine = machine
        self._store = recording.store
        self._choice = choice
        self._runs = 2 if is_perturbed else 1
        self._reference = (
            f"{PERTURBED if is_perturbed else BOUNDED}: {reference_source(None, True)}"
        )
        self._ledgers = [Ledger(recording.store) for _ in range(self._runs)]
        self._chain_note = ""
        self._stalled: dict[Allocation, str] = {}

    def _end_chain(self, launch: RecordedLaunch, cause: str) -> None:
        if self._ledgers:
            self._ledgers = []
            self._chain_note = (
                f"after launch {launch.number:,}, each is measured from its own inputs alone, as "
                f"an exact run of them all {cause}"
            )

    def _chained(self, launch: RecordedLaunch, keeps: list[Held]) -> tuple[Answer | None, bool]:
        """The launch as the exact run of all has it, and whether that inherits nothing."""
        starts = [each.before(launch) for each in self._ledgers]
        if not starts:
            return None, False
        is_first = all(own.digest == launch.before[each] for each, own in starts[0].items())
        chosen = self._choice.launches[launch.number]
        try:
            return Answer(self._machine, launch, chosen, starts, keeps), is_first
        except NoAnswer as error:
            if is_first:
                raise
            self._end_chain(launch, f"stops there ({error})")
            return None, False

    def launch(self, launch: RecordedLaunch, replays: Mapping[str, Replayed]) -> None:
        if launch.number > self._choice.chain_end:
            self._ledgers = []
            self._chain_note = self._chain_note or _beyond_the_chain(self._choice.chain_end)
        for each in self._ledgers:
            each.follow(launch)
        if launch.number not in self._choice.launches:
            return
        chosen = self._choice.launches[launch.number]
        keeps = [own for each in self._ledgers for own in each.all_held()]
        alone: dict[tuple[str, ...], Answer] = {}
        try:
            whole, is_first = self._chained(launch, keeps)
            if whole and is_first:
                alone[_key(launch.before)] = whole
            for own in replays.values():
                if _key(own.before) not in alone:
                    start = {each: held(self._store, digest) for each, digest in own.before.items()}
                    answer = Answer(self._machine, launch, chosen, [start] * self._runs, keeps)
                    alone[_key(own.before)] = answer
        except NoAnswer as error:
            self.judged.left_out.setdefault(launch.kernel, str(error))
            self._end_chain(launch, "has no result for that one")
            return
        self.judged.launches.setdefault(launch.kernel, []).append(launch.number)
        answers = list(dict.fromkeys([*([whole] if whole else []), *alone.values()]))
        outputs = self._outputs(launch, answers, replays)
        notes = self._unseen_writes(launch) if whole or launch.number == 1 else [self._chain_note]
        causes = [self._score(launch, *e, whole, alone, replays, notes) for e in outputs.items()]
        self._note_stalled(launch, outputs)
        if whole and any(causes):
            self._end_chain(launch, "has values there that rest on " + next(filter(None, causes)))
        for ledger, memory in zip(self._ledgers, whole.results if whole else [], strict=False):
            # Marks name lines of this kernel alone, and no value that was judged has a poison.
            for tags in (each.tags for each in memory.values() if each.tags is not None):
                tags[~is_number(tags)] = 0
            ledger.after(launch, memory)

    def _outputs(
        self, launch: RecordedLaunch, answers: Sequence[Answer], replays: Mapping[str, Replayed]
    ) -> dict[View, Mask]:
        """What the exact runs wrote, and unless they ran only some blocks, what any variant did."""
        is_whole = self._choice.launches[launch.number].stride == 1
        found: dict[View, Mask] = {}
        for each, views in launch.views_by_allocation.items():
            runs = [answer.change_of(each) for answer in answers]
            for before, after in {(e.before[each], e.after[each]) for e in replays.values()}:
                if is_whole and before != after:
                    runs.append((held(self._store, before), held(self._store, after)))
            found |= outputs_of(self._machine.engine, views, runs)
        return found

    def _note_stalled(self, launch: RecordedLaunch, outputs: Mapping[View, Mask]) -> None:
        """The host's writes to memory that it shares are seen only where they change it."""
        for view, mask in outputs.items():
            each = view.allocation
            if each.is_shared and self._ledgers and not view.format.is_integer:
                before, after = (self._store.get(e[each]) for e in (launch.before, launch.after))
                if (view.items(before)[mask] == view.items(after)[mask]).all(axis=-1).any():
                    self._stalled[each] = view.name

    def _unseen_writes(self, launch: RecordedLaunch) -> list[str]:
        return [
            f"a launch leaves part of {name} as it was. If the host then sets that again, the "
            "write cannot be seen, and the inherited error is wrong. To be sure, set it with "
            "cudaMemcpy or cudaMemset"
            for each, name in self._stalled.items()
            if each in launch.before
        ]

    def _score(
        self,
        launch: RecordedLaunch,
        view: View,
        mask: Mask,
        whole: Answer | None,
        alone: Mapping[tuple[str, ...], Answer],
        replays: Mapping[str, Replayed],
        notes: Sequence[str],
    ) -> str:
        """Adds one output to the rows. Returns why the chain has no value for part of it."""
        answers = {*([whole] if whole else []), *alone.values()}
        stride = self._choice.launches[launch.number].stride
        # Every block of a variant has run, whichever were judged.
        compared = np.ones_like(mask) if stride > 1 and view in launch.views else mask
        exact: dict[Answer, ExactValues] = {each: each.read(view, mask) for each in answers}
        peer = next(iter(replays), "")
        for variant, own in replays.items():
            answer = alone[_key(own.before)]
            scored = Scored(
                launch,
                view,
                mask,
                stride,
                own,
                exact[answer],
                exact[whole] if whole else None,
                answer.has_atomics,
                (*notes, *answer.notes),
                self._reference,
            )
            fold = self.folded[variant, launch.kernel, view.name]
            fold.add(launch.number, score(variant, scored, self._store))
            if variant != peer:
                fold.compare(scored, compared, self._store, peer, replays[peer])
        return exact[whole].cause if whole else ""


def _beyond_the_chain(end: int) -> str:
    which = f"each launch after launch {end:,}" if end else "each launch"
    return f"{which} is measured from its recorded inputs, so what it inherits is not counted"


def _key(contents: Contents) -> tuple[str, ...]:
    return tuple(contents.values())


def judge(
    recording: Recording,
    choice: Choice,
    codes: Mapping[int, PtxCode],
    replays: Mapping[str, Replay],
) -> Judged:
    """Bounds may grow where the errors do not. Two perturbed runs then take their place."""
    machine = ExactMachine(codes, recording.store)

    def judged(is_perturbed: bool) -> Judged:
        own = _Judge(machine, recording, choice, is_perturbed)
        for launch in recording.launches:
            n = launch.number
            own.launch(launch, {k: e.launches[n] for k, e in replays.items() if n in e.launches})
        own.judged.results = {key: each.result() for key, each in own.folded.items()}
        return own.judged

    try:
        return judged(is_perturbed=False)
    except BoundsGrew:
        return judged(is_perturbed=True)
