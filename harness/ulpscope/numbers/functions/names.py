"""Every spelling of every math function: expf, exp, __expf, hexp, __fadd_rz and so on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum

from ulpscope.numbers.formats import (
    DOUBLE,
    FLOAT,
    FORMATS,
    NATIVE_FORMATS,
    SHORT_FORMATS,
    Format,
    Rounding,
)
from ulpscope.numbers.functions.table import FUNCTIONS, Function


class NameKind(Enum):
    LIBRARY = "library"
    APPROXIMATE = "approximate"  # __expf
    ROUNDED = "rounded"  # __fadd_rz, __float2int_rn: one rounding, never fused
    SHORT = "short"  # hexp: overloaded for half and bfloat16
    STAND_IN = "stand-in"  # tan_half: CUDA has no such function


@dataclass(frozen=True)
class Name:
    """`format` is the type it computes in; a type-generic name has none."""

    spelling: str
    function: Function
    kind: NameKind
    format: Format | None
    result: str = ""
    rounding: Rounding | None = None
    operand: str = ""  # the C type that a conversion takes

    @property
    def short(self) -> bool:
        return self.kind is NameKind.SHORT

    @property
    def saturates(self) -> bool:
        """Whether it converts to an integer, and gives the nearest one where none is right."""
        return self.kind is NameKind.ROUNDED and bool(self.result)

    @property
    def halves_integers(self) -> bool:
        """Whether it is __hadd, which adds two halves but takes the mean of two integers."""
        return self.spelling == "__hadd" or self.spelling.startswith("hadd_as_")


# As in expf, exp and expl.
_SUFFIX = {
    fmt: fmt.literal_suffix.lower() for fmt in FORMATS.values() if fmt.literal_suffix is not None
}
_MODES = {"rn": Rounding.NEAREST, "rz": Rounding.ZERO, "ru": Rounding.UP, "rd": Rounding.DOWN}
_TO_WHOLE = {"rn": "rint", "rz": "trunc", "ru": "ceil", "rd": "floor"}
_INTEGERS = {"int": "int", "uint": "unsigned", "ll": "long long", "ull": "unsigned long long"}


def _plain_names(function: Function) -> Iterator[Name]:
    def name(spelling: str, kind: NameKind, fmt: Format | None) -> Name:
        return Name(spelling, function, kind, fmt, function.result)

    if function.library:
        yield name(function.name, NameKind.LIBRARY, DOUBLE if function.name == "nan" else None)
    if function.library and function.result != "bool":
        for fmt, suffix in _SUFFIX.items():
            if suffix:
                yield name(function.name + suffix, NameKind.LIBRARY, fmt)
    if function.intrinsic:
        yield name(function.intrinsic, NameKind.APPROXIMATE, FLOAT)
    if function.short:
        yield name(function.short, NameKind.SHORT, None)
    for fmt in FORMATS.values():
        yield name(_stand_in(function, fmt), NameKind.STAND_IN, fmt)


def _stand_in(function: Function, fmt: Format) -> str:
    return f"{function.name}_as_{fmt.name.replace('-', '_')}"


def _rounded_names(mode: str) -> Iterator[Name]:
    def name(stem: str, function: str, fmt: Format, result: str = "", operand: str = "") -> Name:
        row = FUNCTIONS[function]
        return Name(f"__{stem}_{mode}", row, NameKind.ROUNDED, fmt, result, _MODES[mode], operand)

    for operation in ("add", "sub", "mul", "div", "rcp", "sqrt"):
        yield name(f"f{operation}", operation, FLOAT)
        yield name(f"d{operation}", operation, DOUBLE)
    yield name("fmaf", "fma", FLOAT)
    yield name("fmaf_ieee", "fma", FLOAT)
    yield name("fma", "fma", DOUBLE)
    yield name("double2float", "identity", FLOAT, operand="double")
    for fmt in (*NATIVE_FORMATS.values(), *SHORT_FORMATS):
        for integer, c_name in _INTEGERS.items():
            yield name(f"{fmt.name}2{integer}", _TO_WHOLE[mode], fmt, result=c_name)
            # A double holds every int, so there is nothing to round.
            if mode == "rn" or fmt != DOUBLE or "long" in c_name:
                yield name(f"{integer}2{fmt.name}", "identity", fmt, operand=c_name)
        if fmt.is_short:
            yield name(f"float2{fmt.name}", "identity", fmt, operand="float")


def _all_names() -> Iterator[Name]:
    for function in FUNCTIONS.values():
        yield from _plain_names(function)
    for mode in _MODES:
        yield from _rounded_names(mode)
    identity = FUNCTIONS["identity"]
    nearest = Rounding.NEAREST
    for fmt in SHORT_FORMATS:
        for source, to in ((FLOAT, fmt), (DOUBLE, fmt), (fmt, FLOAT)):
            spelling = f"__{source.name}2{to.name}"
            yield Name(spelling, identity, NameKind.ROUNDED, to, "", nearest, "double")
    for operation in ("add", "sub", "mul"):
        yield Name(f"__h{operation}_rn", FUNCTIONS[operation], NameKind.SHORT, None)
    for fmt in FORMATS.values():
        yield Name(f"h{_stand_in(FUNCTIONS['add'], fmt)}", FUNCTIONS["add"], NameKind.STAND_IN, fmt)
    yield Name("htanh_approx", FUNCTIONS["tanh"], NameKind.SHORT, None)
    yield Name("__frsqrt_rn", FUNCTIONS["rsqrt"], NameKind.ROUNDED, FLOAT, "", nearest)
    yield Name("fdividef", FUNCTIONS["div"], NameKind.APPROXIMATE, FLOAT)


NAMES = {name.spelling: name for name in _all_names()}
_ROUNDED = {
    replace(name, spelling=""): name
    for name in reversed(NAMES.values())
    if name.kind is NameKind.ROUNDED
}


def library_name(function: Function, fmt: Format) -> Name:
    """Returns the accurate version of `function` in `fmt`."""
    if fmt.is_short:
        return NAMES[function.short or _stand_in(function, fmt)]
    if not function.library:
        return NAMES[_stand_in(function, fmt)]
    return NAMES[function.name + ("" if function.result == "bool" else _SUFFIX[fmt])]


def in_format(name: Name, fmt: Format) -> Name:
    """Returns the nearest thing to `name` that computes in `fmt`."""
    if name.format == fmt or (name.short and fmt.is_short):
        return name
    if name.halves_integers:
        return NAMES[f"h{_stand_in(name.function, fmt)}"]
    twin = _ROUNDED.get(replace(name, spelling="", format=fmt))
    return twin or library_name(name.function, fmt)


def with_calls(name: Name, calls: str, fmt: Format | None) -> Name:
    """Returns `name` as a library call or as an intrinsic, if both exist where it computes."""
    if calls == "library" and name.kind is NameKind.APPROXIMATE:
        return library_name(name.function, FLOAT)
    if calls == "intrinsic" and name.kind is NameKind.LIBRARY and (name.format or fmt) == FLOAT:
        return NAMES.get(name.function.intrinsic, name)
    return name
