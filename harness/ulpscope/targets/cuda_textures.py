"""Texture objects, which PyCUDA lacks. The layouts are those of CUDA_RESOURCE_DESC and
CUDA_TEXTURE_DESC in cuda.h.
"""

import ctypes
import struct

from ulpscope.errors import Failed

_FORMATS = {"u1": 1, "u2": 2, "u4": 3, "i1": 8, "i2": 9, "i4": 10, "f2": 16, "f4": 32}
_LINEAR_MEMORY, _PITCHED_MEMORY, _CLAMP = 2, 3, 1
PITCH_ALIGNMENT = 512


def create_texture(
    address: int, dtype: str, channels: int, extent: tuple[int, ...], pitch: int, linear: bool
) -> int:
    """Over device memory of one or two axes, clamped at the edges, with unnormalised
    coordinates.
    """
    if dtype not in _FORMATS or len(extent) > 2:
        raise Failed("a texture has one or two axes, of float or of integers up to 32 bits")
    kind, sizes = (
        (_PITCHED_MEMORY, (*extent[::-1], pitch))
        if len(extent) == 2
        else (_LINEAR_MEMORY, (pitch, 0, 0))
    )
    resource = struct.pack("iQiI3Q", kind, address, _FORMATS[dtype], channels, *sizes)
    sampling = struct.pack("5i", _CLAMP, _CLAMP, _CLAMP, linear, dtype[0] != "f")
    handle = ctypes.c_uint64()
    described = (ctypes.create_string_buffer(each, 256) for each in (resource, sampling))
    if error := ctypes.CDLL("libcuda.so.1").cuTexObjectCreate(
        ctypes.byref(handle), *described, None
    ):
        raise Failed(f"the texture cannot be made: CUDA error {error}")
    return handle.value
