"""The PTX parser gives back what was written, and refuses all else with a PtxError."""

import contextlib
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ulpscope.build.toolchain import find_nvcc
from ulpscope.machine.parser import parse_body, parse_module
from ulpscope.machine.ptx import (
    SIZES,
    Declaration,
    Identifier,
    Instruction,
    Label,
    Location,
    MemoryOperand,
    OperandGroup,
    PtxError,
    RealImmediate,
    Scope,
)

names = st.builds(
    "{}{}".format, st.sampled_from(["%r", "$L__BB", "_Z1f", "a$"]), st.integers(0, 99)
)
integers = st.integers(-(1 << 63), (1 << 63) - 1)
simple = st.one_of(
    integers,
    st.builds(Identifier, names, st.booleans()),
    st.builds(RealImmediate, st.integers(0, (1 << 32) - 1), st.sampled_from([4, 8])),
)
vectors = st.builds(OperandGroup, st.just("{"), st.lists(simple, min_size=1, max_size=4).map(tuple))
operands = st.one_of(
    simple,
    vectors,
    st.builds(
        MemoryOperand, names, st.integers(-999, 999), st.lists(vectors, max_size=1).map(tuple)
    ),
    st.builds(
        OperandGroup,
        st.just("|"),
        st.tuples(st.builds(Identifier, names), st.builds(Identifier, names)),
    ),
)
modifiers = st.sampled_from([*SIZES, "rn", "v4", "2d", "shared::cta", "L2::128B", "m16n8k16"])
instructions = st.builds(
    Instruction,
    st.sampled_from(["add", "ld", "mma", "tex", "setp"]),
    st.lists(modifiers, max_size=4).map(tuple),
    st.lists(operands, max_size=4).map(tuple),
    st.none() | st.builds(Identifier, names, st.booleans()),
)
variables = st.builds(
    Declaration,
    names,
    st.sampled_from(["reg", "local", "shared", "param"]),
    st.sampled_from(list(SIZES)),
    st.integers(1, 99),
    st.sampled_from([1, 4, 16]),
)
statements = st.one_of(
    instructions,
    variables,
    st.builds(Label, names, st.lists(names, max_size=3).map(tuple)),
    st.builds(Location, st.integers(1, 9), st.integers(0, 9999)),
)
scopes = st.recursive(
    st.just(Scope(())),
    lambda inner: st.builds(Scope, st.lists(statements | inner, max_size=5).map(tuple)),
    max_leaves=4,
)
gaps = st.sampled_from([" ", "\n\t", "\r\n", " // } ; {\n", " /* ; } \n */ "])


def listed(items):
    return [word for each in items for word in (",", *words(each))][1:]


def words(node):
    match node:
        case int():
            return [hex(node) if node % 2 else str(node)]
        case Identifier():
            return [f"!{node.text}" if node.negated else node.text]
        case RealImmediate():
            return [f"0f{node.bits:08X}" if node.size == 4 else f"0d{node.bits:016X}"]
        case OperandGroup(kind="|"):
            return [*words(node.items[0]), "|", *words(node.items[1])]
        case OperandGroup():
            return ["{", *listed(node.items), "}"]
        case MemoryOperand():
            more = [",", *listed(node.more)] if node.more else []
            return ["[", node.base, "+", str(node.offset), *more, "]"]
        case Instruction():
            guard = ["@" + words(node.guard)[0]] if node.guard else []
            return [*guard, str(node), *listed(node.operands), ";"]
        case Declaration():
            kind = [f".{node.space}", ".align", str(node.align), f".{node.type}"]
            return [*kind, f"{node.name}[{node.count}]", ";"]
        case Label():
            table = [".branchtargets", ", ".join(node.targets), ";"] if node.targets else []
            return [f"{node.name}:", *table]
        case Location():
            return [".loc", str(node.file), str(node.line), "7"]
    return ["{", *(word for each in node.statements for word in words(each)), "}"]


def parse_all(text):
    module = parse_module(text)
    return {name: parse_body(each.body) for name, each in module.functions.items() if each.body}


@given(scopes, gaps)
def test_a_function_reads_back_as_it_was_written(scope, gap):
    head = [".visible", ".entry", "k", "(", ".param", ".u64", "k_param_0", ")"]
    assert parse_all(".version 8.0\n" + gap.join([*head, *words(scope)])) == {"k": scope}


small = st.integers(0, 99).map(str)
formulas = st.recursive(
    small,
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*&|^"), inner)
        | st.builds("{}({})".format, st.sampled_from(["", "-", "~"]), inner)
    ),
    max_leaves=8,
)


@given(formulas)
def test_a_constant_expression_has_its_value(formula):
    (instruction,) = parse_body(f"mov.b64 %r1, {formula};").statements
    assert instruction.operands[1] == eval(formula)


@pytest.fixture(scope="module")
def real_ptx(tmp_path_factory):
    source = Path(__file__).parent / "sources" / "accesses.cu"
    made = tmp_path_factory.mktemp("ptx") / "accesses.ptx"
    subprocess.run([find_nvcc().path, "-G", "-ptx", "-arch=sm_90", "-o", made, source], check=True)
    text = made.read_text()
    assert any("faulty" in name for name in parse_all(text))
    return text.partition(".section")[0]


@pytest.mark.nvcc
@settings(max_examples=150)
@given(st.floats(0, 1), st.integers(0, 40), st.text('{}[]();,.:+-@!|<>=/*"0fx9 \n%é', max_size=4))
def test_damaged_text_is_read_or_refused(real_ptx, share, cut, inserted):
    place = int(share * len(real_ptx))
    # Any other exception fails the test.
    with contextlib.suppress(PtxError):
        parse_all(real_ptx[:place] + inserted + real_ptx[place + cut :])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (".entry k() { ret;", "never closed"),
        (".entry k() { mov.b32 %r1, 1 / 0; }", "divided by zero"),
        (".entry k() {" + "{" * 999 + "}" * 1000, "nested deeper"),
        (".global .f99 x;", "no type"),
        (".global .b8 x[-1];", "negative"),
    ],
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(PtxError, match=cause):
        parse_all(text)
