"""The sides and the guard of a rule as egglog facts and terms."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.nodes import TRUE, Call, Const, Expr, Load, Node, Op, Shuffle, Variable
from ...ir.traversal import children, walk
from ...rules.language import ONE_LANE, Instance, is_constant_wildcard, is_fold, vector_form
from ...rules.language.analyses import is_analysis_call
from .primitives import COMPARISONS, has_primitive, is_representable, primitive_facts
from .schema import OWN_TABLE, application, listed, pattern_of

_MIRRORED = {"gt": "lt", "ge": "le"}


def conjuncts(guard: Expr) -> list[Expr]:
    if isinstance(guard, Op) and guard.op == "and":
        return [*conjuncts(guard.args[0]), *conjuncts(guard.args[1])]
    return [] if guard is TRUE else [guard]


def is_constant(expr: Expr) -> bool:
    """Whether it is a scalar that the constant wildcards decide."""
    return all(
        is_constant_wildcard(node) if isinstance(node, Variable) else not isinstance(node, Load | Shuffle)
        for node in walk(expr)
    ) and not any(vector_form(node) or is_analysis_call(node) for node in walk(expr))


def _is_primitive(expr: Expr) -> bool:
    return is_constant(expr) and all(has_primitive(node) for node in walk(expr) if isinstance(node, Op))


def depends_on_range(instance: Instance) -> bool:
    """Whether the rule's proof may rest on its wildcards being in range, which a built int32 term may not be."""
    return any(
        (isinstance(node, Op) and (node.op == "cast" or node.op not in OWN_TABLE) and node.op not in _MIRRORED)
        or (isinstance(node, Const) and node.type.is_index and abs(node.value) >= 1 << 30)
        for node in walk(instance.lhs, instance.rhs, instance.guard)
    )


def _apart_from_offsets(node: Node) -> Sequence[Node]:
    """A wildcard that only moves addresses needs no range: the rule holds for any contents, and so for moved ones."""
    if not isinstance(node, Load):
        return children(node)
    pending, others = [node.index], list[Expr]()
    for part in pending:
        if isinstance(part, Op) and part.op in ("add", "sub"):
            pending += part.args
        elif isinstance(part, Call) and vector_form(part) in ("ramp", "broadcast"):
            pending.append(part.args[0])
            others += part.args[1:]
        elif not isinstance(part, Variable):
            others.append(part)
    return others


