"""Where the left sides of rules match a term as it is written, or with its operands commuted."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple, cast

from ...ir.nodes import TRUE, Const, Expr, Node, Op
from ...ir.traversal import children, fold, free_variables, walk, with_children
from ...ir.types import Type
from ...rules.language import Instance, Rule, is_constant_wildcard, is_fold
from ..direct import MIRRORED, Binding, matcher
from ..saturation import Rulebook
from .samples import Samples

_TYPES_DEEP = 3  # how far below the root of a match its open wildcards are looked for


class Match(NamedTuple):
    operators: list[Node]  # those that the pattern's own matched
    guard: Expr  # of the terms that the wildcards matched


class _Candidate(NamedTuple):
    instance: Instance
    most_scalings: int | None  # a rule that is `nonlinear` matches no more than its pattern has


def _candidate(instance: Instance, rule: Rule) -> _Candidate:
    return _Candidate(instance, sum(map(is_scaling, walk(instance.lhs))) if rule.settings.is_nonlinear else None)


class LeftSides:
    def __init__(self, book: Rulebook) -> None:
        self._book = book
        self._by_operator: dict[Hashable, list[_Candidate]] = {}
        self._by_outline: dict[Hashable, list[_Candidate]] = {}

    def matches(self, node: Op) -> Iterator[Match]:
        for instance, most_scalings in self._candidates(node):
            for binding in matcher(instance.lhs)(node, {}):
                operators = _above(node, binding)
                if most_scalings is None or sum(map(is_scaling, operators)) <= most_scalings:
                    yield Match(operators, TRUE if instance.guard is TRUE else _filled(instance.guard, binding))

    def _candidates(self, node: Op) -> list[_Candidate]:
        types: dict[Type | None, None] = {None: None, node.type: None}
        below: list[Expr] = [node]
        for _ in range(_TYPES_DEEP):
            below = [operand for each in below if type(each) is Op for operand in each.args]
            for each in below:
                types[each.type] = None
        heads = [_head(operand) for operand in node.args]
        if (outline := (node.op, *heads, *types)) not in self._by_outline:
            self._by_outline[outline] = [
                candidate
                for type_ in types
                for candidate in self._starting_with(node.op, node.type, type_)
                if all(_head(part) in (*heads, "") for part in cast(Op, candidate.instance.lhs).args)
            ]
        if not (reserve := self._book.reserve):
            return self._by_outline[outline]
        waiting = reserve.at(node, frozenset(filter(None, types)))
        return self._by_outline[outline] + [
            _candidate(instance, rule) for instance, rule in waiting if not instance.shape
        ]

    def _starting_with(self, operator: str, result: Type, type_: Type | None) -> list[_Candidate]:
        if (key := (operator, result, type_)) not in self._by_operator:
            names = {"", operator, MIRRORED.get(operator, "")}
            self._by_operator[key] = [
                _candidate(instance, rule)
                for rule in self._book.standing.running
                if not names.isdisjoint(rule.roots) and type_ in rule.types
                for instance in self._book.instances(rule, type_)
                if isinstance(lhs := instance.lhs, Op) and lhs.op in names and lhs.type == result
                if lhs is not instance.rhs and not instance.shape
            ]
        return self._by_operator[key]


def may_apply(instance: Instance, term: Op, samples: Samples) -> bool:
    """Whether a rule over vectors matches a term, with a guard that no sample refutes."""
    for binding in matcher(instance.lhs, instance.shape)(term, {}):
        is_scalar = all(each in binding and not binding[each].type.is_vector for each in free_variables(instance.guard))
        if not is_scalar or samples.is_empty or samples.of(_filled(instance.guard, binding)).all():
            return True
    return False


def _head(term: Expr) -> str:
    """The same for a pattern and for all terms that it matches, unless it is "" for the pattern."""
    if type(term) is Op:
        return min(term.op, MIRRORED.get(term.op, term.op))
    return "constant" if type(term) is Const else ""


def _above(root: Node, binding: Binding) -> list[Node]:
    leaves = set(binding.values())
    nodes = walk(root, below=lambda node: () if node in leaves else children(node))
    return [node for node in nodes if type(node) is Op and node not in leaves]


def _is_constant(node: Node) -> bool:
    return type(node) is Const or is_constant_wildcard(node)


def is_scaling(node: Node) -> bool:
    """Whether it is an int32 or int64 product, quotient or remainder by a constant."""
    if not (type(node) is Op and node.type.is_index and node.op in ("mul", "div", "mod")):
        return False
    return any(map(_is_constant, node.args if node.op == "mul" else node.args[1:]))


def _filled(guard: Expr, binding: Binding) -> Expr:
    return cast(Expr, fold(guard, lambda node, new: new[0] if is_fold(node) else with_children(node, new), {**binding}))
