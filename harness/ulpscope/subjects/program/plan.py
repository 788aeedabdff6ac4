"""Plans the variants of a whole program."""

from collections.abc import Sequence
from dataclasses import replace

from ulpscope.build.preprocessors import bear_on_preprocessing
from ulpscope.errors import BadInput, Unavailable
from ulpscope.measure.pool import Pool
from ulpscope.measure.run import Run
from ulpscope.model.experiment import Request
from ulpscope.subjects.program.kind import PROGRAM
from ulpscope.targets.flags import flags_for, raw_flags, require_support
from ulpscope.targets.interface import Target
from ulpscope.variants.axes import Variant
from ulpscope.variants.plan import Planned, plan
from ulpscope.variants.tools import Tools, find_tools

_KEYS = {"title", "subject", "variants", "budget", "toolchain"}
_SETTINGS = {"time_limit", "judge_seconds", "repeats"}
_ONE_KERNEL = "Save one kernel with --kernel NAME --save F.toml, and change that file's [variants]"


class _Programs:
    default_precisions = ("source",)

    def __init__(self, tools: Tools) -> None:
        self._tools = tools

    def plan(self, variant: Variant) -> Planned:
        flags = flags_for(variant.flags, variant.target) or ()
        if (variant.precision, variant.calls, variant.compiler) != ("source", "source", "nvcc"):
            raise Unavailable(f"a program is built as it is written, by nvcc. {_ONE_KERNEL}")
        if bear_on_preprocessing(flags):
            raise Unavailable("these flags would make it another program. Give them as options")
        require_support(flags, self._tools.compiler(variant.target))
        return Planned(variant, outputs=("",), skipped=self._tools.obstacle(variant.target))


def plan_program(
    request: Request, tools: Tools, wanted: Sequence[Target], unasked: Sequence[Target], pool: Pool
) -> Run:
    experiment = request.experiment
    stray = experiment.model_fields_set - _KEYS - _SETTINGS
    if stray or experiment.variants.params:
        key = min(stray, default="params")
        raise BadInput(f"{request.place(key)}: a program brings its own inputs, and takes no {key}")
    if bear_on_preprocessing(raw_flags(experiment.subject.build_flags)):
        raise BadInput(
            f"{request.place('subject', 'build_flags')}: give macros with -D and folders with -I, "
            "so that every target and the exact answer have them"
        )
    if tools.nvcc is None:
        raise Unavailable(f"a program is built by nvcc, and {tools.no_nvcc}")
    if not any(each.is_device_code for each in wanted):
        # It has to be recorded somewhere.
        tools = replace(find_tools(experiment.toolchain, pool.gpu()), seconds=tools.seconds)
    if unasked and not experiment.variants.target:
        # The emulation is then the only way to run it, and so is no mere addition.
        wanted = [*unasked, *(each for each in wanted if not each.on_gpu)]
        unasked = ()
    planned = plan(request, tools, [*wanted, *unasked], _Programs(tools))
    return Run(request, tools, PROGRAM, planned, unasked=unasked)
