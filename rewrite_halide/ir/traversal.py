"""The one traversal. It visits a shared node once, keeps unchanged nodes, and never recurses."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from .nodes import Call, Const, Expr, For, Let, LetStmt, Load, Node, Op, Variable

N = TypeVar("N", bound=Node)
R = TypeVar("R")
_BINDERS = (Let, LetStmt, For)


def children(node: Node) -> tuple[Node, ...]:
    if type(node) is Op or type(node) is Call:
        return node.args
    if type(node) is Const or type(node) is Variable:
        return ()
    if type(node) is Load:
        return node.index, node.predicate
    found: list[Node] = []
    for field in node.fields():
        found += [part for part in (field if isinstance(field, tuple) else (field,)) if isinstance(part, Node)]
    return tuple(found)


def with_children(node: N, new: Sequence[Node]) -> N:
    """The node with other children, given in the order of `children`."""
    if tuple(new) == children(node):
        return node
    if isinstance(node, Op):
        return cast(N, Op(node.type, node.op, cast("tuple[Expr, ...]", tuple(new))))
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
                path.append(node)
                pending.append(iter(below(node)))
                break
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
    pending: list[tuple[Node, tuple[Node, ...] | None]] = [(root, None)]  # with its children, once they are pending
    while pending:
        node, below = pending.pop()
        if node in results:
            continue
        if below is None and (below := children(node)):
            pending.append((node, below))
            pending += [(child, None) for child in below[::-1] if child not in results]
        else:
            results[node] = combine(node, [results[child] for child in below])
    return results[root]


def transform(root: N, change: Callable[[Node], Node]) -> N:
    """Rebuild bottom-up, passing each node to `change` once its children are done."""
    return cast(N, fold(root, lambda node, new: change(with_children(node, new))))


def replace(root: N, replacements: Mapping[Any, Node]) -> N:
    """Swap whole nodes for others, which are not entered. It knows nothing of scope."""
    return cast(N, fold(root, with_children, dict(replacements)))


def substitute(root: N, values: Mapping[str, Expr]) -> N:
    """Replace free variables by name. No binder in `root` may bind a variable that `values` use."""

    def combine(node: Node, new: list[Node]) -> Node:
        if isinstance(node, Variable):
            return values.get(node.name, node)
        if isinstance(node, Let | LetStmt | For) and node.name in values:
            visible = {name: value for name, value in values.items() if name != node.name}
            new[-1] = substitute(node.body, visible)
        return with_children(node, new)

    return cast(N, fold(root, combine)) if values else root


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
    bound: dict[str, Node | None] = dict(values or {})

    # A node means something else under each let, so each let body has its own table of results.
    def visit(node: Node, done: dict[Node, Node]) -> Generator[Any, Node, Node]:
        below = (node.value,) if isinstance(node, Let) else children(node)
        for child in below:
            if child not in done:
                done[child] = yield visit(child, done)
        if isinstance(node, Let):
            hidden, bound[node.name] = bound.get(node.name), done[node.value]
            body = yield visit(node.body, {})
            bound[node.name] = hidden
            return body
        if isinstance(node, Variable):
            return bound.get(node.name) or node
        return with_children(node, [done[child] for child in below])

    return cast(N, unwind(visit(root, {})))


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
