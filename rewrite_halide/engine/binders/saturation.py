"""Applies the laws in rounds: first those that only regroup, and then those that take a body at other points."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count, filterfalse
from math import inf
from typing import NamedTuple, cast

from ...ir import build
from ...ir.contents import conjuncts
from ...ir.nodes import Call, Expr, Reduce
from ...ir.traversal import walk
from ...ir.types import Type
from ...rules.language import Rule
from ..saturation import Limits, Report, Rulebook, Stop
from .coordinates import tidied, with_binders_named
from .graph import Graph
from .laws import Binders, Binding, Builder, Called, Law, NoResult, law_of
from .scope import Scope
from .shapes import Use, use_of

_MOST_ROUNDS = 24  # of each kind
_MOST_TERMS = 1500  # that the rounds of each kind may add
_ENDLESS = 10**7  # a round that no `rounds` setting reaches
_LEAST_WINDOW = 5  # points, for which a law with a `rounds` setting is worth a substitution


class Rewritten(NamedTuple):
    """One use of a law."""

    law: str
    before: Expr
    after: Expr
    binding: Binding


class Step(NamedTuple):
    """A use whose right side holds its left side, one point away."""

    law: Law
    binding: Binding
    laws: frozenset[str]
    use: Use  # of the left side
    slot: int
    is_descending: bool


class _Watched(NamedTuple):
    rule: Rule
    law: Law
    query: int


class Saturation:
    def __init__(self, book: Rulebook, scope: Scope, guards: Collection[Expr] = ()) -> None:
        """The `guards` are the conditions of `where`, outside which a body must not be evaluated."""
        self.graph, self.scope, self._book = Graph(scope), scope, book
        self.report = Report()
        self.applied: list[Rewritten] = []
        self.refusals: dict[str, str] = {}  # by law, why a match came to nothing
        self.open_guards: dict[str, Expr] = {}  # by law, a part of its guard that was not shown
        self.laws: dict[Expr, frozenset[str]] = {}  # those that led to each term
        self.exact: set[Expr] = set()  # the terms that the program computes, at some point or other
        self.steps: dict[Expr, list[Step]] = defaultdict(list)
        self.homes: dict[Expr, Expr] = {}  # for each shape, the term on which the laws have worked
        self.sharers: dict[Expr, int] = {}  # for each shape, how many of its shifts stand in one term
        self.guards = guards
        self._rests_on_ranges = False
        self.binders: Binders = {}
        self._uses: dict[Expr, Use] = {}
        self._watched: dict[Law, _Watched] = {}
        self._seen: set[tuple[object, ...]] = set()

    @property
    def is_portable(self) -> bool:
        """Whether what is extracted for a term may serve a shift of it. A guard that held by a range forbids that."""
        return bool(self.homes) and not self._rests_on_ranges

    def use(self, term: Expr) -> Use:
        if term not in self._uses:
            self._uses[term] = use_of(term, self.scope)
        return self._uses[term]

    def give(self, term: Expr, partial: Collection[Expr] = (), laws: Mapping[Expr, frozenset[str]] = {}) -> None:
        """Add a term of the program's. Laws may have made parts of it, and the program computes no `partial` one."""
        self.laws |= dict.fromkeys(self.graph.add(term), frozenset()) | dict(laws)
        self.exact.update(cast(Expr, part) for part in walk(term) if part not in partial)

    def share(self, terms: Iterable[Expr]) -> None:
        """Take note of terms that are used together."""
        terms = set(terms)
        kinds = Counter(getattr(term, "extent", None) for term in terms)
        for shape, shifts in Counter(self.use(t).shape for t in terms if kinds[getattr(t, "extent", None)] > 1).items():
            self.sharers[shape] = max(shifts, self.sharers.get(shape, 1))

    def run(self, limits: Limits) -> None:
        for is_late in (False, True):
            most = min(len(self.graph.numbers) + _MOST_TERMS, limits.most_enodes or sys.maxsize)
            for number in count():
                is_full = len(self.graph.numbers) > most
                if is_full or number in (_MOST_ROUNDS, limits.most_rounds):
                    self.report.stop = Stop.NODES if is_full else Stop.ROUNDS
                    self.graph.search()
                    break
                if not self._round(number, is_late, most):
                    break
        self.report.nodes = len(self.graph.numbers)

    def run_alone(self, most_terms: int) -> None:
        """For a lone expression. A law that substitutes and has `rounds` may never stop, so it has one round, last."""
        most = len(self.graph.numbers) + most_terms
        for number in range(_MOST_ROUNDS):
            regrouped = self._round(number, False, most)
            if not (regrouped or self._round(_ENDLESS, True, most) or self.unite_renamings()):
                break
            if len(self.graph.numbers) > most:
                self.report.stop = Stop.NODES
                break
        self._round(0, True, len(self.graph.numbers) + most_terms)
        self.unite_renamings()
        self.report.nodes = len(self.graph.numbers)

    def unite_renamings(self) -> bool:
        """Make one class of reductions that differ only in their variables' names. Gives whether any were apart."""
        first: dict[Expr, Expr] = {}
        reductions = [term for term in self.graph.numbers if type(term) is Reduce]
        united = [self.graph.unite(first.setdefault(with_binders_named(t, "bound."), t), t) for t in reductions]
        self.graph.search()
        return any(united)

    def _round(self, number: int, is_late: bool, most: int) -> bool:
        """Gives whether the graph changed."""

        def is_due(rule: Rule, law: Law) -> bool:
            rounds = rule.settings.rounds
            return (
                (is_late or not law.substitutes) if rounds is None else law.substitutes == is_late and number < rounds
            )

        due = [self._watch(rule, law) for rule, law in self._applicable() if is_due(rule, law)]
        if not due and not self._watched:
            return False
        self.report.rounds += 1
        found, has_changed = self.graph.search(each.query for each in due), False
        for watched, matches in zip(due, found, strict=True):
            for match in matches:
                if (key := (watched.query, *match)) not in self._seen and len(self.graph.numbers) <= most:
                    self._seen.add(key)
                    try:
                        has_changed |= self._apply(watched, match)
                    except NoResult as reason:
                        self.refusals[watched.rule.name] = str(reason)
        return has_changed

    def _applicable(self) -> Iterator[tuple[Rule, Law]]:
        """The laws of whose left sides the graph has every operator."""
        heads = cast("Iterable[tuple[type, str, Type, Type]]", self.graph.heads)
        types: dict[str, dict[Type | None, None]] = defaultdict(lambda: {None: None})
        for kind, name, *own in heads:
            types["reduce" if kind is Reduce else name] |= dict.fromkeys(own)
        everywhere = {type_: None for each in types.values() for type_ in each}
        for rule in self._book.running:
            if type(rule) is Rule and not rule.has_shape and ("" in rule.roots or not rule.roots.isdisjoint(types)):
                for type_ in (each for each in everywhere if each in rule.types):
                    for instance in self._book.instances(rule, type_):
                        atoms = (law := law_of(instance)).atoms
                        if atoms and all(atom.head in self.graph.heads for atom in atoms):
                            yield rule, law

    def _watch(self, rule: Rule, law: Law) -> _Watched:
        if law not in self._watched:
            self._watched[law] = _Watched(rule, law, self.graph.watch(law.atoms, law.width))
        return self._watched[law]

    def _apply(self, watched: _Watched, match: Sequence[Expr]) -> bool:
        (rule, law, _), graph, root = watched, self.graph, match[0]
        if (binding := law.bound(match, graph)) is None:
            return False
        left, right = Builder(binding, self.scope, self.binders), Builder(binding, self.scope, self.binders)
        before = left.built(law.instance.lhs)
        if law.substitutes and not self._may_substitute(before, root, watched, binding):
            return False
        if part := next(filterfalse(self._holds, conjuncts(left.built(law.instance.guard))), None):
            self.open_guards[rule.name] = part
            raise NoResult("its guard is not known to hold")
        laws = frozenset([rule.name]).union(*(self.laws[graph.node(atom, match)] for atom in law.atoms))
        after = right.built(law.instance.rhs)
        if law.substitutes:
            neighbour, slot, is_descending = (
                self._neighbour(before, right) if self.scope.has_loops else (None, 0, False)
            )
            self._check_reach(left.calls + [call for call in right.calls if neighbour in call.around], right.calls)
            if neighbour:
                self.steps[root].append(Step(law, binding, laws, self.use(before), slot, is_descending))
                self.report.matches[rule.name] += 1
                return False
            self.share(right.reductions.values())
            self._mark_exact(right.calls, binding)
        if any(graph.find(cast(Expr, part)) is root for part in walk(*graph.parts(after), below=graph.parts)):
            return False  # as in `x => 0 + x`, which would never end
        new = graph.add(after)
        self.laws |= dict.fromkeys(new, laws)
        if graph.unite(root, after):
            self.report.matches[rule.name] += 1
            self.applied.append(Rewritten(rule.name, before, after, binding))
            return True
        return bool(new)

    def _holds(self, condition: Expr) -> bool:
        if self.scope.holds(condition):
            return True
        holds = self.scope.holds_in_range(condition)
        self._rests_on_ranges |= holds
        return holds

    def _may_substitute(self, term: Expr, root: Expr, watched: _Watched, binding: Binding) -> bool:
        for parameters, body in binding.functions.values() if self.guards else ():
            guards = (
                part for part in walk(body) if self.graph.find(cast(Expr, part)) in map(self.graph.find, self.guards)
            )
            if any(not self.scope.counters(guard).isdisjoint(parameters) for guard in guards):
                raise NoResult("it would take a body apart from the `where` that guards it")
        is_free = watched.rule.settings.rounds is None or not self.scope.has_loops
        return is_free or self._is_new_window(term, root, watched)

    def _is_new_window(self, term: Expr, root: Expr, watched: _Watched) -> bool:
        """Whether its neighbours may do some of its work, and the law has met no shift of it."""
        if type(term) is not Reduce:
            return True
        variable = build.variable(term.name)
        if self.scope.sizes[variable] < _LEAST_WINDOW:
            return False
        if type(cast(Reduce, watched.law.instance.lhs).body) is Call:
            args = (self.scope.counters(arg) for arg in self.use(term.body).args)
            if not any(variable in counters and len(counters) > 1 for counters in args):
                return False
        if self.graph.find(self.homes.setdefault(self.use(root).shape, root)) is not root:
            return False
        self.homes.setdefault(self.use(body := self.graph.find(term.body)).shape, body)
        return True

    def _neighbour(self, before: Expr, right: Builder) -> tuple[Expr | None, int, bool]:
        """The part of the right side's pattern that is the left side at the next point, and in which direction."""
        use = self.use(before)
        for pattern, term in right.reductions.items():
            is_alike = type(before) is Reduce and (before.op, before.extent) == (
                cast(Reduce, term).op,
                cast(Reduce, term).extent,
            )
            offsets = self.use(term).offsets_from(use) if is_alike else None
            if offsets and sum(map(abs, offsets)) == 1:
                slot = next(n for n, offset in enumerate(offsets) if offset)
                return pattern, slot, offsets[slot] > 0
        return None, 0, False

    def _check_reach(self, allowed: Sequence[Called], wanted: Sequence[Called]) -> None:
        """The right side may take a body only where the left side does, here or at its neighbour."""
        scope = self.scope

        def hull(calls: Sequence[Called], name: str, place: int, origin: Expr) -> tuple[float, float]:
            args = (call.args[place] for call in calls if call.name == name)
            taken = (arg for arg in args if all(scope.sizes[each] for each in scope.counters(arg)))
            ends = [scope.reach(tidied(build.sub(arg, origin))) for arg in taken]
            return min((low for low, _ in ends), default=inf), max((high for _, high in ends), default=-inf)

        for name, args, *_ in {call.name: call for call in allowed}.values() if scope.has_loops else ():
            for place, arg in enumerate(args):
                origin = tidied(
                    arg, {each: scope.ranges[each][0] for each in scope.counters(arg) & scope.ranges.keys()}
                )
                (least, most), (low, high) = (hull(calls, name, place, origin) for calls in (allowed, wanted))
                if not -inf < least <= low or not high <= most < inf:
                    raise NoResult("its right side would read where its left side does not")

    def _mark_exact(self, calls: Sequence[Called], binding: Binding) -> None:
        """A body is as safe at one point of its range as at another."""
        for call in calls:
            if (body := binding.functions[call.name].body) in self.exact:
                is_whole = self.exact.issuperset(walk(body))
                self.exact.update(cast("Iterable[Expr]", walk(call.term) if is_whole else [call.term]))
