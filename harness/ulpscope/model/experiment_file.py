"""Reads and writes experiment files. An error names the line of the key that caused it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ulpscope import limits
from ulpscope.errors import BadInput, Problems, suggestion
from ulpscope.model.experiment import Experiment, Keys, Launched, Limits, Request, Table
from ulpscope.model.toml_text import parse_toml
from ulpscope.paths import EXPERIMENTS, read_text, shown

_TABLES = [*Table.__subclasses__(), *Launched.__subclasses__(), *Limits.__subclasses__()]


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(EXPERIMENTS.glob("*.toml"))}


def is_experiment(word: str) -> bool:
    return word in bundled() or word.lower().endswith(".toml")


def find(name: str) -> Path:
    """Returns the file of that name, or else the bundled experiment."""
    path = Path(name)
    if name in bundled() and not path.is_file():
        return bundled()[name]
    if not path.exists():
        raise BadInput(f'there is no experiment file "{name}".{suggestion(name, bundled())}')
    return path


def load(path: Path) -> Request:
    file = shown(path)
    text = read_text(path, limits.EXPERIMENT_BYTES)
    if path.suffix.lower() in (".cu", ".cuh", ".cpp", ".j2"):
        raise BadInput(f"{file} is source, not an experiment. Use: ulpscope check {file}:FUNCTION")
    data, lines = parse_toml(file, text)
    origin = partial(_origin, file, lines)

    def place(keys: Keys) -> str:
        _, line = origin(keys)
        return f"{file}:{line}: {_spelled(keys)}"

    return Request(path.stem, validated(data, place), path.parent, origin)


def _origin(file: str, lines: Mapping[Keys, int], keys: Keys) -> tuple[str, int]:
    """A key with no line of its own has that of the nearest key around it."""
    while keys and keys not in lines:
        keys = keys[:-1]
    return file, lines.get(keys, 1)


def _spelled(keys: Keys) -> str:
    names = [key for key in keys if isinstance(key, str) and key != "values"]
    if names and names[0] in ("subject", "inputs", "variants", "budget", "toolchain", "stages"):
        return f"[{names[0]}] {'.'.join(names[1:])}".strip()
    return ".".join(names) or "the file"


def validated(data: Mapping[str, Any], place: Callable[[Keys], str]) -> Experiment:
    try:
        experiment = Experiment.model_validate(data)
    except ValidationError as error:
        _problems(error.errors(), place).report()
        raise
    counts: dict[Keys, int | None] = {
        ("judge_budget",): experiment.judge_budget,
        ("search", "evaluations"): experiment.search.evaluations if experiment.search else None,
        ("subject", "largest_on_cpu"): experiment.subject.largest_on_cpu,
    }
    for keys, count in counts.items():
        if count is not None and count > limits.POINTS:
            raise BadInput(f"{place(keys)}: the limit is {limits.as_power(limits.POINTS)}")
    return experiment


def _problems(errors: list[ErrorDetails], place: Callable[[Keys], str]) -> Problems:
    """Keeps the first error at each place."""
    # A misspelt key also leaves the right one missing, which need not be said.
    misspelt = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
    first_at: dict[str, ErrorDetails] = {}
    for error in errors:
        if not (error["type"] == "missing" and error["loc"][:-1] in misspelt):
            first_at.setdefault(place(error["loc"]), error)
    problems = Problems()
    for where, error in first_at.items():
        problems.add(f"{where}{_cause(error)}")
    return problems


def _cause(error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        key = str(error["loc"][-1])
        homes = [table.__name__.lower() for table in _TABLES if key in table.model_fields]
        if "experiment" in homes:
            return " belongs at the top of the file, above the first [table]"
        known = {name for table in _TABLES for name in table.model_fields} - {key}
        return f" is not a known key.{suggestion(key, known | {'value'})}"
    if error["type"] == "missing":
        return " needs two ends" if "range" in error["loc"] else " is missing"
    if error["type"] == "value_error":
        return f": {error['msg'].removeprefix('Value error, ')}"
    given = error["input"]
    spelled = limits.counted(given) if type(given) is int else f"{given!r:.200}"
    return f": {error['msg'].replace('Input should', 'should')}, not {spelled}"


def toml_key(key: str) -> str:
    """Puts quotes around a key that needs them."""
    import tomlkit

    return tomlkit.key(key).as_string()


def as_toml(data: Mapping[str, Any]) -> str:
    """`data` is an experiment as plain values."""
    import tomlkit

    return tomlkit.dumps(data)
