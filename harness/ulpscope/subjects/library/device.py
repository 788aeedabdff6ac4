"""NVIDIA's libraries, through nvmath.bindings on PyCUDA's memory.

They take matrices by columns, so a call is given each one's transpose.
"""

import ctypes
import importlib
from functools import cache
from typing import Any

import numpy as np

from ulpscope.errors import Unavailable
from ulpscope.targets.cuda import CUDA

_PACKAGES = {"cufft": "nvidia-cufft", "cusolverDn": "nvidia-cusolver", "cublas": "nvidia-cublas"}
# From cublas_api.h.
AS_IT_IS, TRANSPOSED, LEFT, UPPER, NON_UNIT = 0, 1, 0, 1, 0


@cache
def library(name: str) -> tuple[Any, int]:
    """The bindings, and a handle."""
    # The libraries use the context that is current.
    CUDA.device.free_memory()
    try:
        module = importlib.import_module(f"nvmath.bindings.{name}")
        return module, module.create()
    except (ImportError, RuntimeError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise Unavailable(
            f"{name} cannot be loaded ({cause}). Install it with: pip install nvmath-python "
            f"{_PACKAGES[name]}"
        ) from None


_SCALARS = {
    (kind, value): kind(value) for kind in (ctypes.c_float, ctypes.c_double) for value in (0, 1)
}


def scalar(value: int, dtype: Any) -> int:
    """The address of a 0 or a 1 on the host, as cuBLAS takes its factors."""
    return ctypes.addressof(
        _SCALARS[ctypes.c_double if dtype == np.float64 else ctypes.c_float, value]
    )
