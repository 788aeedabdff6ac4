"""PTX and SASS, packed for the script that sets two of them side by side."""

import base64
import gzip
import json
from dataclasses import replace

from ulpscope.analysis.stored import Stored
from ulpscope.build.listings import INSTRUCTION_COLUMNS
from ulpscope.model.kind import Shown, shown_text
from ulpscope.model.rows import Summary
from ulpscope.report.pages.sections import Section
from ulpscope.report.pages.tables import table_of

# The script's comparison takes memory in proportion to the product of two lengths.
_MOST_LINES = 4000


def _capped(listing: str) -> str:
    lines = listing.rstrip().split("\n")
    if len(lines) > _MOST_LINES:
        more = len(lines) - _MOST_LINES
        lines[_MOST_LINES:] = [f"// {more:,} more lines are not compared here: see variants/"]
    return "\n".join(lines)


def _count(column: str) -> Shown[Summary]:
    kind, name = column.split("_")

    def cell(row: Summary) -> str:
        return f"{row.value(column):.0f}" if row.value(column) >= 0 else ""

    return Shown(f"{kind.upper()} {name}", cell)


def listings(results: Stored) -> Section:
    """Equal listings are stored once, and all are compressed together."""
    rows = {row.variant: row for row in results.rows}
    texts: dict[str, int] = {}
    kinds: dict[str, list[tuple[str, int]]] = {}
    for kind in ("ptx", "sass"):
        for variant in rows:
            path = f"variants/{variant}/kernel.{kind}"
            if listing := results.text(path):
                number = texts.setdefault(_capped(listing), len(texts))
                kinds.setdefault(kind.upper(), []).append((variant, number))
    if not texts:
        return Section("listings", "PTX and SASS")
    packed = gzip.compress(json.dumps({"texts": list(texts), "kinds": kinds}).encode(), 6, mtime=0)
    built = [rows[name] for name in dict.fromkeys(v for own in kinds.values() for v, _ in own)]
    columns = [shown_text("variant"), *map(_count, INSTRUCTION_COLUMNS)]
    (table,) = table_of(built, columns, caption="Instructions, counted in the listings")
    linked = [[replace(first, link=f"variants/{first.text}"), *rest] for first, *rest in table.rows]
    return Section(
        "listings",
        "PTX and SASS",
        "ptxas fuses too, so SASS may have an FMA that PTX lacks. Counts are static, and include "
        "slow paths.",
        tables=[replace(table, rows=linked)],
        listings=base64.b64encode(packed).decode(),
    )
