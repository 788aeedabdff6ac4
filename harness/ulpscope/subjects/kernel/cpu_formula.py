"""Compares the exact results of the user's CPU version with those of the kernels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ulpscope.exact.exact_runs import MPMATH, PERTURBED, SPARE_BITS, ExactRun, Mask, apart
from ulpscope.model.memory_image import INTEGER_POISONS
from ulpscope.model.program import Program, State
from ulpscope.numbers.array_measures import normwise
from ulpscope.numbers.formats import Format
from ulpscope.numbers.reals import Reals
from ulpscope.numbers.text import exact_text
from ulpscope.subjects.cpu_version import FormulaRow
from ulpscope.subjects.kernel.plan import PlannedKernels
from ulpscope.subjects.kernel.stages import Answers, exact_after, raced_after

# Where perturbed runs are coming apart, a few elements agree by chance. Those are off by less
# than this, beside the largest.
_BY_CHANCE = 2.0**-24


def _at_end(run: ExactRun, program: Program, key: str, initial: State, fmt: Format) -> Reals | None:
    """The leaf after the last stage. An integer that was never written is NaN, as a real is."""
    count = len(program.stages)
    values = exact_after(run, key, count - 1, count, None if program.loop else lambda: initial)
    if values is None:
        return None
    values = values.reshape((-1,))
    if run.raced:
        values = values.where(~raced_after(run, key, count - 1, values.high.shape))
    if fmt.is_integer and fmt.dtype.itemsize > 1 and key not in initial:
        poison = np.full(fmt.dtype.itemsize, INTEGER_POISONS[0], np.uint8).view(fmt.dtype)
        is_poison = values.minus(Reals.of(poison)) == 0
        values = replace(values, high=np.where(is_poison, np.nan, values.high))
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


def formula_rows(planned: PlannedKernels, device: Answers, cpu: Answers) -> Iterator[FormulaRow]:
    """A row for each output: at the first scored step where it differs, or else at the last that
    is best resolved. A buffer that neither changes is no output.
    """
    assert planned.stands_for is not None
    kernels = planned.stands_for.program
    initial = kernels.initial()
    shapes = kernels.shapes()
    loop = kernels.loop
    steps = [(device.run, cpu.run)]
    if loop:
        steps = [
            (device.at_step(kernels, n).run, cpu.at_step(kernels, n).run)
            for n in range(len(loop.scored))
        ]
    methods = {device.run.method, cpu.run.method}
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
        for n, runs in enumerate(steps):
            own = _at_end(runs[0], kernels, key, initial, fmt)
            theirs = _at_end(runs[1], planned.program, key, initial, fmt)
            if own is None or theirs is None:
                if n == 0:
                    best.note = runs[0].problem or runs[1].problem or f"it does not write {key}"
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
        best.look_for_constants(*sources, (*device.run.notes, *cpu.run.notes))
        if is_output or best.differing or len(planned.stands_for.compared) == 1:
            yield best
