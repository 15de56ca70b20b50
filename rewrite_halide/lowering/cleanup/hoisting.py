"""Compute a scalar before the loops in which it is constant, and on the host if no loop of its kernel changes it.

Operators are total, so a value may leave an `if` or a loop that never runs. A load leaves no `if`, and has a
predicate that the loops it left are not empty.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from math import inf
from typing import Any, cast

from ...engine import Engine
from ...ir import build
from ...ir import nodes as ir
from ...ir.contents import buffers_read, buffers_written, inner_statements, statements
from ...ir.nodes import Call, Const, Expr, For, ForKind, Load, Node, Op, Stmt, Variable
from ...ir.traversal import children, free_variables, inline_lets, substitute, unwind, walk, with_children
from ..gpu import BLOCK, THREAD, loops_of

_Lets = dict[Expr, Variable]  # in the order of their computation


@dataclass(eq=False)
class _Binder:
    """A loop or a let, at one place in the program."""

    stmt: For | ir.LetStmt
    depth: int
    takes_lets: bool = False
    changes: frozenset[str] | None = frozenset()  # the buffers whose loads stay inside; None for all
    lets: _Lets = field(default_factory=dict)  # that go just before it


@dataclass(eq=False)
class _Place:
    binders: tuple[_Binder, ...] = ()  # outermost first
    guarded_at: int = 0  # the depth of the innermost condition

    @cached_property
    def loops(self) -> list[_Binder]:
        return [binder for binder in self.binders if isinstance(binder.stmt, For)]

    @cached_property
    def _depths(self) -> dict[str, int]:
        return {binder.stmt.name: binder.depth for binder in self.binders}

    def depth_of(self, leaf: Variable | Load | Call) -> int:
        if isinstance(leaf, Variable):
            return self._depths.get(leaf.name, 0)
        depth = self.guarded_at
        for loop in reversed(self.loops):
            extent = cast(For, loop.stmt).extent
            if loop.changes is None or leaf.name in loop.changes or buffers_read(extent):
                return max(depth, loop.depth)
            if loop.depth > depth:
                depth = max([depth, *map(self.depth_of, free_variables(extent))])
        return depth


@dataclass
class _Site:
    stmt: Stmt
    place: _Place | None  # None if its expressions stay as they are
    binder: _Binder | None
    inner: list[_Site]


def hoist_constants(root: Stmt, engine: Engine) -> Stmt:
    """Switching off the order analysis leaves everything in its loop."""
    return root if "order" in engine.book.without else _Hoister(inline_lets(root)).result()


class _Hoister:
    def __init__(self, root: Stmt) -> None:
        self._written = frozenset(buffers_written(root))
        self._on_host: _Lets = {}
        self._numbers = count()
        self._names: dict[Node, str] = {}  # that values had before
        self._root: _Site = unwind(self._survey(root, _Place()))

    def _survey(self, stmt: Stmt, place: _Place) -> Generator[Any, _Site, _Site]:
        while isinstance(stmt, ir.LetStmt) and _may_move(stmt.value, place):  # and so may what uses it
            self._names[stmt.value] = stmt.name
            stmt = substitute(stmt.body, {stmt.name: stmt.value})
        binder, inside = None, place
        if isinstance(stmt, For | ir.LetStmt):
            binder = self._binder(stmt, place)
            inside = _Place((*place.binders, binder), place.guarded_at)
        elif isinstance(stmt, ir.IfThenElse | ir.Atomic):
            inside = _Place(place.binders, len(place.binders))
        elif isinstance(stmt, ir.Store) and build.constant_of(stmt.predicate) != 1:
            place = _Place(place.binders, len(place.binders))
        takes_part = bool(place.loops) and isinstance(stmt, ir.Store | ir.LetStmt | ir.IfThenElse | For)
        inner = []
        for part in inner_statements(stmt):
            inner.append((yield self._survey(part, inside)))
        return _Site(stmt, place if takes_part else None, binder, inner)

    def _binder(self, stmt: For | ir.LetStmt, place: _Place) -> _Binder:
        depth = len(place.binders) + 1
        if isinstance(stmt, ir.LetStmt):
            return _Binder(stmt, depth)
        # Nothing is gained between the levels of a GPU kernel, and the host would wait for a load from the device.
        in_blocks = any(cast(For, loop.stmt).kind is BLOCK for loop in place.loops)
        takes_lets = not (in_blocks and (loops_of(stmt, BLOCK) or loops_of(stmt, THREAD)))
        inside = list(statements(stmt))
        changes = frozenset(part.name for part in inside if isinstance(part, ir.Store | ir.Allocate))
        changes |= frozenset() if stmt.kind is ForKind.SERIAL else self._written
        may_fail = any(isinstance(part, ir.AssertStmt) for part in inside)
        return _Binder(stmt, depth, takes_lets, None if may_fail else changes)

    def result(self) -> Stmt:
        body = unwind(self._rebuild(self._root))
        return _under(self._on_host, body)

    def _rebuild(self, site: _Site) -> Generator[Any, Stmt, Stmt]:
        inner, parts = iter(site.inner), list[Node]()
        for child in children(site.stmt):
            if isinstance(child, Expr):
                parts.append(self._hoisted(child, site.place) if site.place else child)
            else:
                parts.append((yield self._rebuild(next(inner))))
        return _under(site.binder.lets if site.binder else {}, with_children(site.stmt, parts))

    def _hoisted(self, root: Expr, place: _Place) -> Expr:
        loops = place.loops
        targets = {loop.depth: loop for loop in loops if loop.takes_lets}
        homes: dict[Node, float] = {}  # the depth of the loop that each goes before, or 0 for the host
        depths: dict[Node, float] = {}  # of the innermost loop that changes each
        reads: dict[Node, bool] = {}
        done: dict[Node, Expr] = {}

        def operand(node: Node, user_home: float) -> Expr:
            home = homes[node]
            if home >= user_home or not isinstance(node, Op | Load | ir.Selected):
                return done[node]
            if _is_offset(node):  # an address takes a constant for free, and the taps of a stencil share the rest
                return with_children(node, [operand(part, user_home) for part in children(node)])
            lets = targets[int(home)].lets if home else self._on_host
            if done[node] not in lets:
                lets[done[node]] = build.variable(
                    f"{self._names.get(node, 'hoisted')}.{next(self._numbers)}", node.type
                )
            return lets[done[node]]

        for node in cast(Iterator[Expr], walk(root)):
            reads[node] = isinstance(node, Load) or any(reads[child] for child in children(node))
            own = place.depth_of(node) if isinstance(node, Variable | Load | Call) else 0
            depths[node] = (
                inf if isinstance(node, ir.StringImm) else max([own, *map(depths.__getitem__, children(node))])
            )
            depth = inf if node.type.is_vector else depths[node]
            home = homes[node] = min((each for each in targets if each > depth), default=inf)
            if depth == 0 and not reads[node]:
                home = homes[node] = 0
            done[node] = with_children(node, [operand(child, home) for child in children(node)])
            if isinstance(load := done[node], Load):
                extents = (cast(For, loop.stmt).extent for loop in loops if loop.depth >= home)
                runs = [build.gt(extent, 0) for extent in extents if (build.constant_of(extent) or 0) < 1]
                done[node] = replace(load, predicate=build.all_of([load.predicate, *runs]))
        return operand(root, inf)


def _may_move(value: Expr, place: _Place) -> bool:
    depth = max(map(place.depth_of, free_variables(value)), default=0)
    return not (value.type.is_vector or buffers_read(value)) and any(loop.depth > depth for loop in place.loops)


def _is_offset(node: Expr) -> bool:
    return isinstance(node, Op) and node.op in ("add", "sub") and node.type.is_index and isinstance(node.args[1], Const)


def _under(lets: _Lets, body: Stmt) -> Stmt:
    for value, variable in reversed(lets.items()):
        body = ir.LetStmt(variable.name, value, body)
    return body
