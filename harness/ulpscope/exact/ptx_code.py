"""What a task needs to take exact answers from PTX. It is light to import, as every run has one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ulpscope.build.recipe import Recipe
from ulpscope.model.program import Program
from ulpscope.numbers.formats import Format
from ulpscope.source.folding import Folded


@dataclass(frozen=True)
class PtxCode:
    """A source's -G build, and the machine that runs it. `files` are the user's own."""

    ptx: Recipe
    files: tuple[str, ...]
    constants: Folded = field(compare=False, repr=False)
    engine: Recipe = field(repr=False)
    handles: Recipe = field(repr=False)
    balls: Recipe = field(repr=False)


@dataclass(frozen=True)
class PtxFunction:
    """The code is that of templates/subject/function.cu.j2, with these formats."""

    code: PtxCode
    inputs: tuple[Format, ...]
    outputs: tuple[Format, ...]


@dataclass(frozen=True, eq=False)
class PtxKernels:
    """The symbol of each stage's kernel, and of each variable by its name."""

    code: PtxCode
    kernels: tuple[str, ...]
    variables: Mapping[str, str]
    program: Program
