"""Probes of single PTX instructions, in each of their forms."""

import re
from collections.abc import Iterator
from itertools import product

from ulpscope.analysis.emulation.probes import Probe
from ulpscope.numbers.formats import ALL_FORMATS, DOUBLE, FLOAT, Format, integer

_REALS = {fmt.ptx_name: fmt for fmt in ALL_FORMATS if fmt.on_device}
_WORDS = {bits: integer(f"u{bits}", bits, signed=False) for bits in (16, 32, 64)}
_CONSTRAINTS = {16: "h", 32: "r", 64: "l"}

# Each line is a form, or with a|b several, and then the number of its operands.
_FORMS = """
add|sub|mul rn|rz|rm|rp |ftz |sat f32 2
add|sub|mul rn|rz|rm|rp f64 2
add|sub|mul |rn |ftz |sat f16|f16x2 2
add|sub|mul |rn bf16|bf16x2 2
fma rn|rz|rm|rp |ftz |sat f32 3
fma rn|rz|rm|rp f64 3
fma rn |ftz |sat|relu f16|f16x2 3
fma rn |relu bf16|bf16x2 3
div rn|rz|rm|rp|approx|full |ftz f32 2
div rn|rz|rm|rp f64 2
rcp|sqrt rn|rz|rm|rp|approx |ftz f32 1
rcp|sqrt rn|rz|rm|rp f64 1
rsqrt|ex2|lg2|sin|cos approx |ftz f32 1
rcp|rsqrt approx ftz f64 1
rsqrt approx f64 1
tanh approx f32|f16|f16x2|bf16|bf16x2 1
ex2 approx f16|f16x2 1
ex2 approx ftz bf16|bf16x2 1
neg|abs |ftz f32|f16|f16x2 1
neg|abs f64|bf16|bf16x2 1
min|max |ftz |NaN |xorsign.abs f32|f16|f16x2 2
min|max |NaN |xorsign.abs bf16|bf16x2 2
min|max|copysign f64 2
copysign f32 2
set lt|eq|neu|geu|num |ftz u32|f32 f32 2
set lt|eq|neu|geu|num u32 f64|f16|bf16 2
set lt|eq ftz u32 f16 2
cvt rni|rzi|rmi|rpi |ftz s8|u8|s16|u16|s32|u32|s64|u64 f32 1
cvt rni|rzi|rmi|rpi s8|u8|s16|u16|s32|u32|s64|u64 f64|f16 1
cvt rni|rzi|rmi|rpi s16|u16|s32|u32|s64|u64 bf16 1
cvt rn|rz|rm|rp f16|bf16|f32|f64 s16|u16|s32|u32|s64|u64 1
cvt |rni|rzi|rmi|rpi |ftz |sat f32 f32 1
cvt |rni|rzi|rmi|rpi |sat f64.f64|f16.f16 1
cvt rni|rzi|rmi|rpi bf16 bf16 1
cvt |ftz |sat f64.f32|f32.f16 1
cvt f64.f16|f64.bf16|f32.bf16|ftz.f32.bf16 1
cvt rn|rz|rm|rp |ftz |sat f32.f64|f16.f32 1
cvt rn|rz|rm|rp f16.f64|bf16.f64|bf16.f32|ftz.bf16.f32|f16.bf16|bf16.f16 1
cvt rn|rz relu|satfinite|relu.satfinite f16|bf16 f32 1
cvt rn|rz |relu |satfinite f16x2|bf16x2 f32 2
cvt rna |satfinite tf32 f32 1
cvt rn|rz |relu tf32 f32 1
cvt rn satfinite |relu e4m3x2|e5m2x2 f32 2
cvt rn satfinite |relu e4m3x2|e5m2x2 f16x2 1
cvt rn |relu f16x2 e4m3x2|e5m2x2 1
"""
# The shape, the factors' type, the sum's type, and how many registers A, B and C take.
_PRODUCTS = (
    ("m16n8k16", "f16x2", "f32", 4, 2, 4),
    ("m16n8k16", "bf16x2", "f32", 4, 2, 4),
    ("m16n8k16", "f16x2", "f16x2", 4, 2, 2),
    ("m16n8k8", "f16x2", "f32", 2, 1, 4),
    ("m16n8k8", "bf16x2", "f32", 2, 1, 4),
    ("m16n8k8", "f16x2", "f16x2", 2, 1, 2),
    ("m16n8k8", "tf32", "f32", 4, 2, 4),
    ("m16n8k4", "tf32", "f32", 2, 1, 4),
    ("m8n8k4", "f64", "f64", 1, 1, 2),
    ("m16n8k4", "f64", "f64", 2, 1, 4),
    ("m16n8k8", "f64", "f64", 4, 2, 4),
    ("m16n8k16", "f64", "f64", 8, 4, 4),
    ("m16n8k32", "e4m3x4", "f32", 4, 2, 4),
    ("m16n8k32", "e5m2x4", "f32", 4, 2, 4),
)
_FRAGMENTS = (
    (16, 16, 16, "f16", "f32"),
    (16, 16, 16, "f16", "f16"),
    (16, 16, 16, "bf16", "f32"),
    (32, 8, 16, "f16", "f32"),
    (8, 32, 16, "f16", "f16"),
    (16, 16, 8, "tf32", "f32"),
    (8, 8, 4, "f64", "f64"),
)


