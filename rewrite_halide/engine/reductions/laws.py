"""The cheapest term that the laws make of a lone expression."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import cast

from ...ir import build
from ...ir.names import as_typed, escaped
from ...ir.nodes import Call, Const, Expr, Load, Node, Op, Reduce, Variable
from ...ir.traversal import children, fold, transform, walk, with_children
from ..binders import Graph, Saturation, Scope
from ..saturation import LawNotes, Report, Rulebook
from .terms import has_reductions, names_in, renamed, unused

# The cost of a node, from those of its children.
Cost = Callable[[Node, Sequence[float]], float]
_MOST_TERMS = 200  # that the laws may add
_MOST_SWEEPS = 32


def size(node: Node, below: Sequence[float]) -> float:
    """The count of nodes, where a body counts several times."""
    return 12 + below[0] + below[1] + 4 * below[2] if type(node) is Reduce else 1 + sum(below)


def tangle(node: Node, below: Sequence[float]) -> float:
    """Least where reductions are taken apart into the plainest ones, which are the likeliest to cancel."""
    if type(node) is Reduce:
        is_from_zero = type(node.min) is Const and not node.min.value
        return (1 if is_from_zero else 2) * min(10 * below[1] * (1 + below[2]), 1e150) ** 2
    return 1 + sum(below) * (0.1 if type(node) in (Load, Call) else 1)


def cost_of(expr: Expr, cost: Cost) -> float:
    return fold(expr, cost)


def by_laws(
    book: Rulebook, exprs: Sequence[Expr], holds: Callable[[Expr], bool], cost: Cost
) -> tuple[list[Expr], Report]:
    """Equal terms come out the same. `holds` decides guards."""
    scope = _Lone(holds)
    saturation = Saturation(book, scope)
    graph = saturation.graph = _Whole(scope)
    roots = list(map(scope.entered, exprs))
    indices = [arg for node in walk(*roots) if type(node) in (Load, Call) for arg in children(node)]
    for root in (*roots, *(index for index in cast("list[Expr]", indices) if has_reductions(index))):
        saturation.give(root)
    saturation.run_alone(_MOST_TERMS)
    best = _cheapest(graph, cost)
    found = (best.get(graph.find(root), root) for root in roots)
    results = [scope.left(new) if new is not old else expr for expr, old, new in zip(exprs, roots, found, strict=True)]
    saturation.report.laws = LawNotes(exprs, saturation.refusals, {})
    return results, saturation.report


class _Lone(Scope):
    """A guard is decided for every value of the reductions' variables, so that a class never rests on a range."""

    has_loops = False

    def __init__(self, holds: Callable[[Expr], bool]) -> None:
        super().__init__()
        self._holds, self._names = holds, dict[str, str]()

    def holds(self, condition: Expr) -> bool:
        return self._holds(condition)

    def usual(self, extent: Expr) -> float:
        return 1

    def entered(self, expr: Expr) -> Expr:
        """With a variable of its own for each reduction. The names that the graph makes have dots, so no other may."""

        def bound(node: Node) -> Node:
            if type(node) is not Reduce:
                return node
            variable = self.binder(node.min, node.extent)
            self._names[variable.name] = as_typed(node.name)
            return renamed(node, variable.name)

        def redeclared(node: Node) -> Node:
            if type(node) is Reduce:  # its range may use a variable that was renamed after it
                self.declare(build.variable(node.name), node.min, node.extent)
            return node

        return transform(transform(_with_names(expr, escaped), bound), redeclared)

    def left(self, expr: Expr) -> Expr:
        """With the user's names again, as far as they hide no other."""

        def named(node: Node) -> Node:
            if type(node) is not Reduce:
                return node
            inside = (each.name for each in walk(node.body) if type(each) is Reduce)
            return renamed(node, unused(escaped(self._names.get(node.name, "r")), names_in(node).union(inside)))

        return _with_names(transform(expr, named), as_typed)


def _with_names(expr: Expr, change: Callable[[str], str]) -> Expr:
    def changed(node: Node) -> Node:
        if type(node) is Reduce:
            return build.reduction(node.op, change(node.name), node.min, node.extent, node.body)
        return Variable(node.type, change(node.name)) if type(node) is Variable else node

    return transform(expr, changed)


class _Whole(Graph):
    """A law may match any part of a question, such as the sum in an extent."""

    def parts(self, node: Node) -> tuple[Expr, ...]:
        return node.args if type(node) is Op else super().parts(node)


def _cheapest(graph: Graph, cost: Cost) -> dict[Expr, Expr]:
    """By class. Each uses no variable of a reduction that its class could do without."""
    best: dict[Expr, tuple[float, Expr]] = {}
    costs: dict[Node, float] = {}
    counters = graph.scope.counters
    for _ in range(_MOST_SWEEPS):
        has_changed = False
        for term in list(graph.numbers):
            parts = cast("Iterable[Expr]", children(term))
            new = [best[found][1] if (found := graph.find(part)) in best else part for part in parts]
            candidate, root = with_children(term, new), graph.find(term)
            price = fold(candidate, cost, costs)
            if price < best.get(root, (inf,))[0] and counters(candidate) <= counters(root):
                best[root], has_changed = (price, candidate), True
        if not has_changed:
            break
    return {root: term for root, (_, term) in best.items()}
