"""`ulpscope emulation`."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from ulpscope.analysis.emulation.comparison import Outcome, compared, count_of_tasks
from ulpscope.analysis.emulation.measuring import measure_tables
from ulpscope.analysis.emulation.suites import SUITES, suite
from ulpscope.cli.outcome import Ending
from ulpscope.errors import BadInput, Unavailable, suggestion
from ulpscope.machine.emulator import ARCH
from ulpscope.measure.pool import Pool
from ulpscope.measure.progress import Progress
from ulpscope.model.experiment import Toolchain
from ulpscope.model.wording import counted
from ulpscope.report.console import plain_console, say, showing_progress
from ulpscope.variants.tools import Tools, find_tools

_MOST_LISTED = 20


def _remake_tables(tools: Tools, pool: Pool) -> str:
    if tools.arch != ARCH:
        raise BadInput(f"the tables are those of {ARCH}, and this GPU is {tools.arch}")
    changed = [
        table.name.lower() for table, is_new in measure_tables(tools, pool).items() if is_new
    ]
    return f"Tables rewritten: {', '.join(changed)}." if changed else "The tables are as measured."


def _report(name: str, outcomes: Sequence[Outcome]) -> list[str]:
    wrong = [each for each in outcomes if each.differing]
    points = counted(sum(each.points for each in outcomes), "point")
    lines = [f"{name}: {len(wrong):,} of {len(outcomes):,} probes differ, on {points} in all."]
    if nans := sum(each.other_nans for each in outcomes):
        lines.append(f"  {nans:,} results are a double's NaN on both sides, with other bits.")
    return lines + [f"  {e.probe} ({e.flags}): {e.example}" for e in wrong[:_MOST_LISTED]]


def run_emulation(names: Sequence[str], remakes_tables: bool, seed: int) -> Ending:
    for name in names:
        if name not in SUITES:
            hint = suggestion(name, SUITES) or f" They are {', '.join(SUITES)}."
            raise BadInput(f'there is no suite "{name}".{hint}')
    console = plain_console()
    rows = []
    with Pool() as pool:
        tools = find_tools(Toolchain(), pool.gpu())
        if tools.no_cuda or tools.gpu is None:
            raise Unavailable(f"this compares the emulated target with a GPU: {tools.no_cuda}")
        say(console, f"{tools.gpu.name} against the emulated target, with the seed {seed}", "bold")
        if remakes_tables:
            say(console, _remake_tables(tools, pool))
        for name in names or SUITES:
            files = suite(name, seed)
            with (
                showing_progress(name) as listener,
                Progress(listener).phase("compare", count_of_tasks(files)) as done,
            ):
                outcomes = compared(files, tools, pool, done)
            say(console, "\n".join(_report(name, outcomes)))
            rows += [{"suite": name, **asdict(each)} for each in outcomes]
    return Ending(1 if any(row["differing"] for row in rows) else 0, pd.DataFrame(rows))
