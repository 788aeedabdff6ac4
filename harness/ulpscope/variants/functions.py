"""Plans the variants of an expression or a function."""

from dataclasses import dataclass, replace
from functools import cache

from ulpscope.callables.called import Called
from ulpscope.errors import BadInput, Unavailable, suggestion
from ulpscope.experiment.model import FILE_AND_FUNCTION, Request
from ulpscope.judge.python_reference import PythonFunction
from ulpscope.numbers.formats import FORMATS
from ulpscope.paths import shown
from ulpscope.source import expression
from ulpscope.source.bit_tricks import bit_trick
from ulpscope.source.cut import cut, for_device
from ulpscope.source.preprocess import Preprocessed
from ulpscope.source.reference import Reference, check_state, derive
from ulpscope.source.signature import Entry, Signature, find_entry, read_signature
from ulpscope.source.swap import swap_entry
from ulpscope.source.syntax import Source
from ulpscope.variants.axes import Variant
from ulpscope.variants.plan import Code, Planned
from ulpscope.variants.recipes import check_formats, with_recipe
from ulpscope.variants.texts import Texts, swapped
from ulpscope.variants.tools import Tools


@dataclass(frozen=True)
class Form:
    """A function as one variant has it, with all that it reaches."""

    source: Source
    entry: Entry
    signature: Signature
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ExactFunction:
    """Derived C++, and the function in it that gives the exact answers."""

    reference: Reference
    signature: Signature


@dataclass(frozen=True, kw_only=True, eq=False)
class PlannedFunction(Planned):
    """One that is `called` has no recipe."""

    form: Form
    exact: ExactFunction | PythonFunction
    called: Called | None = None


class Functions:
    """Owns each distinct cut, swap and reference."""

    default_precisions = ("source", "float", "double")

    def __init__(self, request: Request, tools: Tools) -> None:
        self._request, self._tools, self._subject = request, tools, request.experiment.subject
        self._texts = Texts(request, tools)
        self._written, self._swapped = cache(self._as_written), cache(self._swap)
        self.reference = cache(self._reference)

    def plan(self, variant: Variant) -> Planned:
        whole = self._texts.whole(variant)
        form = self._swapped(self._written(whole), *self._texts.swaps(variant))
        self._texts.check_params(set())
        self._check_inputs(form)
        check_formats(form.signature.formats, variant.target)
        exact = self.reference(form)
        planned = PlannedFunction(
            variant,
            identity=(" ".join(form.source.text.split()), str(form.entry), form.signature),
            outputs=tuple(each.name for each in form.signature.outputs),
            notes=form.notes + (exact.reference.notes if isinstance(exact, ExactFunction) else ()),
            warnings=whole.warnings,
            code=Code(
                form.source,
                (form.entry,),
                whole.headers,
                "subject/function.cu.j2",
                {"signature": form.signature},
            ),
            form=form,
            exact=exact,
        )
        return with_recipe(planned, self._tools)

    def _as_written(self, whole: Preprocessed) -> Form:
        if self._subject.expr:
            source = expression.subject_function(whole.source.text, self._texts.origin("expr"))
            return _form(source, Entry(expression.ENTRY), self._request.given)
        try:
            return self._cut(whole.source, Entry.parse(self._subject.entry or ""), self._texts.file)
        except BadInput as error:
            raise BadInput("\n".join([str(error), *whole.warnings])) from None

    def _cut(self, whole: Source, named: Entry, file: str) -> Form:
        entry, function, rivals = find_entry(whole, named, file, self._request.given)
        read_signature(whole, function, entry, self._request.given)
        notes = []
        if entry.arguments != named.arguments:
            notes.append(f"{named.name} is a template, taken as {entry}")
        if rivals > 1:
            notes.append(
                f"{named.name} is overloaded: as written it is that at {whole.place(function)}"
            )
        source, on_host = for_device(cut(whole, str(entry)))
        check_state(source)
        return replace(_form(source, entry, self._request.given), notes=(*notes, *on_host))

    def _swap(self, written: Form, precision: str, calls: str) -> Form:
        source, fmt = swapped(written.source, precision, calls), FORMATS.get(precision)
        entry = swap_entry(written.entry, fmt) if fmt else written.entry
        if entry != written.entry and (trick := bit_trick(source)):
            raise Unavailable(f"{trick} has no meaning once all is {precision}")
        return replace(_form(source, entry, self._request.given), notes=written.notes)

    def _reference(self, form: Form) -> ExactFunction | PythonFunction:
        given, place = self._subject.reference, self._request.place("subject", "reference")
        if isinstance(given, dict):
            raise BadInput(f"{place}: a table of expected arrays is for a kernel")
        names = tuple(each.name for each in form.signature.inputs)
        if self._request.reference:
            return PythonFunction(str(given), given=self._request.reference, inputs=names)
        if given is None:
            exact = form
        elif (named := FILE_AND_FUNCTION.fullmatch(given.strip())) is None:
            text, origin = self._texts.reference_code(given).text, self._texts.origin("reference")
            source = expression.reference_function(text, origin, form.signature)
            exact = _form(source, Entry(expression.ENTRY), [])
        elif (path := self._request.folder / named[1]).suffix == ".py":
            return replace(PythonFunction.read(path, named[2]), inputs=names)
        else:
            exact = self._cut(self._texts.reference_file(path), Entry.parse(named[2]), shown(path))
            if _shape(exact.signature) != _shape(form.signature):
                raise BadInput(
                    f"{place}: {named[2]} must take and give as many reals and integers as the "
                    "subject, in the same order"
                )
            own = tuple(each.name for each in exact.signature.inputs)
            if own != names and set(own) == set(names):
                raise BadInput(
                    f"{place}: {named[2]} takes {', '.join(own)}, and would be given "
                    f"{', '.join(names)}. Put its parameters in that order"
                )
        return ExactFunction(derive(exact.source, [exact.entry]), exact.signature)

    def _check_inputs(self, form: Form) -> None:
        request = self._request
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


def _form(source: Source, entry: Entry, given: list[str]) -> Form:
    entry, function, _ = find_entry(source, entry, "", given)
    return Form(source, entry, read_signature(source, function, entry, given))


def _shape(signature: Signature) -> list[list[bool]]:
    return [
        [each.format.is_integer for each in side] for side in (signature.inputs, signature.outputs)
    ]
