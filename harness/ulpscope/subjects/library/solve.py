"""The task that solves one linear system, or takes the user's answer, and scores it."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd

from ulpscope.errors import BadInput, Failed
from ulpscope.files.saved import Saved
from ulpscope.measure.array_rows import ArrayResult, Row
from ulpscope.numbers.formats import DOUBLE
from ulpscope.numbers.reals import Reals, Values, rounded
from ulpscope.numbers.text import significant
from ulpscope.subjects.library.case import Case, against_mpmath, median_seconds
from ulpscope.subjects.library.exact_solve import Rational, Solution, rational, solve_exactly
from ulpscope.subjects.library.mistakes import backward_error, likely_mistake
from ulpscope.subjects.library.solvers import SOLVERS
from ulpscope.targets.interface import open_target

MOST_UNKNOWNS = 256
# A stable method's backward error is within this many roundoffs, times the root of the unknowns.
_STABLE = 16
# Its forward error is within this many times the first-order bound, beside a part that the
# condition number does not magnify: an SVD stops iterating at some tens of roundoffs.
_LEEWAY = 4


def as_columns(values: Values, rows: int, place: str) -> Values:
    """With so many rows, whichever way it was saved."""
    matrix = values.reshape(len(values), -1)
    if values.ndim > 2 or rows not in matrix.shape:
        raise BadInput(
            f"{place} has the shape {list(values.shape)}, and {rows} rows or columns are needed"
        )
    return matrix if len(matrix) == rows else matrix.T


def system_of(files: Mapping[str, Saved]) -> tuple[Saved, list[Saved]]:
    """A, and each file of right-hand sides, as matrices."""
    a, sides = files.get("A"), [each for name, each in files.items() if name != "A"]
    if a is None or not sides:
        raise BadInput("a system from files needs the inputs A and B")
    matrix = a.values.reshape(len(a.values), -1)
    if a.values.ndim > 2 or not matrix.shape[1] <= min(len(matrix), MOST_UNKNOWNS):
        raise BadInput(
            f"{a.place} has the shape {list(a.values.shape)}. A needs a row for each equation, at "
            f"least as many as it has columns, and at most {MOST_UNKNOWNS} of those"
        )
    for each in (each for each in (a, *sides) if not np.isfinite(each.in_format(DOUBLE)).all()):
        raise BadInput(f"{each.place} holds NaN or infinity")
    return Saved(matrix, a.place), [
        Saved(as_columns(e.values, len(matrix), e.place), e.place) for e in sides
    ]


def _as_saved(files: Mapping[str, Saved]) -> tuple[Rational, Rational]:
    def exactly(saved: Saved) -> Values:
        numbers = [Fraction(saved.typed(n).value) for n in range(saved.values.size)]
        return np.array(numbers, object).reshape(saved.values.shape)

    a, sides = system_of(files)
    return rational(exactly(a)), rational(np.hstack([exactly(each) for each in sides]))


def solution_table(files: Mapping[str, Saved]) -> str:
    """Of the numbers as they were saved: a column for each right-hand side, a row for each
    unknown.
    """
    x = solve_exactly(*_as_saved(files)).x
    cells = {f"x{n}": [significant(each) for each in column] for n, column in enumerate(x.T, 1)}
    return pd.DataFrame(cells).to_csv(index=False)


def _rounded_system(case: Case) -> tuple[Values, Values]:
    if case.files:
        a, sides = system_of(case.files)
        return a.in_format(case.format), np.hstack([each.in_format(case.format) for each in sides])
    m, n, k = (int(case.params[name]) for name in ("rows", "columns", "sides"))
    random = np.random.default_rng(case.seed)
    u, v = (np.linalg.qr(random.normal(size=(rows, n)))[0] for rows in (m, n))
    matrix = u * np.geomspace(1, 1 / float(case.params["condition"]), n) @ v.T
    return rounded(matrix, case.format), rounded(matrix @ random.normal(size=(n, k)), case.format)


def _standing(case: Case, a: Values, b: Values, x: Values, blur: Values, exact: Solution) -> Row:
    """`blur` is how far printing may have moved each unknown."""
    (m, n), s = a.shape, np.linalg.svd(a, compute_uv=False)
    best = exact.x.astype(float)
    with np.errstate(all="ignore"):
        sizes = np.linalg.norm(best, axis=0)
        forward = np.nanmax(
            np.append(
                np.linalg.norm(np.nan_to_num(x, nan=np.inf, posinf=np.inf) - best, axis=0) / sizes,
                0,
            )
        )
        printed = float(np.nan_to_num(np.linalg.norm(blur, axis=0) / sizes, posinf=0).max())
        misfit = np.nan_to_num(np.linalg.norm(b - a @ best, axis=0) / (s[0] * sizes)).max() * (
            m > n
        )
        residual = np.linalg.norm(b - a.astype(np.longdouble) @ x) / np.linalg.norm(b)
    squared = exact.condition**2 if exact.rank == n else 0
    possible = case.roundoff * (2 * exact.condition + squared * misfit)
    own = _STABLE * math.sqrt(n) * case.roundoff
    allowed, forward_allowed = own + printed, _LEEWAY * possible + 2 * own + printed
    is_normal = case.params.get("method") == "normal"
    backward, rank = backward_error(a, b, x), int(np.count_nonzero(s > s[0] * n * case.roundoff))
    mistake = likely_mistake(a, b, x, allowed) if allowed < backward < math.inf else None
    words = ""
    if mistake:
        used = solve_exactly(rational(mistake[1]), rational(mistake[1][:, :1])).condition
        rounding = "" if case.answer else f" as rounded to {case.format.name}"
        words = mistake[0]
        words += f", whose condition number is {used:.2g}{rounding}" * ("rows" in words)
    elif rank < n and backward <= allowed:
        words = (
            f"A is rank deficient in this precision (rank {rank} of {n}), so very different "
            "answers are equally good"
        )
    return {
        "size": f"{m}x{n}",
        "forward_error": float(forward),
        "residual": float(residual),
        "backward_error": backward,
        "condition": exact.condition,
        "rank": min(rank, exact.rank),
        "expected_error": possible + case.roundoff * squared * is_normal,
        "stable": bool(backward <= allowed and forward <= forward_allowed),
        "diagnosis": words,
    } | ({"saved_digits": case.answer.digits} if case.answer and printed > possible else {})


def measure(case: Case) -> ArrayResult:
    """A library is judged on the system as it received it, and the user's answer on that as
    saved.
    """
    if case.answer is None:
        a, b = _rounded_system(case)
        solver = partial(SOLVERS[case.params["method"]][case.target], a, b)
        with np.errstate(all="ignore"):
            (x, status), system = solver(), (rational(a), rational(b))
            status["seconds"] = float(
                f"{median_seconds(open_target(case.target).stopwatch, solver):.4g}"
            )
        if status["info"] < 0:
            raise Failed(f"the library refused its argument number {-status['info']}")
        # After a failure the library leaves no answer.
        x = np.full_like(x, np.nan) if status["info"] else x
        blur = np.zeros(x.shape)
    else:
        system, status = _as_saved(case.files), {"note": case.answer.note}
        x, blur = (
            as_columns(each, len(system[0][0]), case.answer.place)
            for each in (case.answer.values, case.answer.blur)
        )
        if x.shape[1] != len(system[1][0]):
            raise BadInput(
                f"{case.answer.place} has {x.shape[1]} column(s), and there are "
                f"{len(system[1][0])} right-hand sides"
            )
    exact, (a, b) = solve_exactly(*system), (np.array(each, float) for each in system)
    standing = _standing(case, a, b, x.astype(float), blur, exact)
    if case.answer is not None and len(x) == x.shape[1] > 1:
        turned = _standing(case, a, b, x.T.astype(float), blur.T, exact)
        keys = [
            (e["stable"], bool(e["diagnosis"]), -e["backward_error"]) for e in (standing, turned)
        ]
        if keys[1] > keys[0]:
            notes = (case.answer.note, "it is taken to have a row for each right-hand side")
            x, standing, status = x.T, turned, {"note": "; ".join(filter(None, notes))}
    result = against_mpmath(
        case, "x", np.ascontiguousarray(x), Reals.of_numbers(exact.x.flat, x.shape)
    )
    result.summary |= standing | status
    return result
