"""The one traversal. It visits a shared node once, keeps unchanged nodes, and never recurses."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, TypeVar, cast

from .nodes import Expr, For, Let, LetStmt, Load, Node, Op, Reduce, Variable
from .types import I32

N = TypeVar("N", bound=Node)
R = TypeVar("R")
_BINDERS = (Let, LetStmt, For, Reduce)


children: Callable[[Node], tuple[Node, ...]] = attrgetter("_children")


def with_children(node: N, new: Sequence[Node]) -> N:
    """The node with other children, given in the order of `children`."""
    if tuple(new) == children(node):
        return node
    if isinstance(node, Op):
        return Op(node.type, node.op, tuple(new))  # type: ignore[return-value, arg-type]
    if isinstance(node, Load):
        return Load(node.type, node.name, *new)  # type: ignore[return-value, arg-type]
    remaining = iter(new)

    def refill(field: Any) -> Any:
        if isinstance(field, tuple):
            return tuple(map(refill, field))
        return next(remaining) if isinstance(field, Node) else field

    return type(node)(*map(refill, node.fields()))


def walk(*roots: Node, below: Callable[[Node], Iterable[Node]] = children) -> Iterator[Node]:
    """Each distinct node once, after the nodes `below` it, left to right."""
    seen: set[Node] = set()
    path: list[Node] = []
    pending = [iter(roots)]
    while pending:
        for node in pending[-1]:
            if node not in seen:
                seen.add(node)
                if parts := below(node):
                    path.append(node)
                    pending.append(iter(parts))
                    break
                yield node
        else:
            pending.pop()
            if path:
                yield path.pop()


def count_nodes(*roots: Node) -> int:
    """A shared node counts once."""
    return sum(1 for _ in walk(*roots))


def fold(root: Node, combine: Callable[[Node, list[R]], R], memo: dict[Node, R] | None = None) -> R:
    """Combine each node with its children's results. Nodes already in `memo` are not entered."""
    results = {} if memo is None else memo
    path: list[Node] = []
    pending = [iter((root,))]
    while True:
        for node in pending[-1]:
            if node not in results:
                if parts := children(node):
                    path.append(node)
                    pending.append(iter(parts))
                    break
                results[node] = combine(node, [])
        else:
            if not path:
                return results[root]
            pending.pop()
            node = path.pop()
            results[node] = combine(node, [results[child] for child in children(node)])


def transform(root: N, change: Callable[[Node], Node]) -> N:
    """Rebuild bottom-up, passing each node to `change` once its children are done."""
    return cast(N, fold(root, lambda node, new: change(with_children(node, new))))


def replace(root: N, replacements: Mapping[Any, Node]) -> N:
    """Swap whole nodes for others, which are not entered. It knows nothing of scope."""
    return cast(N, fold(root, with_children, dict(replacements)))


def substitute(root: N, values: Mapping[str, Expr]) -> N:
    """Replace free variables by name. No let or loop in `root` may bind a variable that `values` use."""

    def combine(node: Node, new: list[Node]) -> Node:
        if isinstance(node, Variable):
            return values.get(node.name, node)
        if isinstance(node, Reduce) and (variable := _uncaptured(node, values)).name != node.name:
            return _rebound(node, variable, [*new[:2], substitute(node.body, {**values, node.name: variable})])
        if isinstance(node, _BINDERS) and node.name in values:
            visible = {name: value for name, value in values.items() if name != node.name}
            new[-1] = substitute(node.body, visible)
        return with_children(node, new)

    return cast(N, fold(root, combine)) if values else root


def _uncaptured(reduction: Reduce, values: Mapping[str, Node | None]) -> Variable:
    """A reduction's variable, under a new name if its own would capture one that `values` bring into the body."""
    name = reduction.name
    brought = [
        value for each in free_variables(reduction.body) if each.name != name and (value := values.get(each.name))
    ]
    if any(each.name == name for value in brought for each in free_variables(value)):
        taken = {node.name for node in walk(reduction.body, *brought) if isinstance(node, Variable | Reduce | Let)}
        while name in taken:
            name += "_"
    return Variable(I32, name)


def _rebound(reduction: Reduce, variable: Variable, parts: Sequence[Node]) -> Reduce:
    return Reduce(reduction.type, reduction.op, variable.name, *cast(Sequence[Expr], parts))


def free_variables(root: Node, memo: dict[Node, frozenset[Variable]] | None = None) -> frozenset[Variable]:
    """Only binders and the root get a set, or a long sum of distinct variables would take quadratic memory."""
    known = {} if memo is None else memo

    def below(node: Node) -> tuple[Node, ...]:
        return () if node in known else children(node)

    def gathered(nodes: Iterable[Node]) -> frozenset[Variable]:
        nodes = list(nodes)
        variables = frozenset(node for node in nodes if type(node) is Variable)
        return variables.union(*(known[node] for node in nodes if node in known))

    if root not in known:
        nodes = list(walk(root, below=below))
        binders = [node for node in nodes if isinstance(node, _BINDERS) and node not in known]
        for binder in binders:
            inside = (each for each in gathered(walk(binder.body, below=below)) if each.name != binder.name)
            known[binder] = gathered(walk(*children(binder)[:-1], below=below)).union(inside)
        known[root] = gathered(walk(root, below=below) if binders else nodes)
    return known[root]


def inline_lets(root: N, values: Mapping[str, Expr] | None = None) -> N:
    """Remove every let expression. Nodes are shared, so nothing grows.

    `values` stand for free variables, as if bound by lets around `root`.
    """
    scopes = (Let, Reduce) if values else (Let,)
    if not any(type(node) in scopes for node in walk(root)):
        return cast(N, fold(root, lambda node, new: _with_values(node, new, values))) if values else root
    bound: dict[str, Node | None] = dict(values or {})

    # A node means something else under each binder, so each body has its own table of results.
    def visit(node: Node, done: dict[Node, Node]) -> Generator[Any, Node, Node]:
        below = children(node)[:-1] if isinstance(node, Let | Reduce) else children(node)
        for child in below:
            if child not in done:
                done[child] = yield visit(child, done)
        if isinstance(node, Let | Reduce):
            value = done[node.value] if isinstance(node, Let) else _uncaptured(node, bound)
            hidden, bound[node.name] = bound.get(node.name), value
            body = yield visit(node.body, {})
            bound[node.name] = hidden
            if isinstance(node, Let):
                return body
            return _rebound(node, cast(Variable, value), [done[node.min], done[node.extent], body])
        if isinstance(node, Variable):
            return bound.get(node.name) or node
        return with_children(node, [done[child] for child in below])

    return cast(N, unwind(visit(root, {})))


def _with_values(node: Node, new: list[Node], values: Mapping[str, Expr]) -> Node:
    return values.get(node.name, node) if type(node) is Variable else with_children(node, new)


def unwind(call: Generator[Any, Any, R]) -> R:
    """Run a recursive generator, which yields its recursive calls and is sent their results, at any depth."""
    stack, result = [call], None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return cast(R, result)
