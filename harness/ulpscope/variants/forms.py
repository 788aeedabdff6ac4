"""The text of each variant and of its reference, from the user's file, template or expression."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ulpscope.errors import BadInput, Unavailable, suggestion
from ulpscope.experiment.model import FILE_AND_FUNCTION, Request
from ulpscope.numbers.formats import FORMATS
from ulpscope.paths import read_text, shown
from ulpscope.source import expression
from ulpscope.source.bit_tricks import bit_trick
from ulpscope.source.cut import cut, for_device
from ulpscope.source.preprocess import Preprocessed, device_macros, preprocess
from ulpscope.source.reference import Reference, check_state, derive
from ulpscope.source.signature import Entry, Signature, find_entry, read_signature
from ulpscope.source.swap import swap_calls, swap_entry, swap_precision
from ulpscope.source.syntax import Origin, Source, line_directive
from ulpscope.source.template import Template
from ulpscope.variants.axes import Variant
from ulpscope.variants.flags import flags_for
from ulpscope.variants.tools import Tools


@dataclass(frozen=True)
class Form:
    """A function as one variant has it, with all that it reaches."""

    source: Source
    entry: Entry
    signature: Signature
    headers: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def identity(self) -> tuple[str, str, Signature]:
        return " ".join(self.source.text.split()), str(self.entry), self.signature


class Forms:
    """Owns the work that an experiment's variants share: its template, and each distinct cut."""

    def __init__(self, request: Request, tools: Tools) -> None:
        self._request, self._tools, self._subject = request, tools, request.experiment.subject
        self._path = request.folder / self._subject.source if self._subject.source else None
        if self._path and not self._path.is_file():
            near = suggestion(self._path.name, (each.name for each in self._path.parent.glob("*")))
            raise BadInput(
                f"{request.place('subject', 'source')}: there is no file "
                f'"{shown(self._path)}".{near}'
            )
        self._template = Template(self._path) if self._path and self._path.suffix == ".j2" else None
        for name in request.experiment.variants.params:
            if self._template is None or name not in self._template.names:
                raise BadInput(
                    f'{request.place("variants", "params", name)}: no template uses "{name}"'
                )
        self._preprocessed = cache(self._preprocess)
        self._written = cache(self._as_written)
        self._swapped = cache(self._swap)
        self.reference = cache(self._reference)

    def form(self, variant: Variant) -> Form:
        owned = self._template.axes if self._template else set()
        written = self._written(self._preprocessed(self._text(variant), self._options(variant)))
        swaps = [
            "source" if axis in owned else variant.axes[axis] for axis in ("precision", "calls")
        ]
        return self._swapped(written, *swaps)

    def _text(self, variant: Variant) -> str:
        if self._template:
            return self._template.render(variant.axes, dict(variant.params))
        if self._path:
            return f"{line_directive((shown(self._path), 1))}\n{read_text(self._path)}\n"
        key = "expr" if self._subject.expr else "code"
        return f"{line_directive(self._origin(key))}\n{self._subject.expr or self._subject.code}\n"

    def _origin(self, key: str) -> Origin:
        return self._request.origin(("subject", key))

    def _options(self, variant: Variant | None) -> tuple[str, ...]:
        options = [f"-D{each}" for each in self._subject.define]
        for folder in (self._request.folder / each for each in self._subject.include):
            if not folder.is_dir():
                raise BadInput(
                    f"{self._request.place('subject', 'include')}: there is no folder "
                    f'"{shown(folder)}"'
                )
            options.append(f"-I{shown(folder)}")
        flags = (flags_for(variant.flags, variant.target) or ()) if variant else ()
        if variant and variant.target == "cuda":
            options += device_macros(self._tools.arch, self._tools.nvcc, flags)
            flags = tuple(flag for flag in flags if flag.startswith(("-D", "-U", "-I")))
        return (*options, *flags)

    def _preprocess(self, text: str, options: tuple[str, ...]) -> Preprocessed:
        folder = self._path.parent if self._path else self._request.folder
        return preprocess(text, folder, self._tools.cxx, options)

    def _as_written(self, whole: Preprocessed) -> Form:
        warnings = tuple(
            f'"{header}" was not found, and is taken to be empty. Add its folder with -I'
            for header in whole.absent
        )
        if self._subject.expr:
            source = expression.subject_function(whole.source.text, self._origin("expr"))
            return self._form(source, Entry(expression.ENTRY), self._request.given)
        file = shown(self._path) if self._path else self._request.place("subject", "code")
        try:
            form = self._cut(
                whole.source, Entry.parse(self._subject.entry or ""), file, self._request.given
            )
        except BadInput as error:
            raise BadInput("\n".join([str(error), *warnings])) from None
        return Form(form.source, form.entry, form.signature, whole.headers, form.notes, warnings)

    def _cut(self, whole: Source, named: Entry, file: str, given: list[str]) -> Form:
        entry, function, rivals = find_entry(whole, named, file, given)
        notes = []
        if entry.arguments != named.arguments:
            notes.append(f"{named.name} is a template, taken as {entry}")
        if rivals > 1:
            notes.append(
                f"{named.name} is overloaded: as written it is that at {whole.place(function)}"
            )
        source, on_host = for_device(cut(whole, str(entry)))
        if on_host:
            notes.append(
                f"no device code as written, so built with __device__ added: {', '.join(on_host)}"
            )
        check_state(source)
        form = self._form(source, entry, given)
        return Form(form.source, form.entry, form.signature, notes=tuple(notes))

    @staticmethod
    def _form(source: Source, entry: Entry, given: list[str]) -> Form:
        entry, function, _ = find_entry(source, entry, "", given)
        return Form(source, entry, read_signature(source, function, entry, given))

    def _swap(self, written: Form, precision: str, calls: str) -> Form:
        source, entry = written.source, written.entry
        if fmt := FORMATS.get(precision):
            source, entry = swap_precision(source, fmt), swap_entry(entry, fmt)
            if trick := bit_trick(written.source):
                reals = {
                    each.format
                    for each in written.signature.parameters
                    if not each.format.is_integer
                }
                if reals - {fmt} or source.text.split() != written.source.text.split():
                    raise Unavailable(f"{trick} has no meaning once all is {precision}")
        if calls != "source":
            types = set(re.findall(r"\b(?:float|double)\b", source.text))
            source = swap_calls(
                source, calls, fmt or (FORMATS[types.pop()] if len(types) == 1 else None)
            )
        signature = self._form(source, entry, self._request.given).signature
        return Form(source, entry, signature, written.headers, written.notes, written.warnings)

    def _reference(self, form: Form) -> Reference | tuple[Path, str]:
        """Derived C++, or the file and name of a Python function."""
        given = self._subject.reference
        if given is None:
            return derive(form.source, form.entry, form.signature)
        named = FILE_AND_FUNCTION.fullmatch(given.strip())
        if named is None:
            origin = self._origin("reference")
            text = self._preprocessed(
                f"{line_directive(origin)}\n{given}\n", self._options(None)
            ).source.text
            source = expression.reference_function(text, origin, form.signature)
            exact = self._form(source, Entry(expression.ENTRY), [])
            return derive(exact.source, exact.entry, exact.signature)
        path = self._request.folder / named[1]
        text = f"{line_directive((shown(path), 1))}\n{read_text(path)}\n"
        if path.suffix == ".py":
            return path.resolve(), named[2].strip()
        whole = preprocess(text, path.parent, self._tools.cxx, self._options(None))
        exact = self._cut(whole.source, Entry.parse(named[2]), shown(path), self._request.given)
        if _shape(exact.signature) != _shape(form.signature):
            raise BadInput(
                f"{self._request.place('subject', 'reference')}: {named[2]} must take and give as "
                "many "
                "reals and integers as the subject, in the same order"
            )
        return derive(exact.source, exact.entry, exact.signature)


def _shape(signature: Signature) -> list[list[bool]]:
    return [
        [each.format.is_integer for each in side] for side in (signature.inputs, signature.outputs)
    ]
