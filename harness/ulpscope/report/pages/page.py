"""One folder's page: its verdict, then the sections that its files can fill."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ulpscope.model.wording import names
from ulpscope.report.pages import errors, source, tables
from ulpscope.report.pages.listings import listings
from ulpscope.report.pages.pictures import pictures
from ulpscope.report.pages.points import worst_points
from ulpscope.report.pages.results import Results
from ulpscope.report.pages.rows import grouped, joined
from ulpscope.report.pages.sections import Section
from ulpscope.report.pages.sweeps import sweeps
from ulpscope.report.pages.tradeoffs import against_time
from ulpscope.subjects.function.findings import verdict

_MOST_PLOTS = 48


@dataclass(frozen=True)
class Heading:
    """All that the index needs of a page. `picture` is the path of its first plot."""

    name: str
    title: str
    facts: Sequence[str] = ()
    alarms: Sequence[str] = ()
    verdict: Sequence[str] = ()
    picture: str = ""


@dataclass(frozen=True)
class Page:
    heading: Heading
    notes: Sequence[str]
    sections: Sequence[Section]
    provenance: Sequence[tuple[str, str]]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _atlas_verdict(results: Results) -> Iterator[str]:
    rows = results.measured
    functions = {row["function"] for row in rows}
    yield f"{_counted(len(functions), 'function')} measured, in {_counted(len(rows), 'row')}."
    bounded = [row for row in rows if row["bound_held"] not in ("", "no bound")]
    standings = grouped((r for r in bounded if r["flags"] == "default"), lambda r: r["bound_held"])
    for standing, words in (
        ("no", "the documented bound does not hold for"),
        ("unsure", "unresolved points leave the bound in doubt for"),
        ("flushed", "the bound is broken at subnormals alone for"),
        (
            "specials",
            "NaN or infinity is on one side only, though finite results keep the bound, for",
        ),
    ):
        if own := standings.get(standing):
            listed = ", ".join(dict.fromkeys(row["function"] for row in own))
            yield f"Under the default flags, {words} {listed}."
    if held := standings.get("yes"):
        total = sum(map(len, standings.values()))
        yield (
            f"Of {_counted(total, 'row')} with a bound and the default flags, {len(held):,} kept "
            "to it at every point tried."
        )


def _scan_verdict(results: Results) -> Iterator[str]:
    rows, flags = results.text_rows("scan.csv"), results.about.get("flags", "The flag")
    changes = Counter(row["change"] for row in rows if row["change"] != "fp64")
    lines = {(row["file"], row["line"]) for row in rows if row["change"] != "fp64"}
    if lines:
        kinds = joined(*(f"{change} on {count}" for change, count in changes.items()))
        yield f"{flags} changes {_counted(len(lines), 'line')}: {kinds}."
    else:
        yield f"{flags} changes no floating-point instruction in the code that was built."
    if wide := sum(row["change"] == "fp64" for row in rows):
        yield f"Float code uses double on {_counted(wide, 'line')}."


def _verdict(results: Results) -> list[str]:
    if given := results.about.get("verdict"):
        return [each.strip() for each in given if each.strip()]
    if results.kind in ("atlas", "scan"):
        return list({"atlas": _atlas_verdict, "scan": _scan_verdict}[results.kind](results))
    return verdict(results.summary, results.points)


def _notes(results: Results) -> Iterator[str]:
    yield from (f"Warning: {each}" for each in results.about.get("warnings", []))
    if results.kind == "atlas":
        return
    pairs = [(n, row["variant"]) for row in results.measured for n in row["note"].split("; ") if n]
    everyone = {row["variant"] for row in results.measured}
    for note, own in grouped(pairs, lambda pair: pair[0]).items():
        who = [variant for _, variant in own]
        yield f"Note: {note}" if set(who) == everyone else f"Note ({names(who)}): {note}"


def _heading(results: Results) -> Heading:
    about, targets = results.about, {row["target"] for row in results.measured}
    statuses = {
        status: len({(row.get("function"), row["variant"]) for row in own})
        for status, own in grouped(results.rows, lambda row: row["status"]).items()
    }
    counts = [f"{_counted(statuses.pop('ok', 0), 'variant')} measured"]
    counts += [f"{n:,} {status}" for status, n in statuses.items()]
    facts = [
        (about.get("gpu") or {}).get("name", "") * ("cuda" in targets),
        (about.get("cpu") or {}).get("name", "") * ("cpu" in targets),
        joined(*counts) * (results.kind not in ("diff", "scan")),
        about.get("date", "")[:10],
    ]
    alarms = [f"Over budget: {each}" for each in about.get("over_budget") or []]
    if failed := [row["variant"] for row in results.rows if row["status"] == "failed"]:
        alarms.append(f"Failed, and so not in the verdict: {names(failed)}.")
    titles = {
        "atlas": "The math library against its documented bounds",
        "scan": "What a flag changes",
    }
    title = results.experiment.get("title") or titles.get(results.kind) or results.name
    return Heading(results.name, title, list(filter(None, facts)), alarms, _verdict(results))


def _provenance(results: Results) -> list[tuple[str, str]]:
    about = results.about
    gpu, cpu = about.get("gpu") or {}, about.get("cpu") or {}
    driver = f"driver for CUDA {gpu['driver_cuda']}" if gpu.get("driver_cuda") else ""
    found = {
        "GPU": joined(gpu.get("name", ""), gpu.get("arch", ""), driver),
        "CPU": joined(cpu.get("name", ""), cpu.get("libc", "")),
        **(about.get("compilers") or {}),
        **{name: about.get(name) for name in ("mpmath", "ulpscope", "seed", "date")},
    }
    return [(name, str(value)) for name, value in found.items() if value not in (None, "")]


def _sections(results: Results) -> list[Section]:
    if results.kind in ("atlas", "scan"):
        return tables.atlas(results) if results.kind == "atlas" else [tables.scan(results)]
    measures = [
        tables.variants(results),
        *sweeps(results),
        pictures(results),
        *([] if results.library else [errors.against_input(results)]),
        errors.distribution(results),
        against_time(results),
        worst_points(results),
    ]
    if "explain.csv" in results.files:
        blame = [source.source(results), source.steps(results), source.remedies(results)]
        return [*blame, *measures, listings(results)]
    return [*measures, source.source(results), listings(results)]


def _capped(section: Section) -> Section:
    if len(section.plots) <= _MOST_PLOTS:
        return section
    note = f"{section.note} These are the first {_MOST_PLOTS} of {len(section.plots)} plots."
    return replace(section, note=note, plots=section.plots[:_MOST_PLOTS])


def page_of(results: Results) -> Page:
    sections = list(map(_capped, filter(None, _sections(results))))
    first = next((f"plots/{each.name}-1.svg" for each in sections if each.plots), "")
    return Page(
        replace(_heading(results), picture=first),
        list(_notes(results)),
        sections,
        _provenance(results),
    )
