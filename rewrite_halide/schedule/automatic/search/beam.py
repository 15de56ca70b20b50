"""The search: from the outputs back, each Func is placed in every way, and the cheapest few schedules go on.

Until it is placed, a Func counts as stored at the root, which is the same for all. Tiles and vectors are not decided
along the way: each nest is priced at the best of them, for the Funcs that it has so far.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from ..model import Graph, Machine
from .choices import Choices, Nests, has_written_level

_WIDTHS = ((24, 8), (48, 6), (120, 4), (300, 2))  # of the beam, for pipelines of up to so many Funcs; beyond, it is 1
_HOPELESS = 1.6  # times the cycles of the best


class Plan(NamedTuple):
    open: Nests = ()  # those that read Funcs which are still to be placed
    closed: Nests = ()
    closed_cycles: float = 0

    @property
    def cycles(self) -> float:
        return self.closed_cycles + sum(nest.cycles for nest in self.open)


def search(graph: Graph, machine: Machine, copies: Collection[str], unstorable: Collection[str]) -> list[Plan]:
    """The best schedules, from the cheapest. The `copies` of accumulators are judged together with those."""
    width = next((width for most, width in _WIDTHS if len(graph.profiles) <= most), 1)
    tied, waiting, plans = _tied(graph), set(graph.profiles), [Plan()]
    for name, profile in reversed(graph.profiles.items()):
        choices = Choices(profile, graph, machine, name in tied, unstorable)
        waiting.remove(name)
        found: dict[frozenset[object], list[Plan]] = {}
        for plan in plans:
            users = tuple(nest for nest in plan.open if name in nest.inputs)
            others = tuple(nest for nest in plan.open if name not in nest.inputs)
            for nests in choices.after(users, is_hasty=width <= 2) if users or name in graph.outputs else [()]:
                done = tuple(nest for nest in nests if waiting.isdisjoint(nest.inputs))
                still_open = (*others, *(nest for nest in nests if nest not in done))
                new = Plan(still_open, plan.closed + done, plan.closed_cycles + sum(nest.cycles for nest in done))
                found.setdefault(frozenset(still_open or new.closed), []).append(new)
        # Of schedules with the same future, only the cheapest matters.
        plans = [min(alike, key=lambda plan: plan.closed_cycles) for alike in found.values()]
        if plans[1:] and name not in copies:
            plans = _varied(sorted(plans, key=lambda plan: plan.cycles), waiting)[:width]
    return sorted(plans, key=lambda plan: plan.cycles)


def _varied(plans: list[Plan], waiting: set[str]) -> list[Plan]:
    """The cheapest of each kind comes before the second of any. Plans of a kind offer the same places from here on."""
    seen: Counter[object] = Counter()

    def rank(plan: Plan) -> int:
        uses = ((nest, part) for nest in plan.open for part in nest.parts)
        kind = frozenset(
            (name, nest.host.name, part.inside, part.across)
            for nest, part in uses
            for name in waiting.intersection(part.tally.loads)
        )
        seen[kind] += 1
        return seen[kind]

    hopeful = [plan for plan in plans if plan.cycles <= _HOPELESS * plans[0].cycles]
    return sorted(hopeful, key=rank)


def _tied(graph: Graph) -> set[str]:
    """The Funcs that lie between one with a written level and the loop that this names."""
    inside: dict[str, set[str]] = {}  # for each Func, those in whose loops it must be
    for name, profile in graph.profiles.items():
        inside[name] = set[str]().union(*(inside.get(read.target, ()) for _, read in profile.reads)) - {name}
        if has_written_level(profile) and (level := profile.function.schedule.compute_at):
            inside[name].add(level.func)
    return {name for name, hosts in inside.items() if hosts}
