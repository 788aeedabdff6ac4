"""The difference pictures, each with the value of its full colour."""

import base64
from collections.abc import Iterator

from ulpscope.files.pictures import picture_path
from ulpscope.model.wording import names
from ulpscope.report.pages.results import Results, channel
from ulpscope.report.pages.rows import grouped
from ulpscope.report.pages.sections import Picture, Section

_MOST_BYTES = 4 << 20


def _described(results: Results) -> Iterator[tuple[str, str, str]]:
    """The path that a picture would have, its variant, and the rest of its caption."""
    if results.kind == "diff":
        for row in results.measured[:1]:
            yield "difference.png", "A", f"minus B. Full colour is {row['max_abs']:.3g}."
    for row in results.measured if results.kind == "arrays" else ():
        variant, output, stage = channel(row)
        for suffix, other, largest in (
            ("exact", "exact", row["max_abs"]),
            ("cpu", row["peer"], row["max_difference"]),
        ):
            words = f"minus {other}: {output} after {stage}. Full colour is {largest:.3g}."
            yield picture_path(variant, stage, output, suffix), variant, words


def pictures(results: Results) -> Section:
    found = [each for each in _described(results) if each[0] in results.files]
    alike = grouped(found, lambda each: (results.files[each[0]], each[2]))
    kept, size = [], 0
    for (data, words), own in alike.items():
        size += len(data)
        if isinstance(data, bytes) and size <= _MOST_BYTES:
            caption = f"{names(variant for _, variant, _ in own)} {words}"
            kept.append(Picture(own[0][0], caption, base64.b64encode(data).decode()))
    note = (
        "Blue is below, orange above and white equal; black is NaN or infinite. Each picture has "
        "its own scale."
    )
    note += f" {len(alike) - len(kept)} more are in variants/." * (len(kept) < len(alike))
    return Section("pictures", "Difference pictures", note, shown=6, pictures=kept)
