"""Finds the GPUs, and the primary context that other CUDA libraries share."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from ulpscope.errors import Unavailable

INSTALL_PYCUDA = "pip install 'pycuda>=2025.1.2'"


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: str
    memory_mib: int
    driver_cuda: str
    pycuda: str
    device: str = "0"  # as CUDA_VISIBLE_DEVICES names it

    def __str__(self) -> str:
        return f"{self.name} #{self.device}"


def has_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def load_driver() -> Any:
    if not has_driver():
        raise Unavailable("no GPU: the NVIDIA driver was not found")
    try:
        from pycuda import driver
    except ImportError as error:
        raise Unavailable(
            f"PyCUDA cannot be imported ({error}). Install it with: {INSTALL_PYCUDA}"
        ) from None
    try:
        driver.init()
        driver.Device(0)
    except driver.Error as error:
        raise Unavailable(f"no GPU: {error}") from None
    return driver


def describe_gpus() -> list[Gpu]:
    """The GPUs that this process is given."""
    driver = load_driver()
    import pycuda

    version = "{}.{}".format(*divmod(driver.get_driver_version() // 10, 100))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    gpus = []
    for n in range(driver.Device.count()):
        device = driver.Device(n)
        name = visible.split(",")[n].strip() if visible else str(n)
        arch = "sm_{}{}".format(*device.compute_capability())
        memory = device.total_memory() >> 20
        gpus.append(Gpu(device.name(), arch, memory, version, pycuda.VERSION_TEXT, name))
    return gpus


def of_one_model(gpus: Sequence[Gpu], warnings: list[str]) -> list[Gpu]:
    """The GPUs of the first one's model. Models may round differently, so are never mixed."""
    warnings += [
        f"the {name} is not used beside the {gpus[0].name}, as its results could differ. Choose "
        "with CUDA_VISIBLE_DEVICES"
        for name in sorted({each.name for each in gpus} - {gpus[0].name})
    ]
    return [each for each in gpus if each.name == gpus[0].name]


@cache
def primary_context() -> Any:
    return load_driver().Device(0).retain_primary_context()


@contextmanager
def as_guest() -> Iterator[None]:
    """Leaves the thread's context as another library had it."""
    primary_context().push()
    try:
        yield
    finally:
        primary_context().pop()
