"""Texture objects, which PyCUDA lacks. They are made with cuda-bindings, on PyCUDA's memory."""

import math
from typing import Any

from ulpscope.errors import Failed, Unavailable
from ulpscope.targets.interface import Texture

_KINDS = {"u": "UNSIGNED_INT", "i": "SIGNED_INT"}


def _bindings() -> Any:
    try:
        from cuda.bindings import driver
    except ImportError:
        raise Unavailable("textures need cuda-bindings: pip install cuda-bindings") from None
    return driver


def _texel(cuda: Any, dtype: Any) -> Any:
    if dtype.kind == "f":
        name = "HALF" if dtype.itemsize == 2 else "FLOAT"
    else:
        name = f"{_KINDS[dtype.kind]}{8 * dtype.itemsize}"
    return getattr(cuda.CUarray_format, f"CU_AD_FORMAT_{name}")


def _array(driver: Any, data: bytes, extent: tuple[int, ...], texel: int, channels: int) -> Any:
    """A CUDA array that holds the data. `extent` begins with the width."""
    description = driver.ArrayDescriptor3D()
    description.width, description.height, description.depth = (*extent, 0, 0)[:3]
    description.format = driver.array_format.values[texel]
    description.num_channels = channels
    description.flags = 0
    array = driver.Array(description)
    copy = driver.Memcpy3D()
    copy.set_src_host(data)
    copy.set_dst_array(array)
    copy.width_in_bytes = copy.src_pitch = len(data) // math.prod(extent[1:])
    copy.src_height = copy.height = (*extent, 1)[1]
    copy.depth = (*extent, 1, 1)[2]
    copy()
    return array


def _sampling(cuda: Any, texture: Texture, axes: int, is_integer: bool) -> Any:
    sampling = cuda.CUDA_TEXTURE_DESC()
    # The hardware reads one axis as a row of two, and would blend in a border beside that row.
    modes = [texture.address if n < axes else "clamp" for n in range(3)]
    sampling.addressMode = [
        getattr(cuda.CUaddress_mode, f"CU_TR_ADDRESS_MODE_{e.upper()}") for e in modes
    ]
    sampling.filterMode = getattr(cuda.CUfilter_mode, f"CU_TR_FILTER_MODE_{texture.filter.upper()}")
    if texture.normalized:
        sampling.flags |= cuda.CU_TRSF_NORMALIZED_COORDINATES
    if is_integer and not texture.as_fractions:
        sampling.flags |= cuda.CU_TRSF_READ_AS_INTEGER
    return sampling


def create_texture(driver: Any, values: Any, axes: int, texture: Texture) -> tuple[Any, int]:
    """The owner of its memory, and its handle. Any further axis of `values` holds channels."""
    cuda = _bindings()
    data = values.tobytes()
    texel = _texel(cuda, values.dtype)
    channels = math.prod(values.shape[axes:])
    resource = cuda.CUDA_RESOURCE_DESC()
    if texture.is_array:
        owner = _array(driver, data, values.shape[:axes][::-1], int(texel), channels)
        resource.resType = cuda.CUresourcetype.CU_RESOURCE_TYPE_ARRAY
        resource.res.array.hArray = owner.handle
    else:
        owner = driver.to_device(data)
        resource.resType = cuda.CUresourcetype.CU_RESOURCE_TYPE_LINEAR
        resource.res.linear.devPtr = int(owner)
        resource.res.linear.format = texel
        resource.res.linear.numChannels = channels
        resource.res.linear.sizeInBytes = len(data)
    sampling = _sampling(cuda, texture, axes, is_integer=values.dtype.kind != "f")
    error, handle = cuda.cuTexObjectCreate(resource, sampling, None)
    if error != cuda.CUresult.CUDA_SUCCESS:
        raise Failed(f"the texture cannot be made: {error.name}")
    return owner, int(handle)
