"""The task that solves one linear system, or takes the user's answer, and scores it."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd

from ulpscope.errors import BadInput, Failed
from ulpscope.files.saved import Saved
from ulpscope.measure.array_rows import ArrayResult
from ulpscope.model.rows import joined_notes
from ulpscope.numbers.formats import DOUBLE
from ulpscope.numbers.reals import Reals, Values, rounded
from ulpscope.numbers.text import significant
from ulpscope.subjects.library.answers import Answer
from ulpscope.subjects.library.case import Case, against_mpmath, median_seconds, timed
from ulpscope.subjects.library.exact_solve import Rational, Solution, rational, solve_exactly
from ulpscope.subjects.library.mistakes import backward_error, likely_mistake
from ulpscope.subjects.library.rows import SolutionRow
from ulpscope.subjects.library.solvers import SOLVERS

MOST_UNKNOWNS = 256
# A stable method's backward error is within this many roundoffs, times the root of the unknowns.
_STABLE = 16
# Its forward error is within this many times the first-order bound, beside a part that the
# condition number does not magnify: an SVD stops iterating at some tens of roundoffs.
_LEEWAY = 4


def as_columns(values: Values, rows: int, place: str) -> Values:
    """The matrix with so many rows, whichever way it was saved."""
    matrix = values.reshape(len(values), -1)
    if values.ndim > 2 or rows not in matrix.shape:
        raise BadInput(
            f"{place} has the shape {list(values.shape)}, and {rows} rows or columns are needed"
        )
    return matrix if len(matrix) == rows else matrix.T


def system_of(files: Mapping[str, Saved]) -> tuple[Saved, list[Saved]]:
    """A, and each file of right-hand sides, as matrices."""
    a = files.get("A")
    sides = [each for name, each in files.items() if name != "A"]
    if a is None or not sides:
        raise BadInput("a system from files needs the inputs A and B")
    matrix = a.values.reshape(len(a.values), -1)
    if a.values.ndim > 2 or not matrix.shape[1] <= min(len(matrix), MOST_UNKNOWNS):
        raise BadInput(
            f"{a.place} has the shape {list(a.values.shape)}. A needs a row for each equation, at "
            f"least as many as it has columns, and at most {MOST_UNKNOWNS} of those"
        )
    for each in (a, *sides):
        if not np.isfinite(each.in_format(DOUBLE)).all():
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
    """The exact solution of the system as saved, with a column for each right-hand side."""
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


def _standing(
    case: Case, a: Values, b: Values, x: Values, blur: Values, exact: Solution
) -> SolutionRow:
    """The row that judges x. `blur` is how far printing may have moved each unknown."""
    m, n = a.shape
    s = np.linalg.svd(a, compute_uv=False)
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
        misfits = np.nan_to_num(np.linalg.norm(b - a @ best, axis=0) / (s[0] * sizes))
        misfit = misfits.max() if m > n else 0
        residual = np.linalg.norm(b - a.astype(np.longdouble) @ x) / np.linalg.norm(b)
    squared = exact.condition**2 if exact.rank == n else 0
    possible = case.roundoff * (2 * exact.condition + squared * misfit)
    own = _STABLE * math.sqrt(n) * case.roundoff
    allowed = own + printed
    forward_allowed = _LEEWAY * possible + 2 * own + printed
    is_normal = case.params.get("method") == "normal"
    backward = backward_error(a, b, x)
    rank = int(np.count_nonzero(s > s[0] * n * case.roundoff))
    mistake = likely_mistake(a, b, x, allowed) if allowed < backward < math.inf else None
    row = SolutionRow(
        output="x",
        method=case.params["method"],
        size=f"{m}x{n}",
        forward_error=float(forward),
        residual=float(residual),
        backward_error=backward,
        condition=exact.condition,
        rank=min(rank, exact.rank),
        expected_error=possible + case.roundoff * squared if is_normal else possible,
        stable=bool(backward <= allowed and forward <= forward_allowed),
        rank_deficient=bool(rank < n and backward <= allowed),
    )
    if mistake:
        row.diagnosis = mistake.words
        if mistake.drops_equations:
            condition = solve_exactly(rational(mistake.a), rational(mistake.a[:, :1])).condition
            rounding = "" if case.answer else f" as rounded to {case.format.name}"
            row.diagnosis += f", whose condition number is {condition:.2g}{rounding}"
    elif row.rank_deficient:
        row.diagnosis = (
            f"A is rank deficient in this precision (rank {rank} of {n}), so very different "
            "answers are equally good"
        )
    if case.answer and printed > possible:
        row.saved_digits = case.answer.digits
    return row


def _scored(case: Case, row: SolutionRow, x: Values, exact: Solution) -> ArrayResult[SolutionRow]:
    truth = Reals.of_numbers(exact.x.flat, x.shape)
    return against_mpmath(case, row, np.ascontiguousarray(x), truth)


def _of_library(case: Case) -> ArrayResult[SolutionRow]:
    """A library is judged on the system as it received it."""
    a, b = _rounded_system(case)
    solver = partial(SOLVERS[case.params["method"]][case.target.lane], a, b)
    with np.errstate(all="ignore"):
        x, status = solver()
        system = rational(a), rational(b)
        seconds = median_seconds(case.target.device.stopwatch, solver)
    if status.info < 0:
        raise Failed(f"the library refused its argument number {-status.info}")
    if status.info:
        # After a failure the library leaves no answer.
        x = np.full_like(x, np.nan)
    exact = solve_exactly(*system)
    row = _standing(
        case, a.astype(float), b.astype(float), x.astype(float), np.zeros(x.shape), exact
    )
    row.seconds = timed(seconds)
    row.info = status.info
    if status.iterations is not None:
        row.iterations = status.iterations
        row.fell_back = status.iterations < 0
    return _scored(case, row, x, exact)


def _of_answer(case: Case, answer: Answer) -> ArrayResult[SolutionRow]:
    """The user's answer is judged on the system as it was saved."""
    system = _as_saved(case.files)
    a, b = (np.array(each, float) for each in system)
    x = as_columns(answer.values, a.shape[1], answer.place)
    blur = as_columns(answer.blur, a.shape[1], answer.place)
    if x.shape[1] != b.shape[1]:
        raise BadInput(
            f"{answer.place} has {x.shape[1]} column(s), and there are {b.shape[1]} "
            "right-hand sides"
        )
    exact = solve_exactly(*system)
    row = _standing(case, a, b, x.astype(float), blur, exact)
    if len(x) == x.shape[1] > 1:
        turned = _standing(case, a, b, x.T.astype(float), blur.T, exact)
        if _plausibility(turned) > _plausibility(row):
            x = x.T
            row = turned
            row.note = "it is taken to have a row for each right-hand side"
    row.note = joined_notes(answer.note, row.note)
    return _scored(case, row, x, exact)


def _plausibility(row: SolutionRow) -> tuple[bool, bool, float]:
    return bool(row.stable), bool(row.diagnosis), -row.backward_error


def measure(case: Case) -> ArrayResult[SolutionRow]:
    return _of_answer(case, case.answer) if case.answer else _of_library(case)
