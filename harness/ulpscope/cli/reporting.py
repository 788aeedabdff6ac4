"""`ulpscope report`."""

from pathlib import Path
from typing import Annotated

import typer

from ulpscope.errors import BadInput
from ulpscope.paths import LOCAL, shown


def report(
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="One experiment's results, or the folder above them."),
    ] = LOCAL,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Also write README.md and plots, for a git host.")
    ] = False,
) -> None:
    """Write the HTML pages again from the CSV files. It runs nothing."""
    if not folder.is_dir():
        state = "is a file" if folder.exists() else "does not exist"
        raise BadInput(f"{shown(folder)} {state}. Name a folder that --out wrote")

    from ulpscope.report.folders import folders_to_read
    from ulpscope.report.pages import writing

    folder = folder.resolve()
    folders = folders_to_read(folder)
    refusals = []
    for each in folders:
        try:
            print(shown(writing.rewrite_pages(each, markdown)))
        except BadInput as error:
            refusals.append(str(error))
    try:
        if folders != [folder]:
            print(shown(writing.write_index(folder, markdown)))
        elif writing.is_ours(folder.parent / writing.INDEX):
            writing.write_index(folder.parent)
    except BadInput as error:
        refusals.append(str(error))
    if refusals:
        raise BadInput("\n".join(refusals))
