"""An explanation as a result: its steps, its remedies, its instructions and its program."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from ulpscope.analysis.explain.inquiry import Findings, Trial, inquire
from ulpscope.analysis.explain.repro import repro
from ulpscope.analysis.explain.verdict import (
    differences,
    held_value,
    over_inputs,
    time_change,
    verdict,
)
from ulpscope.build.cache import built
from ulpscope.build.lines import of_line, ptx_by_line, sass_by_line
from ulpscope.errors import BadInput
from ulpscope.measure.pool import Pool
from ulpscope.measure.progress import Progress
from ulpscope.measure.tables import tables
from ulpscope.model.experiment import Request
from ulpscope.model.wording import Row
from ulpscope.report.csv_files import csv_text
from ulpscope.report.result import Result
from ulpscope.report.store import describe, files_of

STEP_COLUMNS = "variant line expression got exact ulp share event".split()
STEP_COLUMNS += "file step count own_ulp magnification fused".split()
REMEDY_COLUMNS = (
    "variant remedy flags got before after error_before error_after time_ratio diff".split()
)
_ARITHMETIC = re.compile(r"^(@\S+ )?((?!ld|st|mov)[a-z0-9]+\S*\.f(32|64)|[FDH][A-Z2]+\b|MUFU)")


@dataclass(frozen=True)
class Explained:
    """`listings` has a heading and instructions for each line where two variants part."""

    result: Result
    findings: Findings
    steps: list[Row]
    remedies: list[Row]
    listings: list[tuple[str, list[str]]]


def _steps(findings: Findings) -> list[Row]:
    """The variant asked about comes first, and within each the largest share."""
    return [
        {
            "variant": sight.name,
            **{name: getattr(step.site, name) for name in ("line", "expression", "file")},
            **{
                name: getattr(step, name)
                for name in ("got", "exact", "ulp", "share", "count", "own_ulp", "fused")
            },
            "event": " ".join(step.events),
            "step": n,
            "magnification": step.events.get("cancellation", math.nan),
        }
        for sight in findings.sights
        if (account := findings.account(sight))
        for n, step in sorted(enumerate(account.steps, 1), key=lambda pair: -pair[1].share)
    ]


def _diff(trial: Trial) -> str:
    code = trial.patient.planned.code
    assert code is not None
    lines = []
    for old, new, (file, number) in zip(
        code.source.text.split("\n"),
        trial.edit.source.text.split("\n"),
        code.source.origins,
        strict=False,
    ):
        if old.split() != new.split():
            pair = [
                re.sub(r"^__device__.*\{ (?:return )?(.*); \}$", r"\1", each.strip())
                for each in (old, new)
            ]
            lines += [f"@@ {file}:{number}"] * (file != "expression") + [
                f"- {pair[0]}",
                f"+ {pair[1]}",
            ]
    return "\n".join(lines)


def _remedy(trial: Trial) -> Row:
    measure = "rel_l2" if "rel_l2" in trial.sight.row else "max_ulp"
    before, after = trial.patient, trial.sight
    values = (
        before.name,
        trial.edit.words,
        trial.edit.flags,
        after.value,
        over_inputs(before),
        over_inputs(after),
    )
    figures = (before.row[measure], after.row[measure], round(time_change(trial), 3), _diff(trial))
    return dict(zip(REMEDY_COLUMNS, (*values, *figures), strict=True))


def _instructions(findings: Findings, pool: Pool) -> Iterator[tuple[str, list[str]]]:
    """For the line where two GPU variants part: a heading, and its arithmetic in each."""
    wanted = [
        (
            site,
            sight,
            pool.builders.submit(
                built, replace(r, flags=(*(f for f in r.flags if "TIMING" not in f), "-lineinfo"))
            ),
        )
        for a, b, _, site in differences(findings)
        for sight in (a, b)
        if site
        and a.planned.variant.target == b.planned.variant.target == "cuda"
        and (r := sight.planned.recipe)
    ]
    for (site, name), build in {
        (site.place, sight.name): (site, future) for site, sight, future in wanted
    }.items():
        for kind, reader in (("ptx", ptx_by_line), ("sass", sass_by_line)):
            own = of_line(reader(build[1].result().listing(kind)), build[0].file, build[0].line)
            if own:
                yield f"{kind.upper()} of {site} in {name}", list(filter(_ARITHMETIC.match, own))


def folder_name(request: Request) -> str:
    return f"{request.name}-explained" if request.from_file else "explain"


def explained(
    request: Request, pool: Pool, progress: Progress, got: Sequence[str], output: str | None
) -> Explained:
    subject = request.experiment.subject
    if subject.library or subject.python:
        raise BadInput(
            f"a {'library' if subject.library else 'callable'} has no source to explain. Measure "
            "it with run or check"
        )
    if "nvrtc" in request.experiment.variants.compiler:
        raise BadInput('explain builds with nvcc alone. Choose compiler = "nvcc"')
    findings = inquire(request, pool, progress, output, wide=bool(got))
    listings = list(_instructions(findings, pool))
    sentences = [*verdict(findings), *(held_value(findings, each) for each in got)]
    steps, remedies, run = _steps(findings), list(map(_remedy, findings.remedies)), findings.run
    own = {
        "explain.csv": csv_text(pd.DataFrame(steps, columns=STEP_COLUMNS)),
        "remedies.csv": csv_text(pd.DataFrame(remedies, columns=REMEDY_COLUMNS)),
        "instructions.txt": "\n".join(
            "\n  ".join([title, *lines]) + "\n" for title, lines in listings
        ),
        "repro.cu": repro(
            (findings.patients or findings.sights)[0], findings.focus, findings.run.tools
        ),
    }
    files = files_of(tables(run)) | {path: text for path, text in own.items() if text}
    result = Result(folder_name(request), files, describe(run) | {"verdict": sentences})
    return Explained(result, findings, steps, remedies, listings)
