"""What a scan comes to."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ulpscope.analysis.rows import ScanRow
from ulpscope.model.findings import Finding, note
from ulpscope.model.wording import counted, joined


def scan_findings(rows: Sequence[ScanRow], flags: str) -> Iterator[Finding]:
    changed = [row for row in rows if row.change != "fp64"]
    if changed:
        changes = Counter(row.change for row in changed)
        yield note(
            "changed-lines",
            "{flags} changes {lines}: {changes}.",
            flags=flags,
            lines=counted(len({(row.file, row.line) for row in changed}), "line"),
            changes=joined(*(f"{change} on {count}" for change, count in changes.items())),
        )
    else:
        wording = "{flags} changes no floating-point instruction in the code that was built."
        yield note("no-change", wording, flags=flags)
    if wide := len(rows) - len(changed):
        yield note("fp64", "Float code uses double on {lines}.", lines=counted(wide, "line"))
