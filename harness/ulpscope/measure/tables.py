"""A run as pandas tables: summary, points and bins."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from ulpscope.build.listings import (
    INSTRUCTION_COLUMNS,
    computes_nothing,
    instruction_counts,
    subject_ptx,
    subject_sass,
)
from ulpscope.measure.run import Inspected, Measurement, Run
from ulpscope.measure.sweep.tally import NOWHERE, Rows, bucket_ends, overall
from ulpscope.model.wording import Row, reference_source
from ulpscope.numbers.measures import ABS, MEASURES, ULP, Outcome, to_real
from ulpscope.numbers.text import bit_pattern, exact_text, hex_float, shortest
from ulpscope.source.signature import Output
from ulpscope.subjects.function.meanings import meaning_labels
from ulpscope.subjects.library import findings as libraries
from ulpscope.variants.plan import Planned

SUMMARY_COLUMNS = (
    "experiment variant target precision flags calls output status note samples max_ulp "
    "max_ulp_rounded mean_ulp max_abs max_rel max_input_shift misrounded special_mismatches "
    "false_nonzeros unresolved worst_input worst_got worst_exact reference ns_per_eval ptx "
    "params format coverage searched screen audited disagreements special_input digest compiler gpu"
).split() + list(INSTRUCTION_COLUMNS)
POINT_COLUMNS = (
    "variant output input got got_bits exact ulp input_shift ulp_rounded abs rel outcome why "
    "typed_input typed_exact typed_bits"
).split()
BIN_COLUMNS = (
    "variant output kind input low high input2 low2 high2 samples max_ulp max_ulp_rounded mean_ulp "
    "max_abs max_rel misrounded special_mismatches false_nonzeros unresolved worst_input"
).split()
_ARRAY_COLUMNS = (
    "stage rel_l2 rel_linf mismatches unwritten undefined added_rel_l2 added_max_ulp "
    "inherited_rel_l2 repeats varying spread repeatability peer differing max_difference seconds "
    "answer rounded"
).split()
_COUNTS = {
    *("mismatches", "unwritten", "undefined", "repeats", "varying", "differing"),
    *"samples misrounded special_mismatches false_nonzeros unresolved".split(),
    *("searched", "audited", "disagreements"),
    *INSTRUCTION_COLUMNS,
}

_WORST_POINTS = 8
_FOLDED = "the compiler folded the arithmetic to a constant, so the GPU computed nothing"


@dataclass(frozen=True)
class Tables:
    """`files` holds each variant's source and listings, by path."""

    summary: pd.DataFrame
    points: pd.DataFrame
    bins: pd.DataFrame
    files: dict[str, str]
    pictures: dict[str, bytes]


@dataclass(frozen=True)
class Channel:
    """One output of one variant, within its measurement."""

    measurement: Measurement
    variant: int
    output: int

    @property
    def described(self) -> Output:
        return self.measurement.variants[self.variant].form.signature.outputs[self.output]

    @property
    def number(self) -> int:
        outputs = len(self.measurement.tally.histogram) // len(self.measurement.variants)
        return self.variant * outputs + self.output

    @property
    def key(self) -> Row:
        return {
            "variant": self.measurement.variants[self.variant].variant.name,
            "output": self.described.name,
        }

    @property
    def total(self) -> Rows:
        total: Rows = overall(self.measurement.tally.rows[:, [self.number]])[0]
        return total

    def point(self, place: int | Rows) -> Inspected | None:
        return None if place == NOWHERE else self.measurement.points[int(place)]

    def input_text(self, found: Inspected | None) -> str:
        axes = self.measurement.layout.space.axes
        pairs = zip(axes, found.point.bits, strict=True) if found else ()
        return " ".join(f"{axis.name}={hex_float(bits, axis.format)}" for axis, bits in pairs)


def frame(rows: list[Row], columns: list[str]) -> pd.DataFrame:
    """Counts stay whole numbers where some rows have none."""
    data = {
        name: pd.array([row.get(name) for row in rows], "Int64")
        if name in _COUNTS
        else [row.get(name) for row in rows]
        for name in columns
    }
    return pd.DataFrame(data)


def channels_of(run: Run) -> dict[str, list[Channel]]:
    return {
        planned.variant.name: [
            Channel(each, n, output) for output in range(len(planned.form.signature.outputs))
        ]
        for each in run.measurements
        for n, planned in enumerate(each.variants)
        if planned.variant.name not in run.missing
    }


