"""The short way to write an input: 0.1, 1,2,3, -10:10, 1e-9:1:log, all, all:-80:80 or @file."""

import re

_SPACINGS = ("uniform", "log", "bits")
_COLON = re.compile(r"(?<!bits):|:(?!0x)", re.IGNORECASE)


def parse_spec(spec: str) -> dict[str, object]:
    """The table that an experiment file would hold. A kernel's buffer ends in its [shape]."""
    spec = spec.strip()
    if shaped := re.fullmatch(r"(.*)\[([^\[\]]+)\]", spec):
        if shaped[1].endswith("]"):
            raise ValueError("a shape is written once, as in 0:1[480,640]")
        return {**(parse_spec(shaped[1]) if shaped[1] else {}), "shape": shaped[2].split(",")}
    if spec in ("picture", "index"):
        return {"pattern": spec}
    if spec.startswith("normal:"):
        return {"normal": spec.split(":")[1:]}
    if spec.startswith("@"):
        named = re.fullmatch(r"@(.+?\.\w+):([^/\\]+)", spec)
        return {"file": named[1], "column": named[2]} if named else {"file": spec[1:]}
    first, *rest = parts = [part.strip() for part in _COLON.split(spec)]
    if first.lower() == "all" and len(rest) in (0, 2):
        return {"all": True, "range": rest or None}
    if not rest:
        return {"values": spec.split(",")}
    if len(parts) == 2 and first.lower() != "all":
        return {"range": parts}
    if len(parts) == 3 and parts[2] in _SPACINGS:
        return {"range": parts[:2], "spacing": parts[2]}
    raise ValueError(
        f'"{spec}" is no input. Write a value, a list 1,2,3, a range LOW:HIGH or LOW:HIGH:log, '
        "all, all:LOW:HIGH, or @file"
    )
