"""Finds how many lanes each part of a vector rule has."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import cast

from ...ir import build
from ...ir.errors import HalideError
from ...ir.nodes import Call, Const, Expr, Load, Node, Shuffle, Variable
from ...ir.traversal import children, walk
from .model import ONE_LANE, Shape, is_constant_wildcard, vector_form


def count_of(wildcard: str) -> Variable:
    return build.variable(f"lanes({wildcard})")


def shape_of(lhs: Expr, rhs: Expr, guard: Expr, stated: Mapping[str, int]) -> Shape:
    """`stated` has the wildcards whose lanes the text gives. Raises HalideError if no count can fit."""
    reader = _Reader(_scalars([lhs, rhs, guard]), stated)
    reader.read(lhs, is_matched=True)
    reader.read(guard, is_matched=True)
    reader.read(rhs, is_matched=False)
    if reader.lanes[rhs] is not ONE_LANE:
        reader.equate(reader.lanes[lhs], reader.lanes[rhs], is_matched=False)
    return Shape(reader.lanes, build.all_of(reader.given), build.all_of(reader.owed))


def _operands(node: Node) -> Sequence[Node]:
    return (node.index,) if isinstance(node, Load) else children(node)


def _changes_lanes(node: Node) -> bool:
    return isinstance(node, Shuffle) or vector_form(node) is not None


def _scalars(roots: Iterable[Expr]) -> set[Node]:
    """The terms under a ramp or a broadcast, as far as they work lane by lane."""
    tops = (part for node in walk(*roots) if vector_form(node) in ("ramp", "broadcast") for part in children(node))
    return set(walk(*tops, below=lambda node: () if _changes_lanes(node) else _operands(node)))


class _Reader:
    def __init__(self, scalars: set[Node], stated: Mapping[str, int]) -> None:
        self._scalars, self._stated = scalars, stated
        self.lanes: dict[Expr, Expr] = {}
        self.given: dict[Expr, None] = {}
        self.owed: dict[Expr, None] = {}
        self._open: set[Expr] = set()  # the counts of wildcards

    def read(self, root: Expr, *, is_matched: bool) -> None:
        for node in cast(Iterable[Expr], walk(root)):
            if node not in self.lanes:
                count = self.lanes[node] = self._count(node, is_matched)
                if node in self._scalars and count is not ONE_LANE:
                    raise HalideError("a ramp or a broadcast is made of scalars, but here it is given a vector")

    def equate(self, first: Expr, second: Expr, *, is_matched: bool) -> None:
        if isinstance(first, Const) and isinstance(second, Const) and first is not second:
            raise HalideError(f"a vector of {first.value} lanes meets one of {second.value}")
        if first is not second:
            # Whatever the rule needs of a wildcard's lanes is a part of what it matches.
            self._need(build.eq(first, second), is_matched or not self._open.isdisjoint((first, second)))

    def _need(self, condition: Expr, is_matched: bool) -> None:
        (self.given if is_matched else self.owed)[condition] = None

    def _count(self, node: Expr, is_matched: bool) -> Expr:
        if isinstance(node, Variable):
            return self._of_wildcard(node)
        if isinstance(node, Shuffle):
            total = reduce(build.add, map(self.lanes.__getitem__, node.vectors))
            self._need(build.lt(max(node.indices), total), is_matched)
            return build.i32(len(node.indices))
        if not (isinstance(node, Call) and (form := vector_form(node))):
            return self._shared(_operands(node), is_matched)
        if form == "interleave":
            return build.mul(self._shared(node.args, is_matched), len(node.args))
        count = node.args[-1]
        self._need(build.ge(count, 2 if is_matched and form != "slice" else 1), is_matched)
        if form == "slice":
            vector, first, stride, _ = node.args
            for lane in (first, build.add(first, build.mul(stride, build.sub(count, 1)))):
                self._need(build.and_(build.le(0, lane), build.lt(lane, self.lanes[vector])), is_matched)
        return count

    def _of_wildcard(self, wildcard: Variable) -> Expr:
        if is_constant_wildcard(wildcard):
            return ONE_LANE
        count = count_of(wildcard.name)
        if wildcard in self._scalars or wildcard.name in self._stated:
            return build.i32(self._stated.get(wildcard.name, 1))
        self._open.add(count)
        self._need(build.ge(count, 1), True)
        return count

    def _shared(self, operands: Iterable[Node], is_matched: bool) -> Expr:
        counts = [count for part in operands if (count := self.lanes[cast(Expr, part)]) is not ONE_LANE]
        counts.sort(key=self._open.__contains__)
        for other in counts[1:]:
            self.equate(counts[0], other, is_matched=is_matched)
        return counts[0] if counts else ONE_LANE
