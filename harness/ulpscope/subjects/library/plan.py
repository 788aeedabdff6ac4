"""Plans the variants of a library call. Its `params` say what is called, and on what."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ulpscope.errors import BadInput, suggestion
from ulpscope.files.saved import read_saved, split_name
from ulpscope.model.experiment import Request
from ulpscope.numbers.formats import FORMATS
from ulpscope.source.template import Meaningless
from ulpscope.subjects.library import fft, gemm, solve
from ulpscope.subjects.library.answers import answer_of
from ulpscope.subjects.library.case import Case
from ulpscope.subjects.library.solvers import SOLVERS, SQUARE_ONLY
from ulpscope.targets.interface import Target
from ulpscope.targets.registry import USER
from ulpscope.variants.axes import Variant
from ulpscope.variants.plan import Planned, plan
from ulpscope.variants.tools import Tools

# Each param's choices, the default first; or for a number, its default.
_PARAMS: dict[str, dict[str, Any]] = {
    "fft": {
        "size": 1024,
        "kind": ("complex", "real"),
        "direction": ("forward", "inverse", "round-trip"),
        "signal": ("random", "tone"),
    },
    "solve": {"method": tuple(SOLVERS), "rows": 100, "columns": 20, "sides": 2, "condition": 1000},
    "gemm": {
        "method": ("default", "pedantic", "tf32"),
        "size": 256,
        "matrices": ("normal", "identity"),
    },
}
_INPUTS = {"fft": "x", "solve": "AB", "gemm": "AB"}
_LARGEST = {
    "rows": 100_000,
    "columns": solve.MOST_UNKNOWNS,
    "sides": 256,
    "size": 4096,
    "condition": 1e30,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class PlannedCall(Planned):
    case: Case


class Calls:
    """Owns the files that an experiment's calls share."""

    default_precisions = ("float", "double")

    def __init__(self, request: Request, no_gpu: str) -> None:
        self._request = request
        self._experiment = request.experiment
        self._no_gpu = no_gpu
        self._library = library = request.experiment.subject.library or ""
        self.files = {}
        for name, given in self._experiment.inputs.items():
            if name[0] not in _INPUTS[library] or not given.file:
                raise BadInput(
                    f"{request.input_place(name)}: {library} takes files, as the inputs "
                    f"{' and '.join(_INPUTS[library])}"
                )
            self.files[name] = read_saved(request.folder / given.file, str(given.column or ""))
        if library == "gemm" and self.files and set(self.files) != set("AB"):
            raise BadInput(f"{request.place('inputs')}: gemm takes both A and B")
        self._shape = (
            solve.system_of(self.files)[0].values.shape
            if library == "solve" and self.files
            else None
        )

    def _params(self, given: Mapping[str, Any]) -> dict[str, Any]:
        known = _PARAMS[self._library]
        for name, value in given.items():
            place = self._request.place("variants", "params", name)
            choices = known.get(name)
            if choices is None:
                raise BadInput(
                    f'{place}: {self._library} has no param "{name}".{suggestion(name, known)}'
                )
            if isinstance(choices, tuple) and value not in choices:
                raise BadInput(f'{place}: {name} is one of {", ".join(choices)}, not "{value}"')
            if name == "size" and self._library == "fft":
                fft.parse_size(value)
            elif not isinstance(choices, tuple) and not _is_within(
                value, _LARGEST[name], whole=name != "condition"
            ):
                raise BadInput(
                    f'{place}: {name} is a number from 1 to {_LARGEST[name]:g}, not "{value}"'
                )
        return {
            name: each[0] if isinstance(each, tuple) else each for name, each in known.items()
        } | dict(given)

    def _has_meaning(self, variant: Variant, params: Mapping[str, Any]) -> bool:
        on_gpu = variant.target.on_gpu
        precision = variant.precision
        method = params.get("method")
        if self._library == "gemm":
            types = gemm.DATA_TYPES if on_gpu else self.default_precisions
            return precision in types if method == "default" else on_gpu and precision == "float"
        if self._library == "fft":
            limit = self._experiment.subject.largest_on_cpu
            return precision in self.default_precisions and (
                on_gpu or not limit or math.prod(fft.parse_size(params["size"])) <= limit
            )
        rows, columns = self._shape or (int(params["rows"]), int(params["columns"]))
        fits = rows == columns if method in SQUARE_ONLY else rows >= columns
        return (
            precision in self.default_precisions
            and fits
            and variant.target.lane in SOLVERS[params["method"]]
        )

    def plan(self, variant: Variant) -> Planned:
        params = self._params(dict(variant.params))
        if not self._has_meaning(variant, params):
            raise Meaningless
        case = Case(
            variant.name,
            variant.target,
            FORMATS[variant.precision],
            params,
            self.files,
            self._experiment.seed,
        )
        return PlannedCall(
            variant,
            identity=variant,
            skipped=self._no_gpu if variant.target.on_gpu else "",
            case=case,
        )

    def answer(self, number: int, spec: str) -> Planned:
        """The user's own result, for the first of each param. Its file tells its precision."""
        axes = self._experiment.variants
        subject = self._experiment.subject
        saved = read_saved(*split_name(spec, self._request.folder))
        if self._library == "gemm":
            raise BadInput(
                f"{saved.place}: an answer is judged for fft or solve. For a product, use "
                "ulpscope diff"
            )
        if not self.files:
            raise BadInput(f"{saved.place}: an answer needs the input files that it came from")
        asked = (
            FORMATS.get(axes.precision[0]) if axes.precision and len(axes.precision) == 1 else None
        )
        answer = answer_of(saved, asked)
        stems = [Path(e).stem for e in subject.answers]
        label = Path(spec).stem if stems.count(Path(spec).stem) == 1 else Path(spec).name
        variant = Variant(
            USER, answer.format.name, "default", "source", (("answer", f"{number}-{label}"),)
        )
        params = self._params(
            {name: values[0] for name, values in axes.params.items() if name != "method"}
        )
        case = Case(
            variant.name, USER, answer.format, params | {"method": ""}, self.files, 0, answer
        )
        return PlannedCall(variant, identity=variant, case=case)


def _is_within(value: object, largest: float, whole: bool) -> bool:
    try:
        return 1 <= (int if whole else float)(str(value)) <= largest
    except ValueError:
        return False


def plan_calls(
    request: Request, tools: Tools, targets: Sequence[Target], no_gpu: str
) -> list[Planned]:
    experiment = request.experiment
    calls = Calls(request, no_gpu)
    if experiment.variants.model_fields_set & {"flags", "calls", "compiler"}:
        raise BadInput(
            f"{request.place('variants')}: a library is compiled already, so it has no flags, "
            "calls or compiler"
        )
    answers = [calls.answer(n, spec) for n, spec in enumerate(experiment.subject.answers, 1)]
    return [*answers, *plan(request.with_axes(flags=["default"]), tools, targets, calls)]
