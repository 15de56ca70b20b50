"""Which operators stand above which. A rule whose left side has more than a piece's outline is not loaded for it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...ir.nodes import Expr, Node, Op
from ...ir.traversal import children, walk
from ..encoding import Operation, operations_of, with_consequences
from ..saturation import Rulebook
from .left_sides import is_scaling

# The analyses spell each of these as the other.
_SPELLED_AS = {"le": "lt", "gt": "lt", "ge": "lt", "ne": "eq", "mod": "div"}


class Outline(NamedTuple):
    operations: frozenset[Operation]
    nestings: frozenset[tuple[str, str]]  # an operator and one anywhere below it, or "" and any operator

    def holds(self, other: Outline) -> bool:
        return other.nestings <= self.nestings and other.operations <= self.operations


def outline_of(roots: Sequence[Expr], *, may_scale: bool = False) -> Outline:
    """Sums are left out, since they can be respelled. With `may_scale`, any product may be part of one."""
    below: dict[Node, frozenset[str]] = {}
    nestings: set[tuple[str, str]] = set()
    operations: set[Operation] = set()
    for node in walk(*roots):
        below[node] = frozenset().union(*map(below.__getitem__, children(node)))
        operations.update(operations_of(node))
        if isinstance(node, Op) and not _may_arise(node, may_scale):
            name = _SPELLED_AS.get(node.op, node.op)
            nestings.update([("", name), *((name, inner) for inner in below[node])])
            below[node] |= {name}
    return Outline(frozenset(operations), frozenset(nestings))


def with_respellings(outline: Outline) -> Outline:
    return outline._replace(operations=frozenset(with_consequences(outline.operations)))


def narrowed(book: Rulebook, outlines: Iterable[Outline]) -> Rulebook:
    """With only the rules that one of these can hold. What they make is screened again, and so meets the others."""
    distinct = set(outlines)
    rules = book.standing.applicable(frozenset().union(*(outline.operations for outline in distinct)))
    wanted = {entry: _of_pattern(entry.instance.lhs, not entry.is_nonlinear) for entry in rules}
    return book.only({e: rule for e, rule in rules.items() if any(each.holds(wanted[e]) for each in distinct)})


@lru_cache(maxsize=4096)
def _of_pattern(pattern: Expr, may_scale: bool) -> Outline:
    return outline_of([pattern], may_scale=may_scale)


def _may_arise(node: Op, may_scale: bool) -> bool:
    if node.op == "mul" and node.type.is_index:
        return may_scale or is_scaling(node)
    return node.op == "not" or (node.type.is_index and node.op in ("add", "sub"))
