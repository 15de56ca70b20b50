"""A rule, at one type, to egglog.

A guard on constants is computed in the query. Any other guard takes two egglog rules: one
puts the question to the analyses, and the other fires once they have answered it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import TypeGuard

from ...ir.nodes import TRUE, Call, Const, Expr, Node, Op, Variable
from ...ir.traversal import walk
from ...rules.language.model import Instance, is_constant_wildcard, is_fold
from ..egglog.sexpressions import parts, read, write
from .primitives import COMPARISONS, has_primitive, is_representable, primitive_facts
from .schema import OWN_TABLE, application, listed, pattern_of

_MIRRORED = {"gt": "lt", "ge": "le"}


def compile_instance(instance: Instance, number: int, *, skips_linear: bool) -> Iterator[str]:
    """With `skips_linear`, an int32 or int64 product or quotient of wildcards doesn't match one by a constant."""
    if instance.lhs is instance.rhs or isinstance(instance.lhs, Variable):
        return  # at this type, its casts vanished
    compiler = _Compiler()
    compiler.match(instance)
    constants = list(compiler.values.values())
    if skips_linear:
        compiler.early += [f"(leaf {compiler.pattern(node)})" for node in walk(instance.lhs) if _is_non_linear(node)]
    for condition in _conjuncts(instance.guard):
        compiler.require(condition)
    result = compiler.term(instance.rhs, folds=True)
    early, late = " ".join(compiler.early), " ".join(compiler.late)
    if compiler.questions:
        # A row finds each question again after pruning has hidden its node in the class of its answer.
        keys = {"w": "i64", **dict.fromkeys(compiler.wildcards.values(), "Node"), **dict.fromkeys(constants, "i64")}
        row = f"(asked-{number} {' '.join(keys)}"
        yield f"(relation asked-{number} ({' '.join([*keys.values(), *['Node'] * len(compiler.questions)])}))"
        compiler.demands.append(f"{row} {' '.join(compiler.questions)})")
        late += f" {row} {' '.join(compiler.questions.values())})"
    if compiler.demands:
        yield f'(rule ({early}) ({" ".join(compiler.demands)}) :ruleset ask-{number} :name "?{number}")'
    yield f'(rule ({early} {late}) ((union root {result})) :ruleset rewrite-{number} :name "#{number}")'


def compile_counter(instance: Instance, number: int, *, skips_linear: bool) -> Iterator[str]:
    """A rule that does nothing. Its matches are those that the instance will have, before any question is answered."""
    commands = compile_instance(instance, number, skips_linear=skips_linear)
    for rule in islice((command for command in commands if command.startswith("(rule")), 1):
        query = read(rule)[0][1]
        # egglog doesn't enumerate the values of a variable that nothing uses.
        variables = {part for part in parts(query) if isinstance(part, str) and re.fullmatch("root|v[0-9]+", part)}
        uses = [["value-eq", variable, variable] for variable in sorted(variables)]
        yield write(["rule", query + uses, [], ":ruleset", f"count-{number}", ":name", f'"@{number}"'])


def _conjuncts(guard: Expr) -> list[Expr]:
    if isinstance(guard, Op) and guard.op == "and":
        return [*_conjuncts(guard.args[0]), *_conjuncts(guard.args[1])]
    return [] if guard is TRUE else [guard]


def _is_constant(expr: Expr) -> bool:
    return all(is_constant_wildcard(node) for node in walk(expr) if isinstance(node, Variable))


def _is_non_linear(node: Node) -> TypeGuard[Op]:
    if not isinstance(node, Op) or node.op not in ("mul", "div", "mod") or not node.type.is_index:
        return False
    return not any(map(_is_constant, node.args if node.op == "mul" else node.args[1:]))


def _is_primitive(expr: Expr) -> bool:
    return _is_constant(expr) and all(has_primitive(node) for node in walk(expr) if isinstance(node, Op))


def _depends_on_range(instance: Instance) -> bool:
    """Whether the rule's proof may rest on its wildcards being in range, which a built int32 term may not be."""
    return any(
        (isinstance(node, Op) and (node.op == "cast" or node.op not in OWN_TABLE) and node.op not in _MIRRORED)
        or (isinstance(node, Const) and node.type.is_index and abs(node.value) >= 1 << 30)
        for node in walk(instance.lhs, instance.rhs, instance.guard)
    )


