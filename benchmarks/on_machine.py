"""Judges a kernel of machine.cu by its PTX. As a command, it takes a count of blocks."""

import os
import re
import sys
import time
from dataclasses import replace
from pathlib import Path

from ulpscope.build.cache import built
from ulpscope.machine.parser import parse_module
from ulpscope.measure.job import Job
from ulpscope.measure.pool import Pool
from ulpscope.measure.progress import Progress
from ulpscope.measure.run import Run
from ulpscope.model.command import check_data, check_request
from ulpscope.subjects.kernel.answers import KernelAnswers
from ulpscope.subjects.kernel.forms import Derived
from ulpscope.subjects.kernel.kind import KERNEL
from ulpscope.subjects.kernel.plan import Kernels, PlannedKernels
from ulpscope.variants.recipes import as_written_for_device
from ulpscope.variants.tools import find_tools

_SOURCE = Path(__file__).with_name("machine.cu")


def judge(pool: Pool, kernel: str, inputs: list[str], grid: int, block: int) -> tuple[float, str]:
    """The seconds after planning, and the PTX. One thread alone is not offered to mpmath first."""
    settings = {
        "subject": {"grid": grid, "block": block},
        "judge_seconds": 0 if block == 1 else None,
    }
    request = check_request(check_data([f"{_SOURCE}:{kernel}", *inputs], settings), "")
    tools = find_tools(request.experiment.toolchain, "")
    planned = Kernels(request, tools).plan(as_written_for_device())
    assert isinstance(planned, PlannedKernels)
    assert planned.reference
    assert planned.program
    derived = planned.reference.answers
    assert isinstance(derived, Derived)
    assert derived.ptx
    answers = KernelAnswers(Job(Run(request, tools, KERNEL, [planned]), pool, Progress()))
    start = time.perf_counter()
    answers.prepare(derived := replace(derived, rewrite=None), planned.program)
    run = answers.find(derived, planned.program).run
    if run.problem or not all(each.known.all() for each in run.stages[0].values()):
        sys.exit(f"{kernel} was not judged: {run.problem}")
    assert derived.ptx
    return time.perf_counter() - start, built(derived.ptx.code.ptx).listing("ptx")


def instructions_a_second(pool: Pool) -> tuple[float, int]:
    """Of one thread, from the times of two lengths of a loop. Also the instructions in the loop."""
    few, many = 1000, 20_000_000
    runs = [judge(pool, "scramble", ["state=1[1]", f"rounds={n}"], 1, 1) for n in (few, few, many)]
    body = parse_module(runs[0][1]).functions["_Z8scramblePji"].body or ""
    loop = re.search(r"^(\S+):$(.*?bra\s+\1;)", body, re.MULTILINE | re.DOTALL)
    assert loop is not None
    count = loop[2].count(";")
    return count * (many - few) / (runs[2][0] - runs[1][0]), count


if __name__ == "__main__":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    blocks = int(sys.argv[1])
    with Pool() as workers:
        judge(
            workers, "cub_sums", [f"x=normal:0:1[{256 * blocks}]", f"sums=[{blocks}]"], blocks, 256
        )
