"""exp as a Triton kernel, in the form that ulpscope.check takes."""

import torch
import triton
import triton.language as tl

_BLOCK = 1024


@triton.jit  # type: ignore[untyped-decorator]
def _kernel(x: tl.tensor, y: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(y + at, tl.exp(tl.load(x + at, mask=at < count)), mask=at < count)


def exp(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    _kernel[(triton.cdiv(len(x), _BLOCK),)](x, y, len(x), block=_BLOCK)
    return y
