"""For your own test suite."""

from typing import Any

from ulpscope.api.calls import Subject, check
from ulpscope.errors import BadInput
from ulpscope.model.experiment import Limits
from ulpscope.report.result import Result


def assert_accurate(subject: Subject, /, **arguments: Any) -> Result:
    """Raises AssertionError unless `check` finds every variant within the limits given.

    It takes what `check` does, with at least one of max_ulp, max_ulp_rounded, max_abs, max_rel,
    max_rel_l2, max_rel_linf and budget. A variant that fails, and a run that measures nothing, do
    not pass.
    """
    __tracebackhide__ = True
    limits = {each for name in Limits.model_fields for each in (name, f"max_{name}")}
    budget = arguments.get("budget") or {}
    tables = [arguments, budget, *(arguments.get("where") or budget.get("where") or [])]
    if all(table.get(name) is None for table in tables for name in limits):
        raise BadInput("assert_accurate needs a limit, such as max_ulp=2")
    result = check(subject, **arguments)
    if result.exit_status:
        raise AssertionError("\n".join([*result.over_budget[:1], repr(result)]))
    return result
