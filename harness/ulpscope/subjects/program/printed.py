"""Compares what a program prints under each flag set."""

import re
from collections import Counter

import numpy as np

from ulpscope.measure.array_rows import digest
from ulpscope.model.rows import FAILED, OK, joined_notes
from ulpscope.paths import as_text
from ulpscope.recording.running import Ran
from ulpscope.subjects.program.rows import PRINTED, ProgramRow

_NUMBER = re.compile(r"\s*[-+]?(0x[\da-f.]+(p[-+]?\d+)?|[\d.]+(e[-+]?\d+)?|nan|inf)\s*", re.I)
_LONGEST_LINE = 200


def lines_of(ran: Ran) -> list[str]:
    """The lines that have any text. Control characters become spaces."""
    lines = (
        re.sub(r"[\0-\x1f\x7f]", " ", each).strip() for each in as_text(ran.printed).split("\n")
    )
    return list(filter(None, lines))


def _form(line: str) -> str:
    return _NUMBER.sub("#", line)


def printed_row(variant: str, ran: Ran) -> ProgramRow:
    row = ProgramRow(variant=variant, output=PRINTED, status=FAILED, note=ran.problem)
    if not ran.problem:
        lines = lines_of(ran)
        row.status = OK
        row.note = joined_notes(*ran.notes)
        row.unsure = joined_notes(*ran.doubts)
        row.samples = len(lines)
        row.launches = ran.launches
        row.exit_status = ran.status
        row.digest = digest(np.frombuffer("\n".join(sorted(lines)).encode(), np.uint8))
        row.worst_got = lines[-1][:_LONGEST_LINE] if lines else ""
    return row


def compare_printed(row: ProgramRow, own: Ran, peer: str, first: Ran, again: Ran) -> None:
    """`first` and `again` are two runs of the peer. Lines that differ between those, as times do,
    are left out. So is the order of lines, which a GPU chooses.
    """
    mine, one, other = (Counter(lines_of(each)) for each in (own, first, again))
    unsteady = (one - other) + (other - one)
    forms = set(map(_form, unsteady))
    missing = [line for line in ((one & other) - mine).elements() if _form(line) not in forms]
    extra = [line for line in (mine - (one | other)).elements() if _form(line) not in forms]
    row.peer = peer
    row.varying = sum(count for line, count in other.items() if _form(line) in forms)
    row.differing = max(len(missing), len(extra))
    if row.differing:
        theirs = next(iter(missing), "")
        alike = (line for line in extra if _form(line) == _form(theirs))
        row.peer_line = theirs[:_LONGEST_LINE]
        row.worst_got = next(alike, next(iter(extra), ""))[:_LONGEST_LINE]
