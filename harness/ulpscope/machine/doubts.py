"""The notes of a row whose exact answers could not be checked in full."""

from collections.abc import Iterable

AS_COMPILED = "constants are taken as compiled, and so rounded"
# How far, relatively, the rounding of constants may move an exact answer unremarked by a check.
ROUGHLY = 1e-4


def roughly_checked(remarks: Iterable[str]) -> str:
    """Returns the note for a rewrite that matches the machine as far as its constants allow.

    It is empty unless the machine's `remarks` say that it had to take some as compiled.
    """
    places = sorted(e.rpartition(", at ")[2] for e in remarks if e.startswith(AS_COMPILED))
    note = "the exact answers are checked only to 4 digits, as the PTX has rounded constants at"
    return f"{note} {places[0]}" if places else ""


def unchecked(doubt: str) -> str:
    """Returns the note of a row whose exact answers rest on the rewrite alone."""
    return f"the exact answers are unchecked: {doubt.replace('; ', ', ')}"
