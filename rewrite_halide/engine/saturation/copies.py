"""Finds the rules that differ only in the order of commutative operands. The e-graph needs but one of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import lru_cache

from ...ir.nodes import Node, Op, Variable
from ...ir.operators import OPERATORS
from ...ir.traversal import fold, with_children
from ...rules.language import Instance, Rule, is_constant_wildcard
from .books import Entry


def without_copies(rules: Mapping[Entry, Rule]) -> dict[Entry, Rule]:
    """The first of each kind."""
    firsts: dict[Hashable, Entry] = {}
    for entry, rule in rules.items():
        is_plain = rule.skeletons and not rule.has_shape  # so its left side is no larger than its text
        firsts.setdefault((_in_order(entry.instance), entry.is_nonlinear) if is_plain else entry, entry)
    return {entry: rules[entry] for entry in firsts.values()}


@lru_cache(maxsize=8192)
def _in_order(instance: Instance) -> tuple[Node, ...]:
    """Its sides and its guard, with sorted operands, and with wildcards named by where they stand on the left."""
    places: dict[Variable, list[str]] = defaultdict(list)
    pending: list[tuple[Node, str]] = [(instance.lhs, "")]
    for node, path in pending:
        if isinstance(node, Variable):
            places[node].append(path)
        elif isinstance(node, Op):
            pending += [(arg, f"{path} {node.op}{0 if _commutes(node) else at}") for at, arg in enumerate(node.args)]
    wildcards = sorted(places, key=lambda each: sorted(places[each]))
    done: dict[Node, Node] = {
        each: Variable(each.type, f"{'c' if is_constant_wildcard(each) else 'x'}{number}")
        for number, each in enumerate(wildcards)
    }

    def rebuilt(node: Node, parts: list[Node]) -> Node:
        return with_children(node, sorted(parts, key=id) if _commutes(node) else parts)

    return tuple(fold(part, rebuilt, done) for part in (instance.lhs, instance.rhs, instance.guard))


def _commutes(node: Node) -> bool:
    return isinstance(node, Op) and node.args[-1].type in OPERATORS[node.op].commutes_on
