"""The task that runs one variant's time loop."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ulpscope.build.recipe import Recipe
from ulpscope.model.execute import Wrote
from ulpscope.model.memory_image import INTEGER_POISONS, same_bits
from ulpscope.model.program import Program, Stage, State
from ulpscope.subjects.kernel.launches import (
    Repeated,
    StageRuns,
    Written,
    check_guards,
    launch_variant,
    still_poisoned,
)
from ulpscope.targets.interface import Target

# Enough for three buffers to have had each other's place.
FIRST_STEPS = 3


@dataclass(frozen=True)
class LoopRuns:
    """`steps` has each stage of each scored step, with all that it may write.

    `changed` names what each stage was seen to change, and `before_last` has the values that the
    last step started from.
    """

    steps: list[list[StageRuns]]
    changed: list[set[str]]
    before_last: State


class _Stepped(Repeated):
    """Keeps the images that the latest scored step started from."""

    def launch(self, number: int, stage: Stage, addresses: Mapping[str, int]) -> Wrote:
        if number == 0:
            self.catch_up()
            self.started_from = dict(self.images)
        return super().launch(number, stage, addresses)

    def catch_up(self) -> None:
        before = self.images
        super().catch_up()
        for name, after in self.images.items():
            check_guards(self.program.memory[name], before[name], after, "a step")


def launch_loop(target: Target, recipe: Recipe, program: Program, repeats: int) -> LoopRuns:
    """Only the first steps are run with other values in the guards."""
    launch_variant(target, recipe, program.first_steps(FIRST_STEPS), target.pace.repeats)
    count = len(program.stages)
    subject = _Stepped(target, recipe, program)
    first = subject.run(0, INTEGER_POISONS[0])
    before_last = subject.leaves(subject.started_from)
    unwritten = still_poisoned(subject, first)
    changed = [set(each) for each in _new_leaves(unwritten[:count])]
    results = []
    for n, step in enumerate(first):
        changed[n % count] |= {
            key for key, after in step.after.items() if not same_bits(step.before[key], after).all()
        }
        # A CPU passes the poison on to what is computed from it, and that has been written.
        masks = {key: mask & unwritten[n % count][key] for key, mask in unwritten[n].items()}
        leaves = {key: Written(values, masks.get(key)) for key, values in step.after.items()}
        results.append(StageRuns(leaves, [step.seconds]))
    del first
    for order in range(1, repeats):
        for own, step in zip(results, subject.run(order, INTEGER_POISONS[0]), strict=True):
            own.seconds.append(step.seconds)
            for key, values in step.after.items():
                own.changed[key].add(values)
    doubts = target.device.doubts(subject.build)
    for each in results:
        each.doubts = doubts
    steps = [results[n : n + count] for n in range(0, len(results), count)]
    return LoopRuns(steps, changed, before_last)


def _new_leaves(unwritten: list[dict[str, NDArray[np.bool_]]]) -> list[set[str]]:
    """The leaves with no values that each stage is the first to be given."""
    return [set(own).difference(*unwritten[:n]) for n, own in enumerate(unwritten)]
