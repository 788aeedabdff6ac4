"""Inputs whose values are listed: in the experiment, or in a file."""

import numpy as np

from ulpscope.arrays.files import Saved, read_saved
from ulpscope.errors import BadInput
from ulpscope.experiment.model import Request


def read_files(request: Request, as_columns: bool = False) -> dict[str, Saved]:
    """A table gives the column named for the input if it has one. `as_columns` insists on that."""
    return {
        name: read_saved(
            request.folder / given.file,
            str(given.column or ""),
            preferred=name,
            others=frozenset(request.given) - {name},
            as_column=as_columns,
        )
        for name, given in request.experiment.inputs.items()
        if given.file
    }


def read_columns(request: Request) -> dict[str, Saved]:
    """A function's listed inputs. Those from files advance together, row by row."""
    files = {
        name: Saved(each.values.ravel(), each.place)
        for name, each in read_files(request, as_columns=True).items()
    }
    if len({each.values.size for each in files.values()}) > 1:
        counts = ", ".join(f"{name} has {each.values.size}" for name, each in files.items())
        raise BadInput(
            f"{request.place('inputs')}: inputs from files are paired row by row, but {counts}"
        )
    return files | {
        name: Saved(np.array(given.values, object), request.input_place(name))
        for name, given in request.experiment.inputs.items()
        if given.values
    }
