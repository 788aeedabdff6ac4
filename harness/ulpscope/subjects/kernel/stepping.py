"""The time loop that an experiment asks for: its swaps, and the steps at which it is scored."""

from collections.abc import Iterator
from math import prod

from ulpscope.errors import Problems, suggestion
from ulpscope.model.experiment import Request
from ulpscope.model.program import Loop, Memory, Program
from ulpscope.numbers.storage import layout_of

# The results of every scored step are kept, so large outputs have fewer of them.
_MOST_SCORED, _LEAST_SCORED = 48, 12
_KEPT_VALUES = 1 << 23


def scored_steps(steps: int, count: int) -> tuple[int, ...]:
    """So many steps from the first to the last, as evenly spaced on a log scale as they can be."""
    scored = [1]
    while scored[-1] < steps:
        left = count - len(scored)
        following = round(scored[-1] * (steps / scored[-1]) ** (1 / left))
        scored.append(steps if left == 1 else max(following, scored[-1] + 1))
    return tuple(scored)


def loop_of(request: Request, program: Program, problems: Problems, takers: str) -> Loop | None:
    """`takers` names the functions whose buffers the program has."""
    experiment = request.experiment
    if experiment.steps is None:
        return None
    swaps = tuple(experiment.swap or ())
    for pair in swaps:
        for problem in _swap_problems(pair, program, takers):
            problems.add(f"{request.place('swap')}: {problem}")
    written = (program.memory[name] for each in program.stages for name in each.writes)
    values = sum(prod(m.shape + leaf.shape) for m in written for _, leaf, _ in m.leaves())
    count = min(max(_KEPT_VALUES // max(values, 1), _LEAST_SCORED), _MOST_SCORED)
    return Loop(experiment.steps, swaps, scored_steps(experiment.steps, count))


def _types(memory: Memory) -> str:
    return ", ".join(
        fmt.c_name + "".join(f"[{n}]" for n in e.shape) for _, e, fmt in memory.leaves()
    )


def _swap_problems(pair: tuple[str, str], program: Program, takers: str) -> Iterator[str]:
    memory = program.memory
    if pair[0] == pair[1]:
        yield f'swap has "{pair[0]}" on both sides of a pair'
        return
    for name in pair:
        if name not in memory:
            hint = suggestion(name, memory) or f" The buffers are {', '.join(memory)}."
            yield f'swap names "{name}", which is no buffer of {takers}.{hint}'
            return
        if memory[name].texture or memory[name].variable is not None:
            what = "a texture" if memory[name].texture else "a device variable"
            yield f'swap exchanges pointers, and "{name}" is {what}. Add a stage that copies it'
            return
    one, other = (memory[name] for name in pair)
    if layout_of(one.stored) != layout_of(other.stored):
        yield (
            f'swap needs buffers of one type, and "{one.name}" holds {_types(one)} where '
            f'"{other.name}" holds {_types(other)}'
        )
    elif one.shape != other.shape:
        yield (
            f'swap needs buffers of one shape, and "{one.name}" has {list(one.shape)} where '
            f'"{other.name}" has {list(other.shape)}'
        )
