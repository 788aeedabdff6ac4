"""The builds of a program: an executable for each flag set, and its device code alone."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ulpscope.build.compile import CompileError
from ulpscope.build.numbered import NUMBERED_PTX
from ulpscope.build.recipe import Build, Recipe
from ulpscope.errors import BadInput, suggestion
from ulpscope.measure.job import Job
from ulpscope.paths import shown
from ulpscope.recording.building import SourceFile, as_one_file, link, shared_runtime, source_file
from ulpscope.recording.preloads import check_runtime, library_recipe, preloads
from ulpscope.recording.running import Invocation
from ulpscope.targets.flags import flags_for, raw_flags
from ulpscope.variants.axes import Variant

_SOURCES = (".cu", ".cpp", ".cc", ".cxx", ".c")
_LINKED = (".o", ".a", ".so")
_SEPARATE = ("-rdc=true", "--relocatable-device-code=true", "-dc", "--device-c")
_AS_ONE = (
    "device code reaches across the .cu files, so they are built as one. nvcc may then inline and "
    "fuse what your own build does not"
)


@dataclass(frozen=True)
class _Named:
    """The files that were named, by what is done with them."""

    sources: list[Path]
    linked: list[Path]
    executable: Path | None


def _named(job: Job) -> _Named:
    request = job.request
    paths = [(request.folder / each).resolve() for each in job.experiment.subject.program or ()]
    sources = [each for each in dict.fromkeys(paths) if each.suffix in _SOURCES]
    linked = [each for each in paths if each.suffix in _LINKED]
    others = [each for each in paths if each not in (*sources, *linked)]
    for each in paths:
        if not each.is_file():
            near = suggestion(each.name, (other.name for other in each.parent.glob("*")))
            raise BadInput(
                f'there is no file "{shown(each)}".{near or " Its own arguments go after --"}'
            )
        if each in others and (len(others) > 1 or not os.access(each, os.X_OK)):
            raise BadInput(
                f"{shown(each)} is neither source ({', '.join(_SOURCES)}) nor the one executable. "
                "The program's own arguments go after --"
            )
    if not sources:
        raise BadInput(
            "name the .cu files of its kernels too, with their -I and -D: the exact answers are "
            "taken from them"
        )
    return _Named(sources, linked, next(iter(others), None))


class ProgramBuilds:
    """Owns the executables, which it writes to `folder`. `files` are the program's CUDA files.

    `first` is the variant that is recorded.
    """

    def __init__(self, job: Job, folder: Path, first: Variant) -> None:
        self._job = job
        self._folder = folder
        self._tools = tools = job.run.tools
        self._nvcc = tools.compiler(first.target)
        self._subject = subject = job.experiment.subject
        self._named = named = _named(job)
        if named.executable:
            check_runtime(named.executable)
        for is_stand_in in {False, bool(first.target.imitates)}:
            job.start(library_recipe(is_stand_in, tools.cxx, self._nvcc, tools.arch))
        own = raw_flags(subject.build_flags)
        self._own_flags = tuple(each for each in own if each not in _SEPARATE)
        self._sources = self._read(named.sources, as_one=own != self._own_flags)
        try:
            self._build_first(first)
        except CompileError as error:
            if "Unresolved extern" not in str(error) or len(self.files) < 2:
                raise BadInput(str(error)) from None
            self._sources = self._read(named.sources, as_one=True)
            self._build_first(first)

    @property
    def files(self) -> list[SourceFile]:
        return [each for each in self._sources if each.is_cuda]

    @property
    def is_prebuilt(self) -> bool:
        return self._named.executable is not None

    def _folders(self, names: Sequence[str]) -> list[Path]:
        folders = [(self._job.request.folder / each).resolve() for each in names]
        if absent := [each for each in folders if not each.is_dir()]:
            raise BadInput(f'there is no folder "{shown(absent[0])}"')
        return folders

    def _read(self, paths: Sequence[Path], as_one: bool) -> list[SourceFile]:
        flags = (
            *(f"-I{each}" for each in self._folders(self._subject.include)),
            *(f"-D{each}" for each in self._subject.define),
            *self._own_flags,
        )
        cuda = [each for each in paths if each.suffix == ".cu"]
        if as_one and len(cuda) > 1:
            paths = [as_one_file(cuda), *(each for each in paths if each not in cuda)]
            self._job.run.warnings.append(_AS_ONE)
        tools = self._tools
        return self._job.side_by_side(
            lambda path: source_file(self._nvcc, path, flags, tools.arch, tools.seconds), paths
        )

    def _recipes(self, variant: Variant) -> list[Recipe]:
        flags = flags_for(variant.flags, variant.target) or ()
        listings = self._tools.listings
        if variant.target.imitates and NUMBERED_PTX not in listings:
            listings += (NUMBERED_PTX,)
        wanted = self.files if self.is_prebuilt else self._sources
        return [each.with_flags(flags, listings) for each in wanted]

    def _built(self, recipes: Sequence[Recipe]) -> list[Build]:
        builds = []
        with self._job.progress.phase("build", len(recipes)) as done:
            for future in list(map(self._job.start, recipes)):
                builds.append(future.result())
                done()
        return builds

    def _build_first(self, first: Variant) -> None:
        self._built([*self._recipes(first), *(each.debug for each in self.files)])

    def start(self, variant: Variant) -> None:
        for each in self._recipes(variant):
            self._job.start(each)

    def device_code(self, variant: Variant) -> tuple[Build, ...]:
        """The build of each CUDA file."""
        return tuple(self._built([each for each in self._recipes(variant) if each.arch]))

    def _executable(self, variant: Variant) -> Path:
        if self._named.executable:
            return self._named.executable
        path = self._folder / variant.name
        if not path.exists():
            builds = self._built(self._recipes(variant))
            options = (
                *map(str, self._named.linked),
                *(f"-L{each}" for each in self._folders(self._subject.link_folders)),
                *(f"-l{each}" for each in self._subject.link),
                *self._own_flags,
            )
            link(self._nvcc, builds, options, path)
        return path

    def invocation(self, variant: Variant) -> Invocation:
        request = self._job.request
        tools = self._tools
        executable = self._executable(variant)
        is_emulated = bool(variant.target.imitates)
        runtime = shared_runtime(self._nvcc)
        libraries = preloads(executable, is_emulated, tools.cxx, self._nvcc, tools.arch)
        paths: dict[str, Sequence[object]] = {
            # A space in the path of the cache would end a name here.
            "LD_PRELOAD": [shutil.copy(e, self._folder / e.parent.name) for e in libraries],
            "LD_LIBRARY_PATH": [
                *self._folders(self._subject.link_folders),
                *([runtime.parent] if runtime else []),
            ],
        }
        name = str(executable) if self.is_prebuilt else f"./{self._named.sources[0].stem}"
        return Invocation(
            executable,
            (name, *self._subject.program_arguments),
            request.folder,
            self._folder,
            {
                key: os.pathsep.join(filter(None, [*map(str, own), os.environ.get(key)]))
                for key, own in paths.items()
            },
            self.device_code(variant),
            tools.cxx if is_emulated else None,
            request.stdin,
            self._job.experiment.time_limit,
        )
