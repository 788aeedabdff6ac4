"""`ulpscope new`."""

import json
import shlex
from pathlib import Path

from ulpscope.errors import BadInput
from ulpscope.model.command import save
from ulpscope.paths import TEMPLATES, shown
from ulpscope.templating import render


def write_starter(name: Path) -> None:
    stem = name.name.removesuffix(".toml")
    if not stem or stem.startswith(".") or not stem.isprintable():
        raise BadInput(f'"{name}" is no name for an experiment. Try: ulpscope new my-function')
    experiment, source = (name.with_name(stem + suffix) for suffix in (".toml", ".cu"))
    for path in (experiment, source):
        if path.exists():
            raise BadInput(f"{shown(path)} exists already. Choose another name")
    command = shlex.quote(shown(experiment))
    quoted = {
        key: json.dumps(text, ensure_ascii=False)
        for key, text in (("title", stem), ("source", source.name))
    }
    save((TEMPLATES / "starter/subject.cu").read_text(), source)
    save(render("starter/experiment.toml.j2", command=command, **quoted), experiment)
    print(f"Wrote {shown(experiment)} and {shown(source)}. Now: ulpscope run {command}")
