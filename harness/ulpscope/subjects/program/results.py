"""Puts a program's kernels into the rows of its run."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from ulpscope.measure.run import Measured
from ulpscope.model.places import Observed, Place
from ulpscope.model.rows import SKIPPED, BinRow, PointRow, joined_notes
from ulpscope.model.wording import counted
from ulpscope.recording.records import Kernel, Recording
from ulpscope.recording.symbols import bare_name
from ulpscope.subjects.program.choice import Choice
from ulpscope.subjects.program.judging import Judged
from ulpscope.subjects.program.rows import ProgramRow
from ulpscope.variants.axes import Variant

_LONGEST_NAME = 40


@dataclass(frozen=True)
class Unscored:
    """A row that has no values behind it."""

    summary: ProgramRow

    @property
    def points(self) -> list[PointRow]:
        return []

    @property
    def bins(self) -> list[BinRow]:
        return []

    @property
    def pictures(self) -> Mapping[str, bytes]:
        return {}

    def places(self) -> Iterable[tuple[tuple[float, ...], Place]]:
        return ()

    def at(self, place: Place) -> Observed:
        raise LookupError(place)


def short_names(kernels: Iterable[Kernel | str]) -> dict[Kernel | str, str]:
    """A name for each. Those that would be alike are numbered."""
    names = {}
    for each in kernels:
        entry = each if isinstance(each, str) else each.entry
        is_plain = len(entry) <= _LONGEST_NAME
        names[each] = entry if is_plain else bare_name(entry)
    counts = Counter(names.values())
    seen = Counter[str]()
    for each, name in names.items():
        seen[name] += 1
        names[each] = f"{name} {seen[name]}" if counts[name] > 1 else name
    return names


def ranges(numbers: Sequence[int], among: Sequence[int]) -> str:
    """As "1-9, 40". A range has all of those `among` that lie in it."""
    chosen = set(numbers)
    runs = (list(run) for is_in, run in groupby(among, chosen.__contains__) if is_in)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


@dataclass(frozen=True)
class Kernels:
    """All that is known of a program's kernels. `wanted` are those that get rows."""

    recording: Recording
    choice: Choice
    judged: Judged
    wanted: Sequence[Kernel | str]

    def _numbers(self, kernel: Kernel) -> list[int]:
        own = self.judged.launches.get(kernel, [])
        return sorted([*own, *(n for n, first in self.choice.same_as.items() if first in own)])

    def _why_not_all(self, kernel: Kernel | str) -> str:
        recorded = self.recording.left_out.get(kernel, "")
        if isinstance(kernel, str):
            return recorded
        return self.judged.left_out.get(kernel) or self.choice.left_out.get(kernel) or recorded

    def rows(self, variant: Variant, skipped: Mapping[Kernel, str]) -> Iterator[Measured]:
        """`skipped` says why the variant could not run some of them."""
        results = self.judged.results
        names = short_names(self.recording.counts)
        has_results = {kernel for _, kernel, _ in results}
        compared = {n for e in self.judged.launches if e not in skipped for n in self._numbers(e)}
        for kernel in self.wanted:
            name = names[kernel]
            launches = self.recording.counts[kernel]
            reason = self._why_not_all(kernel)
            own = [e for key, e in results.items() if key[:2] == (variant.name, kernel)]
            if own and isinstance(kernel, Kernel):
                numbers = self._numbers(kernel)
                among = [e.number for e in self.recording.launches if e.kernel == kernel]
                for each in own:
                    row = each.summary
                    row.stage = name
                    for point in each.points:
                        point.stage = name
                    for bucket in each.bins:
                        bucket.stage = name
                    if row.differing > 0:
                        row.is_first = compared.issuperset(range(1, int(row.first_differing)))
                    row.launches = launches
                    row.judged = len(numbers)
                    row.judged_launches = ranges(numbers, among)
                    row.note = joined_notes(
                        row.note, reason and f"{name} is judged in part: {reason}"
                    )
                    yield each
                continue
            row = ProgramRow(variant=variant.name, stage=name, status=SKIPPED, launches=launches)
            if isinstance(kernel, Kernel) and kernel in has_results:
                row.note = f"{name}: {skipped[kernel]}"
            elif kernel in self.judged.launches and not reason:
                row.note = f"{name} changes no value in memory"
            else:
                row.note = f"{name} was not judged: {reason or 'no variant could run it'}"
                row.unjudged = True
            yield Unscored(row)


def library_rows(variant: Variant, calls: Mapping[str, int]) -> Iterator[Measured]:
    for name, count in calls.items():
        note = f"{name} ({counted(count, 'call')}) is not judged: what it wrote is taken as given"
        yield Unscored(
            ProgramRow(variant=variant.name, stage=name, status=SKIPPED, launches=count, note=note)
        )
