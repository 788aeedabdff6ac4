"""Plans the variants of a kernel, or of a pipeline of them."""

import re
from dataclasses import dataclass, replace
from functools import cache

from ulpscope.errors import BadInput, Unavailable, suggestion
from ulpscope.experiment.model import Request
from ulpscope.inputs.binding import Binder
from ulpscope.inputs.formulas import with_params
from ulpscope.inputs.listed import read_files
from ulpscope.inputs.program import Program
from ulpscope.numbers.formats import FORMATS
from ulpscope.source.host_form import gpu_only
from ulpscope.source.kernels import KernelForm, cut_kernels, read_form
from ulpscope.source.preprocess import Preprocessed
from ulpscope.source.signature import Entry
from ulpscope.source.swap import swap_entry
from ulpscope.source.types import scalars_of
from ulpscope.variants.axes import Variant
from ulpscope.variants.kernel_references import KernelReference, KernelReferences
from ulpscope.variants.plan import Code, Planned
from ulpscope.variants.recipes import check_formats, with_recipe
from ulpscope.variants.texts import Texts, swapped
from ulpscope.variants.tools import Tools


@dataclass(frozen=True, kw_only=True, eq=False)
class PlannedKernels(Planned):
    """Variants with the same `problem` start from the same values."""

    form: KernelForm
    program: Program
    reference: KernelReference
    problem: object


class Kernels:
    """Owns each distinct cut, swap and binding."""

    default_precisions = ("source",)

    def __init__(self, request: Request, tools: Tools) -> None:
        self._request, self._tools, self._experiment = request, tools, request.experiment
        self._texts, self._files = Texts(request, tools), read_files(request)
        self._references = KernelReferences(request, tools, self._texts, self._files)
        self._written, self._swapped = cache(self._as_written), cache(self._swap)
        self._bound = cache(self._bind)
        if self._experiment.points or self._experiment.search or self._experiment.samples:
            raise BadInput(
                f"{request.place('subject')}: samples, points and search are for functions. A "
                "kernel runs on its buffers, whose shapes say how many values there are"
            )

    def form(self, variant: Variant) -> KernelForm:
        entries = tuple(
            Entry.parse(
                with_params(stage.entry, dict(variant.params), self._request.place(*keys, "entry"))
            )
            for keys, stage in self._experiment.launches
        )
        written = self._written(self._texts.whole(variant), entries)
        return self._swapped(written, *self._texts.swaps(variant))

    def plan(self, variant: Variant) -> Planned:
        whole, form = self._texts.whole(variant), self.form(variant)
        taken = [each for kernel in form.kernels for each in kernel.parameters]
        spelled = self._experiment.model_dump_json(
            include={"subject", "stages", "inputs"}, exclude_unset=True
        )
        self._texts.check_params({each.name for each in taken} | set(re.findall(r"\w+", spelled)))
        check_formats({fmt for each in taken for fmt in scalars_of(each.stored)}, variant.target)
        program = self._bound(form, variant.params, self._texts.swaps(variant)[0])
        reference = self._references.reference(form, program, variant.params)
        types = (*(each.stored for each in taken), *(each.stored for each in form.variables))
        planned = PlannedKernels(
            variant,
            identity=(" ".join(form.source.text.split()), form.kernels),
            outputs=program.stages[-1].outputs or program.stages[-1].writes,
            notes=(*form.notes, *reference.notes),
            warnings=whole.warnings,
            form=form,
            program=program,
            reference=reference,
            problem=(types, variant.params),
        )
        variables = {"kernels": form.kernels, "variables": form.variables}
        entries = tuple(each.entry for each in form.kernels)
        code = Code(form.source, entries, whole.headers, "kernels/subject.cu.j2", variables)
        return with_recipe(replace(planned, code=code), self._tools)

    def _as_written(self, whole: Preprocessed, entries: tuple[Entry, ...]) -> KernelForm:
        try:
            return cut_kernels(whole.source, entries, self._texts.file, self._request.given)
        except BadInput as error:
            raise BadInput("\n".join([str(error), *whole.warnings])) from None

    def _swap(self, written: KernelForm, precision: str, calls: str) -> KernelForm:
        source, fmt = swapped(written.source, precision, calls), FORMATS.get(precision)
        entries = [swap_entry(e.entry, fmt) if fmt else e.entry for e in written.kernels]
        if fmt and source != written.source and (found := gpu_only(written.source)):
            raise Unavailable(f"{found} has no meaning once all is {precision}")
        return replace(read_form(source, entries, self._request.given), notes=written.notes)

    def _bind(
        self, form: KernelForm, params: tuple[tuple[str, object], ...], precision: str
    ) -> Program:
        binder = Binder(self._request, self._files, dict(params))
        given = [
            (keys, stage.model_copy(update={"entry": with_params(stage.entry, dict(params), "")}))
            for keys, stage in self._experiment.launches
        ]
        program = binder.program(given, form.kernels, form.variables)
        if re.search(r"extern\s+(volatile\s+)?__shared__", form.source.text) and not any(
            e.launch.shared_bytes for e in program.stages
        ):
            raise BadInput(
                f"{self._request.place(*given[0][0])}: the kernel has dynamic shared memory. Give "
                "its size as shared_bytes, or --shared-bytes"
            )
        # With params, an input may be meant for another variant's kernel.
        for name in () if params else self._experiment.inputs.keys() - binder.used:
            taken = [each.name for kernel in form.kernels for each in kernel.parameters]
            hint = (
                suggestion(name, [*taken, *program.formats()]) or f" They take {', '.join(taken)}."
            )
            raise BadInput(
                f'{self._request.place("inputs", name)}: no kernel here takes "{name}".{hint}'
            )
        # shared_bytes was counted for the types as written, which are at least two bytes wide.
        room = (
            FORMATS[precision].storage_bytes // (2 if "half" in form.source.text else 4)
            if precision in FORMATS
            else 1
        )
        stages = (
            replace(
                each,
                launch=replace(each.launch, shared_bytes=each.launch.shared_bytes * max(room, 1)),
            )
            for each in program.stages
        )
        return replace(program, stages=tuple(stages))
