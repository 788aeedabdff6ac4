"""Which variants an experiment has, and the recipe of each."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ulpscope.build.recipe import Recipe
from ulpscope.build.toolchain import accepts
from ulpscope.errors import BadInput, Unavailable, suggestion
from ulpscope.experiment.model import Request
from ulpscope.numbers.formats import DOUBLE, LONG_DOUBLE
from ulpscope.source.reference import Reference
from ulpscope.source.template import Meaningless
from ulpscope.templating import render
from ulpscope.variants.axes import Variant, variants_of
from ulpscope.variants.flags import BASE_FLAGS, flags_for, is_raw, require_support
from ulpscope.variants.forms import Form, Forms
from ulpscope.variants.stand_ins import support_for
from ulpscope.variants.tools import Tools

_MOST_VARIANTS = 2000


@dataclass(frozen=True)
class Planned:
    """A variant with a reason to be `skipped` may still have a recipe, for the sake of its PTX."""

    variant: Variant
    form: Form | None = None
    reference: Reference | tuple[Path, str] | None = None
    recipe: Recipe | None = None
    skipped: str = ""
    notes: tuple[str, ...] = ()


def plan(request: Request, tools: Tools, targets: Sequence[str]) -> list[Planned]:
    axes, forms = request.experiment.variants, Forms(request, tools)
    precisions = axes.precision or ["source", "float", "double"]
    try:
        variants = list(dict.fromkeys(variants_of(axes, targets, precisions)))
    except BadInput as error:
        raise BadInput(f"{request.place('variants', 'flags')}: {error}") from None
    if len(variants) > _MOST_VARIANTS:
        raise BadInput(
            f"{request.place('variants')}: {len(variants)} variants are more than the limit of "
            f"{_MOST_VARIANTS}"
        )

    planned = []
    for variant in _with_known_flags(variants, request, tools):
        try:
            planned.append(_planned(variant, forms, tools, request))
        except Meaningless:
            continue
        except Unavailable as error:
            planned.append(Planned(variant, skipped=str(error)))
    if not planned:
        raise BadInput(
            f"{request.place('variants')}: no combination of these axes has a meaning. "
            "Intrinsics, ftz, "
            "approx-div, approx-sqrt and debug belong to cuda; long-double, fma and x87 belong "
            "to cpu"
        )
    if axes.precision is None and any(each.all for each in request.experiment.inputs.values()):
        # Not every double can be tried, so `all` leaves the subject in the type that it has.
        written = {
            each.form.identity
            for each in planned
            if each.form and each.variant.precision == "source"
        }
        planned = [
            each
            for each in planned
            if each.variant.precision == "source" or (each.form and each.form.identity in written)
        ]
    return _named_apart(_distinct(planned, by_default=axes.precision is None))


def _with_known_flags(variants: list[Variant], request: Request, tools: Tools) -> list[Variant]:
    """Raw flags belong to whichever compilers take them."""

    def known(variant: Variant) -> bool:
        compiler = tools.nvcc if variant.target == "cuda" else tools.cxx
        flags = flags_for(variant.flags, variant.target) or ()
        return (
            not is_raw(variant.flags)
            or compiler is None
            or accepts(compiler, flags, variant.target == "cuda")
        )

    kept = list(filter(known, variants))
    for label in {each.flags for each in variants} - {each.flags for each in kept}:
        raise BadInput(
            f'{request.place("variants", "flags")}: no compiler of these targets takes "{label}"'
        )
    return kept


def _planned(variant: Variant, forms: Forms, tools: Tools, request: Request) -> Planned:
    form = forms.form(variant)
    _check_inputs(form, request)
    formats = form.signature.formats
    if LONG_DOUBLE in formats and variant.target == "cuda":
        raise Unavailable("device code has no long double")
    if LONG_DOUBLE in formats and LONG_DOUBLE.precision == DOUBLE.precision:
        raise Unavailable("long double is double on this machine")
    reference = forms.reference(form)
    notes = form.notes + (reference.notes if isinstance(reference, Reference) else ())
    try:
        recipe, supplied = _recipe(variant, form, tools)
    except Unavailable as error:
        return Planned(variant, form, reference, skipped=str(error), notes=notes)
    skipped = tools.no_cuda if variant.target == "cuda" else ""
    return Planned(variant, form, reference, recipe, skipped, notes + supplied)


def _check_inputs(form: Form, request: Request) -> None:
    experiment, taken = request.experiment, [each.name for each in form.signature.inputs]
    subject = "the expression" if experiment.subject.expr else f"{form.entry.name}()"
    for name in request.given:
        if name not in taken:
            place = (
                request.place("inputs", name)
                if name in experiment.inputs
                else request.place("points")
            )
            hint = suggestion(name, taken) or f" It takes {', '.join(taken) or 'nothing'}."
            raise BadInput(f'{place}: {subject} takes no "{name}".{hint}')
    for name in taken:
        in_points = experiment.points and all(name in point for point in experiment.points)
        if name in experiment.inputs or (in_points and not experiment.inputs):
            continue
        if request.from_file:
            raise BadInput(
                f'{request.place("inputs")}: [inputs] has no "{name}", which {subject} takes. '
                f"Add, for example, {name} = {{ range = [-10, 10] }}"
            )
        raise BadInput(
            f'there is no value for "{name}", which {subject} takes. Add, for example, '
            f"{name}=-10:10"
        )


def _recipe(variant: Variant, form: Form, tools: Tools) -> tuple[Recipe, tuple[str, ...]]:
    target, compiler = variant.target, tools.compiler(variant.target)
    cuda = target == "cuda"
    flags = flags_for(variant.flags, target) or ()
    require_support(flags, compiler, target)
    own_standard = any(flag.lstrip("-").startswith("std") for flag in flags)
    flags = (
        tuple(flag for flag in BASE_FLAGS[target] if not (own_standard and "std" in flag)) + flags
    )
    if cuda and "std" in form.source.text:
        flags += ("--expt-relaxed-constexpr",)
    support = support_for(form.source, str(form.entry), form.headers, target)
    how = ["--cubin", f"-arch={tools.arch}"] if cuda else ["-shared", "-fPIC", "-x", "c++"]
    source = render(
        "subject/function.cu.j2",
        target=target,
        entry=str(form.entry),
        command=shlex.join([compiler.name, *how, *flags, "kernel.cu"]),
        text=form.source.located(),
        signature=form.signature,
        **vars(support),
    )
    timing = ("-DULPSCOPE_TIMING",) * (not cuda or not tools.no_cuda)
    return Recipe(compiler, source, flags + timing, tools.arch * cuda, cuda), tuple(support.notes)


def _distinct(planned: list[Planned], by_default: bool) -> list[Planned]:
    """Drops a variant whose text an earlier one has, such as an intrinsic that does not
    exist in double.
    """
    first: dict[object, Planned] = {}
    for each in planned:
        variant = each.variant
        if each.form is None and by_default and variant.precision != "source":
            continue
        # By default "source" and its own type are one variant, which goes by the type's name.
        precision = "" if by_default else variant.precision
        key = (
            (variant.target, variant.flags, variant.params, precision, each.form.identity)
            if each.form
            else variant
        )
        if key not in first or (first[key].variant.precision == "source" != variant.precision):
            first[key] = each
    return list(first.values())


def _named_apart(planned: list[Planned]) -> list[Planned]:
    names = [each.variant.name.lower() for each in planned]
    for name in names:
        if names.count(name) > 1:
            raise BadInput(
                f'two variants would both be named "{name}". Give their params or flags distinct '
                "letters"
            )
    return planned
