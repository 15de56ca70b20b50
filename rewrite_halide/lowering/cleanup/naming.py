"""Names for the parts of indices and loop bounds that inner loops leave alone.

The e-graph takes each statement in a context of its own, so it would work out the ends of a tile anew for each
statement inside. Under a name they are simplified once, and elsewhere they are leaves. Sums are left open, so that
their terms can still cancel.
"""

from __future__ import annotations

from collections.abc import Collection, Generator, Mapping
from itertools import count
from typing import Any, cast

from ...ir import build
from ...ir.nodes import Call, Const, Expr, For, ForKind, LetStmt, Load, Node, Op, Stmt, Variable
from ...ir.operators import TAGS
from ...ir.traversal import children, fold, substitute, transform, unwind, with_children
from ...ir.types import I32

_NONLINEAR = ("min", "max", "select", "div", "mod")
_MOST_NAMES = 2048  # in one scope; each nests the rest of that scope one level deeper
_NEVER = 1 << 30  # the depth of what stays where it is
_GPU = (ForKind.GPU_BLOCK, ForKind.GPU_THREAD, ForKind.GPU_PIXEL)


_Scope = dict[Expr, Variable]  # the names that are bound just inside a loop or a let


def name_outer_terms(root: Stmt, taken: Collection[str]) -> tuple[Stmt, frozenset[str]]:
    """The statement has no let expressions, and no binder hides another. Also gives the new names."""
    namer = _Namer(taken)
    return unwind(namer.inside(root, {}, [], 0)), frozenset(namer.made)


def without_idle_names(root: Stmt, names: frozenset[str]) -> Stmt:
    """Those that turned out to stand for a constant or a variable."""

    def change(node: Node) -> Node:
        is_idle = isinstance(node, LetStmt) and node.name in names and isinstance(node.value, Const | Variable)
        return substitute(node.body, {node.name: node.value}) if isinstance(node, LetStmt) and is_idle else node

    return transform(root, change)


class _Namer:
    def __init__(self, taken: Collection[str]) -> None:
        self.made: list[str] = []
        self._fresh = (name for number in count() if (name := f"outer.{number}") not in taken)

    def inside(
        self, body: Stmt, depths: Mapping[str, int], scopes: list[_Scope], loop: int
    ) -> Generator[Any, Stmt, Stmt]:
        scope: _Scope = {}
        body = yield self._visit(body, depths, [*scopes, scope], loop)
        for value, variable in reversed(scope.items()):
            body = LetStmt(variable.name, value, body)
        return body

    def _visit(
        self, stmt: Stmt, depths: Mapping[str, int], scopes: list[_Scope], loop: int
    ) -> Generator[Any, Stmt, Stmt]:
        """`loop` is the depth of the innermost loop around it."""
        if isinstance(stmt, For) and stmt.kind in _GPU:  # the host must see through the extents of a grid
            return stmt
        parts: list[Node] = []
        for part in children(stmt):
            if isinstance(part, Expr):
                parts.append(self._named(part, depths, scopes, len(scopes) if isinstance(stmt, For) else loop))
            elif isinstance(stmt, For | LetStmt):
                inner = len(scopes) if isinstance(stmt, For) else loop
                depth = _NEVER if isinstance(stmt, For) and stmt.kind is ForKind.VECTORIZED else len(scopes)
                parts.append((yield self.inside(cast(Stmt, part), {**depths, stmt.name: depth}, scopes, inner)))
            else:
                parts.append((yield self._visit(cast(Stmt, part), depths, scopes, loop)))
        return with_children(stmt, parts)

    def _named(self, root: Expr, depths: Mapping[str, int], scopes: list[_Scope], loop: int) -> Expr:
        def combine(node: Node, parts: list[tuple[Node, int]]) -> tuple[Node, int]:
            if isinstance(node, Variable):
                return node, depths.get(node.name, 0)
            new, depth = with_children(node, [part for part, _ in parts]), max((d for _, d in parts), default=-1)
            if isinstance(new, Load | Call) or (isinstance(new, Op) and new.op in TAGS):
                return new, _NEVER
            if isinstance(new, Op) and new.type == I32 and 0 <= depth < loop and new.op in _NONLINEAR:
                names = scopes[depth]
                if new not in names and len(names) >= _MOST_NAMES:
                    return new, depth
                if new not in names:
                    self.made.append(next(self._fresh))
                    names[new] = build.variable(self.made[-1])
                return names[new], depth
            return new, depth

        return cast(Expr, fold(root, combine)[0])
