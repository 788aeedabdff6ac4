"""Reads PTX text. Any fault in it is a PtxError."""

import os
import re
from collections.abc import Iterator

from ulpscope.machine.ptx import (
    SIZES,
    Declaration,
    Identifier,
    Instruction,
    Label,
    Location,
    MemoryOperand,
    Module,
    Operand,
    OperandGroup,
    Procedure,
    PtxError,
    Scope,
    Statement,
)
from ulpscope.machine.tokens import SKIPPED, STRING, Tokens, is_name

_SPACES = (".reg", ".param", ".local", ".shared", ".const", ".global")
_LINKAGE = (".visible", ".extern", ".weak", ".common")
_SECTION = re.compile(r"^[ \t]*\.section[ \t]+(\.\w+)\s*\{([^{}]*)\}", re.MULTILINE)
_TARGET = re.compile(r"^\.target[ \t]+(\w+)", re.MULTILINE)
_LINE_DIRECTIVE = (
    rf"\.(?:version|target|address_size)\b[^\n]*|\.file[ \t]+(\d{{1,9}})[ \t]+({STRING})[^\n]*"
)
_LANDMARK = re.compile(rf"{SKIPPED}|{_LINE_DIRECTIVE}|{STRING}|[{{}};=]", re.ASCII)
_BRACE = re.compile(rf"{SKIPPED}|{STRING}|[{{}}]")
_CLOSERS = {"{": "}", "(": ")"}


def _unescaped(name: str) -> str:
    """A file's name, in which each byte beyond ASCII is an octal escape."""
    escape = rb"\\([0-3][0-7]{2})|\\(.)"
    data = re.sub(escape, lambda found: found[2] or bytes([int(found[1], 8)]), os.fsencode(name))
    return os.fsdecode(data)


def parse_module(text: str) -> Module:
    """Reads a module's declarations. The bodies of its functions are left for parse_body."""
    sections = dict(_SECTION.findall(text))
    text = _SECTION.sub("", text)
    functions: dict[str, Procedure] = {}
    variables: dict[str, Declaration] = {}
    files: dict[int, str] = {}
    start = place = 0
    while found := _LANDMARK.search(text, place):
        place = found.end()
        if found[0].startswith("."):
            if found[1]:
                files[int(found[1])] = _unescaped(found[2][1:-1])
            start = place
        elif found[0] == "=":
            # The braces of an initial value open no body.
            place = max(text.find(";", place), place)
        elif found[0] in ("{", ";"):
            head = Tokens(text[start : found.start()] + ";")
            body = None
            if found[0] == "{":
                place = _end_of_block(text, found.start())
                body = text[found.end() : place - 1]
            for each in _declared(head, body):
                if isinstance(each, Declaration):
                    variables[each.name] = each
                elif body is not None or each.name not in functions:
                    functions[each.name] = each
            start = place
    if rest := Tokens(text[start:]).peek():
        raise PtxError(f"the text ends too soon, after `{rest}`")
    target = _TARGET.search(text)
    return Module(functions, variables, files, sections, target[1] if target else "")


def _end_of_block(text: str, start: int) -> int:
    depth = 0
    for found in _BRACE.finditer(text, start):
        if found[0] == "{":
            depth += 1
        elif found[0] == "}":
            depth -= 1
        if depth == 0:
            return found.end()
    raise PtxError("a `{` is never closed")


def _declared(tokens: Tokens, body: str | None) -> Iterator[Procedure | Declaration]:
    is_extern = tokens.peek() == ".extern"
    while tokens.peek() in _LINKAGE:
        tokens.take()
    if tokens.peek() in (".entry", ".func"):
        is_kernel = tokens.take() == ".entry"
        _skip_attribute(tokens)
        results = _parameters(tokens)
        yield Procedure(tokens.name(), is_kernel, results, _parameters(tokens), body)
    elif tokens.peek() in _SPACES and body is None:
        yield from _variables(tokens, is_extern)
    elif tokens.peek() not in (".pragma", ".alias", ";"):
        raise PtxError(f"`{tokens.peek()}` begins no declaration")


def _skip_attribute(tokens: Tokens) -> bool:
    if not tokens.accept(".attribute"):
        return False
    tokens.expect("(")
    depth = 1
    while depth:
        depth += {"(": 1, ")": -1}.get(tokens.take(), 0)
    return True


def _parameters(tokens: Tokens) -> tuple[Declaration, ...]:
    listed: list[Declaration] = []
    if tokens.accept("("):
        while not tokens.accept(")"):
            if listed:
                tokens.expect(",")
            listed.append(next(_variables(tokens)))
    return tuple(listed)


