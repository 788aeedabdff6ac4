"""Lines and progress on a terminal. A user's text is never taken for markup."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from ulpscope.runs.progress import Listener


def plain_console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(console: Console, text: str, style: str = "") -> None:
    """A terminal gets wrapped lines; a pipe gets whole ones."""
    console.print(text, style=style, soft_wrap=not console.is_terminal)


@contextmanager
def showing_progress(name: str) -> Iterator[Listener]:
    console = plain_console(stderr=True)
    tasks: dict[str, progress.TaskID] = {}
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bars:

        def listener(phase: str, done: int, known: int) -> None:
            if phase not in tasks:
                tasks[phase] = bars.add_task(f"{name}: {phase}")
            bars.update(tasks[phase], completed=done, total=known)

        yield listener