class _Compiler:
    def __init__(self) -> None:
        self.early: list[str] = []  # facts that need no answer from the analyses
        self.late: list[str] = []
        self.demands: list[str] = []
        self.questions: dict[str, str] = {}  # terms to evaluate, and the variables that hold them
        self.wildcards: dict[Expr, str] = {}
        self.values: dict[Expr, str] = {}

    def match(self, instance: Instance) -> None:
        nodes = [node for node in walk(instance.lhs) if isinstance(node, Expr)]
        for node in nodes:
            if isinstance(node, Variable):
                names = self.values if is_constant_wildcard(node) else self.wildcards
                names[node] = f"v{len(self.values) + len(self.wildcards)}"
        self.early.append(f"(= root {self.pattern(instance.lhs)})")
        # An operator's own type fixes its operands' types, unless it is a comparison or a conversion.
        fixed = {
            operand
            for node in nodes
            if isinstance(node, Op) and node.op in OWN_TABLE and node.op not in ("cast", *COMPARISONS)
            for operand in node.args
        }
        needs_range = _depends_on_range(instance)
        for wildcard, name in self.wildcards.items():
            if wildcard not in fixed:
                self.early.append(f'(typed {name} w "{wildcard.type.short_name}")')
            if needs_range and wildcard.type.is_index:
                self.early.append(f"(fits {name})")
        if instance.is_real:
            self.early.append("(inexact w)")

    def pattern(self, expr: Expr) -> str:
        return self.term(expr, computes=False)

    def term(self, expr: Expr, *, computes: bool = True, folds: bool = False) -> str:
        """With `folds`, a fold must have become a constant for the rule to fire."""
        if expr in self.wildcards:
            return self.wildcards[expr]
        is_leaf = isinstance(expr, Const | Variable)
        if is_leaf or (folds and is_fold(expr)) or (computes and not folds and _is_primitive(expr)):
            return f'(Const w "{expr.type.short_name}" {self.value(expr)})'
        assert isinstance(expr, Op | Call)
        operands = [self.term(operand, computes=computes, folds=folds) for operand in expr.args]
        if is_fold(expr):
            return operands[0]
        if isinstance(expr, Call):
            return f'(Named w "{expr.type.short_name}" "{expr.name}" {listed(operands)})'
        if expr.op in _MIRRORED:
            return application(_MIRRORED[expr.op], "w", expr.type, operands[::-1])
        return application(expr.op, "w", expr.type, operands)

    def value(self, expr: Expr) -> str:
        """An i64 that holds a constant expression."""
        if isinstance(expr, Const):
            return str(pattern_of(expr))
        if isinstance(expr, Call):
            return self.value(expr.args[0])
        if expr not in self.values:
            assert isinstance(expr, Op)
            if has_primitive(expr):
                operands = [self.value(operand) for operand in expr.args]
                name = f"k{len(self.values)}"
                self.facts_for(expr).extend(primitive_facts(expr, name, operands))
            else:
                term = self.ask(expr)
                name = f"k{len(self.values)}"
                self.late.append(f'(= {term} (Const w "{expr.type.short_name}" {name}))')
            self.values[expr] = name
        return self.values[expr]

    def facts_for(self, expr: Expr) -> list[str]:
        return self.early if _is_primitive(expr) else self.late

    def ask(self, expr: Expr) -> str:
        return self.questions.setdefault(self.term(expr), f"question{len(self.questions)}")

    def require(self, condition: Expr) -> None:
        operator, sides = (condition.op, condition.args) if isinstance(condition, Op) else ("", ())
        if _is_constant(condition):
            if operator in COMPARISONS and is_representable(sides[0].type):
                fact = f"({COMPARISONS[operator]} {self.value(sides[0])} {self.value(sides[1])})"
            else:
                fact = f"(= {self.value(condition)} 1)"
            self.facts_for(condition).append(fact)
        elif operator in ("lt", "le", "gt", "ge") and sides[0].type.is_integer:
            sides = sides[::-1] if operator in _MIRRORED else sides
            low, high = (self.wildcards.get(side) or self.ask(side) for side in sides)
            self.demands.append(f"(wants-gap {self.term(sides[1])} {self.term(sides[0])})")
            self.late.append(f"(>= (gap {high} {low}) {int(operator in ('lt', 'gt'))})")
        elif condition in self.wildcards:
            self.early.append(f'(= {self.term(condition)} (Const w "bool" 1))')
        else:
            self.late.append(f'(= {self.ask(condition)} (Const w "bool" 1))')
