"""What an experiment's inputs say: their shapes, their values, and the formulas over them."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from math import isfinite, prod
from typing import Any

import numpy as np

from ulpscope import limits
from ulpscope.errors import BadInput, suggestion
from ulpscope.files.saved import Saved
from ulpscope.inputs.listed import Files
from ulpscope.model import experiment as model
from ulpscope.model.experiment import Request
from ulpscope.model.experiment_file import toml_key
from ulpscope.model.program import Drawn, filled
from ulpscope.numbers.formats import DOUBLE, Format, IntegerFormat, Real
from ulpscope.numbers.reals import Values
from ulpscope.numbers.storage import Leaf, Stored, layout_of
from ulpscope.numbers.text import parse_number
from ulpscope.subjects.kernel.formulas import Extent, Formula, whole_numbers

BUFFER_LIMIT = f"a buffer holds from 1 to {limits.as_power(limits.VALUES)} values"
_MOST_MEMBERS = 4096
# In the formulas of a time loop: the steps done so far, and how many there will be.
STEP, STEPS = "step", "steps"

# Takes the step, and whether the values must be whole.
_OfStep = Callable[[int, bool], list[Any]]


def _as_float(value: Real) -> float:
    """Infinite where it is too large."""
    return float(DOUBLE.value(DOUBLE.round(value)))


class Given:
    """Owns which inputs have been `used`. `elements` has the type of each buffer's, once known."""

    def __init__(self, request: Request, files: Files, params: Mapping[str, object]) -> None:
        self._request = request
        self._files = files
        self._params = params
        self._inputs = request.experiment.inputs
        self._steps = request.experiment.steps or 0
        self._tables: dict[tuple[int | str, bool], Values] = {}
        self._resolving: list[str] = []
        self.elements: dict[str, Stored] = {}
        self.used: set[str] = set()
        self.notes: list[str] = []

    def numbers(self, formulas: Sequence[int | str], place: str) -> list[int]:
        lookup = partial(self._lookup, place)
        return [n for each in formulas for n in whole_numbers(each, lookup, place)]

    def _lookup(self, place: str, name: str) -> object:
        if name in self._params:
            return self._params[name]
        if name not in self._inputs and self._steps and name == STEPS:
            return self._steps
        if name not in self._inputs and name == STEP:
            cause = (
                "changes from step to step, so it serves only a launch or what is passed by value"
                if self._steps
                else "is no input or param. To count the steps of a time loop, set steps"
            )
            raise BadInput(f'{place}: "{name}" {cause}')
        if name not in self._inputs:
            raise BadInput(f'{place}: "{name}" is no input or param')
        with self._inside(name, place):
            return self._meaning(name)

    @contextmanager
    def _inside(self, name: str, place: str) -> Iterator[None]:
        if name in self._resolving:
            raise BadInput(f'{place}: "{name}" depends on itself')
        if len(self._resolving) >= limits.FORMULA_DEPTH:
            raise BadInput(
                f"{place}: formulas rest on each other deeper than the limit of "
                f"{limits.FORMULA_DEPTH}"
            )
        self._resolving.append(name)
        try:
            yield
        finally:
            self._resolving.pop()

    def by_step(
        self, formula: int | str, place: str, is_real: bool, owner: str = ""
    ) -> Values | None:
        """A table with the formula's values in a row for each step, or None if they never change.

        `owner` is the input that has the formula.
        """
        at = self._of_step(formula, place, is_real, owner)
        if at is None:
            return None
        if self._steps > limits.STEPS_WITH_FORMULAS:
            raise BadInput(
                f"{place}: with step in a formula, the limit is {limits.STEPS_WITH_FORMULAS:,} "
                "steps"
            )
        key = (formula, is_real)
        if key not in self._tables:
            width = len(at(0, not is_real))
            table = self._tables[key] = np.empty((self._steps, width), float if is_real else int)
            for step in range(self._steps):
                try:
                    table[step] = at(step, not is_real)
                except (BadInput, OverflowError, ValueError) as error:
                    del self._tables[key]
                    cause = error if isinstance(error, BadInput) else f"{place}: {error}"
                    raise BadInput(f"{cause} (in step {step})") from None
        return self._tables[key]

    def _of_step(self, formula: int | str, place: str, is_real: bool, owner: str) -> _OfStep | None:
        """The formula as a function of the step, if it rests on that."""
        if isinstance(formula, int) or not self._steps:
            return None
        compiled = Formula(formula, place, is_real)
        changing = {}
        for name in compiled.names:
            if inner := self._name_of_step(name, place, is_real, owner):
                changing[name] = inner
        if not changing:
            return None
        fixed = {e: self._lookup(place, e) for e in compiled.names if e not in changing}
        return lambda step, are_whole: compiled.numbers(
            fixed | {name: at(step, False)[0] for name, at in changing.items()}, are_whole
        )

    def _name_of_step(self, name: str, place: str, is_real: bool, owner: str) -> _OfStep | None:
        given = self._inputs.get(name)
        if name == STEP:
            is_taken = name in self._params or (given and (given.formula or "").strip() != STEP)
            if is_taken and owner != STEP:
                raise BadInput(
                    f'{place}: "step" could be the count of steps, or your own value of that name. '
                    'Rename yours, and pass it as in arguments = { step = "dt" }'
                )
            return lambda step, are_whole: [step]
        if name in self._params or not (given and given.formula) or given.shape is not None:
            return None
        self.used.add(name)
        with self._inside(name, place):
            return self._of_step(given.formula, self._request.input_place(name), is_real, name)

    def _meaning(self, name: str) -> object:
        """To a formula: the value of a scalar, or the extent of a buffer."""
        given = self._inputs[name]
        self.used.add(name)
        if given.shape is None and name not in self._files and (given.formula or given.values):
            first = self._listed(name, given).values[0]
            value = parse_number(first).value
            return (
                int(value)
                if value == 0 or (isinstance(value, Fraction) and value.denominator == 1)
                else _as_float(value)
            )
        return Extent(self.shape(name))

    def _listed(self, name: str, given: model.Input) -> Saved:
        place = self._request.input_place(name)
        cells = given.values or map(str, self.numbers([given.formula or ""], place))
        return Saved(np.array(list(cells), object), place)

    def missing(self, name: str, example: str) -> BadInput:
        unused = [each for each in self._inputs if each not in self.used]
        if self._request.from_file:
            problem = (
                f'{self._request.place("inputs")}: [inputs] has no "{name}". Add, for example, '
                f"{toml_key(name)} = {example}"
            )
        else:
            problem = (
                f'there is no value for "{name}". With no inputs at all, check prints a file to '
                "fill in"
            )
        return BadInput(f"{problem}.{suggestion(name, unused)}".removesuffix("."))

    def _values(self, name: str) -> Saved:
        return (
            self._files.values(name)
            if name in self._files
            else self._listed(name, self._inputs[name])
        )

    def _members(self, name: str, stored: Stored) -> list[Saved] | None:
        """The values of each member, from a file that tells apart the numbers of each element."""
        leaves = layout_of(stored).leaves
        count = sum(prod(each.shape) for each in leaves)
        if (
            name not in self._files
            or not 1 < count <= _MOST_MEMBERS
            or not (leaves[0].path or leaves[0].names)
        ):
            return None
        paths = tuple(path for each in leaves for path in each.scalar_paths())
        return self._files.members(name, name, paths, are_named=bool(leaves[0].path))

    def shape(self, name: str) -> tuple[int, ...]:
        """The shape in elements. Listed values, and those of a file, give their own."""
        given = self._inputs[name]
        place = self._request.input_place(name)
        stored = self.elements.get(name)
        first = layout_of(stored).leaves[0] if stored else None
        element = first.shape if first and not first.path else ()
        self.used.add(name)
        if given.shape is not None:
            shape = tuple(self.numbers(given.shape, place))
        elif stored and (members := self._members(name, stored)):
            shape = members[0].values.shape
        elif name in self._files or given.values:
            shape = self._values(name).values.shape
            if element and shape[-len(element) :] == element:
                shape = shape[: -len(element)] or (1,)
            elif element:
                shape = (prod(shape) // prod(element),)
        else:
            example = "shape = [1024]" if self._request.from_file else f"{name}=0:1[1024]"
            raise BadInput(f"{place} is a buffer, and needs a shape, as in {example}")
        if not 1 <= len(shape) <= limits.AXES:
            raise BadInput(f"{place}: a shape has from 1 to {limits.AXES} axes, not {len(shape)}")
        if min(shape) < 1 or prod(shape + element) > limits.VALUES:
            sizes = " x ".join(map(limits.counted, shape + element))
            raise BadInput(f"{place}: {BUFFER_LIMIT}, not {sizes}")
        return shape

    def fill(
        self, whole: str, stored: Stored, leaf: Leaf, shape: tuple[int, ...]
    ) -> Drawn | Saved | None:
        """The values of the input named for this member, or else of that for the whole struct."""
        key = whole + leaf.path
        if len(leaf.shape) == 1 and any(f"{key}.{each}" in self._inputs for each in leaf.names):
            return self._by_parts(whole, stored, leaf, shape)
        return self._fill(whole, stored, leaf, shape)

    def _by_parts(self, whole: str, stored: Stored, leaf: Leaf, shape: tuple[int, ...]) -> Saved:
        """The values of a vector or a complex number whose parts have inputs of their own."""
        fmt = leaf.kind
        key = whole + leaf.path
        parts = []
        assert isinstance(fmt, Format)
        rest = self._fill(whole, stored, leaf, shape)
        for n, name in enumerate(f"{key}.{each}" for each in leaf.names):
            if own := self._fill(name, fmt, Leaf("", fmt), shape):
                parts.append(filled(own, shape, fmt))
            elif rest:
                parts.append(filled(rest, shape + leaf.shape, fmt)[..., n])
            else:
                raise self.missing(name, "1")
        return Saved(np.stack(parts, axis=-1), self._request.input_place(key))

    def _fill(
        self, whole: str, stored: Stored, leaf: Leaf, shape: tuple[int, ...]
    ) -> Drawn | Saved | None:
        key = whole + leaf.path
        name = key if key in self._inputs else whole
        given = self._inputs.get(name)
        if given is None or not given.has_values:
            return None
        self.used.update([name, whole])
        if not (name in self._files or given.values or given.formula):
            return self._drawn(key, name, given, leaf, shape + leaf.shape)
        fill = self._member_of(whole, stored, leaf, shape) if name == whole else None
        fill = fill or self._values(name)
        wanted = prod(shape + leaf.shape)
        if fill.values.size not in (1, wanted):
            raise BadInput(
                f'{fill.place} has {fill.values.size:,} values, and "{key}" takes {wanted:,}'
            )
        return fill

    def _member_of(
        self, name: str, stored: Stored, leaf: Leaf, shape: tuple[int, ...]
    ) -> Saved | None:
        """A leaf's share of values that go member by member, if these do."""
        leaves = layout_of(stored).leaves
        counts = [prod(each.shape) for each in leaves]
        start = sum(counts[: leaves.index(leaf)])
        own = slice(start, start + prod(leaf.shape))
        members = self._members(name, stored)
        if members and (
            members[0].values.size == prod(shape)
            or members[0].values.size * len(members) != prod(shape + leaf.shape)
        ):
            return Saved(
                np.stack([each.values for each in members[own]], axis=-1), members[0].place
            )
        found = self._values(name)
        if len(leaves) > 1 and found.values.size == prod(shape) * sum(counts):
            return Saved(found.values.reshape(-1, sum(counts))[:, own], found.place)
        if (
            found.values.size > 1
            and sum(name + each.path not in self._inputs for each in leaves) > 1
        ):
            self.notes.append(
                f"the members of {name} were all given the same values. For values that go "
                f"member by member, give {name} a shape"
            )
        return None

    def _drawn(
        self, key: str, name: str, given: model.Input, leaf: Leaf, shape: tuple[int, ...]
    ) -> Drawn:
        digest = hashlib.sha256(f"{self._request.experiment.seed} {key}".encode()).digest()
        kind = given.pattern or ("normal" if given.normal else given.spacing or "uniform")
        a, b = (_as_float(parse_number(e).value) for e in given.normal or given.range or "00")
        fmt = leaf.kind
        problems = {
            "a buffer takes a finite range, uniform or log": given.all
            or kind == "bits"
            or not isfinite(a - b),
            "a log range cannot reach zero": kind == "log" and a <= 0 <= b,
            "a deviation cannot be negative": kind == "normal" and b < 0,
            "a picture has two or three axes": kind == "picture" and len(shape) not in (2, 3),
            "the range is outside its integer type": isinstance(fmt, IntegerFormat)
            and kind == "uniform"
            and not fmt.least <= a <= b <= fmt.most,
        }
        for problem, applies in problems.items():
            if applies:
                raise BadInput(f"{self._request.input_place(name)}: {problem}")
        return Drawn(kind, int.from_bytes(digest[:8]), a, b)
