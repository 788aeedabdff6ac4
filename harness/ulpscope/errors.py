"""The failures that are reported as a message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class BadInput(Exception):
    """The request cannot be carried out as written. The message names the place and the way out."""


class Unavailable(Exception):
    """A variant cannot be built or run here. It is skipped, with this as the reason."""


class Failed(Exception):
    """A variant did not compile, crashed or ran out of time."""


class NeedsBuild(Exception):
    """A task gives the GPU up rather than keep it idle while this recipe is compiled."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known word, or nothing."""
    near = get_close_matches(word, list(known), n=1, cutoff=0.7)
    return f' Did you mean "{near[0]}"?' if near else ""
