"""Scores what each stage of a variant wrote: its error, its repeats, and its peer on the CPU."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ulpscope.exact.exact_runs import ExactRun
from ulpscope.files.pictures import difference_picture, is_picture, picture_path
from ulpscope.measure.array_rows import ArrayResult, Row, array_result, digest
from ulpscope.model.program import State
from ulpscope.numbers.array_measures import differing, errors_of, normwise
from ulpscope.numbers.formats import Format
from ulpscope.numbers.measures import ULP
from ulpscope.numbers.reals import Reals, Values
from ulpscope.subjects.kernel.forms import Derived
from ulpscope.subjects.kernel.launches import Launched, Written
from ulpscope.subjects.kernel.plan import PlannedKernels

# By stage, the leaves that get rows.
Reported = list[dict[str, Written]]

REPEATS, ROUNDING, RACE = "repeats", "order-dependent rounding", "likely race"


@dataclass(frozen=True)
class Answers:
    """The exact outputs of the last stages, where they come from, and what they were found `by`."""

    run: ExactRun
    source: str
    by: Derived | None = None

    def faults(self, planned: PlannedKernels) -> list[str]:
        """What the exact run has seen that may be why the variant failed."""
        run = self.run
        problems = [run.problem] if run.problem and not run.is_unable else []
        return [*problems, *run.sightings] if planned.reference.derived else []


@dataclass(frozen=True)
class Outputs:
    """What each stage of a variant did, and the values that it started from."""

    launched: Sequence[Launched]
    initial: Callable[[], State]

    def before(self, stage: int) -> State:
        return {k: w.values for each in self.launched[:stage] for k, w in each.changed.items()}

    def given(self, stage: int) -> State:
        return self.initial() | self.before(stage)

    def digest_before(self, stage: int) -> tuple[str, ...]:
        return tuple(map(digest, self.before(stage).values()))


def _of_stage(run: ExactRun, stage: int, stages: int) -> dict[str, Reals]:
    place = stage - (stages - len(run.stages))
    return run.stages[place] if place >= 0 else {}


def reported_outputs(planned: PlannedKernels, outputs: Outputs, answers: Answers) -> Reported:
    """Unless they are named, a stage's outputs are what it or its reference changed."""
    program, launched, reported = planned.program, outputs.launched, Reported()
    for n, (stage, own) in enumerate(zip(program.stages, launched, strict=True)):
        leaves = {key: name for name in stage.writes for key, _, _ in program.memory[name].leaves()}
        touched = {*own.changed, *_of_stage(answers.run, n, len(launched))}
        named = [key for key, name in leaves.items() if {key, name} & set(stage.outputs or ())]
        written = dict[str, Written]()
        for key in named or [key for key in leaves if key in touched] or leaves:
            values = None if key in own.changed else outputs.given(n).get(key)
            if values is not None:
                written[key] = Written(np.array(values))
            elif key in own.changed:
                written[key] = own.changed[key]
        reported.append(written)
    return reported


def _unknown(shape: tuple[int, ...]) -> Reals:
    return Reals.of(np.full(shape, np.nan)).where(np.zeros(shape, np.bool_))


def exact_after(
    run: ExactRun, key: str, stage: int, stages: int, start: Callable[[], State] | None
) -> Reals | None:
    """After the stage. A leaf that no stage so far has changed is as it was at the `start`."""
    changes = (_of_stage(run, n, stages) for n in range(stage, -1, -1))
    latest = next((each[key] for each in changes if key in each), None)
    if latest is None and start and not run.problem and key in (state := start()):
        return Reals.of(state[key])
    return latest


