"""Writes expressions in SMT-LIB. A theory says how one family of types is represented."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import cast

from ...ir.build import const
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.operators import OPERATORS, TAGS
from ...ir.traversal import fold, walk
from ...ir.types import Type

_LOGIC = {
    "and": "(and {0} {1})",
    "or": "(or {0} {1})",
    "not": "(not {0})",
    "eq": "(= {0} {1})",
    "ne": "(xor {0} {1})",
    "bitwise_and": "(and {0} {1})",
    "bitwise_or": "(or {0} {1})",
    "bitwise_xor": "(xor {0} {1})",
    "bitwise_not": "(not {0})",
}


def all_of(conditions: Iterable[str]) -> str:
    return f"(and true {' '.join(conditions)})"


def any_of(conditions: Iterable[str]) -> str:
    return f"(or false {' '.join(conditions)})"


class Script:
    """Declarations and definitions. Every term gets a short name, so a shared one is written once."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: dict[str, str] = {}
        self.details: list[str] = []  # true, but so hard that they are asserted only when the rest is not enough
        self.is_exact = True  # False once an operator is left uninterpreted, so that a model may be spurious

    def declare(self, sort: str, parameters: Sequence[str] = ()) -> str:
        name = f"v{len(self.lines)}"
        self.lines.append(f"(declare-fun {name} ({' '.join(parameters)}) {sort})")
        return name

    def unknown(self, sort: str) -> str:
        """Stands for a result of which only some facts are given."""
        self.is_exact = False
        return self.declare(sort)

    def define(self, sort: str, term: str) -> str:
        if not term.startswith("("):
            return term
        if term not in self.names:
            self.names[term] = name = f"t{len(self.lines)}"
            self.lines.append(f"(define-fun {name} () {sort} {term})")
        return self.names[term]

    def assume(self, fact: str) -> None:
        self.lines.append(f"(assert {fact})")

    def uninterpreted(self, key: str, sorts: Sequence[str], result: str, args: Sequence[str]) -> str:
        self.is_exact = False
        if key not in self.names:
            self.names[key] = self.declare(result, sorts)
        return f"({self.names[key]} {' '.join(args)})"

    def asking(self, *conditions: str) -> str:
        return "\n".join([*self.lines, f"(assert {all_of(conditions)})"])


class Theory(ABC):
    is_lazy = False  # whether an operand that select, && or || has no need of may fail unnoticed

    def __init__(self, script: Script) -> None:
        self.script = script
        self.values: dict[str, int | float] = {}  # of the terms that are constants

    @abstractmethod
    def sort(self, type_: Type) -> str: ...

    @abstractmethod
    def constant(self, type_: Type, value: int | float) -> str: ...

    @abstractmethod
    def apply(self, name: str, type_: Type, args: Sequence[str]) -> str | None:
        """The operator on operands of this type, or None if the theory cannot say."""

    @abstractmethod
    def convert(self, node: Op, operand: str, integers: Theory) -> str | None:
        """A cast or a reinterpretation. One between a float and an integer is the floats' job."""

    def in_range(self, type_: Type, term: str) -> str:
        """What holds of any value of the type."""
        return "true"

    def fails(self, name: str, type_: Type, args: Sequence[str], result: str) -> str | None:
        """When the operator overflows, or has no value, if it ever does."""
        return None


class Encoding:
    """Scalar expressions, with `hidden` operators left uninterpreted."""

    def __init__(self, integers: type[Theory], floats: type[Theory], hidden: Collection[str] = ()) -> None:
        self.script = Script()
        self.integers, self.floats, self.hidden = integers(self.script), floats(self.script), hidden
        self.terms: dict[Node, str] = {}
        self.failures: dict[Node, str] = {}

    def theory(self, type_: Type) -> Theory:
        return self.floats if type_.is_float else self.integers

    def sort(self, type_: Type) -> str:
        return "Bool" if type_.is_bool else self.theory(type_).sort(type_)

    def term(self, expr: Expr) -> str:
        return fold(expr, lambda node, args: self._define(cast(Expr, node), args), self.terms)

    def fails(self, *exprs: Expr) -> str:
        """That some part of the expressions overflows, or has no value."""
        for expr in exprs:
            self.term(expr)
        if self.floats.is_lazy:
            return any_of(fold(expr, self._fails_lazily) for expr in exprs)
        return any_of(self.failures[node] for node in walk(*exprs) if node in self.failures)

    def _fails_lazily(self, node: Node, below: list[str]) -> str:
        failure = any_of([*below, self.failures.get(node, "false")])
        if isinstance(node, Op) and node.op == "select":
            failure = f"(or {below[0]} (ite {self.terms[node.args[0]]} {below[1]} {below[2]}))"
        elif isinstance(node, Op) and node.op in ("and", "or"):
            neutral = "true" if node.op == "and" else "false"
            silent = (
                f"(or {fails} (= {self.terms[arg]} {neutral}))" for arg, fails in zip(node.args, below, strict=True)
            )
            failure = all_of([failure, *silent])
        return self.script.define("Bool", failure)

    def _define(self, node: Expr, args: list[str]) -> str:
        type_, sort = node.type, self.sort(node.type)
        if isinstance(node, Const):
            if type_.is_bool:
                return "true" if node.value else "false"
            name = self.script.define(sort, self.theory(type_).constant(type_, node.value))
            self.theory(type_).values[name] = node.value
            return name
        if isinstance(node, Variable):
            return self._ranged(type_, self.script.declare(sort))
        assert isinstance(node, Op)
        operand = node.args[-1].type
        if operand in OPERATORS[node.op].commutes_on:
            args = sorted(args)  # a solver finds it hard to see that a float adder or a multiplier commutes
        term = self._apply(node, args)
        if term is None:
            key, sorts = f"{node.op} {operand} {type_}", [self.sort(operand)] * len(args)
            term = self._ranged(type_, self.script.uninterpreted(key, sorts, sort, args))
            if operand in OPERATORS[node.op].commutes_on:
                self.script.assume(f"(= {term} {self.script.uninterpreted(key, sorts, sort, args[::-1])})")
        name = self.script.define(sort, term)
        if failure := self.theory(operand).fails(node.op, operand, args, name):
            self.failures[node] = failure
        return name

    def _ranged(self, type_: Type, term: str) -> str:
        if not type_.is_bool:
            self.script.assume(self.theory(type_).in_range(type_, term))
        return term

    def _apply(self, node: Op, args: list[str]) -> str | None:
        name, operand = node.op, node.args[-1].type
        if name in (*TAGS, "strict_float"):
            return args[0]
        if name == "select":
            return f"(ite {' '.join(args)})"
        if name == "cast" and operand.is_bool:
            return f"(ite {args[0]} {self.term(const(node.type, 1))} {self.term(const(node.type, 0))})"
        if name == "cast" and node.type.is_bool:
            return self.theory(operand).apply("ne", operand, [args[0], self.term(const(operand, 0))])
        if name in ("cast", "reinterpret"):
            return self.theory(operand if operand.is_float else node.type).convert(node, args[0], self.integers)
        if operand.is_bool:
            return _LOGIC[name].format(*args)
        return None if name in self.hidden else self.theory(operand).apply(name, operand, args)
