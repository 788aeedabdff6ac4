"""What a flag changes in a file, line by line. It needs nvcc and nothing else."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ulpscope.analysis.rows import ScanRow
from ulpscope.build.compile import CompileError, compile_into
from ulpscope.build.lines import Origin, ptx_by_line
from ulpscope.build.preprocessors import for_device as device_preprocessor
from ulpscope.build.recipe import Build, Recipe
from ulpscope.errors import BadInput
from ulpscope.paths import read_text, shown
from ulpscope.source.cut import cut
from ulpscope.source.declarations import function_name, qualifiers
from ulpscope.source.device_form import for_device
from ulpscope.source.preprocess import preprocess
from ulpscope.source.syntax import Source, line_directive, walk
from ulpscope.source.types import template_parameters
from ulpscope.targets.cuda import CUDA
from ulpscope.targets.flags import flags_for
from ulpscope.templating import render
from ulpscope.variants.stand_ins import Use, support_for
from ulpscope.variants.tools import Tools

# By the instruction's name. The figures are NVIDIA's, from the CUDA C++ Programming Guide 13.0.
_HAZARDS = {
    "sin": "__sinf: an absolute error of 2^-21 within pi and more beyond, even near its zeros",
    "cos": "__cosf: an absolute error of 2^-21 within pi and more beyond, even near its zeros",
    "pow": "__powf: NaN for a negative base, even with a whole exponent",
    "ex2": "__expf: the error grows with the argument, to 2 + 1.17|x| ulp",
    "lg2": "__logf: an absolute error of 2^-21, so no relative accuracy near 1",
    "tanh": "__tanhf: a relative error of 2^-11, so 1 + tanh can become 0",
    "div": "2 ulp, so exact quotients are lost; with fast math, 0 for a divisor above 2^126",
    "rcp": "1 ulp, where it was correctly rounded",
    "sqrt": "1 ulp, where it was correctly rounded",
    "rsqrt": "2 ulp; 1 / sqrtf(x) becomes one approximate instruction",
}
_FLUSH = (
    "subnormal inputs and results become 0: differences of tiny values vanish, and dividing by "
    "one overflows"
)
_FUSION = "a fused product is not rounded, so a*b - a*b need not be 0"
_FP64 = "a double literal or call pulls float code into FP64, which is slow on most GPUs"
_SYSTEM = re.compile(
    r"/targets/|/usr/include/|/nvidia/|/cuda[^/]*/(bin/\.\./)?include/|<ulpscope>|/kernel\.cu$"
)


class Scanner:
    """Owns one file: as it stands if nvcc takes that, and otherwise its device code alone."""

    def __init__(self, path: Path, options: Sequence[str], tools: Tools) -> None:
        self._path = path
        self._tools = tools
        self._nvcc = tools.compiler(CUDA)
        self._text = f"{line_directive((str(path.resolve()), 1))}\n{read_text(path)}\n"
        self._options = (*options, f"-I{path.resolve().parent}")
        how = device_preprocessor(tools.cxx, self._nvcc, tools.arch, ())
        defines, folders = (
            tuple(e[2:] for e in options if e.startswith(flag)) for flag in ("-D", "-I")
        )
        self._whole = preprocess(self._text, path.parent, how, defines, folders)
        self.warnings: list[str] = []
        # Each change that was found, with one of its hazards.
        self.hazards: set[tuple[str, str]] = set()
        try:
            self._before = self._opcodes(())
        except CompileError:
            self._text = self._device_code()
            self.warnings = list(self._whole.warnings)
            try:
                self._before = self._opcodes(())
            except CompileError as error:
                raise BadInput("\n".join([str(error), *self.warnings])) from None
        self.warnings += self._unbuilt()

    def _functions(self) -> list[tuple[str, Source, range, bool]]:
        source = self._whole.source
        return [
            (
                function_name(node),
                source,
                range(node.start_point[0], node.end_point[0] + 1),
                bool(template_parameters(node)),
            )
            for node in walk(source.root, "function_definition")
            if qualifiers(node) & {"__global__", "__device__"}
        ]

    def _device_code(self) -> str:
        whole = self._whole.source
        names = [name for name, *_ in self._functions()]
        launched = re.findall(r"([\w:]+\s*<[^<>;(){}]*>)\s*<<<", whole.text)
        concrete = [
            e
            for e in launched
            if re.fullmatch(r"[\w:]+\s*<(float|double|int|true|false|\d+|[,\s])*>", e)
        ]
        source = for_device(cut(whole, " ".join(names)))[0]
        support = support_for(source, " ".join(concrete), self._whole.headers, Use(on_device=True))
        return render(
            "kernels/scanned.cu.j2",
            on_device=True,
            entry=self._path.name,
            command="",
            preamble="",
            whole="",
            text=source.located(),
            instances=dict.fromkeys(concrete),
            **vars(support),
        )

    def _opcodes(self, flags: Sequence[str]) -> dict[Origin, Counter[str]]:
        """The instructions of each line. They are not cached, as nvcc reads the headers."""
        keep = ("-lineinfo", "--keep-device-functions", "--expt-relaxed-constexpr", "-w")
        recipe = Recipe(
            self._nvcc,
            self._text,
            (*CUDA.base_flags, *keep, *self._options, *flags),
            self._tools.arch,
            ("ptx",),
            seconds=self._tools.seconds,
        )
        with tempfile.TemporaryDirectory() as scratch:
            build = Build(Path(scratch, "build"))
            build.folder.mkdir()
            compile_into(recipe, build, Path(scratch))
            lines = ptx_by_line(build.listing("ptx"))
        return {
            (str(Path(file).resolve()), line): Counter(
                re.sub(r"^@\S+ ", "", each).split()[0] for each in own
            )
            for (file, line), own in lines.items()
            if line and not _SYSTEM.search(file) and Path(file).is_file()
        }

    def _unbuilt(self) -> list[str]:
        missing = [
            name
            for name, source, rows, _ in self._functions()
            if not any(
                (str(Path(f).resolve()), n) in self._before
                for f, n in (source.origins[r] for r in rows)
            )
        ]
        if not missing:
            return []
        names = ", ".join(dict.fromkeys(missing))
        return [
            f"{shown(self._path)}: no code was made for {names}, so they were not scanned. A "
            "template or an inline function needs a caller"
        ]

    def rows(self, flags: Sequence[str]) -> list[ScanRow]:
        after = self._opcodes(flags)
        rows = []
        for file, line in sorted({*self._before, *after}):
            code = (read_text(Path(file)).split("\n")[line - 1 :] or [""])[0].strip()
            changes = _changes(
                self._before.get((file, line), Counter()), after.get((file, line), Counter()), code
            )
            for change, instructions, hazards in changes:
                self.hazards.update((change, each) for each in hazards)
                rows.append(
                    ScanRow(
                        file=shown(Path(file)),
                        line=line,
                        change=change,
                        instructions=instructions,
                        hazard="; ".join(hazards),
                        source=code,
                    )
                )
        return rows


def flags_of_scan(label: str) -> tuple[str, ...]:
    flags = flags_for(label, CUDA)
    if flags is None:
        raise BadInput(f'--flags: "{label}" means nothing to nvcc')
    return flags


def _having(opcodes: Counter[str], pattern: str) -> Counter[str]:
    return Counter({name: count for name, count in opcodes.items() if re.search(pattern, name)})


def _unflushed(opcodes: Counter[str]) -> Counter[str]:
    return Counter(
        name.replace(".ftz", "") for name in opcodes.elements() if re.search(r"\.f(32|64)", name)
    )


def _changes(
    before: Counter[str], after: Counter[str], code: str
) -> Iterator[tuple[str, str, list[str]]]:
    old = _unflushed(before)
    new = _unflushed(after)
    approximate = _having(new, r"\.(approx|full)\.")
    # A library function is built on the same instructions, with corrections around them.
    if approximate and (
        approximate - old
        or _having(old - new, r"fma\.r[mzp]|\.sat")
        or new.total() < old.total() - 3
    ):
        kinds = {name.partition(".")[0] for name in approximate}
        kinds = (
            kinds - {"ex2", "lg2"} | {"pow"} if {"ex2", "lg2"} <= kinds and "pow" in code else kinds
        )
        hazards = [hazard for kind, hazard in _HAZARDS.items() if kind in kinds]
        yield "approximate", " ".join(sorted(approximate)), hazards
    elif (fused := _having(old, r"^fma\.")) != _having(new, r"^fma\.") or (
        _having(old, r"^mul\.f") and _having(old, r"^(add|sub)\.f") and not _having(new, r"^mul\.f")
    ):
        yield "fusion", f"{fused.total()} fma, then {_having(new, r'^fma').total()}", [_FUSION]
    if flushing := _having(after - before, r"\.ftz"):
        yield "flush", " ".join(sorted(flushing)), [_FLUSH]
    if _having(before, r"^cvt(\.ftz)?\.f64\.f32") and "double" not in code:
        yield "fp64", " ".join(sorted(_having(before, r"^(?!ld|st|mov).*\.f64"))), [_FP64]
