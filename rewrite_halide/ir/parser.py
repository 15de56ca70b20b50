"""Reads the text form of expressions and statements."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import MappingProxyType
from typing import TypeVar

from . import build
from .errors import HalideError
from .nodes import (
    NO_OP,
    REDUCTIONS,
    TRUE,
    Allocate,
    AssertStmt,
    Atomic,
    Block,
    Evaluate,
    Expr,
    For,
    ForKind,
    Free,
    IfThenElse,
    LetStmt,
    MemoryType,
    Partition,
    Prefetch,
    ProducerConsumer,
    Provide,
    Realize,
    Stmt,
)
from .text.inference import Inference
from .text.terms import BINARY, CALL, LOAD, Term, is_bare_number, read_terms, require_depth
from .text.tokens import END, ParseError, Tokens
from .types import I32, Type

__all__ = ["ParseError", "parse_expr", "parse_stmt"]

_T = TypeVar("_T")
_Choice = TypeVar("_Choice", MemoryType, Partition)
_NO_TYPES: Mapping[str, Type] = MappingProxyType({})
_LOOPS = {kind.value: kind for kind in ForKind}


def parse_expr(text: str, types: Mapping[str, Type] = _NO_TYPES, *, file: str = "<expression>", line: int = 1) -> Expr:
    """`types` declares variables, buffers and Funcs. A ParseError places the text at `line` of `file`."""
    tokens = Tokens(text, file, line)
    terms = read_terms(tokens, reductions=REDUCTIONS.keys() - types.keys())
    if tokens.next != END:
        raise tokens.unexpected("an operator or the end")
    return Inference(tokens, types).expression(terms)


def parse_stmt(text: str, types: Mapping[str, Type] = _NO_TYPES, *, file: str = "<statement>") -> Stmt:
    """Statements go one to a line. `let` and `allocate` last until the closing brace."""
    return _StatementReader(Tokens(text, file), dict(types)).read()


@dataclass
class _Body:
    """The statements read so far inside a compound statement."""

    wrap: Callable[[Stmt], Stmt | None]  # gives None if it opened another body instead: an `else`
    braced: bool = True
    binds: tuple[str, Type | None] | None = None  # a name, and its type outside
    is_block: bool = False
    is_else_if: bool = False
    stmts: list[Stmt] = field(default_factory=list)


class _StatementReader:
    def __init__(self, tokens: Tokens, types: dict[str, Type]) -> None:
        self.tokens, self.types = tokens, types
        self.inference = Inference(tokens, types, any_func=True)
        self.bodies = [_Body(lambda body: body)]
        self.labelled: dict[str, Stmt] = {}

    def read(self) -> Stmt:
        tokens = self.tokens
        while True:
            body = self.bodies[-1]
            while tokens.accept("\n") or tokens.accept(";"):
                pass
            if tokens.next not in ("}", END) and not (body.is_else_if and body.stmts):
                stmt = self._statement()
            else:
                self.bodies.pop()
                if body.braced:
                    tokens.expect("}" if self.bodies else END)
                if body.binds:
                    self._declare(*body.binds)
                only = len(body.stmts) == 1 and not body.is_block
                inner = body.stmts[0] if only else Block(tuple(body.stmts))
                if not self.bodies:
                    return inner
                stmt = body.wrap(inner)
            if stmt is not None:
                self.bodies[-1].stmts.append(stmt)

    def _statement(self) -> Stmt | None:
        """A whole simple statement, or None after the head of a compound one."""
        tokens = self.tokens
        word = tokens.next
        if word in self.labelled:
            tokens.at += 1
            return self.labelled[word]
        if word[0] == "@" and tokens.words[tokens.at + 1 : tokens.at + 3] == ["=", "{"]:
            tokens.at += 2
            self._open(partial(self.labelled.setdefault, word))
        elif word == "{" or tokens.accept("block"):
            self._open(lambda body: body).is_block = word == "block"
        elif word in _LOOPS:
            self._loop()
        elif tokens.accept("let"):
            name = tokens.take_name()
            tokens.expect("=")
            value = self._expr()
            self._end_line()
            self._open(partial(LetStmt, name, value), name, value.type, braced=False)
        elif tokens.accept("if"):
            self._open(partial(self._after_then, self._parenthesised_condition()))
        elif tokens.accept("produce") or tokens.accept("consume"):
            self._open(partial(ProducerConsumer, tokens.take_name(), word == "produce"))
        elif tokens.accept("atomic"):
            tokens.expect("(")
            name = tokens.take_name()
            tokens.expect(")")
            self._open(partial(Atomic, name))
        elif tokens.accept("allocate"):
            self._allocate()
        elif tokens.accept("realize"):
            name, types, mins, extents = self._region()
            memory, condition = self._placement()
            self._open(lambda body: Realize(name, types, mins, extents, body, memory, condition), name, types[0])
        else:
            stmt = self._simple_statement()
            self._end_line()
            return stmt
        return None

    def _simple_statement(self) -> Stmt:
        tokens = self.tokens
        if tokens.accept("free"):
            return Free(tokens.take_name())
        if tokens.accept("prefetch"):
            return Prefetch(*self._region())
        if tokens.accept("assert"):
            tokens.expect("(")
            condition = self._condition()
            tokens.expect(",")
            message = self._expr()
            tokens.expect(")")
            return AssertStmt(condition, message)
        predicate = self._parenthesised_condition() if tokens.accept("predicate") else None
        tokens.skip_newlines()
        terms = read_terms(tokens, one_line=True)
        expr = self.inference.expression(terms)
        if predicate is None and (tokens.next != "=" or terms[-1].head not in (LOAD, CALL)):
            return Evaluate(expr)
        return self._assignment(terms[-1], predicate or TRUE)

    def _assignment(self, target: Term, predicate: Expr) -> Stmt:
        tokens = self.tokens
        args = tuple(self.inference.built[arg] for arg in target.args)
        if target.head != CALL and (target.head != LOAD or len(args) > 1):
            raise tokens.error("expected a store, such as f[i] = v or f(x, y) = v", target.at)
        tokens.expect("=")
        if target.head == CALL:
            values = self._list("{", self._expr, "}") if tokens.next == "{" else (self._expr(),)
            return Provide(target.value[0], values, args, predicate)
        terms = read_terms(tokens, one_line=True)
        if is_bare_number(terms[-1]):
            terms[-1].stated = self.types.get(target.value)
        value = self.inference.expression(terms)
        try:
            return build.store(target.value, value, args[0], predicate)
        except HalideError as error:
            raise tokens.error(str(error), target.at) from None

    def _loop(self) -> None:
        tokens = self.tokens
        kind = _LOOPS[tokens.take_name()]
        tokens.expect("(")
        name = tokens.take_name()
        tokens.expect(",")
        first = self._expr()
        tokens.expect(",")
        extent = self._expr()
        tokens.expect(")")
        partition = self._member(Partition) if tokens.accept("partition") else Partition.Auto
        self._open(lambda body: For(name, first, extent, body, kind, partition), name, I32)

    def _after_then(self, condition: Expr, then_case: Stmt) -> Stmt | None:
        self.tokens.skip_newlines()
        if not self.tokens.accept("else"):
            return IfThenElse(condition, then_case, NO_OP)
        chained = self.tokens.next == "if"
        self._open(partial(IfThenElse, condition, then_case), braced=not chained).is_else_if = chained
        return None

    def _allocate(self) -> None:
        tokens = self.tokens
        name = tokens.take_name()
        tokens.expect("[")
        type_, extents = tokens.take_type(), []
        while tokens.accept("*"):
            extents.append(self.inference.expression(read_terms(tokens, above=BINARY["*"][0])))
        tokens.expect("]")
        memory, condition = self._placement()
        new_expr = None
        if tokens.accept("custom_new"):
            tokens.expect("{")
            new_expr = self._expr()
            tokens.expect("}")
        self._end_line()
        wrap = partial(Allocate, name, type_, tuple(extents), memory=memory, condition=condition, new_expr=new_expr)
        self._open(wrap, name, type_, braced=False)

    def _region(self) -> tuple[str, tuple[Type, ...], tuple[Expr, ...], tuple[Expr, ...]]:
        tokens = self.tokens
        name = tokens.take_name()
        types = self._list("<", tokens.take_type, ">") if tokens.next == "<" else ()

        def interval() -> tuple[Expr, Expr]:
            tokens.expect("[")
            first = self._expr()
            tokens.expect(",")
            extent = self._expr()
            tokens.expect("]")
            return first, extent

        bounds = self._list("(", interval, ")")
        return name, types or (I32,), tuple(low for low, _ in bounds), tuple(extent for _, extent in bounds)

    def _placement(self) -> tuple[MemoryType, Expr]:
        memory = self._member(MemoryType) if self.tokens.accept("in") else MemoryType.Auto
        return memory, self._condition() if self.tokens.accept("if") else TRUE

    def _member(self, choices: type[_Choice]) -> _Choice:
        if self.tokens.next not in choices.__members__:
            raise self.tokens.unexpected(" or ".join(choices.__members__))
        return choices[self.tokens.take_name()]

    def _list(self, opener: str, read: Callable[[], _T], closer: str) -> tuple[_T, ...]:
        self.tokens.expect(opener)
        items = [] if self.tokens.next == closer else [read()]
        while self.tokens.accept(","):
            items.append(read())
        self.tokens.expect(closer)
        return tuple(items)

    def _expr(self) -> Expr:
        return self.inference.expression(read_terms(self.tokens, one_line=True))

    def _condition(self) -> Expr:
        terms = read_terms(self.tokens, one_line=True)
        self.inference.infer(terms)
        self.inference.require_bool(terms[-1])
        return self.inference.build(terms, self.inference.settle, self.inference.built)

    def _parenthesised_condition(self) -> Expr:
        self.tokens.expect("(")
        condition = self._condition()
        self.tokens.expect(")")
        return condition

    def _end_line(self) -> None:
        if self.tokens.next not in ("\n", ";", "}", END):
            raise self.tokens.unexpected("an operator or the end of the line")

    def _open(
        self, wrap: Callable[[Stmt], Stmt | None], name: str = "", type_: Type | None = None, *, braced: bool = True
    ) -> _Body:
        require_depth(self.tokens, len(self.bodies), self.tokens.at)
        if braced:
            self.tokens.expect("{")
        self.bodies.append(_Body(wrap, braced, (name, self.types.get(name)) if type_ else None))
        if type_:
            self._declare(name, type_)
        return self.bodies[-1]

    def _declare(self, name: str, type_: Type | None) -> None:
        if type_ is None:
            del self.types[name]
        else:
            self.types[name] = type_
