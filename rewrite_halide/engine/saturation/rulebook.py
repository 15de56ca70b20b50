"""A choice of rules and analyses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

from ...ir.errors import HalideError
from ...ir.types import SCALAR_TYPES, Type
from ...rules.language.model import Instance, Rule, Stage
from ...rules.library import ANALYSES, builtin_rules
from ..encoding.operations import Operation, operations_in, with_consequences
from .program import named_analysis_rules, program

# Without these no term has a type, and extraction can't tell what is safe.
_ESSENTIAL = ("terms", "overflow")
OPTIONAL_ANALYSES = tuple(name for name in ANALYSES if name not in _ESSENTIAL)


class Entry(NamedTuple):
    instance: Instance
    is_builtin: bool


class Rulebook:
    def __init__(
        self, rules: tuple[Rule, ...], without: frozenset[str], fast_math: bool, *, is_for_lanes: bool = False
    ) -> None:
        known = {*OPTIONAL_ANALYSES, *named_analysis_rules()}
        known.update(name for rule in (*rules, *builtin_rules()) for name in (rule.name, rule.rule_set))
        if unknown := sorted(without - known):
            sets = ", ".join(sorted({*OPTIONAL_ANALYSES, *(rule.rule_set for rule in rules)}))
            raise HalideError(f"there is no rule or rule set {unknown[0]!r} to switch off; the sets are {sets}")
        self.offered = rules
        self.rules = tuple(rule for rule in rules if not {rule.name, rule.rule_set} & without)
        self.without, self.fast_math = without, fast_math
        self._builtin = set(builtin_rules())
        self.has_added_rules = not self._builtin.issuperset(self.rules)
        self._applicable: dict[frozenset[Operation], dict[Entry, Rule]] = {}
        stages = [Stage.SELECT] if is_for_lanes else [Stage.SIMPLIFY, Stage.LIKELY, Stage.ASSOCIATIVITY]
        self._running = [rule for rule in self.rules if any(map(rule.settings.runs_in, stages))]

    @cached_property
    def for_lanes(self) -> Rulebook:
        """Intervals answer its guards, which is quicker than linear forms."""
        return Rulebook(self.offered, self.without | {"linear"}, self.fast_math, is_for_lanes=True)

    def applicable(self, operations: frozenset[Operation]) -> dict[Entry, Rule]:
        """The rules that terms of these operations can set off. Any other would only cost time."""
        if operations not in self._applicable:
            self._applicable[operations] = dict(self._reachable(operations))
        return self._applicable[operations]

    def groups(self, rules: Mapping[Entry, Rule], numbers: Mapping[Entry, int]) -> dict[str, list[str]]:
        """The egglog rule sets that each name in a schedule stands for."""
        groups: dict[str, list[str]] = defaultdict(list)
        for group, members in program().groups.items():
            groups[group] = [each.ruleset for each in members if not {each.analysis, each.name} & self.without]
        for entry, rule in rules.items():
            # A built-in file that is named after an analysis runs with it, not in every round of rewriting.
            is_analysis = rule.rule_set in ANALYSES and entry.is_builtin
            groups[f"{rule.rule_set}-merges" if is_analysis else "rewrite"].append(f"rewrite-{numbers[entry]}")
            groups["ask"].append(f"ask-{numbers[entry]}")
        for analysis in ANALYSES:
            groups[analysis] = groups[f"{analysis}-steps"] + groups[f"{analysis}-merges"]
        return groups

    def _reachable(self, operations: frozenset[Operation]) -> Iterator[tuple[Entry, Rule]]:
        possible: set[Operation] = set()
        unseen_types: list[Type | None] = [None, *SCALAR_TYPES]
        waiting: dict[Instance, Rule] = {}
        while fresh := with_consequences(possible | operations) - possible:
            possible |= fresh
            for type_ in [each for each in unseen_types if any(each in (None, *made[1:]) for made in fresh)]:
                unseen_types.remove(type_)
                waiting |= {
                    instance: rule
                    for rule in self._running
                    if type_ in rule.types
                    for instance in rule.instances_at(type_)
                    if (self.fast_math or not instance.is_real) and not instance.shape
                }
            for instance in [each for each in waiting if operations_in(each.lhs) <= possible]:
                rule = waiting.pop(instance)
                # In lanes there are no linear forms, to which a built-in rule leaves constant factors.
                yield Entry(instance, rule.settings.is_nonlinear), rule
                operations |= operations_in(instance.rhs) | operations_in(instance.guard)


rulebook = lru_cache(maxsize=16)(Rulebook)
