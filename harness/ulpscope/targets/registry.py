"""The targets, by name."""

from collections.abc import Sequence
from dataclasses import replace

from ulpscope.targets.cpu import CPU
from ulpscope.targets.cuda import CUDA
from ulpscope.targets.emulated import EMULATED
from ulpscope.targets.interface import Target

TARGETS = {each.name: each for each in (CUDA, CPU, EMULATED)}
DEFAULT_TARGETS = [name for name, each in TARGETS.items() if not each.imitates]

# Stands in the target column of an answer that the user computed elsewhere. Nothing runs on it.
USER = replace(CPU, name="user")


def targets_named(names: Sequence[str] | None) -> list[Target]:
    """The targets with these names, or the default ones for none."""
    return [TARGETS[name] for name in names or DEFAULT_TARGETS]


def stand_ins_for(wanted: Sequence[Target]) -> list[Target]:
    """The targets that follow these unasked, where there is no GPU."""
    return [EMULATED] if CUDA in wanted and EMULATED not in wanted else []


def device_target(has_gpu: bool) -> Target:
    """Where device code runs when no target for it is named."""
    return CUDA if has_gpu else EMULATED


def uses_gpu(name: str) -> bool:
    """Whether a target of this name runs on a GPU. The name may be any word."""
    return name in TARGETS and TARGETS[name].on_gpu


def is_imitation(name: str) -> bool:
    """Whether a target of this name imitates a GPU. The name may be any word."""
    return name in TARGETS and TARGETS[name].imitates is not None