def tables(run: Run) -> Tables:
    channels = channels_of(run)
    every = [
        channel for planned in run.planned for channel in channels.get(planned.variant.name, [])
    ]
    files = {
        path: text for planned in run.planned for path, text in variant_files(run, planned).items()
    }
    order = [each.variant.name for each in run.planned]
    arrays = sorted(run.arrays, key=lambda each: order.index(each.variant))
    points = [row for channel in every for row in _point_rows(channel)]
    points += [row | {"variant": each.variant} for each in arrays for row in each.points]
    bins = [row for channel in every for row in _bin_rows(channel)]
    bins += [row | {"variant": each.variant} for each in arrays for row in each.bins]
    columns = columns_of_summary(run.has_arrays, run.request.experiment.subject.library)
    return Tables(
        frame(summary_rows(run, files), columns),
        frame(points, POINT_COLUMNS + ["stage"] * run.has_arrays),
        frame(bins, BIN_COLUMNS + ["stage"] * run.has_arrays),
        files | run.files,
        {path: picture for each in arrays for path, picture in each.files.items()},
    )


def columns_of_summary(arrays: bool, library: str | None) -> list[str]:
    if library in libraries.COLUMNS:
        own = f"library rel_l2 rel_linf seconds {libraries.COLUMNS[library]}"
        return SUMMARY_COLUMNS + own.split()
    return SUMMARY_COLUMNS + (_ARRAY_COLUMNS if arrays else ["undefined"])


def variant_files(run: Run, planned: Planned) -> dict[str, str]:
    name, build = planned.variant.name, run.builds.get(planned.variant.name)
    texts = {"cu": planned.recipe.source} if planned.recipe else {}
    if build:
        ptx = build.listing("ptx")
        texts |= {
            "ptx": subject_ptx(ptx),
            "sass": subject_sass(build.listing("sass"), ptx),
        }
    return {f"variants/{name}/kernel.{kind}": text for kind, text in texts.items() if text}


def summary_rows(run: Run, files: dict[str, str]) -> list[Row]:
    channels, meanings, rows = channels_of(run), meaning_labels(run.measurements), []
    given = run.request.experiment.subject.reference
    for planned in run.planned:
        variant = planned.variant
        ptx, sass = (f"variants/{variant.name}/kernel.{kind}" for kind in ("ptx", "sass"))
        common = {
            "experiment": run.request.name,
            "variant": variant.name,
            **variant.axes,
            "params": " ".join(f"{name}={value}" for name, value in variant.params),
            "compiler": planned.recipe.compiler.name if planned.recipe else "",
            "gpu": ", ".join(sorted(run.gpus.get(variant.name, ()))),
            "ptx": ptx if ptx in files else "",
            **instruction_counts(files.get(ptx, ""), files.get(sass, "")),
        }
        has_reals = re.search(r"float|double|half", str(planned.identity))
        if ptx in files and has_reals and computes_nothing(files[ptx]):
            planned = replace(planned, notes=(*planned.notes, _FOLDED))
        for each in (each for each in run.arrays if each.variant == variant.name):
            notes = filter(None, [*planned.notes, each.summary["note"]])
            rows.append(common | each.summary | {"note": "; ".join(notes)})
        if variant.name in run.missing:
            status, note = run.missing[variant.name]
            note += f"; {_FOLDED}" * (_FOLDED in planned.notes)
            rows += [
                common | {"output": name, "status": status, "note": note}
                for name in planned.outputs
            ]
        for channel in channels.get(variant.name, []):
            source = reference_source(given, variant.name in run.from_ptx)
            noted = replace(planned, notes=(*planned.notes, *run.notes.get(variant.name, ())))
            reference = f"mpmath: {source}{meanings.get(variant.name, '')}"
            rows.append(common | _measured(channel, noted) | {"reference": reference})
    return rows


def _statistics(row: Rows, points: int, unresolved: int) -> Row:
    worst = [float(error) if error >= 0 else math.nan for error in row["worst"]]
    return {
        "samples": int(points),
        **{f"max_{name}": error for name, error in zip(MEASURES, worst, strict=True)},
        # The screen's sum is good to about five digits, and its last bits depend on the tiles.
        "mean_ulp": float(f"{row['ulp_sum'] / row['averaged']:.6g}")
        if row["averaged"]
        else math.nan,
        "misrounded": int(row["misrounded"]),
        "special_mismatches": int(row["specials"]),
        "false_nonzeros": int(row["nonzeros"]),
        "unresolved": int(unresolved),
    }


