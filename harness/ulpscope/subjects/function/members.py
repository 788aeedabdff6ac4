"""Values for a function's struct, vector or complex number, taken apart member by member."""

from collections.abc import Sequence
from dataclasses import replace

from ulpscope.errors import BadInput
from ulpscope.model.experiment import Input, Request
from ulpscope.source.signature import FunctionInput


def _parts(request: Request, name: str, members: Sequence[str]) -> list[Input]:
    """A range or one value serves every member. A list has a value for each, a file a column."""
    given = request.experiment.inputs[name]
    if not given.values or len(given.values) == 1:
        return [given] * len(members)
    if len(given.values) != len(members):
        raise BadInput(
            f"{request.input_place(name)} has {len(given.values)} values, and its members are "
            f"{', '.join(members)}. Give one for each, or give each member its own list"
        )
    return [given.model_copy(update={"values": [each]}) for each in given.values]


def with_members(request: Request, taken: Sequence[FunctionInput]) -> Request:
    """The request with an input for each member of a parameter that was given as a whole."""
    experiment = request.experiment
    wholes = {
        name: tuple(dict.fromkeys(each.name for each in taken if each.whole == name))
        for name in request.given
        if any(each.whole == name for each in taken)
    }
    if not wholes:
        return request
    inputs = {name: given for name, given in experiment.inputs.items() if name not in wholes}
    for name in (each for each in wholes if each in experiment.inputs):
        inputs = dict(zip(wholes[name], _parts(request, name, wholes[name]), strict=True)) | inputs
    points = [
        {member: value for name, value in point.items() for member in wholes.get(name, ())}
        | {name: value for name, value in point.items() if name not in wholes}
        for point in experiment.points
    ]
    return replace(request.changed(inputs=inputs, points=points), wholes=wholes)
