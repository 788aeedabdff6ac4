"""Compiles device code through PyCUDA."""

import warnings
from functools import cache

from ulpscope.build.children import call_for_pycuda


@cache
def available() -> bool:
    try:
        import pycuda.driver  # noqa: F401
        from pycuda import compiler
    except ImportError:
        return False
    # PyCUDA would start an nvcc that nothing could limit or end.
    compiler.call_capture_output = call_for_pycuda
    # nvcc's warnings concern generated code more often than the user's.
    warnings.filterwarnings("ignore", message="The CUDA compiler succeeded")
    return True


def compile_cubin(source: str, nvcc: str, flags: list[str], arch: str) -> tuple[bytes | None, str]:
    """The cubin, or None and the compiler's messages."""
    from pycuda import compiler, driver

    try:
        # The extern "C" wrapper would shift line numbers, and PyCUDA's cache is not atomic.
        cubin = compiler.compile(
            source, nvcc=nvcc, options=flags, no_extern_c=True, arch=arch, cache_dir=False
        )
    except driver.CompileError as error:
        return None, (error.stderr or "") + (error.stdout or "")
    return cubin, ""
