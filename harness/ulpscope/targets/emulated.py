"""The target `emulated`: cuda's code, run on the host with the arithmetic of an H100."""

from dataclasses import replace

from ulpscope.targets.cpu import CPU
from ulpscope.targets.cuda import CUDA
from ulpscope.targets.interface import Device, Imitation, Lane


def _open() -> Device:
    from ulpscope.targets.emulated_device import EmulatedDevice

    return EmulatedDevice()


EMULATED = replace(
    CUDA,
    name="emulated",
    lane=Lane.HOST,
    # The two repeats take the threads forward and backward.
    pace=replace(CPU.pace, repeats=2),
    open=_open,
    imitates=Imitation(CUDA, "emulated H100", host=CPU),
)
