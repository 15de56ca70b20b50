"""Rewrites the left side of a law with a line that is already proved.

The lines are those above it in its file, and the library's. One of the library has only those before it, so no proof
leans on itself.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile
from typing import cast

from ...ir import build, traversal
from ...ir.nodes import TRUE, Call, Expr, Load, Op, Reduce, Variable
from ...ir.operators import OPERATORS
from ...ir.traversal import children, free_variables, substitute, walk
from ...ir.types import I32
from ...rules.language import Instance, Rule
from ...rules.library import builtin_rules
from ..scalars.claims import Claim, may_overflow
from ..smt.numbers import PARTIAL
from ..smt.solver import Solver
from .laws import Law, may_be_infinite
from .proving.goals import general_goal
from .proving.prover import Effort, proves

# What each wildcard stands for: a term, and the variables in it that are a function's parameters.
_Match = dict[str, tuple[Expr, tuple[str, ...]]]
_Bound = dict[str, Variable]  # the term's variable, by that of the pattern's reduction


class Lemmas:
    def __init__(self, rule: Rule, earlier: Sequence[Rule], is_proved: Callable[[Rule, Sequence[Rule]], bool]) -> None:
        self._rule, self._earlier = rule, earlier
        self._is_proved = cache(lambda line: line not in earlier or is_proved(line, earlier[: earlier.index(line)]))

    def restatements(self, law: Law, solver: Solver) -> Iterator[Law]:
        """The law from other starts, each equal to its left side. The nearest lines come first."""
        own = os.path.abspath(self._rule.file), self._rule.line
        library = takewhile(lambda line: (os.path.abspath(line.file), line.line) != own, builtin_rules())
        parts = [node for node in cast(list[Expr], walk(law.lhs)) if isinstance(node, Op | Reduce)][::-1]
        if law.is_real:  # a line says nothing of an infinite left side, and only the whole is known to be finite
            parts = [part for part in parts if part is law.lhs or not may_be_infinite(part)]
        heads = {part.op for part in parts}
        for line in (*reversed(self._earlier), *library):
            if not (line.has_binder or line.roots & heads):
                continue
            for instance in (each for each in line.instances if _is_usable(each, law)):
                changes = {part: new for part in parts if (new := _rewritten(instance, part, solver))}
                if changes and self._is_proved(line):
                    yield replace(law, start=traversal.replace(law.lhs, changes))


def _is_usable(instance: Instance, law: Law) -> bool:
    """Whether it asks nothing but its guard and its left side's value, and reads floats as the law does."""
    if instance.shape or not any(node.type is instance.lhs.type for node in law.nodes):
        return False
    claim = Claim.of(instance)
    has_floats = any(node.type.is_float for node in claim.nodes)
    side_conditions = list(walk(*claim.folds, *claim.guard_constants))
    conditions = cast(list[Expr], list(walk(claim.guard, *claim.folds)))
    is_partial = any(may_be_infinite(node) or (isinstance(node, Op) and node.op in PARTIAL) for node in conditions)
    if any(isinstance(node, Load) for node in claim.nodes) or any(map(may_overflow, side_conditions)):
        return False
    return not has_floats or (instance.is_real == law.is_real and not (law.is_real and is_partial))


def _rewritten(instance: Instance, part: Expr, solver: Solver) -> Expr | None:
    lemma = Law.of(instance)
    for match in _matches(lemma.lhs, part, {}, {}):
        if lemma.is_real and any(may_be_infinite(term) for term, _ in match.values()):
            continue
        # The lemma may apply a function where the law's left side doesn't, and so where its body overflows.
        if any(parameters and _may_leave_its_type(term) for term, parameters in match.values()):
            goal = general_goal(lemma)
            if goal.ranges or not proves(goal, solver, Effort.BRIEF):
                continue
        new = _filled(lemma.rhs, match)
        return new if lemma.guard is TRUE else build.select(_filled(lemma.guard, match), new, part)
    return None


def _may_leave_its_type(term: Expr) -> bool:
    nodes = cast(list[Expr], walk(term, below=lambda node: () if isinstance(node, Call | Load) else children(node)))
    return any(node.type.is_index and not isinstance(node, Call | Load) for node in nodes)


def _matches(pattern: Expr, term: Expr, bound: _Bound, match: _Match) -> Iterator[_Match]:
    if pattern.type is not term.type:
        return
    if isinstance(pattern, Variable) and pattern.name in bound:
        yield from [match] * (bound[pattern.name] is term)
    elif isinstance(pattern, Variable | Call):
        yield from _bindings(pattern, term, bound, match)
    elif isinstance(pattern, Reduce) and isinstance(term, Reduce) and pattern.op == term.op:
        inside = {**bound, pattern.name: Variable(I32, term.name)}
        for outer in _all_match([(pattern.min, term.min), (pattern.extent, term.extent)], bound, match):
            yield from _matches(pattern.body, term.body, inside, outer)
    elif isinstance(pattern, Op) and isinstance(term, Op) and pattern.op == term.op:
        commutes = term.args[-1].type in OPERATORS[term.op].commutes_on
        for args in (term.args, term.args[::-1])[: 1 + commutes]:
            yield from _all_match(list(zip(pattern.args, args, strict=True)), bound, match)
    elif pattern is term and not children(term):
        yield match


def _all_match(pairs: list[tuple[Expr, Expr]], bound: _Bound, match: _Match) -> Iterator[_Match]:
    if not pairs:
        yield match
        return
    for longer in _matches(*pairs[0], bound, match):
        yield from _all_match(pairs[1:], bound, longer)


def _bindings(wildcard: Variable | Call, term: Expr, bound: _Bound, match: _Match) -> Iterator[_Match]:
    """A function matches only where its arguments are distinct variables of reductions."""
    args = wildcard.args if isinstance(wildcard, Call) else ()
    own = [bound[arg.name] for arg in args if isinstance(arg, Variable) and arg.name in bound]
    if len(set(own)) < len(args) or free_variables(term) & (set(bound.values()) - set(own)):
        return
    parameters = tuple(f"`{position}" for position in range(len(own)))
    body = substitute(term, {each.name: Variable(I32, name) for each, name in zip(own, parameters, strict=True)})
    if match.get(wildcard.name, (body, parameters)) == (body, parameters):
        yield {**match, wildcard.name: (body, parameters)}


def _filled(template: Expr, match: _Match) -> Expr:
    """Its own variables get names that no rule can have, so they capture nothing."""

    def fill(node: Expr, bound: _Bound) -> Expr:
        if isinstance(node, Variable):
            return bound.get(node.name) or match[node.name][0]
        if isinstance(node, Reduce):
            name = f"{node.name}`"
            body = fill(node.body, {**bound, node.name: Variable(I32, name)})
            return Reduce(node.type, node.op, name, fill(node.min, bound), fill(node.extent, bound), body)
        args = [fill(cast(Expr, child), bound) for child in children(node)]
        if isinstance(node, Call):
            body, parameters = match[node.name]
            return substitute(body, dict(zip(parameters, args, strict=True)))
        return traversal.with_children(node, args)

    return fill(template, {})
