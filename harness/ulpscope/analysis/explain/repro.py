"""A standalone program that prints a variant's bits, for a bug report."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from math import prod

from ulpscope.analysis.explain.observations import Focus, Sight
from ulpscope.model.memory_image import Numbers, guard_bytes, image_of, packed
from ulpscope.numbers.storage import dtype_of, layout_of
from ulpscope.subjects.function.plan import PlannedFunction
from ulpscope.subjects.kernel.plan import PlannedKernels
from ulpscope.targets.interface import Launch
from ulpscope.templating import render
from ulpscope.variants.recipes import with_recipe
from ulpscope.variants.tools import Tools

_MOST_BYTES = 1 << 20
Variables = dict[str, object]


def _function(planned: PlannedFunction, sight: Sight, focus: Focus) -> Variables:
    signature = planned.form.signature
    memory = {
        f"input {e.name}": e.format.pack([bits])
        for e, bits in zip(signature.inputs, sight.inputs, strict=True)
    }
    memory |= {
        f"output {each.name}": bytes(each.format.storage_bytes) for each in signature.outputs
    }

    def arguments() -> Iterator[Variables]:
        yield {"data": (1).to_bytes(8, "little"), "pointers": [], "type": "ulp::u64"}
        for each in signature.inputs:
            yield {"data": bytes(8), "pointers": [(0, f"input {each.name}")], "type": "void*"}
            yield {"data": bytes(8), "pointers": [], "type": "ulp::u64"}
        for output in signature.outputs:
            kind = "long long" if output.format.is_integer else output.format.c_name
            yield {"data": bytes(8), "pointers": [(0, f"output {output.name}")], "type": f"{kind}*"}

    stage = {
        "entry": "ulp::ulpscope_run",
        "launch": Launch((1,), (1,)),
        "arguments": list(arguments()),
    }
    shown = {
        "name": focus.output,
        "memory": f"output {focus.output}",
        "offset": 0,
        "size": min(sight.format.storage_bytes, 8),
    }
    return {
        "memory": memory,
        "symbols": {},
        "stages": [stage],
        "shown": shown,
        "signature": signature,
    }


def _kernels(planned: PlannedKernels, focus: Focus) -> Variables | None:
    program, plain, memory, shown = planned.program, Numbers(), {}, {}
    state, nowhere = program.initial(), dict.fromkeys(program.memory, 0)
    for name, each in program.memory.items():
        size, guard = layout_of(each.stored).size, guard_bytes(each, plain)
        if each.texture or size * prod(each.shape) > _MOST_BYTES:
            return None
        if guard or each.fills or focus.output.startswith(name):
            image = image_of(each, state, plain, None if guard else bytes(each.size()))
            memory[name] = image[guard : len(image) - guard].tobytes()
        for _, leaf, fmt in (found for found in each.leaves() if found[0] == focus.output):
            (element, place), width = (
                divmod(focus.element, prod(leaf.shape)),
                dtype_of(fmt).itemsize,
            )
            shown = {
                "name": focus.label,
                "memory": name,
                "offset": element * size + leaf.offset + place * width,
                "size": width,
            }
    stages = [
        {
            "entry": kernel.entry,
            "launch": stage.launch,
            "arguments": [
                {
                    "data": packed(each, nowhere, plain).data,
                    "pointers": [
                        (leaf.offset, to)
                        for leaf, to in zip(layout_of(each.stored).leaves, each.leaves, strict=True)
                        if isinstance(to, str)
                    ],
                }
                for each in stage.arguments
            ],
        }
        for kernel, stage in zip(planned.form.kernels, program.stages, strict=True)
    ]
    return {
        "memory": memory,
        "symbols": {e.name: e.path for e in planned.form.variables},
        "stages": stages,
        "shown": shown,
    }


def repro(sight: Sight, focus: Focus, tools: Tools) -> str | None:
    """None where the inputs are too large to write out, or the result too wide."""
    planned, code = sight.planned, sight.planned.code
    assert code is not None
    # The whole file may have a main of its own, and may need libraries to link with.
    recipe = with_recipe(replace(planned, code=code.as_cut(code.source)), tools).recipe
    assert recipe is not None
    variables = (
        _kernels(planned, focus)
        if isinstance(planned, PlannedKernels)
        else _function(planned, sight, focus)
        if isinstance(planned, PlannedFunction)
        else None
    )
    if variables is None or sight.format.storage_bytes > 8:
        return None
    flags = [each for each in recipe.flags if each != "-DULPSCOPE_TIMING"]
    how = [
        recipe.compiler.name,
        *([f"-arch={recipe.arch}"] if recipe.arch else ["-x", "c++"]),
        *flags,
        "repro.cu",
    ]
    digits = 2 * (
        sight.format.storage_bytes if focus.point is not None else dtype_of(sight.format).itemsize
    )
    expected = f"0x{sight.bits % 16**digits:0{digits}x}"
    return render(
        "repro.cu.j2",
        target=planned.variant.target,
        variant=recipe.source,
        how=shlex.join(how),
        expected=expected,
        **variables,
    )
