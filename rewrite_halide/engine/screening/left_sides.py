"""Where the left sides of rules match a term as it is written, or with its operands commuted."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...ir.nodes import TRUE, Const, Expr, Node, Op, Variable
from ...ir.operators import OPERATORS
from ...ir.traversal import fold, with_children
from ...ir.types import Type
from ...rules.language.model import Instance, is_constant_wildcard, is_fold
from ..saturation.rulebook import Rulebook

_MIRRORED = {"gt": "lt", "ge": "le"}
_TYPES_DEEP = 3  # how far below the root of a match its open wildcards are looked for


class Match(NamedTuple):
    operators: tuple[Node, ...]  # those that the pattern's own matched
    guard: Expr  # of the terms that the wildcards matched


class _Partial(NamedTuple):
    values: dict[Node, Node]
    operators: tuple[Node, ...]


class LeftSides:
    def __init__(self, book: Rulebook) -> None:
        self._book = book
        self._candidates: dict[tuple[str, Type, Type | None], list[tuple[Instance, bool]]] = {}

    def matches(self, node: Op) -> Iterator[Match]:
        types: dict[Type | None, None] = {None: None, node.type: None}
        below: list[Expr] = [node]
        for _ in range(_TYPES_DEEP):
            below = [operand for each in below if isinstance(each, Op) for operand in each.args]
            types.update((each.type, None) for each in below)
        for type_ in types:
            for instance, is_nonlinear in self._starting_with(_MIRRORED.get(node.op, node.op), node.type, type_):
                for values, operators in _matches(instance.lhs, node, _Partial({}, ()), is_nonlinear):
                    yield Match(operators, TRUE if instance.guard is TRUE else _filled(instance.guard, values))

    def _starting_with(self, operator: str, result: Type, type_: Type | None) -> list[tuple[Instance, bool]]:
        if (key := (operator, result, type_)) not in self._candidates:
            names = {"", operator, *(name for name, mirrored in _MIRRORED.items() if mirrored == operator)}
            self._candidates[key] = [
                (instance, rule.settings.is_nonlinear)
                for rule in self._book.running
                if not names.isdisjoint(rule.roots) and type_ in rule.types
                for instance in self._book.instances(rule, type_)
                if isinstance(instance.lhs, Op)
                and instance.lhs.op in names
                and instance.lhs.type == result
                and instance.lhs is not instance.rhs
            ]
        return self._candidates[key]


def _matches(pattern: Expr, node: Expr, so_far: _Partial, is_nonlinear: bool) -> Iterator[_Partial]:
    if pattern.type != node.type:
        return
    if type(pattern) is Variable:
        if pattern in so_far.values:
            if so_far.values[pattern] is node:
                yield so_far
        elif type(node) is Const or not is_constant_wildcard(pattern):
            yield _Partial({**so_far.values, pattern: node}, so_far.operators)
    elif type(pattern) is Op and type(node) is Op:
        (operator, wanted), (own, operands) = _as_less(pattern), _as_less(node)
        if operator != own or (is_nonlinear and _is_scaling(node) and not _is_scaling(pattern)):
            return
        commutes = operands[0].type in OPERATORS[operator].commutes_on
        for order in (operands, operands[::-1]) if commutes else (operands,):
            found = [_Partial(so_far.values, (*so_far.operators, node))]
            for part, operand in zip(wanted, order, strict=True):
                found = [more for each in found for more in _matches(part, operand, each, is_nonlinear)]
            yield from found
    elif pattern is node:
        yield so_far


def _as_less(node: Op) -> tuple[str, tuple[Expr, ...]]:
    return (_MIRRORED[node.op], node.args[::-1]) if node.op in _MIRRORED else (node.op, node.args)


def _is_scaling(node: Op) -> bool:
    """Whether it is an int32 or int64 product, quotient or remainder by a constant."""
    factors = node.args if node.op == "mul" else node.args[1:] if node.op in ("div", "mod") else ()
    return node.type.is_index and any(type(each) is Const or is_constant_wildcard(each) for each in factors)


def _filled(guard: Expr, values: dict[Node, Node]) -> Expr:
    filled = fold(guard, lambda node, new: new[0] if is_fold(node) else with_children(node, new), dict(values))
    assert isinstance(filled, Expr)
    return filled
