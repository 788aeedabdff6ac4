"""The target `cuda`: an NVIDIA GPU."""

from ulpscope.targets.cuda_device import CudaDevice
from ulpscope.targets.interface import Lane, Pace, Target

_PRECISE_BASICS = ("-ftz=false", "-prec-div=true", "-prec-sqrt=true")

CUDA = Target(
    name="cuda",
    lane=Lane.GPU,
    is_device_code=True,
    flag_sets={
        "default": (),
        "fmad-off": ("-fmad=false",),
        "fast-math": ("--use_fast_math",),
        "ftz": ("-ftz=true",),
        "approx-div": ("-prec-div=false",),
        "approx-sqrt": ("-prec-sqrt=false",),
        "approx-calls": ("--use_fast_math", *_PRECISE_BASICS),
        "debug": ("-G",),
    },
    default_sets=("default", "fmad-off", "fast-math"),
    base_flags=("-std=c++17",),
    strict_flags=("-std=c++17", "-fmad=false", *_PRECISE_BASICS, "--expt-relaxed-constexpr"),
    pace=Pace(
        repeats=8,
        timed_points=1 << 16,
        timed_seconds=0.001,
        search_boxes=2048,
        search_points=16_384,
    ),
    open=CudaDevice,
)
