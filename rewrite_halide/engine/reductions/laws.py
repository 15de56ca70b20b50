"""The cheapest term that the laws make of a lone expression."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from math import inf
from typing import NamedTuple, cast

from ...ir import build
from ...ir.names import as_typed, escaped
from ...ir.nodes import Call, Const, Expr, Load, Node, Op, Reduce, Variable
from ...ir.printer import to_infix
from ...ir.traversal import children, fold, substitute, transform, walk, with_children
from ..binders import Graph, Rewritten, Saturation, Scope, with_binders_named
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


class LawUse(NamedTuple):
    law: str
    substitution: tuple[tuple[str, Expr], ...]  # each wildcard, as `a` or `f(r)`, and what it stood for


def by_laws(book: Rulebook, expr: Expr, holds: Callable[[Expr], bool], cost: Cost) -> tuple[Expr, list[LawUse], Report]:
    """The cheapest term, and the uses of laws that lead to it. `holds` decides guards."""
    scope = _Lone(holds)
    saturation = Saturation(book, scope)
    graph = saturation.graph = _Whole(scope)
    root = scope.entered(expr)
    indices = [arg for node in walk(root) if type(node) in (Load, Call) for arg in children(node)]
    for term in (root, *(index for index in cast("list[Expr]", indices) if has_reductions(index))):
        saturation.give(term)
    saturation.run_alone(_MOST_TERMS)
    best, sources = _cheapest(graph, cost)
    saturation.report.laws = LawNotes([expr], saturation.refusals, {})
    if (new := best.get(graph.find(root), root)) is root:
        return expr, [], saturation.report
    chosen = [sources[part] for part in walk(new) if part in sources]
    uses = _leading_to(graph, chosen, root, saturation.applied) or saturation.applied
    return scope.left(new), list(map(scope.as_written, uses)), saturation.report


def _leading_to(graph: Graph, terms: Iterable[Node], given: Expr, applied: Sequence[Rewritten]) -> list[Rewritten]:
    """The uses that first made these terms or came to a given one, and those that led to what they matched."""

    def likeness(term: Node) -> Hashable:
        if type(term) is Op:
            return term.op, term.type, *map(graph.find, term.args)
        return with_binders_named(term, "bound.") if type(term) is Reduce else term

    makers: dict[Node, Rewritten | None] = dict.fromkeys(walk(given))
    for use in applied:
        makers |= {part: use for part in walk(use.after) if part not in makers}
    wanted, found = set(terms), []
    ends = {likeness(term) for term in wanted if not makers.get(term)}
    for use in reversed(applied):
        if likeness(use.after) in ends or any(makers.get(term) is use for term in wanted):
            found.append(use)
            wanted.update(walk(use.before))
    return found[::-1]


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

    def as_written(self, use: Rewritten) -> LawUse:
        """With the user's names, which the variables of the matched reductions get too."""
        terms, functions = use.binding
        parameters = [each for function in functions.values() for each in function.parameters]
        values = [*terms.values(), *parameters, *(function.body for function in functions.values())]
        taken, names = names_in(*values), dict[str, Expr]()
        for variable in walk(*values):
            if type(variable) is Variable and (variable in parameters or variable in self.ranges):
                usual = self._names.get(variable.name, "r" if variable in self.ranges else "i")
                taken.add(name := unused(escaped(usual), taken))
                names[variable.name] = build.variable(name)

        def shown(term: Expr) -> Expr:
            return self.left(substitute(term, names))

        pairs = [(cast(Variable, wildcard).name, shown(term)) for wildcard, term in terms.items()]
        for name, (own, body) in functions.items():
            pairs.append((f"{name}({', '.join(to_infix(shown(each)) for each in own)})", shown(body)))
        return LawUse(use.law, tuple(pairs))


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


def _cheapest(graph: Graph, cost: Cost) -> tuple[dict[Expr, Expr], dict[Node, Expr]]:
    """By class; and for each, the graph's term that it has at its top.

    Each uses no variable of a reduction that its class could do without.
    """
    sources: dict[Node, Expr] = {}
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
                best[root], sources[candidate], has_changed = (price, candidate), term, True
        if not has_changed:
            break
    return {root: term for root, (_, term) in best.items()}, sources
