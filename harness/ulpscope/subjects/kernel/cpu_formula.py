"""Compares the exact results of the user's CPU version with those of the kernels."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ulpscope.exact.exact_runs import MPMATH, PERTURBED, SPARE_BITS, Mask, apart
from ulpscope.model.memory_image import INTEGER_POISONS
from ulpscope.model.program import Program, State
from ulpscope.numbers.array_measures import normwise
from ulpscope.numbers.formats import Format
from ulpscope.numbers.reals import Reals, Values
from ulpscope.numbers.text import exact_text
from ulpscope.subjects.cpu_version import FormulaRow
from ulpscope.subjects.kernel.plan import PlannedKernels
from ulpscope.subjects.kernel.stages import Answers, exact_after, raced_after

# Where perturbed runs are coming apart, a few elements agree by chance. Those are off by less
# than this, beside the largest.
_BY_CHANCE = 2.0**-24


def _poison(fmt: Format, which: int) -> Values:
    return np.full(fmt.dtype.itemsize, INTEGER_POISONS[which], np.uint8).view(fmt.dtype)


def with_other_poison(subject: Program, keys: Collection[str]) -> Program | None:
    """The program with another pattern in those integer leaves that start with no values."""
    formats = subject.formats()
    blank = [k for k in keys if formats[k].is_integer and k not in subject.memory_of(k).fills]
    return subject.starting_from({k: _poison(formats[k], 1) for k in blank}) if blank else None


@dataclass(frozen=True)
class Side:
    """A program's exact answers, and any that it gives `again` with the other poison."""

    program: Program
    answers: Answers
    again: Answers | None

    def _leaf(self, answers: Answers, index: int, key: str, initial: State) -> Reals | None:
        program = self.program
        run = answers.at_step(program, index).run if program.loop else answers.run
        count = len(program.stages)
        values = exact_after(run, key, count - 1, count, None if program.loop else lambda: initial)
        if values is None:
            return None
        values = values.reshape((-1,))
        return values.where(~raced_after(run, key, count - 1, values.high.shape))

    def after(self, index: int, key: str, initial: State) -> Reals | None:
        """A leaf after that scored step. An integer that was never written is NaN, as a real is."""
        values = self._leaf(self.answers, index, key, initial)
        fmt = self.program.formats()[key]
        if values is None or self.again is None or not fmt.is_integer or key in initial:
            return values
        first, second = (Reals.of(_poison(fmt, n)) for n in range(2))
        is_blank = ~values.known | (values.minus(first) == 0)
        # A run that has changed nothing in the leaf does not list it.
        if again := self._leaf(
            self.again, index, key, {key: np.resize(_poison(fmt, 1), values.high.size)}
        ):
            is_blank &= again.known & (again.minus(second) == 0)
            high = np.where(is_blank, np.nan, values.high)
            return replace(values, high=high, known=values.known | is_blank)
        return values


def _differing(own: Reals, theirs: Reals, fmt: Format, methods: set[str]) -> Mask:
    mask = apart(own, theirs, fmt, None if methods == {MPMATH} else SPARE_BITS - 2)
    if PERTURBED in methods and not (own.known & theirs.known).all():
        sizes = np.abs(own.doubles())
        largest = sizes[np.isfinite(sizes)].max(initial=0)
        mask &= ~(np.abs(own.minus(theirs)) <= _BY_CHANCE * largest)
    return mask


def _compared(
    row: FormulaRow, own: Reals, theirs: Reals, mask: Mask, shape: tuple[int, ...], fmt: Format
) -> FormulaRow:
    both = own.known & theirs.known
    is_nan = (np.isnan(own.high), np.isnan(theirs.high))
    row = replace(
        row,
        samples=int((~(both & is_nan[0] & is_nan[1])).sum()),
        differing=int(mask.sum()),
        one_sided=int((mask & (is_nan[0] != is_nan[1])).sum()),
        unresolved=int((~both).sum()),
    )
    if mask.any():
        first = int(mask.argmax())
        row.first = f"{row.output}[{', '.join(map(str, np.unravel_index(first, shape)))}]"
        row.exact, row.cpu_exact = (exact_text(each.number(first), fmt) for each in (own, theirs))
        row.rel_linf = normwise(np.where(mask, own.minus(theirs), 0), own.doubles())[1]
    return row


def _is_as_given(values: Reals, initial: State, key: str) -> bool:
    given = initial.get(key)
    return given is not None and not values.minus(Reals.of(given.ravel())).any()


def formula_rows(planned: PlannedKernels, device: Side, cpu: Side) -> Iterator[FormulaRow]:
    """A row for each output: at the first scored step where it differs, or else at the last that
    is best resolved. A buffer that neither changes is no output.
    """
    assert planned.stands_for is not None
    kernels = planned.stands_for.program
    initial = kernels.initial()
    shapes = kernels.shapes()
    loop = kernels.loop
    runs = (device.answers.run, cpu.answers.run)
    methods = {each.method for each in runs}
    for key in planned.stands_for.compared:
        fmt = kernels.formats()[key]
        size = int(np.prod(shapes[key]))
        best = blank = FormulaRow(
            variant=planned.variant.name,
            function=planned.stands_for.label,
            matched=planned.stands_for.matched,
            output=key,
            samples=size,
            differing=0,
            unresolved=size,
            format=fmt.name,
            cpu_format=planned.program.formats()[key].name,
        )
        is_output = True
        for n in range(len(loop.scored) if loop else 1):
            own, theirs = (each.after(n, key, initial) for each in (device, cpu))
            if own is None or theirs is None:
                if n == 0:
                    best.note = runs[0].problem or runs[1].problem
                break
            if n == 0:
                is_output = not all(_is_as_given(each, initial, key) for each in (own, theirs))
            mask = _differing(own, theirs, fmt, methods)
            row = _compared(blank, own, theirs, mask, shapes[key], fmt)
            if loop:
                row.step = loop.scored[n]
            if row.differing or row.unresolved <= best.unresolved:
                best = row
            if row.differing:
                break
        sources = (planned.stands_for.source, planned.form.source)
        best.look_for_constants(*sources, (*runs[0].notes, *runs[1].notes))
        if is_output or best.differing or len(planned.stands_for.compared) == 1:
            yield best
