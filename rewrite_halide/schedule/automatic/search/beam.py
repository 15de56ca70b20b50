"""The search: from the outputs back, each Func is placed in every way, and the cheapest few schedules go on.

Until it is placed, a Func counts as stored at the root, which is the same for all. Tiles and vectors are not decided
along the way: each nest is priced at the best of them, for the Funcs that it has so far.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..model import Graph, Machine, volume
from .choices import Choices, Nests
from .nests import Nest

_WIDTHS = ((20, 12), (32, 6), (120, 3), (300, 2))  # of the beam, for pipelines of up to so many Funcs; beyond, it is 1
_SLIGHT = 0.002  # of all the work
_HOPELESS = 3  # times the cycles of the best


class Plan(NamedTuple):
    open: Nests = ()  # those that read Funcs which are still to be placed
    closed: Nests = ()
    closed_cycles: float = 0

    @property
    def cycles(self) -> float:
        return self.closed_cycles + sum(nest.cycles for nest in self.open)


def beam_width(funcs: int) -> int:
    return next((width for most, width in _WIDTHS if funcs <= most), 1)


def search(
    graph: Graph, machine: Machine, width: int, copies: Collection[str], unstorable: Collection[str]
) -> list[Plan]:
    """The best schedules, from the cheapest. The `copies` of accumulators are judged together with those."""
    waiting, plans = set(graph.profiles), [Plan()]
    slight = _SLIGHT * sum(graph.weights.values())
    for name, profile in reversed(graph.profiles.items()):
        waiting.remove(name)
        choices = Choices(profile, graph, machine, name in unstorable, is_hasty=width <= 2)
        # The ways to place a slight Func would fill the beam with near ties.
        is_greedy = graph.weights[name] < slight and name not in copies and name not in graph.outputs
        by_future: dict[frozenset[Nest], list[Plan]] = defaultdict(list)
        for plan in plans:
            longer = list(_continued(plan, name, choices, waiting))
            for each in [min(longer, key=_cycles)] if is_greedy and longer[1:] else longer:
                by_future[frozenset(each.open or each.closed)].append(each)
        plans = [min(alike, key=lambda plan: plan.closed_cycles) for alike in by_future.values()]
        if plans[1:] and name not in copies:
            plans.sort(key=lambda plan: plan.cycles + _shared_traffic(plan, waiting, graph, machine))
            plans = _varied(plans, waiting)[:width]
    return sorted(plans, key=_cycles)


def _cycles(plan: Plan) -> float:
    return plan.cycles


def _shared_traffic(plan: Plan, waiting: set[str], graph: Graph, machine: Machine) -> float:
    """The cycles that are still to come for Funcs which several nests read, since no tile can hold those."""
    readers = Counter(name for nest in plan.open for name in nest.inputs & waiting)
    return sum(machine.round_trip(volume(graph.regions[n]) * graph.bytes[n]) for n in readers if readers[n] > 1)


def _continued(plan: Plan, name: str, choices: Choices, waiting: set[str]) -> Iterator[Plan]:
    users = tuple(nest for nest in plan.open if name in nest.inputs)
    others = tuple(nest for nest in plan.open if name not in nest.inputs)
    for nests in choices.after(users):
        done = tuple(nest for nest in nests if waiting.isdisjoint(nest.inputs))
        still_open = (*others, *(nest for nest in nests if nest not in done))
        yield Plan(still_open, plan.closed + done, plan.closed_cycles + sum(nest.cycles for nest in done))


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
