"""The expression grammar: from words to terms, which have a shape but no types yet."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..build import const, constant_of
from ..limits import MAX_DEPTH, MAX_NESTED_REDUCTIONS
from ..nodes import REDUCTIONS, CallKind
from ..operators import OPERATORS
from ..types import BOOL, F32, F64, I32, Type
from .tokens import END, LANES, Tokens, is_name, type_named

# A term's head is an operator's name or one of these, which no operator can be called.
NUMBER, STRING, VARIABLE, LOAD, CALL, LET, SAME, SELECTED = (
    f"<{head}>" for head in ("number", "string", "variable", "load", "call", "let", "same", "selected")
)
# A reduction's value is its operator and its variable's name, and each use of that variable is `BOUND`.
REDUCE, BOUND = "<reduce>", "<bound>"

# As in Python and Rust, these bind tighter than comparisons, so that `x & 1 == 0` means what it seems to.
BITWISE = {
    "|": (42, "bitwise_or"),
    "^": (44, "bitwise_xor"),
    "&": (46, "bitwise_and"),
    "<<": (48, "shift_left"),
    ">>": (48, "shift_right"),
}
BINARY = BITWISE | {
    op.symbol: (10 * op.precedence, op.name) for op in OPERATORS.values() if op.symbol and op.arity == 2
}
UNARY_PRECEDENCE = 10 * OPERATORS["not"].precedence
_UNARY = {"!": "not", "~": "bitwise_not", "-": "negate"}
_BRACKET, _LET_BODY, _PREDICATE = 0, 1, 2  # precedences below every operator's

BARE_INTRINSICS = ("stringify", "gpu_thread_barrier")
NAMED_CONSTANTS: dict[str, tuple[int | float, Type]] = {
    "true": (1, BOOL),
    "false": (0, BOOL),
    "inf": (math.inf, F64),
    "nan": (math.nan, F64),
    "inff": (math.inf, F32),
    "nanf": (math.nan, F32),
}
_FLOAT = re.compile(r"(?![0-9]+$)([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?f?")
_INTEGER = re.compile(r"[0-9]{1,40}|0[xX][0-9a-fA-F]{1,16}")
_BROADCAST = re.compile(f"x{LANES}")
_FUNCTIONS = {name: name for name, op in OPERATORS.items() if not op.symbol and name not in ("cast", "broadcast")}
_FUNCTIONS |= {
    f"{name}_{type_.short_name}": name
    for name in _FUNCTIONS
    for type_ in (F32, F64)
    if I32 not in OPERATORS[name].domain
}
_FUNCTIONS |= {name: name for name in ("clamp", "fold", "shuffle")}


@dataclass(slots=True, eq=False)
class Term:
    head: str
    args: tuple[Term, ...]
    at: int  # the word that an error points at
    value: Any = None  # a name, a number, a count of lanes, and so on
    stated: Type | None = None  # the type, where the text gives it
    usual: Type = I32  # a number's type when nothing beside it has one
    depth: int = 1


_GROUP = Term("(", (), 0)
_ENDS_A_NAME = {*BINARY, ")", "]", ",", END}


@lru_cache(maxsize=4096)
def _plain_leaf(word: str) -> tuple[str, int | str] | None:
    """The head and value of a short decimal or an ASCII name, which most operands are."""
    if re.fullmatch("[0-9]{1,9}", word):
        return NUMBER, int(word)
    is_plain = word.isascii() and word.isidentifier() and word not in NAMED_CONSTANTS
    return (VARIABLE, word) if is_plain and word not in ("let", "reinterpret") and len(word) < 64 else None


def builtin_call(word: str) -> tuple[str, Any] | None:
    """The head and value of `word(...)`, unless that calls a Func."""
    if word in _FUNCTIONS:
        return _FUNCTIONS[word], None
    if target := type_named(word):
        return "cast", target
    if _BROADCAST.fullmatch(word):
        return "broadcast", int(word[1:])
    return (CALL, (word, CallKind.INTRINSIC, 0)) if word in BARE_INTRINSICS else None


def read_terms(
    tokens: Tokens, *, above: int = 0, one_line: bool = False, reductions: Collection[str] = ()
) -> list[Term]:
    """Read one expression whose outermost operators bind tighter than `above`. Operands come before their users.

    `reductions` are the keys of `REDUCTIONS` that name nothing else here. After a stated type, each calls a Func.
    """
    return _Reader(tokens, one_line, reductions).read(above)


class _Reader:
    """Operator precedence parsing with explicit stacks, so that depth costs no recursion."""

    def __init__(self, tokens: Tokens, one_line: bool, reductions: Collection[str]) -> None:
        self.tokens, self.one_line, self.reductions = tokens, one_line, reductions
        self.terms: list[Term] = []
        self.operands: list[Term] = []
        # Terms that wait for operands: precedence, the term, and where in `operands` its own begin.
        self.waiting: list[tuple[int, Term, int]] = []
        self.closers: list[str] = []
        self.open_reductions = 0
        self.bound: dict[str, list[Term | None]] = {}  # the value of a let, or None for a reduction's variable

    def read(self, above: int) -> list[Term]:
        tokens, words, closers = self.tokens, self.tokens.words, self.closers
        while True:
            while not self._read_operand():
                pass
            while True:
                word = words[tokens.at]
                precedence, head = BINARY.get(word, (0, ""))
                if word == "if" and self.operands[-1].head == LOAD:
                    precedence, head = _PREDICATE, "if"
                if precedence > (0 if closers else above):
                    self._reduce(precedence)
                    self.waiting.append((precedence, Term(head, (), tokens.at), len(self.operands) - 1))
                    tokens.at += 1
                    break
                if word == "\n" and (closers or not self.one_line):
                    tokens.at += 1
                    continue
                self._reduce(_LET_BODY)
                if not closers:
                    return self.terms
                if self._close():
                    break

    def _read_operand(self) -> bool:
        """Read an operand, or else something that opens one and return False."""
        tokens = self.tokens
        words, at = tokens.words, tokens.at
        stated = None
        while words[at] == "(":
            if words[at + 2] == ")" and (stated := type_named(words[at + 1])):
                at += 3
                break
            self._open(_GROUP, ")", at)
            at += 1
        tokens.at, word = at, words[at]
        if (leaf := _plain_leaf(word)) and words[at + 1] in _ENDS_A_NAME and word not in self.bound:
            tokens.at += 1
            return self._add(Term(leaf[0], (), at, leaf[1], stated))
        negative = word == "-" and _is_number(words[at + 1])
        if negative or _is_number(word):
            tokens.at += negative
            return self._add(self._read_number(at, -1 if negative else 1, stated))
        if is_name(word) and not (word == "let" and words[at + 2] == "="):
            return self._read_named(stated)
        if stated:
            return self._prefix(Term("cast", (), at - 3, stated))
        if word == "\n" and (self.waiting or not self.one_line):
            tokens.at += 1
            return False
        if word in _UNARY:
            tokens.at += 1
            return self._prefix(Term(_UNARY[word], (), at))
        if word == "let":
            tokens.at += 1
            name = tokens.take_name()
            tokens.expect("=")
            return self._open(Term(LET, (), at, name), "in")
        if word[:1] == '"' or (word[:1] == "@" and len(word) > 1):
            tokens.at += 1
            if word[0] == '"':
                return self._add(Term(STRING, (), at, tokens.unquote(at)))
            return self._prefix(Term(SAME, (), at, word)) if tokens.accept("=") else self._add(Term(SAME, (), at, word))
        raise tokens.unexpected("an expression")

    def _read_number(self, at: int, sign: int, stated: Type | None) -> Term:
        word = self.tokens.next
        value: int | float
        if _INTEGER.fullmatch(word):
            value, usual = int(word, 10 if word.isdigit() else 16), I32
        elif word in NAMED_CONSTANTS:
            value, usual = NAMED_CONSTANTS[word]
        elif _FLOAT.fullmatch(word) and math.isfinite(value := float(word.removesuffix("f"))):
            usual = F32 if word[-1] == "f" else F64
        else:
            raise self.tokens.error(f"cannot read {word[:40]} as a number")
        if usual is F32:
            value = constant_of(const(F32, value)) or 0.0
        self.tokens.at += 1
        return Term(NUMBER, (), at, sign * value, stated or (BOOL if usual is BOOL else None), usual)

    def _read_named(self, stated: Type | None) -> bool:
        tokens = self.tokens
        at, word, kind = tokens.at, tokens.next, None
        if word == "operator" and tokens.words[at + 1] == "::":
            tokens.at += 2
            term = Term(SELECTED, (), at, tokens.take_name(), stated)
            tokens.expect("(")
            return self._open(term, ")")
        if word in ("image", "intrinsic") and tokens.words[at + 1] == "::":
            kind = CallKind(word)
            tokens.at += 2
        name = tokens.take_name()
        if word in self.reductions and not stated and tokens.accept("("):
            tokens.skip_newlines()
            if not (is_name(tokens.next) and tokens.words[tokens.at + 1] == ",") or _is_number(tokens.next):
                raise tokens.error(_how_to_reduce(word))
            term = Term(REDUCE, (), at, (REDUCTIONS[word], tokens.take_name()))
            tokens.expect(",")
            self.open_reductions += 1
            require_depth(tokens, self.open_reductions, at, MAX_NESTED_REDUCTIONS)
            return self._open(term, ")")
        target = None
        if word == "reinterpret":
            tokens.expect("<")
            target = tokens.take_type()
            tokens.expect(">")
        if kind or target or tokens.next == "(":
            tokens.expect("(")
            head, value = builtin_call(word) or (CALL, (name, kind or CallKind.FUNC, 0))
            if stated and head != CALL:
                self._prefix(Term("cast", (), at, stated))
            self._open(Term(head, (), at, target or value, stated if head == CALL else None), ")")
            return tokens.next == ")" and not self._close()
        if tokens.accept("["):
            return self._open(Term(LOAD, (), at, name, stated), "]")
        binders = self.bound.get(name)
        if not binders:
            return self._add(Term(VARIABLE, (), at, name, stated))
        if value := binders[-1]:
            return self._add(Term(VARIABLE, (value,), at, name, stated))
        if stated not in (None, I32):
            raise tokens.error(f"{name} is the variable of a reduction, so it is int32; write {stated}({word})", at)
        return self._add(Term(BOUND, (), at, name, I32))

    def _open(self, term: Term, closer: str, at: int | None = None) -> bool:
        self.waiting.append((_BRACKET, term, len(self.operands)))
        self.closers.append(closer)
        require_depth(self.tokens, len(self.closers), term.at if at is None else at)
        return False

    def _prefix(self, term: Term) -> bool:
        self.waiting.append((UNARY_PRECEDENCE, term, len(self.operands)))
        return False

    def _add(self, term: Term) -> bool:
        self.terms.append(term)
        self.operands.append(term)
        return True

    def _close(self) -> bool:
        """Read what follows an operand inside brackets. True if another operand is due."""
        tokens, closer = self.tokens, self.closers[-1]
        _, term, first = self.waiting[-1]
        if term is _GROUP:
            tokens.expect(closer)
            del self.closers[-1], self.waiting[-1]
            return False
        if term.head == REDUCE:
            count = len(self.operands) - first
            if tokens.next == (")" if count < 3 else ","):
                raise tokens.error(_how_to_reduce(tokens.words[term.at]), term.at)
            if count == 2:
                self.bound.setdefault(term.value[1], []).append(None)
            elif count == 3:
                self.bound[term.value[1]].pop()
                self.open_reductions -= 1
        if closer == ")" and tokens.accept(","):
            return True
        if closer == "]" and tokens.accept("aligned"):  # a hint in Halide's output, with no meaning
            tokens.expect("(", tokens.words[tokens.at + 1], ",", tokens.words[tokens.at + 3], ")")
        tokens.expect(closer)
        self.closers.pop()
        self.waiting.pop()
        if term.head == LET:
            self.bound.setdefault(term.value, []).append(self.operands[-1])
            self.waiting.append((_LET_BODY, term, first))
            return True
        if term.head == CALL and tokens.accept("["):
            if not re.fullmatch("[0-9]{1,9}", tokens.next):
                raise tokens.unexpected("the number of a Tuple element")
            term.value = (*term.value[:2], int(tokens.next))
            tokens.expect(tokens.next, "]")
        self._finish(term, first)
        return False

    def _reduce(self, precedence: int) -> None:
        waiting = self.waiting
        while waiting and waiting[-1][0] >= precedence:
            _, term, first = waiting.pop()
            self._finish(term, first)

    def _finish(self, term: Term, first: int) -> None:
        term.args = args = tuple(self.operands[first:])
        del self.operands[first:]
        # A min or a max of many operands stands for a chain.
        deepest = 0
        for arg in args:
            deepest = arg.depth if arg.depth > deepest else deepest
        term.depth = deepest + (len(args) - 1 if term.head in ("min", "max") else 1)
        require_depth(self.tokens, term.depth, term.at)
        if term.head == LET:
            self.bound[term.value].pop()
        elif term.head == "if":
            if args[0].head != LOAD:
                raise self.tokens.error("only a load takes a predicate", term.at)
            term = Term(LOAD, (args[0].args[0], args[1]), args[0].at, args[0].value, args[0].stated, depth=term.depth)
        elif term.head == "negate":
            self.terms.append(zero := Term(NUMBER, (), term.at, 0))
            term.head, term.args = "sub", (zero, *args)
        elif term.head == "cast" and len(args) == 1 and is_bare_number(args[0]) and fits(args[0], term.value):
            args[0].stated = term.value
            term = self.terms.pop()
        self._add(term)


def require_depth(tokens: Tokens, depth: int, at: int, limit: int = MAX_DEPTH) -> None:
    if depth > limit:
        raise tokens.error(f"this is nested more than {limit:,} deep, which is the limit", at)


def _how_to_reduce(word: str) -> str:
    return f"{word} takes a variable, a min, an extent and a body, as in {word}(r, 0, n, x[r])"


def _is_number(word: str) -> bool:
    return "0" <= word[:1] <= "9" or word in NAMED_CONSTANTS or (word[:1] == "." and len(word) > 1)


def is_bare_number(term: Term) -> bool:
    return term.head == NUMBER and term.stated is None


def fits(number: Term, type_: Type) -> bool:
    """Whether a number, as written, is a value of the type."""
    if type_.is_float:
        return isinstance(number.value, float) or abs(number.value) < 1 << 127
    return isinstance(number.value, int) and type_.lowest <= number.value <= type_.highest