def _variables(tokens: Tokens, is_extern: bool = False) -> Iterator[Declaration]:
    space = tokens.take()
    if space.partition("::")[0] not in _SPACES:
        raise PtxError(f"`{space}` is no state space")
    type_name = ""
    align = 0
    lanes = 1
    is_pointer = False
    while tokens.peek().startswith("."):
        if _skip_attribute(tokens):
            continue
        word = tokens.take()[1:]
        if word == "align":
            # After .ptr, it is that of what the parameter points at.
            given = tokens.whole()
            align = align if is_pointer else given
        elif word in SIZES:
            type_name = word
        elif word in ("v2", "v4"):
            lanes = int(word[1])
        is_pointer |= word == "ptr"
    if not type_name:
        raise PtxError(f"`{tokens.peek()}` has no type that is known")
    while True:
        name = tokens.name()
        count = lanes
        numbered = 0
        if tokens.accept("<"):
            numbered = tokens.whole()
            tokens.expect(">")
        while tokens.accept("["):
            count *= 0 if tokens.peek() == "]" else tokens.integer()
            tokens.expect("]")
        initial = tuple(_initial(tokens)) if tokens.accept("=") else ()
        if min(count, align, numbered) < 0:
            raise PtxError(f"a size of `{name}` is negative")
        count = count or len(initial)
        kind = space[1:].partition("::")[0]
        yield Declaration(name, kind, type_name, count, align, numbered, initial, is_extern)
        if not tokens.accept(","):
            return


def _initial(tokens: Tokens) -> Iterator[Operand]:
    """Yields initial values. One byte of an address is a group of a mask and that address."""
    with tokens:
        if tokens.accept("{"):
            while not tokens.accept("}"):
                yield from _initial(tokens)
                tokens.accept(",")
        elif is_name(tokens.peek()):
            name = tokens.take()
            if name == "generic" and tokens.accept("("):
                name = tokens.name()
                tokens.expect(")")
            yield MemoryOperand(name, tokens.integer() if tokens.peek() in ("+", "-") else 0)
        elif real := tokens.real():
            yield real
        else:
            value = tokens.integer()
            if tokens.accept("("):
                yield OperandGroup("(", (value, *_initial(tokens)))
                tokens.expect(")")
            else:
                yield value


def parse_body(text: str) -> Scope:
    tokens = Tokens(text + "\n}")
    scope = _scope(tokens)
    if tokens.peek():
        raise PtxError("a `}` closes nothing")
    return scope


def _scope(tokens: Tokens) -> Scope:
    """Reads statements up to the brace that closes them."""
    statements: list[Statement] = []
    with tokens:
        while not tokens.accept("}"):
            statements += _statements(tokens)
    return Scope(tuple(statements))


def _statements(tokens: Tokens) -> Iterator[Statement]:
    word = tokens.peek()
    if tokens.accept("{"):
        yield _scope(tokens)
    elif tokens.accept(".loc"):
        yield _location(tokens)
    elif word in _SPACES:
        yield from _variables(tokens)
        tokens.expect(";")
    elif word in (".pragma", ".callprototype", ".calltargets", ";"):
        while tokens.take() != ";":
            pass
    elif tokens.peek(1) == ":":
        name = tokens.name()
        targets = []
        tokens.expect(":")
        if tokens.accept(".branchtargets"):
            while not tokens.accept(";"):
                targets.append(tokens.name())
                tokens.accept(",")
        yield Label(name, tuple(targets))
    else:
        yield _instruction(tokens)


def _location(tokens: Tokens) -> Location:
    file = tokens.whole()
    line = tokens.whole()
    tokens.whole()  # the column
    while tokens.accept(","):
        if tokens.take() == "function_name":
            tokens.take()
            if tokens.accept("+"):
                tokens.whole()
        else:
            for _ in range(3):
                tokens.whole()
    return Location(file, line)


def _instruction(tokens: Tokens) -> Instruction:
    guard = None
    if tokens.accept("@"):
        negated = tokens.accept("!")
        guard = Identifier(tokens.name(), negated)
    opcode, *modifiers = tokens.name().split(".")
    while tokens.peek().startswith("."):
        modifiers.append(tokens.take()[1:])
    operands: list[Operand] = []
    while not tokens.accept(";"):
        if operands:
            tokens.expect(",")
        first = _operand(tokens, has_lists=opcode == "call")
        operands.append(
            OperandGroup("|", (first, _operand(tokens))) if tokens.accept("|") else first
        )
    return Instruction(opcode, tuple(modifiers), tuple(operands), guard)


def _operand(tokens: Tokens, has_lists: bool = False) -> Operand:
    word = tokens.peek()
    if is_name(word) or word == "!":
        negated = tokens.accept("!")
        name = tokens.name()
        if tokens.peek() in ("+", "-"):
            return OperandGroup("+", (Identifier(name), tokens.integer()))
        return Identifier(name, negated)
    with tokens:
        if word == "{" or (word == "(" and has_lists):
            tokens.take()
            items: list[Operand] = []
            while not tokens.accept(_CLOSERS[word]):
                if items:
                    tokens.expect(",")
                items.append(_operand(tokens))
            return OperandGroup(word, tuple(items))
        if tokens.accept("["):
            base = tokens.name() if is_name(tokens.peek()) else None
            offset = 0 if tokens.peek() in ("]", ",") else tokens.integer()
            more = []
            while tokens.accept(","):
                more.append(_operand(tokens))
            tokens.expect("]")
            return MemoryOperand(base, offset, tuple(more))
    return tokens.real() or tokens.integer()
