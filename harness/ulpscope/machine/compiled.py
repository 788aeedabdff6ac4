"""Turns a kernel whose threads never meet into C++, which is many times as fast as the engine.

Its integer and floating-point work is done by the same functions as the engine's.
"""

import ctypes
from collections.abc import Sequence
from ctypes import c_uint32, c_uint64
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ulpscope.build.recipe import Compiler, Recipe
from ulpscope.build.toolchain import strict_host_flags
from ulpscope.machine.codes import ENUMS, Op
from ulpscope.machine.engine import Region, pointer
from ulpscope.machine.image import Image
from ulpscope.numbers.storage import aligned
from ulpscope.templating import render

_PLAIN = [each for each in Op if Op.ADD <= each <= Op.COMPARE]
_RARE = [each for each in Op if Op.MULTIPLY_HIGH <= each <= Op.PERMUTE]
_WITHOUT_SUCCESSOR = (Op.BRANCH, Op.RETURN, Op.EXIT, Op.STOP)
_GIVE_UP = "throw GivenUp();"


@dataclass
class _Function:
    """`slots` is where its list of the places of its result and parameters begins."""

    start: int
    registers: int
    frame_bytes: int
    slots: int
    variables: range
    statements: dict[int, str] = field(default_factory=dict)


class _Translator:
    """Owns the functions that a kernel reaches."""

    def __init__(self, image: Image) -> None:
        self.functions: dict[int, _Function] = {}
        self._image = image
        self._constants = np.frombuffer(image.data[""].initial, np.uint64).tolist()

    def add(self, number: int) -> _Function:
        if number in self.functions:
            return self.functions[number]
        start, registers, frame_bytes, slots, *variables = self._image.functions[number].tolist()
        function = _Function(start, registers, aligned(frame_bytes, 16), slots, range(*variables))
        self.functions[number] = function
        waiting = [start]
        found: dict[int, str] = {}
        while waiting:
            if (place := waiting.pop()) in found:
                continue
            step = self._image.code[place]
            found[place] = self._statement(function, step)
            if step["op"] in (Op.BRANCH, Op.BRANCH_IF):
                waiting.append(int(step["b"]))
            if step["op"] not in _WITHOUT_SUCCESSOR:
                waiting.append(place + 1)
        function.statements = dict(sorted(found.items()))
        return function

    def _operand(self, value: int) -> str:
        return f"{self._constants[value // 2]:#x}ull" if value % 2 else f"r{value // 2}"

    def _statement(self, function: _Function, step: Any) -> str:
        number, width, signed, mode, _, to, a, b, c, kind, source, rounding, flushes = step.tolist()
        op = Op(number)
        value = self._operand
        result = f"r{to // 2} ="
        here = f"{{Op::{op.name}, {width}, {signed}, {mode}}}"
        if op in _PLAIN:
            return f"{result} plain_integer<Op::{op.name}>({here}, {value(a)}, {value(b)});"
        if op in _RARE:
            return f"{result} rare({here}, {value(a)}, {value(b)}, {value(c)});"
        match op:
            case Op.MOVE:
                return f"{result} {value(a)};"
            case Op.OPERATE:
                form = f"Type({kind}), Type({source}), Rounding({rounding}), {flushes}"
                operands = f"{value(a)}, {value(b)}, {value(c)}"
                return f"{result} operate<Operation({mode}), {form}>({operands});"
            case Op.SELECT:
                return f"{result} {value(c)} & 1 ? {value(a)} : {value(b)};"
            case Op.SPECIAL:
                return f"{result} context.specials[{a}];"
            case Op.FRAME_ADDRESS:
                return f"{result} Context::stack_address + (frame - context.stack) + {b};"
            case Op.LOAD_FRAME | Op.LOAD:
                return f"{result} read_word<{width}>({self._place(op, a, b, width)}, {signed});"
            case Op.STORE_FRAME | Op.STORE:
                return f"write_word<{width}>({self._place(op, a, b, width)}, {value(c)});"
            case Op.BRANCH_IF:
                return f"if (({value(a)} & 1) == {mode}) goto at{b};"
            case Op.BRANCH:
                return f"goto at{b};"
            case Op.CALL if a % 2:
                return self._call(function, self._constants[a // 2] - 1, b, c)
            case Op.RETURN:
                return "return;"
            case Op.EXIT:
                return f"if (frame == context.stack) return; {_GIVE_UP}"
        return _GIVE_UP

    def _place(self, op: Op, base: int, offset: int, width: int) -> str:
        if op in (Op.LOAD_FRAME, Op.STORE_FRAME):
            return f"frame + {offset}"
        return f"context.at({self._operand(base)} + int({offset}u), {width})"

    def _call(self, caller: _Function, number: int, listed: int, count: int) -> str:
        """The callee's frame follows the caller's. Both lists have an offset and then a size."""
        callee = self.add(number)
        lists = self._image.lists
        given, own = (lists[n : n + 2 * count + 2].reshape(-1, 2) for n in (listed, callee.slots))
        inner = f"frame + {caller.frame_bytes or 16}"
        copies = [
            f"memcpy({inner} + {to}, frame + {offset}, {size});"
            for (offset, size), (to, _) in zip(given[1:], own[1:], strict=True)
        ]
        size = min(given[0, 1], own[0, 1])
        back = f"memcpy(frame + {given[0, 0]}, {inner} + {own[0, 0]}, {size});"
        return " ".join([*copies, f"function{number}(context, {inner});", back])


def compiled_recipe(image: Image, kernel: str, cxx: Compiler) -> Recipe:
    translator = _Translator(image)
    entry = image.entries[kernel].function
    translator.add(entry)
    functions = translator.functions
    source = render("emulation/compiled.cpp.j2", **ENUMS, entry=entry, functions=functions)
    return Recipe(cxx, source, strict_host_flags())


def launch_compiled(
    library: ctypes.CDLL, regions: Sequence[Region], parameters: Region, blocks: int, threads: int
) -> bool:
    """Returns whether it ran to its end. It may have written to the regions even if not."""
    rows = [(e.address, len(e.data), e.data.ctypes.data) for e in regions if not e.is_shared]
    spans = np.array(rows, np.uint64)
    library.compiled_launch.restype = ctypes.c_bool
    return bool(
        library.compiled_launch(
            pointer(spans),
            c_uint64(len(spans)),
            pointer(parameters.data),
            c_uint64(len(parameters.data)),
            c_uint32(blocks),
            c_uint32(threads),
        )
    )
