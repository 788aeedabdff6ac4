"""The targets, by name."""

from collections.abc import Sequence
from dataclasses import replace

from ulpscope.targets.cpu import CPU
from ulpscope.targets.cuda import CUDA
from ulpscope.targets.interface import Target

TARGETS = {each.name: each for each in (CUDA, CPU)}

# Stands in the target column of an answer that the user computed elsewhere. Nothing runs on it.
USER = replace(CPU, name="user")


def targets_named(names: Sequence[str] | None) -> list[Target]:
    """The targets with these names, or all of them for none."""
    return [TARGETS[name] for name in names or TARGETS]


def uses_gpu(name: str) -> bool:
    """Whether a target of this name runs on a GPU. The name may be any word."""
    return name in TARGETS and TARGETS[name].on_gpu
