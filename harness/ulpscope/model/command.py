"""An experiment from the words of `ulpscope check`."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ulpscope.errors import BadInput, suggestion
from ulpscope.model.experiment import FILE_AND_FUNCTION, Keys, Request
from ulpscope.model.experiment_file import as_toml, validated
from ulpscope.model.options import SETTINGS
from ulpscope.paths import shown

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*(?:\.\w+|\[\d+\])*)=(?!=)(.*)", re.DOTALL)
_SOURCE_FILE = re.compile(r".+\.(cu|cuh|cpp|cc|c|h|hpp|j2|toml)", re.IGNORECASE)
_OPTIONS = {each.key.rpartition(".")[2]: each.option for each in SETTINGS}


def without_blanks(data: Mapping[str, Any]) -> dict[str, Any]:
    pruned = {
        key: without_blanks(value) if isinstance(value, dict) else value
        for key, value in data.items()
    }
    return {key: value for key, value in pruned.items() if value not in (None, {})}


def check_data(words: Sequence[str], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The tables that an experiment file would hold."""
    subject, *assignments = words
    if _ASSIGNMENT.fullmatch(subject):
        raise BadInput(
            f"\"{subject}\" is an input. The subject comes first, as in: ulpscope check 'expf(x)' "
            "x=-10:10"
        )
    if _SOURCE_FILE.fullmatch(subject):
        raise BadInput(
            f"use: ulpscope run {subject}"
            if subject.endswith(".toml")
            else f"name the function too, as in {subject}:my_function"
        )
    named = FILE_AND_FUNCTION.fullmatch(subject)
    if named and named[1].lower().endswith(".py"):
        raise BadInput(
            f"a Python function is measured from Python: ulpscope.check({named[2]}, x=..., "
            "reference=...)"
        )
    data = without_blanks(settings)
    data["subject"] = (
        {"source": named[1], "entry": named[2]} if named else {"expr": subject}
    ) | data.get("subject", {})
    return data | {"inputs": inputs_of(assignments)}


def inputs_of(assignments: Sequence[str]) -> dict[str, str]:
    inputs: dict[str, str] = {}
    for word in assignments:
        match = _ASSIGNMENT.fullmatch(word)
        if match is None:
            raise BadInput(
                f'"{word}" is not NAME=SPEC, like x=0.1 or x=-10:10. If it belongs to the '
                "expression, put that in quotes"
            )
        if match[1] in inputs:
            raise BadInput(
                f'"{match[1]}" is given twice. For several values, write {match[1]}=1,2,3'
            )
        inputs[match[1]] = match[2]
    return inputs


def _option(keys: Keys) -> str:
    names = [key for key in keys if isinstance(key, str)]
    if names[:1] == ["inputs"]:
        return names[1] if len(names) > 1 else "inputs"
    if names[-1:] in (["expr"], ["source"], ["entry"], ["subject"]):
        return "expression" if names[-1] == "expr" else "subject"
    if names[-1:] in ([], ["variants"]):
        return "options"
    return _OPTIONS.get(names[-1], "--" + names[-1].replace("_", "-"))


def check_request(data: Mapping[str, Any], title: str) -> Request:
    experiment = validated({"title": title, **data}, _option)
    return Request("check", experiment, Path(), lambda keys: (_option(keys), 1), from_file=False)


def as_file(data: Mapping[str, Any], path: Path) -> str:
    """Paths in an experiment file start from its own folder."""

    def moved(name: str) -> str:
        return name if os.path.isabs(name) else os.path.relpath(name, path.parent)

    subject = dict(data["subject"])
    if "source" in subject:
        subject["source"] = moved(subject["source"])
    if "include" in subject:
        subject["include"] = [moved(each) for each in subject["include"]]
    for key in ("reference", "cpu"):
        if named := FILE_AND_FUNCTION.fullmatch(subject.get(key, "")):
            subject[key] = f"{moved(named[1])}:{named[2]}"
    inputs = {
        name: f"@{moved(spec[1:])}" if spec.startswith("@") else spec
        for name, spec in data.get("inputs", {}).items()
    }
    return as_toml({**data, "subject": subject} | ({"inputs": inputs} if "inputs" in data else {}))


def save(text: str, path: Path) -> None:
    try:
        if path.exists() and path.read_bytes() != text.encode():
            raise BadInput(f"{shown(path)} exists already. Remove it, or save under another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise BadInput(f"{shown(path)} cannot be written: {error.strerror}") from None


def overridden(
    request: Request,
    settings: Mapping[str, Any],
    inputs: Mapping[str, Any],
    place: Callable[[Keys], str] = _option,
) -> Request:
    """An experiment file with the caller's options and inputs in place of its own."""
    data = request.experiment.model_dump(exclude_unset=True)
    for key, given in without_blanks(settings).items():
        data[key] = (
            (data.get(key) or {}) | given if isinstance(given, dict) and key != "search" else given
        )
    for name, spec in inputs.items():
        if name not in request.experiment.inputs:
            raise BadInput(
                f'{request.name} has no input "{name}".{suggestion(name, request.given)}'
            )
        data["points"] = []
        is_file = isinstance(spec, str) and spec.startswith("@")
        data["inputs"][name] = f"@{Path.cwd() / spec[1:]}" if is_file else spec
    return replace(request, experiment=validated(data, place))


def is_assignment(word: str) -> bool:
    return bool(_ASSIGNMENT.fullmatch(word)) and not Path(word).exists()
