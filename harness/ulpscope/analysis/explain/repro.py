"""A standalone program that prints a variant's bits, for a bug report."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod

from ulpscope.analysis.explain.observations import Observation
from ulpscope.model.execute import execute
from ulpscope.model.memory_image import Numbers, guard_bytes, image_of, packed
from ulpscope.model.places import Place, Reproduction
from ulpscope.model.program import Argument, Memory, Stage, State
from ulpscope.numbers.formats import Format
from ulpscope.numbers.storage import Pointer, layout_of
from ulpscope.targets.interface import Launch
from ulpscope.templating import render
from ulpscope.variants.recipes import with_recipe
from ulpscope.variants.tools import Tools

_MOST_BYTES = 1 << 20
_AS_THEY_ARE = Numbers()


@dataclass(frozen=True)
class _Passed:
    """An argument's bytes, and the offset and the memory of each pointer in them."""

    data: bytes
    pointers: list[tuple[int, str]]
    type: str


@dataclass(frozen=True)
class _Call:
    entry: str
    symbol: str
    launch: Launch
    arguments: list[_Passed]


def _c_type(argument: Argument) -> str:
    """The type of a number or of a pointer to one, which is all that our own kernels take."""
    match argument.stored:
        case Format(c_name=name):
            return name
        case Pointer(target=Format(c_name=name)):
            return f"{name}*"
        case _:
            return ""


class _Script:
    """Executes a program on paper: it keeps the bytes of its memory, and describes its launches."""

    def __init__(self, wanted: Reproduction) -> None:
        self._wanted = wanted
        self.memory: dict[str, bytes] = {}

    def begin(self) -> None:
        """A fresh process has its variables as they were compiled."""

    def place(self, memory: Memory, state: State) -> int:
        guard = guard_bytes(memory, _AS_THEY_ARE)
        is_shown = memory is self._wanted.program.memory_of(self._wanted.key)
        if guard or memory.fills or is_shown:
            image = image_of(memory, state, _AS_THEY_ARE, None if guard else bytes(memory.size()))
            self.memory[memory.name] = image[guard : len(image) - guard].tobytes()
        return 0

    def launch(self, number: int, stage: Stage, addresses: Mapping[str, int]) -> _Call:
        arguments = []
        for each in stage.arguments:
            leaves = zip(layout_of(each.stored).leaves, each.leaves, strict=True)
            pointers = [(leaf.offset, to) for leaf, to in leaves if isinstance(to, str)]
            data = packed(each, addresses, _AS_THEY_ARE).data
            arguments.append(_Passed(data, pointers, _c_type(each)))
        return _Call(self._wanted.entries[number], stage.symbol, stage.launch, arguments)


def _result_bytes(wanted: Reproduction) -> tuple[str, int, int]:
    """The memory that holds the result, and the result's offset and size."""
    memory = wanted.program.memory_of(wanted.key)
    leaf, fmt = next((leaf, fmt) for key, leaf, fmt in memory.leaves() if key == wanted.key)
    element, within = divmod(wanted.element, prod(leaf.shape))
    size = fmt.dtype.itemsize
    return memory.name, element * layout_of(memory.stored).size + leaf.offset + within * size, size


def repro(seen: Observation, place: Place, tools: Tools) -> str | None:
    """The source, or None where the inputs are too large to write out, or the result too wide."""
    planned = seen.planned
    wanted = planned.reproduction(place, seen.observed)
    program = wanted.program
    memory, offset, size = _result_bytes(wanted)
    if size > 8 or any(e.texture or e.size() > _MOST_BYTES for e in program.memory.values()):
        return None
    assert planned.code is not None
    # The whole file may have a main of its own, and may need libraries to link with.
    recipe = with_recipe(
        replace(planned, code=planned.code.as_cut(planned.code.source)), tools
    ).recipe
    assert recipe is not None

    script = _Script(wanted)
    stages = list(execute(program, script, program.initial()))
    language = [f"-arch={recipe.arch}"] if recipe.arch else ["-x", "c++"]
    flags = [each for each in recipe.flags if each != "-DULPSCOPE_TIMING"]
    name = place.output if place.point is not None else place.label
    return render(
        "repro.cu.j2",
        on_device=planned.variant.target.is_device_code,
        is_emulated=seen.row.is_emulated,
        variant=recipe.source,
        how=shlex.join([recipe.compiler.name, *language, *flags, "repro.cu"]),
        expected=f"0x{seen.bits % 256**size:0{2 * size}x}",
        memory=script.memory,
        symbols=wanted.symbols,
        stages=stages,
        shown={"name": name, "memory": memory, "offset": offset, "size": size},
    )
