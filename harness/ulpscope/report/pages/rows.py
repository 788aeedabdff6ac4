"""Which rows may be compared with each other."""

from ulpscope.analysis.stored import Stored
from ulpscope.model.rows import Summary
from ulpscope.model.wording import grouped, params_of


def output_name(results: Stored, row: Summary) -> str:
    """The row's output in words, or nothing where there is only one."""
    if len({each.stage for each in results.measured}) > 1:
        return f"{row.output} after {row.stage}"
    return row.output if len({each.output for each in results.measured}) > 1 else ""


def problem_params(results: Stored) -> list[str]:
    """The params that change the exact answer, as a size does and a method does not."""
    pairs = {pair: None for row in results.measured for pair in params_of(row.params).items()}
    varying = [name for name, own in grouped(pairs, lambda pair: pair[0]).items() if len(own) > 1]
    return results.kind.problem_params(results.measured, varying)


def gpu_first(row: Summary) -> bool:
    """A key to sort by."""
    return not (row.on_gpu or row.is_emulated)
