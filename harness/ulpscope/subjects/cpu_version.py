"""Whether the user's own CPU version is the same formula as the device code."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

from ulpscope.errors import BadInput
from ulpscope.machine.doubts import AS_COMPILED, ROUGHLY
from ulpscope.model import rows
from ulpscope.model.columns import Record, count, declare, flag, text, word
from ulpscope.model.experiment import FILE_AND_FUNCTION, Request
from ulpscope.model.findings import Finding, doubt, fault, note
from ulpscope.model.wording import brief, grouped
from ulpscope.numbers.functions.constants import approximate
from ulpscope.paths import shown
from ulpscope.source.entry import Entry
from ulpscope.source.folding import fold_constants
from ulpscope.source.syntax import Source
from ulpscope.variants.texts import Text, Texts

FORMULAS_FILE = "formulas.csv"
_MOST_SENTENCES = 4
_MOST_CONSTANTS = 500
# Two constants this near may be one number, written to more digits and to fewer.
_NEAR = 1e-3
# A constant's rounding may move a result by so many times as much.
_MAGNIFIED = 100


@dataclass(kw_only=True)
class FormulaRow(Record):
    """One output of the CPU version and of the device code, both evaluated exactly."""

    variant: str = declare(rows.VARIANT)
    function: str = text("The CPU version")
    output: str = declare(rows.OUTPUT)
    step: float = count("In a time loop, the first scored step that differs, or else the last")
    samples: float = count("The points or elements that have a value on either side")
    differing: float = count("Those whose exact values differ")
    one_sided: float = count("Those of them that have a value on one side only")
    unresolved: float = count("Those that could not be compared")
    first: str = text("The first that differs")
    exact: str = text("The device code's exact value there")
    cpu_exact: str = text("The CPU version's")
    rel_linf: float = declare(rows.REL_LINF)
    constant: str = text("A constant of the device code that may account for the difference")
    cpu_constant: str = text("What the CPU version has in its place")
    as_compiled: bool | None = flag("Whether constants that nvcc has rounded may account for it")
    format: str = word("The output's format in the device code")
    cpu_format: str = word("That in the CPU version")
    matched: str = text("The parameters that were matched in order, and not by name")
    sampled: bool | None = flag("For a function, whether only some of its inputs were compared")
    note: str = text("Why nothing could be compared")

    @property
    def is_bug(self) -> bool:
        return self.differing > 0 and not (self.constant or self.as_compiled)

    def look_for_constants(self, device: Source, cpu: Source, remarks: Iterable[str]) -> None:
        """Notes whether the difference is no more than the rounding of a constant could make."""
        if not self.differing > 0 or self.one_sided > 0:
            return
        own, theirs = _constants(device), _constants(cpu)
        pairs = product(sorted(own - theirs), sorted(theirs - own))
        gaps = ((abs(a / b - 1), a, b) for a, b in pairs)
        near = [e for e in gaps if e[0] < _NEAR and self.rel_linf < _MAGNIFIED * e[0]]
        if near:
            _, one, other = min(near)
            self.constant, self.cpu_constant = repr(float(one)), repr(float(other))
        if self.rel_linf < ROUGHLY and any(each.startswith(AS_COMPILED) for each in remarks):
            self.as_compiled = True


def _constants(source: Source) -> set[Fraction]:
    meanings = {each for found in fold_constants(source, {}).anywhere.values() for each in found}
    values = {abs(approximate(each)) for each in meanings}
    fractions = sorted(each for each in values if isinstance(each, Fraction) and each)
    return set(fractions[:_MOST_CONSTANTS])


@dataclass(frozen=True)
class CpuVersion:
    """`label` is the function as the user named it."""

    label: str
    place: str
    file: str
    entry: Entry
    text: Text


def read_cpu_version(request: Request, texts: Texts, flags: tuple[str, ...]) -> CpuVersion:
    label = (request.experiment.subject.cpu or "").strip()
    named = FILE_AND_FUNCTION.fullmatch(label)
    assert named is not None
    path = request.folder / named[1]
    place = request.place("subject", "cpu")
    if not path.is_file():
        raise BadInput(f'{place}: there is no file "{shown(path)}"')
    entry = Entry.parse(named[2])
    return CpuVersion(label, place, shown(path), entry, texts.reference_file(path, flags))


def formula_findings(found: Sequence[FormulaRow]) -> Iterator[Finding]:
    """Variants of which the same is to be said share a sentence."""
    by_variant = grouped(found, lambda row: row.variant).values()
    said = {str(each): each for each in map(_finding, by_variant)}
    worst_first = sorted(said.values(), key=lambda each: -each.severity)
    yield from [own[0] for own in grouped(worst_first, lambda e: e.kind).values()][:_MOST_SENTENCES]


def _finding(outputs: Sequence[FormulaRow]) -> Finding:
    if differing := [row for row in outputs if row.differing > 0]:
        row = min(differing, key=lambda e: (not e.is_bug, 0 if math.isnan(e.step) else e.step))
        return _difference(row, [each.output for each in differing if each is not row])
    compared = sum(row.samples - row.unresolved for row in outputs)
    row = outputs[0]
    if not compared:
        return doubt(
            "formula-unknown",
            "Whether {row.function} and the device code are the same formula is not known: "
            "{cause}.",
            row=row,
            cause=row.note or "no result has an exact value in both",
        )
    lacking = sum(each.unresolved for each in outputs)
    wording = "{row.function} and the device code are the same formula "
    wording += "at the inputs that were compared" if row.sampled else "on these inputs"
    if lacking:
        wording += ", as far as can be told"
    wording += ": evaluated exactly, they agree in {compared:,} value(s) of {outputs:names}"
    if not math.isnan(row.step):
        wording += ", at the scored steps up to {step:,}"
    if lacking:
        wording += ". Where they agree, any difference between their results is rounding. "
        wording += "Another {lacking:,} have no exact value to compare."
    else:
        wording += ". So any difference between their results {there}is rounding."
    if row.format != row.cpu_format:
        wording += " The CPU version has {row.output} in {row.cpu_format}, and not in {row.format}."
    return (doubt if lacking else note)(
        "same-formula",
        wording,
        row=row,
        compared=compared,
        lacking=lacking,
        there="there " if row.sampled else "",
        outputs=[each.output for each in outputs],
        step=min(each.step for each in outputs),
    )


def _value(exact: str) -> str:
    return "has no value (never written, or NaN)" if exact == "nan" else f"is {brief(exact)}"


def _difference(row: FormulaRow, others: Sequence[str]) -> Finding:
    evidence = (
        "Evaluated exactly, {row.differing:,} of {row.samples:,} values of {row.output} differ"
    )
    if not math.isnan(row.step):
        evidence += " after step {row.step:,}"
    if row.one_sided:
        evidence += " ({row.one_sided:,} with a value on one side only)"
    elif math.isfinite(row.rel_linf):
        evidence += ", by at most {row.rel_linf:.2g} of "
        evidence += "the largest" if row.sampled is None else "themselves"
    evidence += (
        ". The first is {row.first}, which {own} in the device code and {theirs} on the CPU."
    )
    if others:
        evidence += " Values of {others:names} differ too."
    data = {"row": row, "own": _value(row.exact), "theirs": _value(row.cpu_exact), "others": others}
    if row.constant:
        return doubt(
            "formula-constants",
            "{row.function} and the device code are nearly the same formula. The device code has "
            "the constant {row.constant} where the CPU has {row.cpu_constant}, and that may be "
            "all: make them equal, and run again. " + evidence,
            **data,
        )
    if row.as_compiled:
        return doubt(
            "formula-as-compiled",
            "Whether {row.function} and the device code are the same formula is not known: they "
            "differ by no more than the constants that nvcc has rounded may explain. " + evidence,
            **data,
        )
    if row.matched and row.differing > row.samples / 2:
        evidence += " That takes its parameters to be matched rightly: {row.matched}."
    return fault(
        "other-formula",
        "{row.function} and the device code are not the same formula, so their difference is a bug "
        "in one of them, or another method, and not rounding. " + evidence,
        **data,
    )
