"""Runs what an explanation needs: the variants, their logs, the suspects and the remedies."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ulpscope.analysis.explain.blame import Account, Subject, account_for
from ulpscope.analysis.explain.edits import Edit, has_fast_calls, remedies, suspects
from ulpscope.analysis.explain.instrument import instrument
from ulpscope.analysis.explain.observations import Focus, Sight, choose_focus, family, sights_of
from ulpscope.analysis.explain.operations import meanings_of
from ulpscope.analysis.explain.record import trace_function, trace_kernels
from ulpscope.errors import Failed, Unavailable
from ulpscope.measure.job import Job
from ulpscope.measure.pool import Pool
from ulpscope.measure.progress import Progress
from ulpscope.measure.run import Run
from ulpscope.model.experiment import Request
from ulpscope.numbers.measures import to_real
from ulpscope.source.reference import NoRewrite
from ulpscope.subjects.function.measurer import SMALL_RUN
from ulpscope.subjects.function.plan import PlannedFunction
from ulpscope.subjects.kernel.plan import PlannedKernels
from ulpscope.subjects.runner import run_experiment, run_planned
from ulpscope.variants.plan import Planned
from ulpscope.variants.recipes import with_recipe

# A few roundings, or one library call within its bound.
FINE_ULPS = 4
_USUAL_FLAGS = ["default", "fmad-off", "fast-math", "fma"]
# A remedy must leave at most this share of the error.
_HELPS = 0.75


@dataclass(frozen=True)
class Trial:
    """An edit of `patient`, and what came of it."""

    edit: Edit
    patient: Sight
    sight: Sight


@dataclass
class Findings:
    """`sights` are of the focus's family, the one asked about first; `others` of any other.

    An account is text where the steps could not be followed. `patients` err by more than rounding.
    """

    run: Run
    focus: Focus
    sights: list[Sight]
    others: list[Sight]
    accounts: dict[str, Account | str] = field(default_factory=dict)
    patients: list[Sight] = field(default_factory=list)
    causes: dict[str, Trial] = field(default_factory=dict)
    remedies: list[Trial] = field(default_factory=list)
    tried: int = 0

    def account(self, sight: Sight) -> Account | None:
        found = self.accounts.get(sight.name)
        return found if isinstance(found, Account) else None


def is_fine(sight: Sight) -> bool:
    return sight.badness <= (0 if sight.format.is_integer else FINE_ULPS)


def overall(sight: Sight) -> tuple[int, float]:
    """Over all the inputs: the results that have no error in ulps, and the error of the rest."""
    row = sight.row
    error = row["rel_l2" if "rel_l2" in row else "max_ulp"]
    return row["special_mismatches"] + row["false_nonzeros"], 0 if math.isnan(error) else error


def _helps(before: Sight, after: Sight) -> bool:
    (wrong, error), (still_wrong, left) = overall(before), overall(after)
    better = still_wrong < wrong or (still_wrong == wrong and left <= _HELPS * error and error > 0)
    return better and after.row["unresolved"] <= before.row["unresolved"]


def _widened(request: Request, wide: bool) -> Request:
    """With the variants to compare with, and few enough samples for mpmath unless told
    otherwise.
    """
    experiment = request.experiment
    axes, asked = experiment.variants, experiment.variants.flags or _USUAL_FLAGS
    flags = list(dict.fromkeys([*asked, *_USUAL_FLAGS[: 4 if wide else 2]]))
    precision = axes.precision or ["source", "double"][: 1 + wide]
    if experiment.samples is None and not experiment.has_kernel:
        request = request.changed(samples=SMALL_RUN)
    return request.with_axes(flags=flags, precision=precision)


def inquire(
    request: Request, pool: Pool, progress: Progress, output: str | None, wide: bool
) -> Findings:
    """`wide` adds the variants that may have made a number which the user holds."""
    asked, axes = request.experiment.variants.flags, request.experiment.variants
    run = run_experiment(_widened(request, wide), pool, progress)
    ran = [each for each in run.planned if each.variant.name not in run.missing]
    if not ran:
        raise Unavailable("; ".join(dict.fromkeys(note for _, note in run.missing.values())))
    own = [e for e in ran if e.variant.precision in (axes.precision or ["source"])] or ran
    own = [e for e in own if e.variant.flags in (asked or ["default"])] or own
    focus = choose_focus(run, own, output)
    at_point = (
        run if run.has_arrays else run_planned(_at(run, focus, ran, alone=True), pool, progress)
    )
    every = list(sights_of(at_point, focus).values())
    alike = [each for each in every if family(each.planned) == family(focus.like)]
    mine = [e for e in alike if e.planned in own]
    first = max(
        (e for e in mine if e.planned.variant.target == mine[0].planned.variant.target),
        key=lambda e: e.badness,
    )
    findings = Findings(
        run,
        focus,
        [first, *(e for e in alike if e is not first)],
        [e for e in every if e not in alike],
    )
    job = Job(run, pool, progress)
    with progress.phase("trace", len(alike)) as done:
        accounts = job.side_by_side(lambda each: (_account(job, focus, each), done())[0], alike)
    findings.accounts = {each.name: account for each, account in zip(alike, accounts, strict=True)}
    unasked = [] if asked else alike
    worst = max([*mine, *unasked], key=lambda each: each.badness)
    patients = [first, *[worst] * (worst.badness > 4 * first.badness)]
    findings.patients = [each for each in patients if not is_fine(each)]
    _try_edits(findings, pool, progress)
    return findings


def _at(run: Run, focus: Focus, planned: list[Planned], alone: bool) -> Run:
    """A run of these variants that lists the point first, beside the other inputs unless
    `alone`.
    """
    request = run.request.changed(inputs={}) if alone else run.request
    if focus.point is not None:
        request = request.changed(points=[dict(focus.point)], search=None)
    return Run(request, run.tools, planned)


def _account(job: Job, focus: Focus, sight: Sight) -> Account | str:
    planned, pool, limit = sight.planned, job.pool, job.experiment.time_limit
    target = planned.variant.target
    if sight.name in job.run.from_ptx and not job.experiment.subject.reference:
        # The logging build is a rewrite too, and would go wrong where that did.
        return "its exact answer is from the PTX, which cannot be followed step by step"
    try:
        recipe, traced = instrument(planned, job.run.tools)
        meanings = meanings_of(traced, job.run.tools)
        job.start(meanings.judge.program)  # type: ignore[arg-type]
        job.start(recipe).result()
        if isinstance(planned, PlannedFunction):
            formats = [each.format for each in planned.form.signature.outputs]
            arguments = (sight.inputs, formats, planned.outputs.index(focus.output))
            log = pool.submit(
                target, trace_function, target, recipe, *arguments, limit=limit
            ).result()
        else:
            assert isinstance(planned, PlannedKernels)
            place = (planned.program, focus.output, focus.element)
            log = pool.submit(target, trace_kernels, target, recipe, *place, limit=limit).result()
        subject = Subject(
            traced.sites,
            traced.operations,
            meanings,
            target == "cuda",
            has_fast_calls(planned.variant),
        )
        exact = None if sight.exact is None else to_real(sight.exact)
        return pool.submit(
            "cpu", account_for, log, subject, sight.format.value(log.bits), exact, limit=limit
        ).result()
    except (Unavailable, Failed, NoRewrite) as error:
        return str(error)


def _edits(findings: Findings) -> Iterator[tuple[Sight, Edit, bool]]:
    """Each with the variant that it changes, and whether it is a remedy."""
    plain = {
        e.planned.variant.target: e for e in findings.sights if e.planned.variant.flags == "default"
    }
    for sight in findings.sights:
        variant, code, account = sight.planned.variant, sight.planned.code, findings.account(sight)
        assert code is not None
        steps = account.steps if account else []
        if has_fast_calls(variant) and "cuda" in plain and not sight.agrees(plain["cuda"]):
            yield from ((sight, edit, False) for edit in suspects(code.source, steps))
        if sight in findings.patients:
            yield from ((sight, edit, True) for edit in remedies(code, variant, steps))


def _try_edits(findings: Findings, pool: Pool, progress: Progress) -> None:
    """Every edit is measured against the original's reference."""
    run, edits, planned = findings.run, list(_edits(findings)), []
    for n, (patient, edit, _) in enumerate(edits):
        old = patient.planned
        assert old.code is not None
        variant = replace(old.variant, flags=edit.flags, params=(*old.variant.params, ("trial", n)))
        planned.append(
            with_recipe(replace(old, variant=variant, code=old.code.as_cut(edit.source)), run.tools)
        )
    if not edits:
        return
    patients: Sequence[Planned] = [each.planned for each in findings.patients]
    sights = sights_of(
        run_planned(_at(run, findings.focus, [*patients, *planned], alone=False), pool, progress),
        findings.focus,
    )
    for (patient, edit, is_remedy), each in zip(edits, planned, strict=True):
        findings.tried += is_remedy
        if (sight := sights.get(each.variant.name)) is None:
            continue
        before = sights.get(patient.name, patient)
        if is_remedy and _helps(before, sight):
            findings.remedies.append(Trial(edit, before, sight))
        elif not is_remedy and sight.agrees(patient):
            findings.causes.setdefault(patient.name, Trial(edit, patient, sight))
    findings.remedies.sort(
        key=lambda each: (each.patient.name != findings.sights[0].name, _rank(each))
    )


def _rank(trial: Trial) -> tuple[int, float]:
    """Errors within a few ulps are as good as each other, and the simpler edit was tried first."""
    wrong, error = overall(trial.sight)
    return wrong, error if "rel_l2" in trial.sight.row else max(error, FINE_ULPS)