def _measured(channel: Channel, planned: Planned) -> Row:
    found, total, fmt = channel.measurement, channel.total, channel.described.format
    tally, points = found.tally, found.points.values()
    special = channel.point(total["special_at"])
    worst = (
        channel.point(total["worst_at"][ULP]) or special or channel.point(total["worst_at"][ABS])
    )
    worst = worst or next(iter(points), None)
    shifts = [each.judged.input_shift(channel.output) for each in points]
    ties = [
        f"{tally.ties:,} exact answers within 2^-30 ulp of a midpoint or a power of two were "
        "taken to lie on it"
    ] * bool(tally.ties)
    exhaustive = "exhaustive" if found.layout.ranges else "listed"
    return {
        **channel.key,
        **_statistics(total, tally.points.sum(), tally.unresolved.sum()),
        "status": "ok",
        "undefined": int(total["undefined"]),
        "note": "; ".join([*planned.notes, *found.notes, *ties]),
        "max_input_shift": max(
            (shift for shift in shifts if not math.isnan(shift)), default=math.nan
        ),
        "worst_input": channel.input_text(worst),
        "worst_got": shortest(worst.got[channel.number], fmt) if worst else "",
        "worst_exact": exact_text(worst.judged.exact[channel.output], fmt) if worst else "",
        "ns_per_eval": float(f"{found.ns_per_eval[channel.variant]:.4g}"),
        "format": fmt.name,
        "coverage": "searched"
        if found.searched
        else "sampled"
        if found.layout.is_sampled
        else exhaustive,
        "searched": found.searched,
        "screen": ", ".join(found.screens) or "none",
        "audited": sum(each.audited for each in points),
        "disagreements": sum(channel.number in each.disagreements for each in points),
        "special_input": channel.input_text(special),
        "digest": f"x{int(total['digest']):016x}",
    }


def _point_rows(channel: Channel) -> Iterator[Row]:
    found, total, fmt = channel.measurement, channel.total, channel.described.format
    points, c = found.points, channel.number
    ranked = sorted(points, key=lambda number: -points[number].judged.scores[c].errors[ULP])
    undecided = [number for number, each in points.items() if not each.judged.is_decided]
    reasons = {
        "listed": found.listed,
        "worst": [
            number
            for number in ranked[:_WORST_POINTS]
            if points[number].judged.scores[c].errors[ULP] >= 0
        ],
        **{
            f"max_{name}": [place]
            for name, place in zip(MEASURES, total["worst_at"].tolist(), strict=True)
        },
        "special_mismatch": [int(total["special_at"])],
        "false_nonzero": [int(total["nonzero_at"])],
        "disagreement": [number for number, each in points.items() if c in each.disagreements][
            :_WORST_POINTS
        ],
        "unresolved": undecided[:1],
    }
    seen = set()
    for why, numbers in reasons.items():
        for each in (points[number] for number in numbers if number != NOWHERE):
            key = (each.point.bits, each.point.spelled)
            if key in seen and why != "disagreement":
                continue
            seen.add(key)
            score, meant = each.judged.scores[c], each.judged.as_meant
            typed = meant[channel.output] if meant else None
            yield {
                **channel.key,
                "input": channel.input_text(each),
                "got": shortest(each.got[c], fmt),
                "got_bits": bit_pattern(each.got[c], fmt),
                "exact": exact_text(each.judged.exact[channel.output], fmt),
                **{
                    name: error if error >= 0 else math.nan
                    for name, error in zip(MEASURES, score.errors, strict=True)
                },
                "input_shift": each.judged.input_shift(channel.output),
                "outcome": Outcome(score.outcome).name.lower(),
                "why": why,
                "typed_input": each.point.spelled,
                "typed_exact": exact_text(meant[channel.output], fmt) if meant else "",
                "typed_bits": bit_pattern(fmt.round(to_real(typed)), fmt)
                if typed is not None
                else "",
            }


def _bin_rows(channel: Channel) -> Iterator[Row]:
    layout, tally, key = channel.measurement.layout, channel.measurement.tally, channel.key
    for n, region in enumerate(layout.regions() if layout.parts else []):
        row = tally.rows[n, channel.number]
        ends: Row = {}
        for suffix, (name, (first, last)) in zip(("", "2"), region.items(), strict=False):
            span = layout.ranges[name]
            ends |= {
                f"input{suffix}": name,
                f"low{suffix}": span.value(first),
                f"high{suffix}": span.value(last),
            }
        worst = channel.input_text(channel.point(row["worst_at"][ULP]))
        yield {
            **key,
            "kind": "region",
            **ends,
            **_statistics(row, tally.points[n], tally.unresolved[n]),
            "worst_input": worst,
        }
    counts = tally.histogram[channel.number].tolist()
    counts[0] = int(channel.total["scored"]) - sum(counts)
    for bucket, count in enumerate(counts):
        if count:
            yield {
                **key,
                "kind": "histogram",
                "input": "ulp",
                **bucket_ends(bucket),
                "samples": count,
            }
