"""The experiment file that `ulpscope check file.cu:kernel` prints, to be filled in."""

from collections.abc import Iterator

from ulpscope.model.experiment import Request
from ulpscope.model.experiment_file import toml_key
from ulpscope.numbers.formats import Format
from ulpscope.numbers.storage import Opaque, Pointer, Stored, layout_of
from ulpscope.source.kernels import KernelForm
from ulpscope.subjects.kernel.plan import Kernels
from ulpscope.variants.recipes import as_written_for_device
from ulpscope.variants.tools import find_tools

_MOST_MEMBERS = 12


def _described(stored: Stored) -> str:
    kinds = [
        f"{leaf.kind.c_name} {leaf.path.removeprefix('.')}".rstrip()
        + "".join(f"[{n}]" for n in leaf.shape)
        for leaf in layout_of(stored).leaves
        if isinstance(leaf.kind, Format)
    ]
    if len(kinds) > _MOST_MEMBERS:
        kinds[_MOST_MEMBERS:] = [f"and {len(kinds) - _MOST_MEMBERS:,} more"]
    return ", ".join(kinds)


def _inputs(form: KernelForm) -> Iterator[tuple[str, str, str]]:
    for each in (each for each in form.kernels[0].parameters if not each.default):
        for leaf in layout_of(each.stored).leaves:
            kind = leaf.kind
            name = each.name + leaf.path
            if isinstance(kind, Pointer) and isinstance(kind.target, Opaque):
                yield (
                    name,
                    '{ range = [0, 1], shape = [1024], type = "float" }',
                    "void: say what it holds",
                )
            elif isinstance(kind, Pointer):
                remark = "; if it is only written, leave the range out" if kind.writable else ""
                yield name, "{ range = [0, 1], shape = [1024] }", _described(kind.target) + remark
            else:
                yield name, "1024" if getattr(kind, "most", 0) >= 1024 else "1", kind.c_name
    for variable in (each for each in form.variables if each.required):
        yield (
            variable.name,
            "{ range = [0, 1] }",
            f"{_described(variable.stored)}, which the host would set",
        )


def starter(request: Request, head: str) -> str | None:
    """The file, or None if the subject is no kernel. `head` is its text to the end of [subject]."""
    tools = find_tools(request.experiment.toolchain, "")
    form = Kernels(request, tools).written(as_written_for_device()).form
    if form.kernels[0].wrapped:
        return None
    lines = [
        'grid = [4]  # blocks: up to three numbers, or formulas like "(n + 255) / 256"',
        "block = [256]",
    ]
    if form.has_dynamic_shared:
        lines.append("shared_bytes = 4096")
    lines += [
        "",
        '# Also value = 0, normal = [mean, deviation], or file = "x.npy" (CSV and pictures too).',
        "[inputs]",
    ]
    lines += [f"{toml_key(name)} = {value}  # {remark}" for name, value, remark in _inputs(form)]
    return (
        "\n".join(
            [
                "# Fill in the sizes and the values, then: ulpscope run THIS_FILE.toml",
                head.rstrip(),
                *lines,
            ]
        )
        + "\n"
    )
