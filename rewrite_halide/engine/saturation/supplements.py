"""The parts of the analyses that are loaded only for terms that need them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from ...rules.library import analysis_source
from ..egglog.sexpressions import read, write
from ..encoding.operations import VECTORS, Operation, operations_in, with_consequences
from ..encoding.vectors import lane_by_lane_rules
from .rulebook import Rulebook


class Supplement(NamedTuple):
    """Rules that join a group of a schedule, or with no group, declarations and facts."""

    group: str | None
    commands: tuple[str, ...]

    def commands_for(self, ruleset: str) -> tuple[str, ...]:
        if not self.group:
            return self.commands
        return f"(ruleset {ruleset})", *(f"{rule[:-1]} :ruleset {ruleset})" for rule in self.commands)


@lru_cache(maxsize=1024)
def supplements(book: Rulebook, operations: frozenset[Operation], rewrites: bool) -> tuple[Supplement, ...]:
    """For terms of these operations, and with `rewrites` for what the rules may make of them."""
    instances = [entry.instance for entry in book.applicable(operations)] if rewrites else []
    possible = with_consequences(operations.union(*(operations_in(e) for i in instances for e in (i.rhs, i.guard))))
    return _for_vectors() if VECTORS in possible else ()


@cache
def _for_vectors() -> tuple[Supplement, ...]:
    return _grouped("terms", [analysis_source("lanes"), *lane_by_lane_rules()])


def _grouped(analysis: str, texts: Iterable[str]) -> tuple[Supplement, ...]:
    groups: dict[str | None, list[str]] = defaultdict(list, {None: []})
    for command in (command for text in texts for command in read(text)):
        group = None
        if command[0] == "rule":
            merges = any(action[0] == "union" for action in command[2])
            group = command[4] if command[3:] else f"{analysis}-{'merges' if merges else 'steps'}"
            command = command[:3]
        groups[group].append(write(command))
    return tuple(Supplement(group, tuple(commands)) for group, commands in groups.items() if commands)
