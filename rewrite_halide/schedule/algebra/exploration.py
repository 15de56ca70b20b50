"""One root in an e-graph of its own: whether it is worth one, and the cheapest terms that are found there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf, prod
from typing import cast

from ...engine.binders import Choice, Extractor, Paid, Prices, Saturation
from ...engine.saturation import LawNotes, Limits, Rulebook
from ...extract.costs import TypedCosts
from ...ir import build
from ...ir.nodes import Call, Const, Expr, Op, Reduce
from ...ir.traversal import count_nodes, walk
from ..accesses import calls_in
from ..plain import Entry
from ..target import MOST_UNROLLED_CHANNELS
from .knowledge import Knowledge
from .stencils import LEAST_TAPS, Stencils
from .terms import Root

MOST_LEFT = 0.8  # of the work, for a change to be worth making
_FUNC = 0.1  # operators for each point of the root
_LARGEST_PLAIN, _LARGEST = 400, 20_000  # nodes of a term that has no reduction and is no stencil; and of any
_LONG_ROW = 8


def may_gain(root: Root, entry: Entry, scope: Knowledge) -> bool:
    """Whether it has a reduction, many reads of one Func, or a part that some of its loops don't change."""
    nodes = list(walk(*root.terms))
    if not prod(entry.sizes.values()) < inf or len(nodes) > _LARGEST:
        return False
    names = [node.name for node in nodes if type(node) is Call]
    if any(map(scope.binders, root.terms)) or len(names) - len(set(names)) + 1 >= LEAST_TAPS:
        return True
    loops = frozenset().union(*map(scope.counters, root.terms))
    values = (node for node in nodes if type(node) is Op and (node.type.is_float or scope.reads(node)))
    has_steady_part = len(loops) > 2 or any(frozenset() < scope.counters(value) < loops for value in values)
    return has_steady_part and len(nodes) <= _LARGEST_PLAIN


def _cases(terms: Sequence[Expr], scope: Knowledge) -> Iterator[Expr]:
    """The arms of each `mux` on a short coordinate. Unrolled, a point computes only its own, so no store would pay."""
    for select in (node for node in walk(*terms) if type(node) is Op and node.op == "select"):
        test, *arms = select.args
        cases = prod(scope.sizes.get(counter, inf) for counter in scope.counters(test))
        if type(test) is Op and test.op == "eq" and 1 < cases <= MOST_UNROLLED_CHANNELS and not scope.reads(test):
            yield from arms


class Exploration:
    def __init__(
        self, root: Root, entry: Entry, scope: Knowledge, book: Rulebook, costs: TypedCosts, limits: Limits
    ) -> None:
        self.root, self._scope, stage = root, scope, root.stage or 0
        self._sizes = {build.variable(var): max(size, 1) for var, size in entry.sizes.items()}
        places, long = scope.places(root.terms[0]), [var for var, size in self._sizes.items() if size >= _LONG_ROW]
        for rvar in root.function.stages[stage].domain:
            self._sizes[build.variable(rvar.name)] = max(scope.usual(rvar.extent), 1)
        self._points = min(entry.points[stage], prod(entry.sizes.values())) * entry.steps[stage]
        self._prices = Prices(costs, _FUNC * self._points, min(long, key=lambda v: places.get(v, inf), default=None))
        self._enter()
        scope.assumed = {}
        self._work_as_written = self._work_of_given(book)
        self.saturation = saturation = Saturation(book, scope, root.guards)
        stencils = Stencils(scope, book)
        self._terms = list(map(stencils.arranged, root.terms))
        for term in self._terms:
            saturation.give(term, stencils.parts, stencils.laws)
        for rows in stencils.rows:
            saturation.share(rows)
        if has_reductions := any(map(scope.binders, self._terms)):
            saturation.run(limits)
            saturation.report.laws = LawNotes(self._terms, saturation.refusals, saturation.open_guards)
        only_stores = not (has_reductions or stencils.laws)
        self._is_hopeless = only_stores and count_nodes(*self._terms) > _LARGEST_PLAIN
        self._in_cases = set(walk(*_cases(self._terms, scope))) if only_stores else set()
        extents = (node.extent for node in walk(*self._terms) if type(node) is Reduce)
        self.assumed = [*(build.gt(extent, 0) for extent in extents if type(extent) is not Const), *scope.assumed]

    def _enter(self) -> None:
        self._scope.sizes.update(self._sizes)
        self._scope.dense = self._prices.dense

    def _work_of_given(self, book: Rulebook) -> float:
        """With no law, and with only the user's Funcs stored."""
        given = Saturation(book, self._scope, self.root.guards)
        given.exact.update(cast("Iterator[Expr]", walk(*self.root.terms)))
        extractor = Extractor(given, self._prices, self.root.named.__contains__, {})
        choices = [extractor.best(term, self._points) for term in self.root.terms]
        return 0 if None in choices else sum(choice.work for choice in choices if choice)

    def choices(self, step: float, serial_step: float, paid: Paid) -> list[Choice]:
        """One for each term, or none if they would gain too little."""
        if self._is_hopeless:
            return []
        self._enter()
        prices = self._prices._replace(step=step, serial_step=serial_step)
        extractor = Extractor(self.saturation, prices, self._may_store, paid)
        found = [choice for term in self._terms if (choice := extractor.best(term, self._points))]
        work = sum(choice.work for choice in found) if len(found) == len(self._terms) else inf
        if notes := self.saturation.report.laws:
            notes.work = self._work_as_written, work
        return found if work < MOST_LEFT * self._work_as_written else []

    def _may_store(self, term: Expr) -> bool:
        """Not a condition or a coordinate, from which bounds are inferred; nor what an update is still changing."""
        if term in self._in_cases:
            return False
        is_table = any(each in self.root.named for each in self.saturation.graph.members(term))
        is_value = not term.type.is_bool and (is_table or self._scope.reads(term) or not term.type.is_index)
        return is_value and (not self.root.stage or all(c.name != self.root.function.name for c in calls_in([term])))
