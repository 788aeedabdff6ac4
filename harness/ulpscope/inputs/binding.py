"""Gives every parameter of every kernel its values, from the experiment's inputs."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from math import isfinite, prod

import numpy as np

from ulpscope import limits
from ulpscope.arrays.files import Saved
from ulpscope.arrays.reals import Values
from ulpscope.errors import BadInput, suggestion
from ulpscope.experiment import model
from ulpscope.experiment.files import toml_key
from ulpscope.experiment.model import Keys, Request
from ulpscope.inputs.formulas import Extent, whole_numbers
from ulpscope.inputs.program import Argument, Drawn, Memory, Program, Stage
from ulpscope.numbers.formats import DOUBLE, Format, IntegerFormat, Real
from ulpscope.numbers.storage import Leaf, Pointer, Stored, layout_of
from ulpscope.numbers.text import parse_number
from ulpscope.source.kernels import RETURNED, Kernel, Variable
from ulpscope.targets.interface import Launch

_BUFFER_LIMIT = f"a buffer holds from 1 to {limits.as_power(limits.VALUES)} values"


def _as_float(value: Real) -> float:
    """Infinite where it is too large."""
    return float(DOUBLE.value(DOUBLE.round(value)))


class Binder:
    """Owns the memory that one variant's stages share. `files` holds the inputs read from files."""

    def __init__(
        self, request: Request, files: Mapping[str, Saved], params: Mapping[str, object]
    ) -> None:
        self._request, self._files, self._params = request, files, params
        self._inputs = request.experiment.inputs
        self._memory: dict[str, Memory] = {}
        self._resolving: list[str] = []
        self.used: set[str] = set()

    def program(
        self,
        stages: Sequence[tuple[Keys, model.Stage]],
        kernels: Sequence[Kernel],
        variables: Sequence[Variable],
    ) -> Program:
        for n, each in enumerate(variables):
            fills = self._fills(each.name, each.stored, (), each.required)
            self._memory[each.name] = Memory(each.name, each.stored, (), fills, n)
        shared = tuple(each.name for each in variables if each.writable)
        bound = [
            self._stage(*stage, kernel, shared)
            for stage, kernel in zip(stages, kernels, strict=True)
        ]
        self._check_sizes()
        names = [each.name for each in bound]
        numbered = (
            replace(each, name=f"{each.name} {names[: n + 1].count(each.name)}")
            if names.count(each.name) > 1
            else each
            for n, each in enumerate(bound)
        )
        return Program(self._memory, tuple(numbered))

    def _stage(
        self, keys: Keys, given: model.Stage, kernel: Kernel, shared: tuple[str, ...]
    ) -> Stage:
        taken, writes, arguments = [each.name for each in kernel.parameters], list(shared), []
        for name in given.arguments.keys() - set(taken):
            place = self._request.place(*keys, "arguments")
            raise BadInput(f'{place}: {given.entry} takes no "{name}".{suggestion(name, taken)}')
        for each in kernel.parameters:
            name, leaves = str(given.arguments.get(each.name, each.name)), list[Values | str]()
            for leaf in layout_of(each.stored).leaves:
                if isinstance(leaf.kind, Pointer):
                    leaves.append(self._buffer(f"{name}{leaf.path}", leaf.kind, kernel))
                    writes += [f"{name}{leaf.path}"] * leaf.kind.writable
                else:
                    leaves.append(self._scalar(name, leaf, leaf.kind))
            arguments.append(Argument(each.stored, tuple(leaves)))
        keys_written = [key for name in writes for key, _, _ in self._memory[name].leaves()]
        for name in set(given.outputs or ()) - {*writes, *keys_written}:
            raise BadInput(
                f'{self._request.place(*keys, "outputs")}: {given.entry} cannot write "{name}". '
                f"It can write {', '.join(writes) or 'nothing'}"
            )
        if not writes:
            raise BadInput(
                f"{self._request.place(*keys, 'entry')}: {given.entry} has no buffer to write, so "
                "there is no result to measure. Store what it prints through a pointer parameter"
            )
        launch = Launch((1, 1, 1), (1, 1, 1)) if kernel.wrapped else self._launch(keys, given)
        outputs = None if given.outputs is None else tuple(given.outputs)
        name = given.name or given.entry
        return Stage(name, launch, tuple(arguments), tuple(dict.fromkeys(writes)), outputs)

    def _launch(self, keys: Keys, given: model.Stage) -> Launch:
        sizes = []
        for key, formulas in (("grid", given.grid), ("block", given.block)):
            place = self._request.place(*keys, key)
            if formulas is None:
                example = f"{key} = [256]" if self._request.from_file else f"--{key} 256"
                raise BadInput(f"{place}: a kernel needs its {key}. Add, for example, {example}")
            size = self._numbers(formulas, place)
            largest = limits.GRID if key == "grid" else limits.BLOCK
            fits = len(size) <= 3 and all(
                0 < n <= most for n, most in zip(size, largest, strict=False)
            )
            if not fits or (key == "block" and prod(size) > limits.BLOCK_THREADS):
                raise BadInput(
                    f"{place}: a {key} of {size} cannot be launched. It has one to three sizes, "
                    f"from 1 to {list(largest)}, and a block has at most {limits.BLOCK_THREADS} "
                    "threads"
                )
            sizes.append((size[0], *[*size[1:], 1, 1][:2]))
        if (threads := prod(sizes[0] + sizes[1])) > limits.GRID_THREADS:
            raise BadInput(
                f"{self._request.place(*keys, 'grid')}: {limits.counted(threads)} threads are more "
                f"than the limit of {limits.as_power(limits.GRID_THREADS)}. The grid counts blocks"
            )
        place = self._request.place(*keys, "shared_bytes")
        shared_bytes = self._numbers([given.shared_bytes], place)[0]
        if not 0 <= shared_bytes <= limits.SHARED_BYTES:
            raise BadInput(f"{place}: shared memory is from 0 to {limits.SHARED_BYTES} bytes")
        return Launch(sizes[0], sizes[1], shared_bytes)

    def _numbers(self, formulas: Sequence[int | str], place: str) -> list[int]:
        def lookup(name: str) -> object:
            if name in self._params:
                return self._params[name]
            if name not in self._inputs or name in self._resolving:
                cause = "depends on itself" if name in self._resolving else "is no input or param"
                raise BadInput(f'{place}: "{name}" {cause}')
            if len(self._resolving) >= limits.FORMULA_DEPTH:
                raise BadInput(
                    f"{place}: formulas rest on each other deeper than the limit of "
                    f"{limits.FORMULA_DEPTH}"
                )
            self._resolving.append(name)
            value = self._meaning(name)
            self._resolving.pop()
            return value

        return [n for each in formulas for n in whole_numbers(each, lookup, place)]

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
        return Extent(self._shape(name, ()))

    def _listed(self, name: str, given: model.Input) -> Saved:
        place = self._request.input_place(name)
        cells = given.values or map(str, self._numbers([given.formula or ""], place))
        return Saved(np.array(list(cells), object), place)

    def _missing(self, name: str, example: str) -> BadInput:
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

    def _scalar(self, name: str, leaf: Leaf, fmt: Format) -> Values:
        key = name + leaf.path
        if key in self._params or re.match(r"[-+.\d]", name):
            value = self._params.get(key, name)
            cell = str(int(value) if isinstance(value, bool) else value)
            return np.broadcast_to(
                Saved(np.array([cell], object), key).in_format(fmt), (prod(leaf.shape),)
            )
        fill = self._fill(key, name, leaf, ())
        if fill is None:
            raise self._missing(key, "1")
        if isinstance(fill, Drawn):
            raise BadInput(
                f'{self._request.place("inputs", name)}: "{key}" is passed to a kernel by value, '
                f"so it takes one value. To try several, write params.{key} = [...] under "
                "[variants]"
            )
        return np.broadcast_to(fill.in_format(fmt).ravel(), (prod(leaf.shape),))

    def _buffer(self, name: str, pointer: Pointer, kernel: Kernel) -> str:
        if name not in self._memory:
            returned = kernel.wrapped and name not in self._inputs and pointer.writable
            if name not in self._inputs and not (returned and name == RETURNED):
                raise self._missing(name, "{ range = [0, 1], shape = [1024] }")
            first = layout_of(pointer.target).leaves[0]
            shape = (1,) if returned else self._shape(name, () if first.path else first.shape)
            fills = self._fills(name, pointer.target, shape, required=not pointer.writable)
            texture = self._inputs[name].filter if pointer.texture else ""
            self._memory[name] = Memory(name, pointer.target, shape, fills, texture=texture)
        if self._memory[name].stored != pointer.target:
            raise BadInput(
                f'{self._request.place("inputs", name)}: {kernel.entry} takes "{name}" as another '
                "type than an earlier stage does"
            )
        return name

    def _shape(self, name: str, element: tuple[int, ...]) -> tuple[int, ...]:
        """In elements. Listed values, and those of a file, give their own shape."""
        given, place = self._inputs[name], self._request.input_place(name)
        self.used.add(name)
        if given.shape is not None:
            shape = tuple(self._numbers(given.shape, place))
        elif name in self._files or given.values:
            shape = (self._files.get(name) or self._listed(name, given)).values.shape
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
            raise BadInput(f"{place}: {_BUFFER_LIMIT}, not {sizes}")
        return shape

    def _check_sizes(self) -> None:
        """Every member of a struct counts, and so does a device variable."""
        counts = {
            name: sum(prod(memory.shape + leaf.shape) for _, leaf, _ in memory.leaves())
            for name, memory in self._memory.items()
        }
        for name in (name for name, count in counts.items() if count > limits.VALUES):
            place = self._request.input_place(name)
            raise BadInput(f"{place}: {_BUFFER_LIMIT}, not {limits.counted(counts[name])}")
        if (total := sum(counts.values())) > limits.VALUES_IN_ALL:
            raise BadInput(
                f"{self._request.place('inputs')}: the buffers hold {limits.counted(total)} values "
                f"together, and the limit is {limits.as_power(limits.VALUES_IN_ALL)}"
            )

    def _fills(
        self, name: str, stored: Stored, shape: tuple[int, ...], required: bool
    ) -> dict[str, Drawn | Saved]:
        fills = {}
        for leaf in layout_of(stored).leaves:
            if fill := self._fill(name + leaf.path, name, leaf, shape):
                fills[name + leaf.path] = fill
            elif required and name in self._inputs:
                raise BadInput(
                    f'{self._request.place("inputs", name)}: "{name}{leaf.path}" is only read, so '
                    "it needs values: a value, a range, normal, a pattern or a file"
                )
            elif required:
                raise self._missing(name + leaf.path, "{ range = [0, 1] }")
        return fills

    def _fill(
        self, key: str, whole: str, leaf: Leaf, shape: tuple[int, ...]
    ) -> Drawn | Saved | None:
        """From the input named for this member, or else that for the whole struct."""
        name = key if key in self._inputs else whole
        given = self._inputs.get(name)
        if given is None or not given.has_values:
            return None
        self.used.add(name)
        if name in self._files or given.values or given.formula:
            fill = self._files.get(name) or self._listed(name, given)
            wanted = prod(shape + leaf.shape)
            if fill.values.size not in (1, wanted):
                raise BadInput(
                    f'{fill.place} has {fill.values.size:,} values, and "{key}" takes {wanted:,}'
                )
            return fill
        return self._drawn(key, name, given, leaf, shape + leaf.shape)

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
        for problem in filter(problems.get, problems):
            raise BadInput(f"{self._request.input_place(name)}: {problem}")
        return Drawn(kind, int.from_bytes(digest[:8]), a, b)
