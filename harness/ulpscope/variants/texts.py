"""The text of each variant, from the user's file, template or expression."""

import re
from functools import cache
from pathlib import Path

from ulpscope.errors import BadInput, Unavailable, suggestion
from ulpscope.experiment.model import Request
from ulpscope.numbers.formats import FORMATS
from ulpscope.paths import read_text, shown
from ulpscope.source.bit_tricks import bit_trick
from ulpscope.source.preprocess import Preprocessed, device_macros, preprocess
from ulpscope.source.swap import swap_calls, swap_precision
from ulpscope.source.syntax import Origin, Source, line_directive
from ulpscope.source.template import Template
from ulpscope.variants.axes import Variant
from ulpscope.variants.flags import flags_for
from ulpscope.variants.tools import Tools


class Texts:
    """Owns the work that an experiment's variants share: its template, and each preprocessing."""

    def __init__(self, request: Request, tools: Tools) -> None:
        self._request, self._tools, self._subject = request, tools, request.experiment.subject
        path = self._path = request.folder / self._subject.source if self._subject.source else None
        if path and not path.is_file():
            near = suggestion(path.name, (each.name for each in path.parent.glob("*")))
            raise BadInput(
                f'{request.place("subject", "source")}: there is no file "{shown(path)}".{near}'
            )
        self._template = Template(path) if path and path.suffix.lower() == ".j2" else None
        self.file = shown(path) if path else request.place("subject", "code")
        self._preprocessed = cache(self._preprocess)

    def check_params(self, also_used: set[str]) -> None:
        used = also_used | (self._template.names if self._template else set())
        for name in self._request.experiment.variants.params.keys() - used:
            place = self._request.place("variants", "params", name)
            raise BadInput(f'{place}: nothing uses "{name}".{suggestion(name, used)}')

    def whole(self, variant: Variant) -> Preprocessed:
        if self._template:
            text = self._template.render(variant.axes, dict(variant.params))
        elif self._path:
            text = _located(read_text(self._path), (self.file, 1))
        else:
            origin = self.origin("expr" if self._subject.expr else "code")
            text = _located(self._subject.expr or self._subject.code or "", origin)
        return self._preprocessed(text, self._options(variant))

    def swaps(self, variant: Variant) -> tuple[str, str]:
        """The precision and the calls that the text is still to be rewritten for."""
        owned = self._template.axes if self._template else set()
        return (
            "source" if "precision" in owned else variant.precision,
            "source" if "calls" in owned else variant.calls,
        )

    def reference_file(self, path: Path) -> Source:
        text = _located(read_text(path), (shown(path), 1))
        return preprocess(text, path.parent, self._tools.cxx, self._options(None)).source

    def reference_code(self, code: str) -> Source:
        return self._preprocessed(
            _located(code, self.origin("reference")), self._options(None)
        ).source

    def origin(self, key: str) -> Origin:
        return self._request.origin(("subject", key))

    def _options(self, variant: Variant | None) -> tuple[str, ...]:
        options = [f"-D{each}" for each in self._subject.define]
        for folder in (self._request.folder / each for each in self._subject.include):
            if not folder.is_dir():
                place = self._request.place("subject", "include")
                raise BadInput(f'{place}: there is no folder "{shown(folder)}"')
            options.append(f"-I{shown(folder)}")
        flags = (flags_for(variant.flags, variant.target) or ()) if variant else ()
        if variant and variant.target == "cuda":
            options += device_macros(self._tools.arch, self._tools.nvcc, flags)
            options += ["-D__CUDACC_RTC__"] * (variant.compiler == "nvrtc")
            flags = tuple(flag for flag in flags if flag.startswith(("-D", "-U", "-I")))
        return (*options, *flags)

    def _preprocess(self, text: str, options: tuple[str, ...]) -> Preprocessed:
        folder = self._path.parent if self._path else self._request.folder
        return preprocess(text, folder, self._tools.cxx, options)


def _located(text: str, origin: Origin) -> str:
    return f"{line_directive(origin)}\n{text}\n"


def swapped(written: Source, precision: str, calls: str) -> Source:
    source = written
    if fmt := FORMATS.get(precision):
        source = swap_precision(source, fmt)
        if (trick := bit_trick(written)) and source.text.split() != written.text.split():
            raise Unavailable(f"{trick} has no meaning once all is {precision}")
    if calls == "source":
        return source
    types = set(re.findall(r"\b(?:float|double)\b", source.text))
    return swap_calls(source, calls, fmt or (FORMATS[types.pop()] if len(types) == 1 else None))
