"""Expressions that set a rule off. Random ones seldom match a pattern of more than two operators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...interpreter import evaluate_each
from ...ir import build, traversal
from ...ir.buffers import Array
from ...ir.nodes import TRUE, Const, Expr, Variable
from ...ir.types import Type
from ...rules.language import BoundsLine, Instance, OperatorLine, Rule, is_constant_wildcard, is_fold
from ..cases import are_close, same_bits
from ..chance import Chance

_TRIES = 512


class Example(NamedTuple):
    left: Expr
    right: Expr
    point: dict[Variable, int | float]  # where the guard holds and, if such a point was seen, the sides differ

    def either(self, chance: Chance) -> Expr:
        """The simplifier keeps the left side if the right costs more, but an equation of the two still shows it."""
        return self.left if chance.happens(0.7) else build.eq(self.left, self.right)


def instances_of(rules: Sequence[Rule], is_real: bool) -> list[list[Instance]]:
    """By rule, so that one of many types is drawn no more often than another."""
    patterns = ([each for type_ in rule.types for each in patterns_at(rule, type_)] for rule in rules)
    return [found for some in patterns if (found := [each for each in some if each.is_real == is_real])]


def patterns_at(rule: Rule, type_: Type | None) -> list[Instance]:
    """What a line matches among scalars. Vector rules are set off by vectorized pipelines."""
    if isinstance(rule, BoundsLine):
        return [Instance(type_, bound.lhs, bound.lhs, TRUE) for bound in rule.bounds_at(type_)]
    if isinstance(rule, OperatorLine):
        return [Instance(type_, m.value, m.value, m.guard, m.is_real) for m in rule.meanings_at(type_)]
    return [instance for instance in rule.instances_at(type_) if not (instance.shape or rule.has_binder)]


def example_of(instance: Instance, chance: Chance, suffix: str = "") -> Example:
    """Its variables are the wildcards, with the suffix."""
    left, right, guard = (_unfolded(side) for side in (instance.lhs, instance.rhs, instance.guard))
    wildcards = sorted(traversal.free_variables(left), key=lambda wildcard: wildcard.name)
    hints = [node.value for node in traversal.walk(left, right, guard) if isinstance(node, Const)]
    points = {
        each.name: small_values(each, _TRIES, chance) if instance.is_real else chance.values(each.type, _TRIES, hints)
        for each in wildcards
    }
    (a, a_overflows), (b, b_overflows), (holds, overflows) = (evaluate_each(e, points) for e in (left, right, guard))
    applies = np.resize(holds & ~overflows & ~a_overflows & ~b_overflows, _TRIES)
    differs = ~(are_close if instance.is_real else same_bits)(np.resize(a, _TRIES), np.resize(b, _TRIES))
    best = int(np.argmax(applies * (1 + differs)))

    values, point = {}, {}
    for wildcard in wildcards:
        value, variable = points[wildcard.name][best].item(), Variable(wildcard.type, wildcard.name + suffix)
        if is_constant_wildcard(wildcard):
            values[wildcard.name] = build.const(wildcard.type, value)
        else:
            is_guarded = wildcard in traversal.free_variables(guard)
            values[wildcard.name], point[variable] = (
                _near(variable, value, chance) if is_guarded else variable,
                value,
            )
    return Example(traversal.substitute(left, values), traversal.substitute(right, values), point)


def small_values(variable: Variable, count: int, chance: Chance) -> Array:
    """Those on which rounding stays slight."""
    return np.array(chance.choices((1, 2, 3, 5, 7, -1, -2, -3), k=count)).astype(variable.type.dtype)


def _unfolded(expr: Expr) -> Expr:
    return traversal.transform(expr, lambda node: traversal.children(node)[0] if is_fold(node) else node)


def _near(variable: Variable, value: int | float, chance: Chance) -> Expr:
    """A rule fires only if the analyses can show its guard, which they can from narrow bounds."""
    type_ = variable.type
    if not type_.is_integer:
        return variable
    low, high = value - chance.one_of(0, 0, 1, 3), value + chance.one_of(0, 1, 1, 3)
    return build.clamp(variable, max(low, type_.lowest), min(high, type_.highest))
