"""The rules that join a run which is under way."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property

from ...ir.nodes import FALSE, Expr, Op
from ...rules.language import Instance, Rule
from ..direct import matcher, value_of
from ..encoding import VECTORS, Terms, conjuncts, operations_in
from .books import Entry, Rulebook, for_few_rounds, is_unbounded, precedence
from .copies import without_copies
from .pool import Loaded
from .reserve import Graph
from .supplements import supply_for

# A whole simplifier, such as Halide's, is meant to be applied one way, and never saturates.
_CROWD = 16


class Reinforcements:
    """Of one run."""

    def __init__(self, book: Rulebook, terms: Terms, loaded: Loaded) -> None:
        self._book, self._terms, self._loaded = book, terms, loaded
        self.is_closed = self._is_reinforced = False

    def added_to(self, present: Mapping[Entry, Rule]) -> dict[Entry, Rule] | None:
        """With those of the reserve that match, and the standing rules that those can set off; all loaded.

        None if there is no new one.
        """
        book, loaded = self._book, self._loaded
        graph = Graph.of(loaded.database.snapshot())
        matching = _entries(book.reserve.in_graph(graph))
        if book.reserve.is_large and VECTORS in self._terms.operations:
            matching |= {entry: rule for entry, rule in self._as_written.items() if entry.instance.shape}
        self.is_closed = book.reserve.is_large and len(matching) > _CROWD
        self._is_reinforced |= bool(matching)
        matching = self._as_written if self.is_closed else matching
        if book.reserve.is_large and "commutativity" not in book.lacking:
            matching = without_copies(matching)
        new = {e: rule for e, rule in matching.items() if e not in present or precedence(rule) < precedence(present[e])}
        operations, rules = frozenset(self._terms.operations), {**present, **new}
        if self.is_closed:
            rules = {entry: for_few_rounds(rule) for entry, rule in rules.items()}
        elif self._is_reinforced:
            parts = (part for entry in matching for part in (entry.instance.rhs, entry.instance.guard))
            whole = book.standing.unnarrowed
            indexed = set(whole.followers.rules)
            others = whole.applicable(operations.union(*map(operations_in, parts)))
            following = _entries(whole.followers.in_graph(graph)) | {
                e: r for e, r in others.items() if r not in indexed
            }
            rules |= {entry: rule for entry, rule in following.items() if entry not in rules}
        if book.reserve.is_large:  # its vector rules
            rules |= {e: for_few_rounds(rule) for e, rule in new.items() if e.instance.shape}
        if rules == present:
            return None
        loaded.supply([*loaded.supplied.values(), *supply_for(book.standing, operations, (e.instance for e in rules))])
        is_counted = any(map(is_unbounded, rules.values()))
        for entry, rule in rules.items():
            if entry not in loaded.numbers:
                loaded.load(entry)
            if is_counted and self.is_watched(rule) and entry not in loaded.counted:
                loaded.load_counter(entry)
        return rules

    def is_watched(self, rule: Rule) -> bool:
        """Whether its matches are counted beforehand, which doubles the time to load it."""
        return is_unbounded(rule) or not self._book.reserve.is_large

    @cached_property
    def _as_written(self) -> dict[Entry, Rule]:
        nodes = dict.fromkeys(node for _, numbers in self._terms.members for node in numbers if isinstance(node, Expr))
        types = frozenset(node.type.element for node in nodes)
        return _entries(
            (instance, rule)
            for node in nodes
            if isinstance(node, Op)
            for instance, rule in self._book.reserve.at(node, types)
            if not _fails_on_constants(instance, node)
        )


def _fails_on_constants(instance: Instance, term: Op) -> bool:
    """Whether its guard is plainly false in each way that it matches. Such a rule is not worth loading."""
    conditions = conjuncts(instance.guard)
    bindings = matcher(instance.lhs, instance.shape)(term, {}) if conditions else ()
    return bool(bindings) and all(any(value_of(each, binding) is FALSE for each in conditions) for binding in bindings)


def _entries(found: Iterable[tuple[Instance, Rule]]) -> dict[Entry, Rule]:
    entries: dict[Entry, Rule] = {}
    for instance, rule in sorted(found, key=lambda each: precedence(each[1])):
        entries.setdefault(Entry(instance, rule.settings.is_nonlinear), rule)
    return entries
