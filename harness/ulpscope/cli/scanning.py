"""`ulpscope scan`."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace
from pathlib import Path

from ulpscope.analysis.kinds import SCAN
from ulpscope.analysis.rows import ScanRow
from ulpscope.analysis.scan import Scanner, flags_of_scan
from ulpscope.analysis.scan_findings import scan_findings
from ulpscope.build.toolchain import cores
from ulpscope.cli.outcome import Ending
from ulpscope.model.csv_files import frame, rows_as_csv
from ulpscope.model.experiment import Toolchain
from ulpscope.model.kind import Shown, Style, shown_text
from ulpscope.model.wording import grouped, joined, shortened
from ulpscope.paths import shown
from ulpscope.report.console import plain_console, say, warn
from ulpscope.report.folders import check_destination
from ulpscope.report.store import provenance, write_results
from ulpscope.report.terminal import print_findings, print_table
from ulpscope.variants.tools import find_tools

_TABLE: list[Shown[ScanRow]] = [
    shown_text("place"),
    shown_text("change"),
    Shown("expression", lambda row: shortened(row.source), Style.CODE),
]


def scan_files(
    paths: Sequence[Path],
    flags: str,
    options: Sequence[str],
    arch: str | None,
    nvcc: str | None,
    out: Path,
) -> Ending:
    tools = find_tools(Toolchain.model_construct(arch=arch, nvcc=nvcc), "scan needs no GPU")
    changed = flags_of_scan(flags)
    check_destination(out, "scan")

    def scanned(path: Path) -> tuple[list[ScanRow], Scanner]:
        scanner = Scanner(path, options, tools)
        return scanner.rows(changed), scanner

    with ThreadPoolExecutor(cores()) as threads:
        found = list(threads.map(scanned, paths))
    # Several files may include one header.
    rows = list({astuple(row): row for own, _ in found for row in own}.values())
    warnings = [each for _, scanner in found for each in scanner.warnings]
    about = provenance(tools) | {"kind": SCAN.name, "flags": flags, "warnings": warnings}
    folder = write_results(out, "scan", {"scan.csv": rows_as_csv(ScanRow, rows)}, about)
    warn(warnings)

    console = plain_console()
    if rows:
        by_line = grouped(rows, lambda row: row.place).values()
        lines = [replace(own[0], change=joined(*(row.change for row in own))) for own in by_line]
        print_table(console, lines, _TABLE)
        hazards = {": ".join(each) for _, scanner in found for each in scanner.hazards}
        say(console, "\n" + "\n".join(sorted(hazards)))
    else:
        print_findings(console, scan_findings(rows, flags))
    say(console, shown(folder / "scan.csv"), "dim")
    return Ending(0, frame(ScanRow, rows))