def _raced(run: ExactRun, key: str, stage: int, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """As the last stage to change the leaf has left it."""
    raced = run.raced or {}
    last = (
        max(
            (n for n in range(stage + 1) if (n, key) in raced or key in run.stages[n]),
            default=stage,
        )
        if raced
        else stage
    )
    return raced.get((last, key), np.zeros(shape, np.bool_)).reshape(shape)


def stage_results(
    planned: PlannedKernels,
    outputs: Outputs,
    reported: Reported,
    answers: Answers,
    alone: Mapping[int, ExactRun],
    own_notes: Sequence[str],
) -> list[ArrayResult]:
    launched, repeats = outputs.launched, len(outputs.launched[0].seconds)
    program, formats, results = planned.program, planned.program.formats(), []
    count, start = len(program.stages), outputs.initial if planned.reference.derived else None
    for n, stage in enumerate(program.stages):
        for key, written in reported[n].items():
            got, fmt, run = written.values, formats[key], answers.run
            given = exact_after(run, key, n, count, start)
            exact = (given or _unknown(got.shape)).reshape(got.shape)
            raced = _raced(run, key, n, got.shape) if start else np.zeros(got.shape, np.bool_)
            exact = exact.where(~raced & ~written.unwritten)
            found = errors_of(got, exact, fmt)
            result = array_result(planned.variant.name, key, got, exact, fmt, found)
            unwritten, seconds = (
                int(written.unwritten.sum()),
                statistics.median(launched[n].seconds),
            )
            missing = run.problem or "the reference does not give this output" * (given is None)
            cause = run.causes.get((n - count + len(run.stages), key), "")
            notes = [
                *own_notes,
                missing,
                *run.notes,
                *run.sightings,
                *_remarks(key, written, exact, raced, cause),
            ]
            result.summary |= {
                "stage": stage.name,
                "note": "; ".join(filter(None, notes)),
                "samples": got.size - unwritten,
                "unresolved": result.summary["unresolved"] - unwritten,
                "unwritten": unwritten,
                "undefined": int((np.isnan(exact.high) & exact.known).sum()),
                "reference": f"{run.method}: {answers.source}",
                "answer": digest(exact.doubles()),
                "seconds": float(f"{seconds:.4g}"),
                "ns_per_eval": float(f"{seconds * 1e9 / got.size:.4g}"),
                **_repeatability(planned, written, fmt, raced, answers, repeats),
            }
            if count > 1 and planned.reference.derived:
                own = exact_after(alone[n], key, 0, 1, partial(outputs.given, n)) if n else exact
                result.summary |= _shares(
                    got, exact, (own or _unknown(got.shape)).where(~written.unwritten), fmt
                )
            for row in (*result.points, *result.bins):
                row["stage"] = stage.name
            if is_picture(got.shape) and np.nan_to_num(found.difference).any():
                result.files[_picture_name(result, "exact")] = difference_picture(
                    found.difference.reshape(got.shape)
                )
            results.append(result)
    return results


def _picture_name(result: ArrayResult, other: str) -> str:
    return picture_path(result.variant, result.summary["stage"], result.summary["output"], other)


def _remarks(
    key: str, written: Written, exact: Reals, raced: NDArray[np.bool_], cause: str
) -> Iterator[str]:
    def first(mask: NDArray[np.bool_]) -> str:
        return f"{key}{[int(n) for n in np.unravel_index(mask.argmax(), mask.shape)]}"

    if (mask := written.unwritten).any():
        yield (
            f"{mask.sum():,} of {mask.size:,} elements of {key} were never written, the first "
            f"being {first(mask)} (if they are only added to, give them value = 0)"
        )
    if raced.any():
        yield (
            f"the exact value of {raced.sum():,} element(s) of {key} depends on the order of "
            "threads, so they have no score"
        )
    if (mask := np.isnan(exact.high) & exact.known).any():
        yield (
            f"{mask.sum():,} element(s) of {key} are NaN in exact arithmetic too, the first being "
            f"{first(mask)}"
        )
    if cause:
        yield f"part of {key} rests on {cause}"


def _repeatability(
    planned: PlannedKernels,
    written: Written,
    fmt: Format,
    raced: NDArray[np.bool_],
    answers: Answers,
    repeats: int,
) -> Row:
    """Without atomics, nothing but a race can change the bits from one run to the next."""
    sizes = np.abs(written.values.astype(float))
    largest = float(sizes[np.isfinite(sizes)].max(initial=0))
    spread = written.spread / largest if largest else math.inf if written.spread else 0.0
    label = REPEATS if repeats > 1 else ""
    if written.varying.any():
        proven = planned.reference.derived and answers.run.raced is not None
        small = not fmt.is_integer and spread < 16 * 2.0 ** (-fmt.precision / 2)
        label = ROUNDING if planned.form.has_atomics and (proven or small) else RACE
    return {
        "repeats": repeats,
        "varying": int(written.varying.sum()),
        "spread": spread,
        "repeatability": RACE if raced.any() else label,
    }


def _shares(got: Values, exact: Reals, alone: Reals, fmt: Format) -> Row:
    """`alone` is the stage done exactly on what it was given."""
    added = errors_of(got, alone, fmt)
    inherited = np.where(alone.known & exact.known, alone.minus(exact), np.nan)
    worst = added.errors[ULP].max()
    return {
        "added_rel_l2": added.rel_l2,
        "added_max_ulp": worst if worst >= 0 else math.nan,
        "inherited_rel_l2": normwise(inherited, exact.doubles())[0],
    }


def compare_targets(
    planned: PlannedKernels, results: list[ArrayResult], outputs: Mapping[PlannedKernels, Reported]
) -> None:
    """Adds to a GPU variant's rows how it differs from the CPU's with the same flags, or
    the first.
    """
    variant = planned.variant
    peers = [
        e for e in outputs if e.variant.target == "cpu" and e.variant.precision == variant.precision
    ]
    if variant.target != "cuda" or not peers:
        return
    peer = min(peers, key=lambda each: each.variant.flags != variant.flags)
    names = [stage.name for stage in planned.program.stages]
    for result in results:
        n, key = names.index(result.summary["stage"]), result.summary["output"]
        own, theirs = outputs[planned][n][key], outputs[peer][n].get(key)
        if theirs is None:
            continue
        apart = differing(own.values, theirs.values)
        difference = np.where(apart, Reals.of(own.values).minus(Reals.of(theirs.values)), 0)
        result.summary |= {
            "peer": peer.variant.name,
            "differing": int(apart.sum()),
            "max_difference": float(np.abs(difference).max()),
        }
        if is_picture(apart.shape) and apart.any():
            result.files[_picture_name(result, "cpu")] = difference_picture(difference)
