"""`ulpscope run` and `ulpscope check`."""

import importlib
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ulpscope.cli.options import split_list
from ulpscope.errors import BadInput
from ulpscope.paths import EXPERIMENTS, LOCAL, RECORDED, shown
from ulpscope.runs.pool import Pool

if TYPE_CHECKING:
    from ulpscope.experiment.model import Request


def _started(targets: Sequence[str] | None) -> Pool:
    """The GPU's context is made while this process is still importing."""
    pool = Pool()
    if targets is None or "cuda" in targets:
        pool.start_gpu()
    return pool


def run_files(
    names: Sequence[str],
    target: list[str] | None,
    toolchain: Mapping[str, str | None],
    out: Path,
    ptx_only: bool,
) -> int:
    targets = ["cuda"] if ptx_only else split_list(target)
    with _started(targets) as pool:
        from ulpscope.experiment.command import is_assignment, overridden
        from ulpscope.experiment.files import find, load

        inputs = list(filter(is_assignment, names))
        paths = dict.fromkeys(find(each) for each in names if each not in inputs)
        if not paths:
            raise BadInput("name an experiment file, before any NAME=SPEC")
        requests = [
            overridden(
                load(path), {"variants": {"target": targets}, "toolchain": dict(toolchain)}, inputs
            )
            for path in paths
        ]
        for request in requests:
            if sum(each.name == request.name for each in requests) > 1:
                raise BadInput(
                    f'two experiments are named "{request.name}", and would share a folder of '
                    "results"
                )
        statuses = {_run(request, pool, out, ptx_only) for request in requests}
    return max(statuses)


def run_data(name: str, data: Mapping[str, Any], targets: Sequence[str] | None, out: Path) -> int:
    with _started(targets) as pool:
        from ulpscope.experiment.command import check_request

        return _run(replace(check_request(data, name), name=name), pool, out, ptx_only=False)


def _with_lists(settings: dict[str, Any]) -> dict[str, Any]:
    launch = {key: split_list(settings["subject"][key]) for key in ("grid", "block")}
    axes = {axis: split_list(given) for axis, given in settings["variants"].items()}
    return settings | {"subject": settings["subject"] | launch, "variants": axes}


def run_explain(
    words: Sequence[str],
    settings: dict[str, Any],
    got: Sequence[str],
    output: str | None,
    out: Path,
) -> None:
    settings = _with_lists(settings)
    with _started(settings["variants"]["target"]) as pool:
        from ulpscope.cli.explaining import explain
        from ulpscope.experiment.command import check_data, check_request, overridden
        from ulpscope.experiment.files import bundled, find, load

        if words[0] in bundled() or words[0].lower().endswith(".toml"):
            request = overridden(load(find(words[0])), settings, words[1:])
        else:
            request = check_request(check_data(words, settings), " ".join(words))
        if request.experiment.subject.library:
            raise BadInput(
                "a library has no source to explain. Use ulpscope run, whose verdict gives the "
                "cause"
            )
        explain(request, pool, got, output, out)


def run_check(
    words: Sequence[str],
    settings: dict[str, Any],
    out: Path | None,
    save_as: Path | None,
    ptx_only: bool,
) -> int:
    settings = _with_lists(settings)
    if ptx_only:
        settings["variants"]["target"], out = ["cuda"], out or LOCAL
    with _started(settings["variants"]["target"]) as pool:
        from ulpscope.cli.starter import starter
        from ulpscope.experiment.command import as_file, check_data, check_request, save

        data = check_data(words, settings)
        request = check_request(data, " ".join(words))
        if "source" in data["subject"] and not data["inputs"]:
            head = as_file({"subject": data["subject"]}, save_as or Path())
            if text := starter(request, head):
                print(text, end="")
                if save_as:
                    save(text, save_as)
                return 0
        if save_as:
            save(as_file(data, save_as), save_as)
        return _run(request, pool, out, ptx_only)


def _run(request: "Request", pool: Pool, out: Path | None, ptx_only: bool) -> int:
    from ulpscope.report.console import plain_console, say, showing_progress
    from ulpscope.report.folders import check_destination
    from ulpscope.runs.progress import Progress
    from ulpscope.runs.runner import run_experiment

    if out:
        check_destination(out, request.name)
    with showing_progress(request.name) as listener:
        # pandas loads while the compilers and the workers are busy.
        threading.Thread(target=importlib.import_module, args=["pandas"]).start()
        run = run_experiment(request, pool, Progress(listener), ptx_only)

    from ulpscope.report.budget import NOT_MEASURED, breaches, exit_status
    from ulpscope.report.store import write_run
    from ulpscope.report.tables import tables
    from ulpscope.report.terminal import print_notes, print_run

    console, errors, result = plain_console(), plain_console(stderr=True), tables(run)
    folder = write_run(out, run, result) if out else None
    for warning in run.warnings:
        say(errors, f"Warning: {warning}", "yellow")
    if ptx_only:
        listings = [path for path in result.files if path.endswith(".ptx")]
        print_notes(console, result.summary[result.summary.ptx == ""])
        say(console, "\n".join(f"{shown(folder or Path())}/{path}" for path in listings))
        return 0 if listings and "failed" not in set(result.summary.status) else NOT_MEASURED

    title = request.experiment.title
    no_gpu = bool(run.tools.no_cuda) and "cuda" in set(result.summary.target)
    print_run(
        console,
        f"{request.name}: {title}" if request.from_file else title,
        result.summary,
        result.points,
        _recorded(request) if no_gpu else None,
    )
    broken = list(breaches(result.summary, result.points, request.experiment.budget))
    for sentence in broken:
        say(console, f"Over budget: {sentence}", "red")
    say(
        console,
        f"Tables, sources and PTX: {shown(folder)}\n"
        if folder
        else "Add --out DIR for the CSV files, sources and PTX.",
        "dim",
    )
    return exit_status(result.summary, bool(broken))


def _recorded(request: "Request") -> Path | None:
    """The committed results of a bundled experiment."""
    folder = RECORDED / request.name
    bundled = request.from_file and request.folder.resolve() == EXPERIMENTS.resolve()
    return folder if bundled and (folder / "run.json").exists() else None
