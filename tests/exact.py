"""A kernel's exact answers as the PTX machine has them, whether or not any target can run it."""

from dataclasses import replace

import numpy as np

from frames import tables
from ulpscope.measure.job import Job
from ulpscope.measure.progress import Progress
from ulpscope.measure.run import Run
from ulpscope.model.command import check_data, check_request
from ulpscope.subjects.kernel.answers import KernelAnswers
from ulpscope.subjects.kernel.kind import KERNEL
from ulpscope.subjects.kernel.plan import Kernels
from ulpscope.subjects.runner import run_experiment
from ulpscope.variants.recipes import as_written_for_device
from ulpscope.variants.tools import find_tools


def request_of(subject, inputs, block=1, grid=1, shared_bytes=None, **settings):
    """An input is a spec, or a table as an experiment file has it."""
    launch = {"grid": grid, "block": block, "shared_bytes": shared_bytes}
    data = check_data([str(subject)], {**settings, "subject": launch})
    return check_request(data | {"inputs": inputs}, "")


def saved(folder, **arrays):
    """Each array as an input that names its file."""
    for name, values in arrays.items():
        np.save(folder / f"{name}.npy", values)
    return {name: {"file": str(folder / f"{name}.npy")} for name in arrays}


def by_machine(pool, request):
    tools = find_tools(request.experiment.toolchain, "")
    planned = Kernels(request, tools).plan(as_written_for_device())
    answers = KernelAnswers(Job(Run(request, tools, KERNEL, [planned]), pool, Progress()))
    return answers.find(replace(planned.reference.answers, rewrite=None), planned.program).run


def outputs(run):
    """Of a run that had an answer for all, as doubles."""
    assert run.problem == "", run.problem
    assert run.causes == {}, run.causes
    return {name: values.doubles() for stage in run.stages for name, values in stage.items()}


def on_gpu(pool, request):
    """The summary of the kernel as written, by output."""
    as_written = request.with_axes(target=["cuda"], precision=["source"], flags=["default"])
    summary = tables(run_experiment(as_written, pool)).summary
    assert set(summary.status) == {"ok"}, summary.note.tolist()
    assert summary[["unresolved", "undefined", "special_mismatches"]].sum().sum() == 0
    return summary.set_index("output")
