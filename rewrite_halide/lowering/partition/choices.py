"""Tags become choices: nodes that hold what a loop's partitions may put in their place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeGuard, cast

from ...engine import Engine
from ...engine.queries import Preferences, discover
from ...ir import build
from ...ir.contents import conjuncts, statements
from ...ir.nodes import FALSE, TRUE, Call, Expr, For, ForKind, IfThenElse, Load, Node, Op, Stmt, Store
from ...ir.operators import TAGS
from ...ir.traversal import N, children, fold, replace, transform, walk, with_children

_NAME = ".choice"  # no Func can have this name

# These become straight code, so they are no loops to partition.
STRAIGHT = (ForKind.VECTORIZED, ForKind.UNROLLED)


class Choice(NamedTuple):
    """`either` is `likely` where the condition holds, and `rare` where it fails."""

    condition: Expr
    likely: Expr
    rare: Expr
    either: Expr

    def node(self) -> Expr:
        return Call(self.either.type, _NAME, tuple(self))


def is_choice(node: Node) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.name == _NAME


def choices_in(expr: Expr) -> Iterator[Call]:
    """Inner ones first. The steady state has no rare arms of selects, so the choices in those are left out."""
    found = walk(expr, below=lambda node: node.args[:2] if is_choice(node) else children(node))
    return filter(is_choice, found)


def decided(root: N, outcomes: Mapping[Node, bool], memo: dict[Node, Node] | None = None) -> N:
    """Each choice in `outcomes` becomes its likely or its rare value."""

    def combine(node: Node, parts: list[Node]) -> Node:
        return parts[1 if outcomes[node] else 2] if node in outcomes else with_children(node, parts)

    return cast(N, fold(root, combine, memo))


def undecided(root: N, memo: dict[Node, Node] | None = None) -> N:
    """Ordinary code, with neither choices nor tags."""

    def combine(node: Node, parts: list[Node]) -> Node:
        return parts[-1] if is_choice(node) or _is_tag(node) else with_children(node, parts)

    return cast(N, fold(root, combine, memo))


def with_choices(stmt: Stmt, engine: Engine) -> tuple[Stmt, list[Expr]]:
    """The statement, without tags, and the tags that no choice has a use for."""
    stmt = _with_innermost_tags(stmt)
    nodes = list(walk(stmt))
    operators = [node for node in nodes if isinstance(node, Op)]
    lanes = [build.variable(n.name) for n in nodes if isinstance(n, For) and n.kind is ForKind.VECTORIZED]
    has_ramps = bool(lanes) or any(node.op == "ramp" for node in operators)
    candidates = [node for node in operators if node.op in ("min", "max", "select")]
    if not any(map(_is_tag, operators)) and not (has_ramps and candidates):
        return stmt, []
    indices = [node.index for node in nodes if has_ramps and isinstance(node, Load | Store)]
    guards = [part for node in nodes for part in conjuncts(_guard_of(node))]
    preferences = discover(engine, candidates, guards, indices, lanes)
    used = {*preferences.operands, *preferences.guards}
    unused = walk(stmt, below=lambda node: () if node in used else children(node))
    tags = [node for node in unused if _is_tag(node) and node not in used]
    return _Marker(preferences).marked(stmt), [undecided(tag) for tag in tags]


def _is_tag(node: Node) -> TypeGuard[Op]:
    return isinstance(node, Op) and node.op in TAGS


def _guard_of(node: Node) -> Expr:
    if isinstance(node, IfThenElse):
        return node.condition
    return node.predicate if isinstance(node, Load | Store) else TRUE


def _with_innermost_tags(root: Stmt) -> Stmt:
    """`likely_if_innermost` becomes `likely` in a loop that holds no other, and nothing elsewhere."""

    def is_loop(stmt: Node) -> bool:
        return isinstance(stmt, For) and stmt.kind not in STRAIGHT

    def settle(part: N, is_innermost: bool) -> N:
        def change(node: Node) -> Node:
            if isinstance(node, Op) and node.op == "likely_if_innermost":
                return build.likely(node.args[0]) if is_innermost else node.args[0]
            return node

        return transform(part, change)

    innermost = {
        loop: settle(loop.body, True)
        for loop in statements(root)
        if isinstance(loop, For) and is_loop(loop) and not any(map(is_loop, statements(loop.body)))
    }
    settled = {loop: with_children(loop, [loop.min, loop.extent, body]) for loop, body in innermost.items()}
    return settle(replace(root, settled), False)


class _Marker:
    def __init__(self, preferences: Preferences) -> None:
        self._preferences = preferences
        self._marked: dict[Node, Any] = {}

    def marked(self, root: N) -> N:
        return cast(N, fold(root, self._combine, self._marked))

    def _combine(self, node: Node, parts: list[Any]) -> Node:
        if _is_tag(node):
            return cast(Expr, parts[0])
        if isinstance(node, Op) and node in self._preferences.operands:
            return self._select(node, parts) if node.op == "select" else self._extreme(node, parts)
        guards = conjuncts(_guard_of(node))
        if not self._preferences.guards.isdisjoint(guards):
            position = 0 if isinstance(node, IfThenElse) else -1
            parts[position] = build.all_of(part for guard in guards for part in self._guard(guard))
        return with_children(node, parts)

    def _guard(self, guard: Expr) -> list[Expr]:
        marked = self.marked(guard)
        if guard not in self._preferences.guards:
            return [marked]
        yes, no = (build.broadcast(truth, guard.type.lanes) for truth in (TRUE, FALSE))
        return [Choice(part, yes, no, part).node() for part in conjuncts(marked)]

    def _extreme(self, node: Op, parts: list[Expr]) -> Expr:
        position = self._preferences.operands[node]
        low, high = parts if node.op == "min" else reversed(parts)
        if not node.type.is_float:
            condition = build.le(high, low) if position else build.le(low, high)
        else:
            condition = build.not_(build.lt(low, high)) if position else build.lt(low, high)
        return Choice(condition, parts[position], parts[1 - position], with_children(node, parts)).node()

    def _select(self, node: Op, parts: list[Expr]) -> Expr:
        position = self._preferences.operands[node]
        value, rare = parts[position], parts[3 - position]
        for part, truth in reversed(self._preferences.parts[node]):
            test = self.marked(part)
            either = build.select(test, value, rare) if truth else build.select(test, rare, value)
            value = Choice(test if truth else build.not_(test), value, rare, either).node()
        return value
