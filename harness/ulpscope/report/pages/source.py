"""The user's source with each line's share of the error, and the rest of what explain found."""

import math
import re
from collections.abc import Iterator, Sequence

from ulpscope.model.wording import Row, brief, figure, names
from ulpscope.report.pages.results import Results
from ulpscope.report.pages.rows import grouped, joined
from ulpscope.report.pages.sections import Code, Line, Section
from ulpscope.report.pages.tables import table_of, text_column
from ulpscope.report.terminal import Column
from ulpscope.source.syntax import Source

_MOST_LINES = 600
_MOST_SOURCES = 24
_MOST_STEPS = 200
_TOKEN = re.compile(
    r"(?P<comment>//.*|/\*.*?\*/)"
    r"|(?P<keyword>\b(?:__\w+__|const|constexpr|double|else|float|for|if|int|return|static|struct"
    r"|template|unsigned|void|while|__half|__nv_bfloat16)\b)"
    r"|(?P<literal>(?<![\w.])\.?\d(?:[eEpP][-+]|[\w.])*)"
)


def _tokens(text: str) -> Iterator[tuple[str, str]]:
    end = 0
    for match in _TOKEN.finditer(text):
        yield "", text[end : match.start()]
        yield str(match.lastgroup), match[0]
        end = match.end()
    yield "", text[end:]


def _subject(results: Results, variant: str) -> tuple[tuple[str, int, str], ...]:
    """The file, number and text of each of the user's lines that the entry reaches."""
    source = Source.from_directives(results.text(f"variants/{variant}/kernel.cu"))
    spans = results.about.get("subject_lines", {}).get(variant, [])
    reached = {(file, n) for file, first, last in spans for n in range(first, last + 1)}
    return tuple(
        (file, number, text)
        for text, (file, number) in zip(source.text.split("\n"), source.origins, strict=True)
        if file not in ("<source>", "<ulpscope>") and (not reached or (file, number) in reached)
    )


def _number(text: str) -> float:
    return float(text or math.nan)


def _percent(share: float) -> str:
    return "-" if math.isnan(share) else "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def _lines(subject: Sequence[tuple[str, int, str]], steps: Sequence[Row]) -> Iterator[Line]:
    by_line = grouped(steps, lambda step: (step["file"], int(step["line"])))
    several, previous = len({file for file, _, _ in subject}) > 1, None
    # A line with blame is kept however long the source is.
    kept = [each for n, each in enumerate(subject) if n < _MOST_LINES or each[:2] in by_line]
    for file, number, text in kept:
        share, blame = None, ""
        if own := by_line.get((file, number)):
            share = sum(_number(step["share"]) for step in own)
            events = dict.fromkeys(word for step in own for word in step["event"].split())
            blame = f"{_percent(share)} {joined(*events)}".strip()
        place = f"{file.rpartition('/')[2]}:{number}" if several else str(number)
        gap = previous not in (None, (file, number - 1))
        yield Line(place, list(_tokens(text)), share, blame, gap)
        previous = file, number


def source(results: Results) -> Section:
    steps = grouped(results.text_rows("explain.csv"), lambda step: step["variant"])
    variants = list(steps) or list(dict.fromkeys(row["variant"] for row in results.rows))
    subjects = {v: _subject(results, v) for v in variants}
    alike = grouped(filter(subjects.get, variants), lambda v: v if steps else subjects[v])
    codes = []
    for own in list(alike.values())[:_MOST_SOURCES]:
        subject = subjects[own[0]]
        title = f"{names(file for file, _, _ in subject)}, in {names(own)}"
        title += f" (cut at {_MOST_LINES} lines)" * (len(subject) > _MOST_LINES)
        codes.append(Code(title, list(_lines(subject, steps.get(own[0], [])))))
    note = "What the entry reaches of the source, as each variant has it. "
    if len(alike) > _MOST_SOURCES:
        note += f"These are {_MOST_SOURCES} of {len(alike)} versions; variants/ has all. "
    if steps:
        note += "Beside a line is its share of the error at the point explained."
    elif "verdict" in results.about:
        note += "No steps could be traced, so there is no blame."
    else:
        note += "Run ulpscope explain to add each line's share of the error."
    title = "Source and blame" if steps else "Source"
    return Section("source", title, note, codes=codes, link=results.explained)


_STEPS: list[Column] = [
    text_column("step"),
    ("line", lambda row: row["line"] * (row["file"] != "expression")),
    text_column("expression"),
    ("passes", lambda row: row["count"] * (row["count"] != "1")),
    text_column("got"),
    ("exact", lambda row: brief(row["exact"])),
    ("ulp", lambda row: figure(_number(row["ulp"]))),
    ("share", lambda row: _percent(_number(row["share"]))),
    ("event", lambda row: joined(row["event"], "fused" * (row["fused"] == "True"))),
]


def steps(results: Results) -> Section:
    every = results.text_rows("explain.csv")
    own = [row for row in every if row["variant"] == every[0]["variant"]]
    note = f"In {own[0]['variant']}. explain.csv has every variant's." if own else ""
    note += f" These are the {_MOST_STEPS} largest shares." * (len(own) > _MOST_STEPS)
    rows = sorted(own[:_MOST_STEPS], key=lambda row: int(row["step"]))
    tables = table_of(rows, _STEPS, lambda row: _number(row["share"]) >= 0.25)
    return Section("steps", "Step by step", note, tables=tables)


def remedies(results: Results) -> Section:
    codes = [
        Code(
            f"{row['remedy']}, in {row['variant']}: from {row['before']} to {row['after']}"
            + (f"; {float(row['time_ratio']):.2f} times the time" if row["time_ratio"] else ""),
            [
                Line("", [({"-": "removed", "+": "added"}.get(line[:1], "comment"), line)])
                for line in (row["diff"] or f"flags: {row['flags']}").split("\n")
            ],
        )
        for row in results.text_rows("remedies.csv")
    ]
    note = "Each was built and run over the same inputs."
    return Section("remedies", "Remedies", note, codes=codes)
