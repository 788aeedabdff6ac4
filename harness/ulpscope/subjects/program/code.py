"""Each recorded kernel as a variant has it, and the source that the exact answers rest on."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from ulpscope.build.recipe import Build
from ulpscope.errors import BadInput, Failed, Unavailable
from ulpscope.exact.ptx_code import PtxCode
from ulpscope.machine.listing import names_of
from ulpscope.measure.job import Job
from ulpscope.model.experiment import Subject
from ulpscope.numbers.storage import BYTE
from ulpscope.recording.building import SourceFile
from ulpscope.recording.records import Kernel
from ulpscope.recording.runtime import kernels_of, module_of
from ulpscope.recording.signatures import debug_listing
from ulpscope.recording.symbols import key_of
from ulpscope.source.entry import Entry
from ulpscope.source.kernels import KernelCut, KernelSignature, Parameter, cut_kernels
from ulpscope.source.obstacles import without_idle_obstacles
from ulpscope.source.syntax import Source
from ulpscope.source.variables import Variable, variable_paths
from ulpscope.variants.axes import Variant
from ulpscope.variants.plan import Code, Planned
from ulpscope.variants.probing import ptx_code
from ulpscope.variants.recipes import as_written_for_device, with_recipe
from ulpscope.variants.texts import Texts


@dataclass(frozen=True)
class Runnable:
    """A build whose kernel 0 is the one. `variables` has the keys of its variables, in order."""

    build: Build
    variables: tuple[str, ...]


def on_device(kernel: Kernel, builds: Sequence[Build]) -> Runnable:
    build = builds[kernel.file]
    module = module_of(build)
    function = kernels_of(module).get(key_of(kernel.symbol))
    if function is None:
        raise Unavailable("with these flags, its file has no such kernel")
    symbols = tuple(each for each in module.variables if key_of(each) in kernel.variables)
    named = replace(build, kernels=(function.name,), variables=symbols)
    return Runnable(named, tuple(map(key_of, symbols)))


class ProgramSource:
    """Owns the preprocessed text of each CUDA file, and what is cut from it."""

    def __init__(self, job: Job, files: Sequence[SourceFile]) -> None:
        self._job = job
        self._files = files
        self._tools = job.run.tools
        self._texts = cache(self._read)
        self._cut = cache(self._cut_from)

    def _read(self, file: int) -> Texts:
        request = self._job.request
        own = request.experiment.subject
        path = str(self._files[file].path)
        subject = Subject(source=path, include=own.include, define=own.define)
        return Texts(request.changed(subject=subject), self._tools)

    def exact(self, file: int) -> PtxCode:
        """A file that only nvcc can read has its constants taken as compiled, and says so."""
        source = Source.from_directives("")
        with suppress(BadInput):
            source = self._texts(file).text(as_written_for_device()).source
        own = self._files[file]
        return ptx_code(own.debug, source, (), own.own_files, self._tools)

    def _cut_from(self, kernel: Kernel, whole: Source) -> KernelCut:
        file = self._texts(kernel.file).file
        cut = cut_kernels(whole, [Entry.parse(kernel.entry)], file, dict(kernel.parameters))
        listing = debug_listing(self._files[kernel.file])
        functions = listing.reached([kernel.symbol]) & listing.module.functions.keys()
        lines = {line for each in functions for line in listing.lines(each)}
        return replace(cut, source=without_idle_obstacles(cut.source, lines))

    def _host_code(self, kernel: Kernel, variant: Variant) -> tuple[Code, Mapping[str, Variable]]:
        texts = self._texts(kernel.file)
        text = texts.text(variant)
        cut = self._cut(kernel, text.source)
        device = self._cut(kernel, texts.text(as_written_for_device()).source)
        if cut.source.words != device.source.words:
            raise Unavailable("the host would compile other code for it than the device does")
        known = variable_paths(cut.source)
        variables = {
            key: Variable(path, path, stored or BYTE, writable=True, required=False)
            for key, (symbol, stored) in kernel.variables.items()
            if (path := "::".join(names_of(symbol))) in known
        }
        # The build checks their sizes, and so that it has the kernel that was launched.
        parameters = tuple(Parameter(*each) for each in kernel.parameters)
        signature = KernelSignature(cut.entries[0], cut.addresses[0], parameters)
        asked = {"kernels": [signature], "variables": list(variables.values())}
        template = "kernels/subject.cu.j2"
        code = Code(cut.source, cut.entries, text.surroundings, template, asked, has_launches=True)
        return code, variables

    def on_host(self, kernel: Kernel, variant: Variant) -> Runnable:
        """Raises Unavailable where the kernel has no form on a CPU."""
        if not kernel.is_users:
            raise Unavailable("a library's kernel has no form on a CPU")
        try:
            code, variables = self._host_code(kernel, variant)
            planned = with_recipe(Planned(variant, code=code), self._tools)
            if planned.recipe is None:
                raise Unavailable(planned.skipped)
            return Runnable(self._job.start(planned.recipe).result(), tuple(variables))
        except (BadInput, Failed) as error:
            raise Unavailable(f"it has no form on a CPU: {str(error).splitlines()[0]}") from None
