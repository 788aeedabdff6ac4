"""The target `cpu`: one core of the host."""

from ulpscope.build.toolchain import is_x86, strict_host_flags
from ulpscope.targets.interface import Device, Lane, Pace, Target


def _open() -> Device:
    # It needs NumPy, and a command starts its GPU before it imports that.
    from ulpscope.targets.cpu_device import CpuDevice

    return CpuDevice()


CPU = Target(
    name="cpu",
    lane=Lane.HOST,
    is_device_code=False,
    flag_sets={
        "default": (),
        "fmad-off": ("-ffp-contract=off",),
        "fast-math": ("-ffast-math",),
        "fma": ("-mfma", "-ffp-contract=fast") if is_x86() else ("-ffp-contract=fast",),
        "x87": ("-mfpmath=387",),
    },
    default_sets=("default", "fma"),
    base_flags=("-std=gnu++17", "-O2"),
    strict_flags=strict_host_flags(),
    # The three repeats take the threads forward, backward and scrambled.
    pace=Pace(
        repeats=3, timed_points=1024, timed_seconds=0.004, search_boxes=128, search_points=128
    ),
    open=_open,
)
