"""Reads the matrices that cv::FileStorage writes, as XML or YAML."""

import re
from collections.abc import Mapping
from xml.etree import ElementTree

from ulpscope.errors import BadInput
from ulpscope.files.cells import number_in

Fields = Mapping[str, str]

_TYPES = {"u": "u1", "c": "i1", "w": "u2", "s": "i2", "i": "i4", "h": "f2", "f": "f4", "d": "f8"}
# OpenCV's dialect is not YAML that other parsers take, but its matrices all have this layout.
_YAML_MATRIX = re.compile(
    r"^[ \t]*([\w-]+): *!!opencv-(?:nd-)?matrix\b((?:[^\]]*\]){1,2}?(?!\s*dt:))", re.M
)
_YAML_FIELD = re.compile(r"^[ \t]*(\w+): *(\[[^\]]*\]|.*)", re.MULTILINE)


def _by_name(found: list[tuple[str, Fields]]) -> dict[str, Fields]:
    """Where a name is used again, the later matrices are name-2, name-3 and so on."""
    matrices: dict[str, Fields] = {}
    counts: dict[str, int] = {}
    for name, fields in found:
        counts[name] = counts.get(name, 0) + 1
        matrices[name if counts[name] == 1 else f"{name}-{counts[name]}"] = fields
    return matrices


def xml_matrices(text: str) -> dict[str, Fields]:
    elements = ElementTree.fromstring(text.lstrip()).iter()
    return _by_name(
        [
            (each.tag, {child.tag: "".join(child.itertext()) for child in each})
            for each in elements
            if each.get("type_id") in ("opencv-matrix", "opencv-nd-matrix")
        ]
    )


def yaml_matrices(text: str) -> dict[str, Fields]:
    found = _YAML_MATRIX.findall(re.sub(r"(?m)(^|\s)#.*", "", text))
    return _by_name([(name, dict(_YAML_FIELD.findall(body))) for name, body in found])


def contents(fields: Fields) -> tuple[list[str], list[int], str]:
    """Returns the numbers as text, the shape, and NumPy's name for their type."""

    def words(key: str) -> list[str]:
        if key not in fields:
            raise BadInput(f"the matrix has no {key}")
        return re.findall(r"""[^\s,"'\[\]]+""", fields[key])

    kind = re.fullmatch(rf"(\d*)([{''.join(_TYPES)}])", "".join(words("dt")))
    if kind is None:
        raise BadInput(f'the matrix has the unknown type dt = "{fields["dt"].strip()}"')
    sizes = words("sizes") if "sizes" in fields else words("rows") + words("cols")
    numbers = [number_in(re.sub(r"(?i)\.(inf|nan)", r"\1", each)) for each in words("data")]
    channels, letter = kind.groups()
    if channels:
        sizes.append(channels)
    return numbers, [int(each) for each in sizes], _TYPES[letter]
