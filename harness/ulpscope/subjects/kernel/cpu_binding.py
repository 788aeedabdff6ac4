"""Puts the user's own CPU version in the place of the kernels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod

from ulpscope.errors import BadInput
from ulpscope.inputs.listed import Files
from ulpscope.model.experiment import Request
from ulpscope.model.program import Program
from ulpscope.numbers.storage import whole_of
from ulpscope.source.syntax import Source
from ulpscope.subjects.cpu_version import CpuVersion
from ulpscope.subjects.kernel.forms import Derived, ReadKernels
from ulpscope.subjects.kernel.host_functions import HostFunctions, Params, with_values_of


@dataclass(frozen=True, eq=False)
class StandsFor:
    """The kernels that the user's CPU version, named by `label`, is run in place of.

    `cpu` is the exact form of that version on their very values, and `compared` has the leaves on
    which the two should agree. `matched` lists the parameters that were matched in order.
    """

    label: str
    source: Source
    device: Derived
    cpu: Derived
    compared: tuple[str, ...]
    matched: str

    @property
    def program(self) -> Program:
        return self.device.program


def bind_cpu_version(
    request: Request,
    files: Files,
    derived: Callable[[ReadKernels, Program], Derived],
    cpu: CpuVersion,
    read: ReadKernels,
    device: ReadKernels,
    kernels: Program,
    params: Params,
) -> tuple[Program, StandsFor]:
    """The program that the cpu rows run, and what it is compared with."""
    functions = HostFunctions(request, files, str(cpu.entry), cpu.place)
    bound, matched = functions.bound(read.form, cpu.entry, device.form, kernels, params)
    compared = _compared(cpu, bound, kernels, read.form.kernels[0].returns)
    (stage,) = bound.stages
    named = [e for e in kernels.stages[-1].outputs or () if whole_of(e) in stage.writes]
    bound = replace(bound, stages=(replace(stage, outputs=tuple(named) or None),))
    program = unrounded = with_values_of(bound, kernels, rounds=True)
    if program.is_narrower_than(kernels):
        unrounded = with_values_of(bound, kernels, rounds=False)
    return program, StandsFor(
        cpu.label,
        device.form.source,
        derived(device, kernels),
        derived(read, unrounded),
        compared,
        matched,
    )


def _compared(cpu: CpuVersion, own: Program, kernels: Program, returns: bool) -> tuple[str, ...]:
    """The leaves that the kernels write, the last stage's first, and the CPU version has too."""
    named = kernels.stages[-1].outputs
    written = dict.fromkeys(name for stage in kernels.stages[::-1] for name in stage.writes)
    shared = [name for name in written if name in own.memory]
    for name in shared:
        sides = (each.memory[name] for each in (kernels, own))
        shapes = [{k: prod(e.shape + leaf.shape) for k, leaf, _ in e.leaves()} for e in sides]
        if shapes[0] != shapes[1]:
            spelled = (", ".join(f"{n:,} of {key}" for key, n in each.items()) for each in shapes)
            raise BadInput(
                f'{cpu.place}: "{name}" must hold the same values on both sides. The kernels have '
                + f", and {cpu.entry} has ".join(spelled)
            )
    keys = [
        key
        for name in shared
        for key, _, _ in kernels.memory[name].leaves()
        if named is None or name in named or key in named
    ]
    (stage,) = own.stages
    last = own.memory.get(stage.arguments[-1].name)
    if returns and last and prod(last.shape) > 1:
        raise BadInput(
            f'{cpu.place}: {cpu.entry} returns one value, and "{last.name}" has '
            f"{prod(last.shape):,}. Add the stage that reduces them to one"
        )
    if not any(own.memory_of(key).name in stage.writes for key in keys):
        raise BadInput(
            f"{cpu.place}: {cpu.entry} writes {', '.join(stage.writes)}, and none of the kernels' "
            f"outputs ({', '.join(named or written)}). Give its parameters the buffers' names"
        )
    return tuple(keys)
