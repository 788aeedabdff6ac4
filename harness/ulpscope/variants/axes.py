"""The product of an experiment's axes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from ulpscope.model.experiment import Variants
from ulpscope.targets.flags import DEFAULT_FLAGS, flags_for

Param = str | int | bool


@dataclass(frozen=True)
class Variant:
    target: str
    precision: str
    flags: str
    calls: str
    params: tuple[tuple[str, Param], ...] = ()
    compiler: str = "nvcc"  # of the cuda target

    @property
    def name(self) -> str:
        """Safe as the name of a folder."""
        calls = [self.calls] * (self.calls != "source")
        parts = [self.target, self.precision, self.flags, *calls, *(str(v) for _, v in self.params)]
        parts += [self.compiler] * (self.compiler != "nvcc")
        return "-".join(
            re.sub(r"[^\w.+=-]+", "_", part, flags=re.ASCII).lstrip("-") for part in parts
        )[:200]

    @property
    def axes(self) -> Mapping[str, str]:
        return {
            "target": self.target,
            "precision": self.precision,
            "flags": self.flags,
            "calls": self.calls,
        }


def variants_of(
    axes: Variants, targets: Sequence[str], precisions: Sequence[str]
) -> Iterator[Variant]:
    """Every combination that has a meaning."""
    for values, precision, target in product(product(*axes.params.values()), precisions, targets):
        params = tuple(zip(axes.params, values, strict=True))
        compilers = axes.compiler if target == "cuda" else ["nvcc"]
        for calls, flags, compiler in product(
            axes.calls, axes.flags or DEFAULT_FLAGS[target], compilers
        ):
            meaningless = (
                flags_for(flags, target) is None
                or (target, precision) == ("cuda", "long-double")
                or (target, calls) == ("cpu", "intrinsic")
            )
            if not meaningless:
                yield Variant(target, precision, flags, calls, params, compiler)
