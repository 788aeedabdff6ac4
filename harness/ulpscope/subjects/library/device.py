"""NVIDIA's libraries, through nvmath.bindings on PyCUDA's memory. Matrices go by columns."""

import ctypes
import importlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ulpscope.errors import Unavailable
from ulpscope.numbers.reals import Values
from ulpscope.targets.cuda import CUDA
from ulpscope.targets.interface import Buffer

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


def stopwatch() -> Callable[[], float]:
    return CUDA.device.stopwatch()


def room(size: int) -> Buffer:
    return CUDA.device.allocate(size)


def put(values: Values) -> Buffer:
    buffer = room(values.nbytes)
    buffer.write(values.tobytes("F"))
    return buffer


def get(buffer: Buffer, shape: tuple[int, ...], dtype: Any) -> Values:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(buffer.read(size), dtype).reshape(shape, order="F")


_SCALARS = {
    (kind, value): kind(value) for kind in (ctypes.c_float, ctypes.c_double) for value in (0, 1)
}


def scalar(value: int, dtype: Any) -> int:
    """The address of a 0 or a 1 on the host, as cuBLAS takes its factors."""
    return ctypes.addressof(
        _SCALARS[ctypes.c_double if dtype == np.float64 else ctypes.c_float, value]
    )
