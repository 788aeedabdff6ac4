"""Hands arrays to other libraries and takes theirs, without copies and without depending on
them.
"""

import ctypes
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from ulpscope.errors import Failed
from ulpscope.numbers.formats import BFLOAT16, DOUBLE, FLOAT, HALF, Format
from ulpscope.numbers.storage import dtype_of
from ulpscope.targets.interface import Lane

FORMATS = (HALF, BFLOAT16, FLOAT, DOUBLE)

# Where each library can have arrays. The order decides between several that are in sight.
LIBRARIES = {
    "torch": (Lane.GPU, Lane.HOST),
    "cupy": (Lane.GPU,),
    "numba.cuda": (Lane.GPU,),
    "numpy": (Lane.HOST,),
}


def lend(library: str, lane: Lane, address: int, count: int, fmt: Format) -> Any:
    """The library's array over our memory."""
    module = importlib.import_module(library)
    dtype = np.dtype(dtype_of(fmt))
    # Neither interface has a name for bfloat16, so it travels as integers.
    typestr = "<i2" if fmt is BFLOAT16 else dtype.str
    described = {
        "version": 3,
        "data": (address, False),
        "shape": (count,),
        "typestr": typestr,
        "strides": None,
    }
    if lane is Lane.HOST:
        memory: Any = np.asarray(SimpleNamespace(__array_interface__=described))
    else:
        memory = SimpleNamespace(__cuda_array_interface__=described)
    if library == "torch":
        tensor = module.as_tensor(memory, device="cpu" if lane is Lane.HOST else "cuda:0")
        return tensor.view(module.bfloat16) if fmt is BFLOAT16 else tensor
    array = module.as_cuda_array(memory) if library == "numba.cuda" else module.asarray(memory)
    return array.view(dtype) if fmt is BFLOAT16 else array


@dataclass(frozen=True)
class Foreign:
    """Another library's array, which lives as long as `owner`. On another device it has no lane."""

    owner: object
    lane: Lane | None
    address: int
    format: Format | None
    shape: tuple[int, ...]
    is_dense: bool


class _Tensor(ctypes.Structure):
    """DLTensor of dlpack.h, with its device and its type spelled out."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_DLPACK_FORMATS = {(2, 16): HALF, (2, 32): FLOAT, (2, 64): DOUBLE, (4, 16): BFLOAT16}
_DLPACK_LANES = {(1, 0): Lane.HOST, (2, 0): Lane.GPU, (3, 0): Lane.HOST, (13, 0): Lane.GPU}
_capsule_pointer: Callable[[object, bytes], int] = ctypes.PYFUNCTYPE(
    ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
)(("PyCapsule_GetPointer", ctypes.pythonapi))


def _through_dlpack(array: Any) -> Foreign:
    # The capsule is left unconsumed, so it frees the tensor when it goes.
    capsule = (array.detach() if getattr(array, "requires_grad", False) else array).__dlpack__()
    tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    shape = tuple(tensor.shape[: tensor.ndim])
    return Foreign(
        capsule,
        _DLPACK_LANES.get((tensor.device_type, tensor.device_id)),
        (tensor.data or 0) + tensor.byte_offset,
        _DLPACK_FORMATS.get((tensor.code, tensor.bits)),
        shape,
        not tensor.strides or tensor.strides[: tensor.ndim] == [1] or shape == (1,),
    )


def foreign(array: Any) -> Foreign:
    if isinstance(array, np.ndarray):
        array = np.ascontiguousarray(array)
        lane = Lane.HOST
        described = array.__array_interface__
        dtype = array.dtype
    elif hasattr(array, "__dlpack__"):
        return _through_dlpack(array)
    elif described := getattr(array, "__cuda_array_interface__", {}):
        lane = Lane.GPU
        dtype = np.dtype(described["typestr"])
    else:
        raise Failed(f"it returned a {type(array).__name__}, which is no array")
    fmt = next((each for each in FORMATS if dtype == dtype_of(each)), None)
    is_dense = described.get("strides") in (None, (dtype.itemsize,))
    return Foreign(array, lane, described["data"][0], fmt, tuple(described["shape"]), is_dense)
