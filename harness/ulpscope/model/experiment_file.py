"""Reads and writes experiment files. An error names the line of the key that caused it."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Callable, Mapping
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ulpscope import limits
from ulpscope.errors import BadInput, Problems, suggestion
from ulpscope.model.experiment import Experiment, Keys, Launched, Limits, Request, Table
from ulpscope.paths import EXPERIMENTS, read_text, shown

_HEADER = re.compile(r"\s*\[\[?([^\]=,]+)\]\]?\s*(#.*)?")
_KEY = re.compile(r"""\s*([\w."' -]+?)\s*=""")
_BARE_HEX = re.compile(r"""^(?![ \t]*seed\b)[^#"'\n]*[=\[,]\s*(0x[0-9a-fA-F_]+)""", re.MULTILINE)
_QUOTED = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|' r"'''.*?'{3,5}|" r'"(?:\\.|[^"\\\n])*"|' r"'[^'\n]*'|#[^\n]*",
    re.DOTALL,
)
_DEEP_KEY = re.compile(rf"""(\. *[\w"-]+ *){{{limits.TOML_DEPTH}}}""")
_LONG_NUMBER = re.compile(rf"(?<!\w)\w{{{limits.DIGITS + 1}}}")

_TABLES = [*Table.__subclasses__(), *Launched.__subclasses__(), *Limits.__subclasses__()]


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(EXPERIMENTS.glob("*.toml"))}


def is_experiment(word: str) -> bool:
    return word in bundled() or word.lower().endswith(".toml")


def find(name: str) -> Path:
    """A file, or the bundled experiment of that name."""
    if Path(name).is_file() or name not in bundled():
        if not Path(name).exists():
            raise BadInput(f'there is no experiment file "{name}".{suggestion(name, bundled())}')
        return Path(name)
    return bundled()[name]


def load(path: Path) -> Request:
    text, file = read_text(path, limits.EXPERIMENT_BYTES), shown(path)
    if path.suffix.lower() in (".cu", ".cuh", ".cpp", ".j2"):
        raise BadInput(f"{file} is source, not an experiment. Use: ulpscope check {file}:FUNCTION")
    # Strings and comments are emptied, and keep their lines.
    bones = _QUOTED.sub(lambda m: '""' * (m[0][0] != "#") + "\n" * m[0].count("\n"), text)
    _check_limits(file, bones)
    if bare := _BARE_HEX.search(bones):
        line = bones.count("\n", 0, bare.end()) + 1
        raise BadInput(
            f'{file}:{line}: {bare[1]} could be a number or a bit pattern. Write "bits:{bare[1]}" '
            f'or "{bare[1]}p0"'
        )
    try:
        data = tomllib.loads(text, parse_float=lambda digits: digits.replace("_", ""))
    except tomllib.TOMLDecodeError as error:
        where = re.search(r" \(at (?:line (\d+).*|end of document)\)", str(error))
        number = int(where[1]) if where and where[1] else text.rstrip().count("\n") + 1
        cause = str(error)[: where.start() if where else None]
        hint = _stray(bones.split("\n")[number - 1])
        raise BadInput(f"{file}:{number}: {cause}{hint}") from None
    origin = partial(_origin, file, _key_lines(text))
    experiment = validated(data, lambda keys: "{}:{}: {}".format(*origin(keys), _spelled(keys)))
    return Request(path.stem, experiment, path.parent, origin)


def _check_limits(file: str, bones: str) -> None:
    depth = 0
    for number, line in enumerate(bones.split("\n"), 1):
        steps = (1 if each in "[{" else -1 for each in re.findall(r"[\[\]{}]", line))
        depths = list(accumulate(steps, initial=depth))
        if max(depths) > limits.TOML_DEPTH or _DEEP_KEY.search(line):
            raise BadInput(
                f"{file}:{number}: lists or tables are nested deeper than the limit of "
                f"{limits.TOML_DEPTH}"
            )
        if _LONG_NUMBER.search(line):
            raise BadInput(f"{file}:{number}: a number may have at most {limits.DIGITS} digits")
        depth = depths[-1]


def _stray(line: str) -> str:
    """Names what a web page or a word processor left outside the line's strings."""
    found = re.search(r"[^\0-\x7f]|`", line)
    name = found and unicodedata.name(found[0], "").lower()
    return f". The line has a {name}, which TOML does not take there" if name else ""


def _key_lines(text: str) -> dict[Keys, int]:
    def keys(dotted: str) -> Keys:
        return tuple(part.strip(" \"'") for part in dotted.split("."))

    lines: dict[Keys, int] = {}
    table: Keys = ()
    for number, line in enumerate(text.split("\n"), 1):
        if header := _HEADER.fullmatch(line):
            table = keys(header[1])
            if line.lstrip().startswith("[["):
                table += (
                    sum(len(each) == len(table) + 1 and each[:-1] == table for each in lines),
                )
            full = table
        elif key := _KEY.match(line):
            full = table + keys(key[1])
        else:
            continue
        for length in range(len(full)):
            lines.setdefault(full[: length + 1], number)
    return lines


def _origin(file: str, lines: Mapping[Keys, int], keys: Keys) -> tuple[str, int]:
    return file, next((lines[keys[:n]] for n in range(len(keys), 0, -1) if keys[:n] in lines), 1)


def _spelled(keys: Keys) -> str:
    names = [str(key) for key in keys if isinstance(key, str) and key != "values"]
    if names and names[0] in ("subject", "inputs", "variants", "budget", "toolchain", "stages"):
        return f"[{names[0]}] {'.'.join(names[1:])}".strip()
    return ".".join(names) or "the file"


def validated(data: Mapping[str, Any], place: Callable[[Keys], str]) -> Experiment:
    try:
        experiment = Experiment.model_validate(data)
    except ValidationError as error:
        problems, every = Problems(), error.errors()
        # A misspelt key also leaves the right one missing; the misspelling is the news.
        misspelt = {each["loc"][:-1] for each in every if each["type"] == "extra_forbidden"}
        first_at: dict[str, ErrorDetails] = {}
        for each in every:
            if not (each["type"] == "missing" and each["loc"][:-1] in misspelt):
                first_at.setdefault(place(each["loc"]), each)
        for where, each in first_at.items():
            problems.add(f"{where}{_cause(each)}")
        problems.report()
        raise
    counts: dict[Keys, int | None] = {
        ("judge_budget",): experiment.judge_budget,
        ("search", "evaluations"): experiment.search.evaluations if experiment.search else None,
        ("subject", "largest_on_cpu"): experiment.subject.largest_on_cpu,
    }
    for keys in (keys for keys, count in counts.items() if count and count > limits.POINTS):
        raise BadInput(f"{place(keys)}: the limit is {limits.as_power(limits.POINTS)}")
    return experiment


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
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return "inf" if value == float("inf") else json.dumps(value, ensure_ascii=False)


def as_toml(data: Mapping[str, Any]) -> str:
    """`data` is an experiment as plain values."""
    tables = {key: value for key, value in data.items() if isinstance(value, dict)}
    lines = [f"{key} = {_toml(value)}" for key, value in data.items() if key not in tables]
    for name, table in tables.items():
        lines += [
            "",
            f"[{name}]",
            *(f"{toml_key(key)} = {_toml(value)}" for key, value in table.items()),
        ]
    return "\n".join(lines).lstrip("\n") + "\n"
