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
    slim: Annotated[
        bool,
        typer.Option(
            "--slim",
            help="Write those, then remove the HTML, the generated sources and the SASS, and "
            "compress what is left.",
        ),
    ] = False,
) -> None:
    """Write the HTML pages again from the CSV files. It runs nothing."""
    if not folder.is_dir():
        state = "is a file" if folder.exists() else "does not exist"
        raise BadInput(f"{shown(folder)} {state}. Name a folder that --out wrote")

    from ulpscope.report.folders import folders_to_read
    from ulpscope.report.pages import writing
    from ulpscope.report.slim import keeps_its_markdown

    folder = folder.resolve()
    folders = folders_to_read(folder)
    refusals = []
    for each in folders:
        try:
            page = writing.rewrite_pages(each, (markdown or slim) and not keeps_its_markdown(each))
            print(shown(page.with_name(writing.README) if slim else page))
        except BadInput as error:
            refusals.append(str(error))
    try:
        if folders != [folder]:
            index = writing.write_index(folder, markdown or slim)
            print(shown(index.with_name(writing.README) if slim else index))
        elif writing.is_ours(folder.parent / writing.INDEX):
            writing.write_index(folder.parent)
    except BadInput as error:
        refusals.append(str(error))
    if refusals:
        raise BadInput("\n".join(refusals))
    if slim:
        _make_slim(folder, folders)


def _make_slim(top: Path, folders: list[Path]) -> None:
    from ulpscope.report.pages import writing
    from ulpscope.report.slim import slim

    for each in folders:
        slim(each)
    if writing.is_ours(top / writing.INDEX):
        (top / writing.INDEX).unlink()
    elif writing.is_ours(top.parent / writing.INDEX):
        writing.write_index(top.parent)
