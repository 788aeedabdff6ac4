"""Renders the product's own templates."""

import re
from functools import cache

import jinja2

from ulpscope.paths import TEMPLATES

_LOCAL_INCLUDE = re.compile(r'^#include "(.+)"\n', re.MULTILINE)


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )


def render(template: str, /, **variables: object) -> str:
    return _environment().get_template(template).render(variables)


@cache
def inlined(headers: tuple[str, ...]) -> str:
    """The text of these headers and of those they include, each once."""
    seen: set[str] = set()

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = (TEMPLATES / name).read_text().replace("#pragma once\n", "")
        return _LOCAL_INCLUDE.sub(lambda match: expand(match[1]), text) + "\n"

    return "".join(map(expand, headers))