def _lanes(type_name: str) -> tuple[Format, int]:
    """The format of each value in a register of this type, and how many there are."""
    name, _, count = type_name.replace("tf32", "f32").partition("x")
    return _REALS.get(name) or _WORDS[max(int(name[1:]), 16)], int(count or 1)


def _bits(type_name: str) -> int:
    fmt, count = _lanes(type_name)
    return 8 * fmt.dtype.itemsize * count


def _registers(types: list[str]) -> tuple[tuple[Format, ...], str]:
    """The operands that fill registers of these types, and the asm statement's list of those."""
    formats: list[Format] = []
    registers = []
    for name in types:
        fmt, count = _lanes(name)
        bits = _bits(name)
        parts = (f"to_word(a{len(formats) + n}) << {n * bits // count}" for n in range(count))
        registers.append(f'"{_CONSTRAINTS[bits]}"(u{bits}({" | ".join(parts)}))')
        formats += [fmt] * count
    return tuple(formats), ", ".join(registers)


def _places(first: int, count: int) -> str:
    return ", ".join(f"%{n}" for n in range(first, first + count))


def _types(form: str) -> list[str]:
    return [each for each in form.split(".") if re.fullmatch(r"(b?f|tf|[su]|e\dm)\d+(x2)?", each)]


def _instruction(form: str, count: int) -> Probe:
    types = _types(form)
    formats, registers = _registers([types[-1]] * count)
    bits = _bits(types[0])
    statement = f'asm("{form} {_places(0, count + 1)};" : "={_CONSTRAINTS[bits]}"(r) : {registers})'
    result = "from_word<double>(r)" if types[0] == "f64" else "r"
    return Probe(form, formats, f"u{bits} r; {statement}; return {result};")


def _product(shape: str, factor: str, total: str, a: int, b: int, c: int) -> Probe:
    inner, outer = (each.partition("x")[0] for each in (factor, total))
    form = f"mma.sync.aligned.{shape}.row.col.{outer}.{inner}.{inner}.{outer}"
    formats, registers = _registers([factor] * (a + b) + [total] * c)
    groups = ((0, c), (c, a), (c + a, b), (c + a + b, c))
    operands = ", ".join(f"{{{_places(*each)}}}" for each in groups)
    bits = _bits(total)
    results = ", ".join(f'"={_CONSTRAINTS[bits]}"(r[{n}])' for n in range(c))
    chosen = f"from_word<{'double' if bits == 64 else 'u32'}>(r[threadIdx.x % {c}])"
    statement = f'asm volatile("{form} {operands};" : {results} : {registers})'
    return Probe(form, formats, f"u{bits} r[{c}]; {statement}; return {chosen};")


def _fragments(m: int, n: int, k: int, factor: str, total: str) -> Probe:
    stored, summed = _lanes(factor)[0], _lanes(total)[0]
    formats: list[Format] = []
    lists = []
    for fmt, size in ((stored, m * k), (stored, n * k), (summed, m * n)):
        lists.append("{" + ", ".join(f"a{len(formats) + j}" for j in range(size // 32)) + "}")
        formats += [fmt] * (size // 32)
    element = "nvcuda::wmma::precision::tf32" if factor == "tf32" else stored.c_name
    types = f"{element}, {stored.c_name}, {summed.c_name}"
    call = f"wmma_product<{m}, {n}, {k}, {types}>({', '.join(lists)})"
    body = f"return from_word<{summed.c_name}>({call});"
    return Probe(f"wmma.m{m}n{n}k{k}.{total}.{factor}", tuple(formats), body)


def _atomic_sums() -> Iterator[Probe]:
    for name in ("f16", "bf16", "f32", "f64"):
        fmt = _REALS[name]
        places = {"global": "scratch", "shared": "(own + threadIdx.x)"}
        for space, place in places.items():
            total = f"__shared__ u64 own[256]; auto* total = ({fmt.c_name}*){place};"
            body = f"{total} *total = a0; atomicAdd(total, a1); return *total;"
            yield Probe(f"atom.{space}.add.{name}", (fmt, fmt), body)


def instruction_probes() -> Iterator[Probe]:
    for line in _FORMS.strip().splitlines():
        *words, count = line.split()
        for chosen in product(*(each.split("|") for each in words)):
            yield _instruction(".".join(filter(None, chosen)), int(count))
    yield from (_product(*each) for each in _PRODUCTS)
    yield from (_fragments(*each) for each in _FRAGMENTS)
    yield from _atomic_sums()


def on_every_input(form: str) -> Probe:
    """Of a double, the operand and the result are the upper half, which is all that counts."""
    if _lanes(_types(form)[0])[0] is DOUBLE:
        body = f'u64 r; asm("{form} %0, %1;" : "=l"(r) : "l"(u64(a0) << 32)); return u32(r >> 32);'
    else:
        bits = _bits(_types(form)[0])
        letter = _CONSTRAINTS[bits]
        statement = f'asm("{form} %0, %1;" : "={letter}"(r) : "{letter}"(u{bits}(a0)))'
        body = f"u{bits} r; {statement}; return r;"
    return Probe(form, (_WORDS[32],), body, is_exhaustive=True)


def on_every_float(expression: str) -> Probe:
    return Probe(expression, (FLOAT,), f"const float x = a0; return {expression};", "", True)
