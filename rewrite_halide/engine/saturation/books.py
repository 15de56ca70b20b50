"""A choice of rules and analyses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache
from math import inf
from typing import NamedTuple

from ...ir.errors import HalideError
from ...ir.types import SCALAR_TYPES, Type
from ...rules.language import Instance, Rule, Stage
from ...rules.language.analyses import analyses_of
from ...rules.library import ANALYSES, builtin_rules
from ..encoding import VECTORS, Operation, operations_in, with_consequences
from .program import Program, named_analysis_rules, program
from .reserve import Reserve

# Without these no term has a type, and extraction can't tell what is safe.
_ESSENTIAL = ("terms", "overflow")
_MANY_RULES, _FEW_ROUNDS = 256, 3
_VECTOR_SYMBOLS: set[object] = {"ramp", "broadcast", "shuffle"}
OPTIONAL_ANALYSES = tuple(name for name in ANALYSES if name not in _ESSENTIAL)


class Entry(NamedTuple):
    instance: Instance
    is_nonlinear: bool


class Rulebook:
    """The rules that run at one stage, for one kind of device or for any.

    Only its settings and its text decide where and in what order a rule runs.
    """

    def __init__(
        self,
        rules: tuple[Rule, ...],
        without: frozenset[str],
        fast_math: bool,
        stage: Stage = Stage.SIMPLIFY,
        device: str | None = None,
    ) -> None:
        self.offered, self.without, self.fast_math, self.stage, self.device = rules, without, fast_math, stage, device
        # `rules` are those that are on, at any stage. `lacking` has the names that are off with nothing in their place.
        self.rules, self.lacking = _switched_on(rules, without) if without else (rules, without)
        self.running = sorted(
            (rule for rule in self.rules if rule.settings.runs_in(stage) and device in (None, *rule.settings.devices)),
            key=precedence,
        )
        self.unnarrowed = self  # of which `only` may have made this one
        self._chosen: dict[Entry, Rule] | None = None
        self._applicable: dict[frozenset[Operation], dict[Entry, Rule]] = {}

    def at(self, stage: Stage) -> Rulebook:
        return rulebook(self.offered, self.without, self.fast_math, stage, self.device)

    def with_running(self, running: Iterable[Rule], lacking: Iterable[str]) -> Rulebook:
        """One that runs these rules, and lacks these analyses too."""
        other = Rulebook(self.offered, self.without, self.fast_math, self.stage, self.device)
        other.running, other.lacking = list(running), self.lacking.union(lacking)
        return other

    @cached_property
    def reserve(self) -> Reserve:
        """The added rewrites that have no `rounds` setting; and if they are many, all that an index can hold."""
        if self.stage is Stage.LIKELY:  # whose runs are not in rounds
            return _reserve((), self.fast_math)
        ours = set(map(id, builtin_rules()))
        added = [rule for rule in self.running if id(rule) not in ours and _can_wait(rule)]
        if len(added) > _MANY_RULES:
            return _reserve(tuple(added), self.fast_math, True)
        return _reserve(tuple(rule for rule in added if is_unbounded(rule) and not rule.has_shape), self.fast_math)

    @cached_property
    def followers(self) -> Reserve:
        """Its scalar rewrites, for a run to which the reserve has brought new kinds of terms."""
        return _reserve(tuple(rule for rule in self.running if _can_wait(rule) and not rule.has_shape), self.fast_math)

    @cached_property
    def standing(self) -> Rulebook:
        """Without its reserve."""
        if not self.reserve:
            return self
        waiting = set(self.reserve.rules)
        rest = (rule for rule in self.running if rule not in waiting)
        other = self.with_running((for_few_rounds(r) if r.has_shape and self.reserve.is_large else r for r in rest), ())
        other.reserve = _reserve((), self.fast_math)
        return other

    def has_unbounded_rules(self, operations: frozenset[Operation]) -> bool:
        """Whether terms of these operations may set off a rule that has no `rounds` setting."""
        if self.reserve:
            is_met = any(map(self.reserve.has_unbounded_at, with_consequences(operations)))
            return is_met or self.standing.has_unbounded_rules(operations)
        return self._has_any_unbounded and any(map(is_unbounded, self.applicable(operations).values()))

    @cached_property
    def _has_any_unbounded(self) -> bool:
        return any(type(rule) is Rule and is_unbounded(rule) for rule in self.running)

    def has_load_rules(self, operations: frozenset[Operation]) -> bool:
        """Whether scalar terms of these operations may match a rule that has a shape."""
        return any(needed <= with_consequences(operations) for needed in self._needed_by_load_rules)

    @cached_property
    def _needed_by_load_rules(self) -> set[frozenset[Operation]]:
        scalar = (
            rule
            for rule in self.running
            if rule.has_shape and not (rule.skeletons and _VECTOR_SYMBOLS.intersection(rule.skeletons[0]))
            if any(VECTORS not in operations_in(each.lhs) for each in rule.instances_at(rule.types[0]))
        )
        return {operations_in(each.lhs) for rule in scalar for each in rule.instances}

    def instances(self, rule: Rule, type_: Type | None) -> list[Instance]:
        return [each for each in rule.instances_at(type_) if self.fast_math or not each.is_real]

    def only(self, rules: dict[Entry, Rule]) -> Rulebook:
        """One in which exactly these are applicable, whatever the terms. It has the same reserve."""
        other = copy(self.standing)
        other._chosen, other.standing, other.reserve = rules, other, self.reserve
        return other

    def applicable(self, operations: frozenset[Operation]) -> dict[Entry, Rule]:
        """The rules that terms of these operations can set off. Any other would only cost time."""
        if self._chosen is not None:
            return self._chosen
        if operations not in self._applicable:
            found: dict[Entry, Rule] = {}
            for entry, rule in self._reachable(operations):
                found.setdefault(entry, rule)
            self._applicable[operations] = found
        return self._applicable[operations]

    def groups(
        self, rules: Mapping[Entry, Rule], numbers: Mapping[Entry, int], supplied: Iterable[tuple[str, str]]
    ) -> dict[str, list[str]]:
        """The egglog rule sets that each name in a schedule stands for."""
        groups: dict[str, list[str]] = defaultdict(list)
        groups |= self.rulesets_of(program())
        for group, ruleset in supplied:
            groups[group].append(ruleset)
        for kind in ("ask", "rewrite"):
            groups[kind] = [f"{kind}-{numbers[entry]}" for entry in rules]
        for analysis in ANALYSES:
            groups[analysis] = groups[f"{analysis}-steps"] + groups[f"{analysis}-merges"]
        return groups

    def rulesets_of(self, part: Program) -> dict[str, list[str]]:
        """By group, those that are switched on."""
        return {
            group: [each.ruleset for each in members if not {each.analysis, each.name} & self.lacking]
            for group, members in part.groups.items()
        }

    def _reachable(self, operations: frozenset[Operation]) -> Iterator[tuple[Entry, Rule]]:
        possible: set[Operation] = set()
        unseen_types: list[Type | None] = [None, *SCALAR_TYPES]
        waiting: list[tuple[Instance, Rule]] = []
        while fresh := with_consequences(possible | operations) - possible:
            possible |= fresh
            for type_ in [each for each in unseen_types if any(each in (None, *made[1:]) for made in fresh)]:
                unseen_types.remove(type_)
                waiting += [
                    (instance, rule)
                    for rule in self.running
                    if type_ in rule.types
                    for instance in self.instances(rule, type_)
                ]
            ready = [each for each in waiting if operations_in(each[0].lhs) <= possible]
            waiting = [each for each in waiting if not operations_in(each[0].lhs) <= possible]
            for instance, rule in ready:
                yield Entry(instance, rule.settings.is_nonlinear), rule
                operations |= operations_in(instance.rhs) | operations_in(instance.guard)


rulebook = lru_cache(maxsize=64)(Rulebook)
_reserve = lru_cache(maxsize=16)(Reserve)


def _can_wait(rule: Rule) -> bool:
    is_plain = type(rule) is Rule and not (rule.has_binder or analyses_of(rule))
    return is_plain and bool(rule.skeletons or not rule.has_shape) and not rule.settings.aims and rule.roots != {""}


@lru_cache(maxsize=4096)
def for_few_rounds(rule: Rule) -> Rule:
    return replace(rule, settings=replace(rule.settings, rounds=rule.settings.rounds or _FEW_ROUNDS))


def precedence(rule: Rule) -> tuple[float, str, bool]:
    """Of two rules that say the same, the first by this is the one that runs."""
    return -(rule.settings.rounds or inf), rule.source, rule.settings.is_nonlinear


def is_unbounded(rule: Rule) -> bool:
    return rule.settings.rounds is None


def _switched_on(rules: tuple[Rule, ...], without: frozenset[str]) -> tuple[tuple[Rule, ...], frozenset[str]]:
    """A name that a built-in rule or set has switches off no added rule, so that a copy can take its place."""
    library = builtin_rules()
    library_names = {name for rule in library for name in _names(rule)}
    known = {*OPTIONAL_ANALYSES, *named_analysis_rules(), *library_names}.union(*map(_names, rules))
    if unknown := sorted(without - known):
        sets = ", ".join(sorted({*OPTIONAL_ANALYSES, *(rule.rule_set for rule in rules)}))
        raise HalideError(f"there is no rule or rule set {unknown[0]!r} to switch off; the sets are {sets}")
    unseen, on, copied = set(library), [], set[str]()
    for rule in rules:
        if rule in unseen:  # given a second time, it is an added rule
            unseen.remove(rule)
            on += [] if _names(rule) & without else [rule]
        elif not _names(rule) & (without - library_names):
            on.append(rule)
            copied |= {*_names(rule), rule.source}
    replaced = {name for rule in library if {*_names(rule), rule.source} & copied for name in _names(rule)}
    return tuple(on), without - replaced


def _names(rule: Rule) -> set[str]:
    return {rule.name, rule.rule_set}