class Compiler:
    """For a rule that works lane by lane, all of whose terms are in the context `w`."""

    def __init__(self) -> None:
        self.early: list[str] = []  # facts that need no answer from the analyses
        self.late: list[str] = []
        self.demands: list[str] = []
        self.questions: dict[str, str] = {}  # terms to evaluate, and the variables that hold them
        self.wildcards: dict[Expr, str] = {}
        self.values: dict[Expr, str] = {}
        self.helpers: dict[str, None] = {}  # the queries and actions of rules that make what the pattern looks for

    def lanes_of(self, expr: Expr) -> Expr:
        return ONE_LANE

    def context(self, lanes: Expr) -> str:
        return "w"

    def match(self, instance: Instance) -> None:
        self.match_term(instance.lhs)
        if depends_on_range(instance):
            used = set(walk(instance.lhs, instance.rhs, instance.guard, below=_apart_from_offsets))
            self.early += [
                f"(fits {name})" for each, name in self.wildcards.items() if each.type.is_index and each in used
            ]
        if instance.is_real:
            self.early.append("(inexact w)")

    def match_term(self, lhs: Expr) -> None:
        """Bind `root` and the wildcards."""
        nodes = [node for node in walk(lhs) if isinstance(node, Expr)]
        for node in nodes:
            if isinstance(node, Variable):
                self.name(node)
        # An operator's own type fixes its operands' types, unless it is a comparison or a conversion.
        fixed = {
            operand
            for node in nodes
            if isinstance(node, Op) and node.op in OWN_TABLE and node.op not in ("cast", *COMPARISONS)
            for operand in node.args
        }
        typed = [
            f'(typed {name} {self.context(self.lanes_of(wildcard))} "{wildcard.type.short_name}")'
            for wildcard, name in self.wildcards.items()
            if wildcard not in fixed or self.lanes_of(wildcard) is not ONE_LANE
        ]
        root = self.pattern(lhs)
        self.early += [f"(= root {root})", *typed]

    def name(self, wildcard: Expr) -> None:
        names = self.values if is_constant_wildcard(wildcard) else self.wildcards
        names.setdefault(wildcard, f"v{len(self.values) + len(self.wildcards)}")

    def pattern(self, expr: Expr) -> str:
        return self.term(expr, self.lanes_of(expr), computes=False)

    def term(self, expr: Expr, lanes: Expr, *, computes: bool = True, folds: bool = False) -> str:
        """With `folds`, a fold must have become a constant for the rule to fire."""
        if expr in self.wildcards:
            return self.wildcards[expr]
        is_leaf = isinstance(expr, Const | Variable)
        if is_leaf or (folds and is_fold(expr)) or (computes and not folds and _is_primitive(expr)):
            return f'(Const {self.context(lanes)} "{expr.type.short_name}" {self.value(expr)})'
        if is_analysis_call(expr):
            return f'(Const {self.context(lanes)} "{expr.type.short_name}" {self.looked_up(expr)})'
        assert isinstance(expr, Op | Call)
        operands = [self.term(operand, lanes, computes=computes, folds=folds) for operand in expr.args]
        if is_fold(expr):
            return operands[0]
        if isinstance(expr, Call):
            return f'(Named {self.context(lanes)} "{expr.type.short_name}" "{expr.name}" {listed(operands)})'
        if expr.op in _MIRRORED:
            return application(_MIRRORED[expr.op], self.context(lanes), expr.type, operands[::-1])
        return application(expr.op, self.context(lanes), expr.type, operands)

    def looked_up(self, call: Call) -> str:
        """What a table of a user's analysis holds for some matched terms. With no such row, nothing matches."""
        row, name = f"({call.name} {' '.join(map(self.pattern, call.args))})", f"found{len(self.early)}"
        self.early += [row] if call.type.is_bool else [f"(= {name} {row})", f"(< (abs {name}) {1 << 31})"]
        return "1" if call.type.is_bool else name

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
                term = self.ask(expr, ONE_LANE)
                name = f"k{len(self.values)}"
                self.late.append(f'(= {term} (Const w "{expr.type.short_name}" {name}))')
            self.values[expr] = name
        return self.values[expr]

    def facts_for(self, expr: Expr) -> list[str]:
        return self.early if _is_primitive(expr) else self.late

    def ask(self, expr: Expr, lanes: Expr) -> str:
        return self.questions.setdefault(self.term(expr, lanes), f"question{len(self.questions)}")

    def require(self, condition: Expr) -> None:
        operator, sides = (condition.op, condition.args) if isinstance(condition, Op) else ("", ())
        lanes = self.lanes_of(condition)
        truth = f'(Const {self.context(lanes)} "bool" 1)'
        if is_constant(condition):
            if operator in COMPARISONS and is_representable(sides[0].type):
                fact = f"({COMPARISONS[operator]} {self.value(sides[0])} {self.value(sides[1])})"
            else:
                fact = f"(= {self.value(condition)} 1)"
            self.facts_for(condition).append(fact)
        elif operator in ("lt", "le", "gt", "ge") and sides[0].type.is_integer:
            sides = sides[::-1] if operator in _MIRRORED else sides
            terms = [self.term(side, lanes) for side in sides]
            low, high = (
                term if term in self.wildcards.values() else self.ask(side, lanes)
                for term, side in zip(terms, sides, strict=True)
            )
            self.demands.append(f"(wants-gap {terms[1]} {terms[0]})")
            self.late.append(f"(>= (gap {high} {low}) {int(operator in ('lt', 'gt'))})")
        elif condition in self.wildcards:
            self.early.append(f"(= {self.wildcards[condition]} {truth})")
        else:
            self.late.append(f"(= {self.ask(condition, lanes)} {truth})")
