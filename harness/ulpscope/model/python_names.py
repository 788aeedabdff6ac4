"""What a caller's Python function is named in a report, be it a subject or a reference."""

from types import ModuleType

_ARRAY_LIBRARIES = ("torch", "cupy", "numba.cuda", "numpy")


def name_of(function: object) -> str:
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    return f"{home}.{name.removeprefix(f'{home}_')}" if (home := array_library(function)) else name


def array_library(thing: object) -> str:
    """The library of a module, or of what one defines. Triton's kernels take PyTorch's tensors."""
    module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    homes = (
        f"{each}.".replace("triton", "torch")
        .replace("cupyx", "cupy")
        .replace("numba_cuda", "numba.cuda")
        for each in (module, type(thing).__module__)
    )
    return next(
        (name for home in homes for name in _ARRAY_LIBRARIES if home.startswith(f"{name}.")), ""
    )
