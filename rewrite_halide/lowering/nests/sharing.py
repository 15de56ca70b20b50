"""`compute_with`: which stages share loops, in what order they then run, and what the shared loops range over.

The Funcs do not depend on each other, so any interleaving of their iterations is right. Each stage keeps its own
variables, tied to the shared ones, and so bounds inference treats it like any other.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ...engine.direct import Span, constant, extent_of, greatest, hull, least, minus, plus, span_of
from ...ir import build
from ...ir.errors import HalideError
from ...ir.nodes import Expr, ForKind
from ...ir.schedule import ComputeWith, LoopAlignStrategy
from ...ir.traversal import substitute
from .host import Host
from .loops import Nest, NestLoop, Tie
from .sites import Production

_T = TypeVar("_T")


@dataclass(eq=False)
class Member:
    """A stage, and the one that it is computed with."""

    production: Production
    index: int
    parent: Member | None = None

    @property
    def link(self) -> ComputeWith | None:
        return self.production.function.stages[self.index].schedule.compute_with

    @property
    def lineage(self) -> list[Member]:
        return [*(self.parent.lineage if self.parent else ()), self]

    def owner(self, depth: int) -> Member:
        """The first of the stages that share its loop at this depth, counted from the outermost."""
        if not (self.parent and self.link):
            return self
        names = [loop.var for loop in self.production.function.stages[self.index].schedule.loops[::-1]]
        return self.parent.owner(depth) if self.link.var in names[depth:] else self


def groups_of(productions: Sequence[Production], needs: Callable[[str], Collection[str]]) -> list[list[Production]]:
    """Those of one site, parted by the loops that they share, producers first. `needs` gives what a Func depends on."""
    groups = {production.function.name: [production] for production in productions}
    for production in productions:
        for stage in production.function.stages:
            if (link := stage.schedule.compute_with) and link.func in groups:
                joined = [p for p in productions if p in groups[link.func] or p in groups[production.function.name]]
                groups |= dict.fromkeys((each.function.name for each in joined), joined)
    distinct = list({group[0]: group for group in groups.values()}.values())
    if len(distinct) == len(productions):
        return distinct
    before = {p: [q for q in productions if q.function.name in needs(p.function.name)] for p in productions}
    for group in distinct:  # the Func that the others join comes first
        group.sort(key=lambda p: any(stage.schedule.compute_with for stage in p.function.stages))
    return _in_order(distinct, before, lambda production: production)


def units_of(group: Sequence[Production]) -> list[list[Member]]:
    """The stages of a group, parted by the loops that they share, in an order that keeps each Func's own."""
    members = {(p.function.name, i): Member(p, i) for p in group for i in range(len(p.function.stages))}
    if not group[1:]:
        return [[member] for member in members.values()]

    def unit_of(member: Member) -> list[Member]:
        unit = (other for other in members.values() if other.lineage[0] is member.lineage[0])
        return sorted(unit, key=lambda other: len(other.lineage))

    for member in members.values():
        if member.link and (parent := members.get((member.link.func, member.link.stage))):
            if member in parent.lineage:
                names = " and ".join(each.production.function.name for each in parent.lineage)
                raise HalideError(f"{names} cannot each be computed with the other")
            # Two stages of one Func cannot be interleaved, so the later keeps its own loops.
            if {m.production for m in unit_of(member)}.isdisjoint(m.production for m in unit_of(parent)):
                member.parent = parent
    before = {m: [members[name, index - 1]] if index else [] for (name, index), m in members.items()}
    return _in_order([unit_of(m) for m in members.values() if not m.parent], before, lambda m: m.production)


def _in_order(
    sets: list[list[_T]], before: Mapping[_T, Sequence[_T]], production_of: Callable[[_T], Production]
) -> list[list[_T]]:
    ordered: list[list[_T]] = []
    done: set[_T] = set()
    while waiting := [each for each in sets if each[0] not in done]:
        ready = next((each for each in waiting if all(done.issuperset(before[item]) for item in each)), None)
        if ready is None:
            names = dict.fromkeys(production_of(item).function.name for each in waiting if each[1:] for item in each)
            raise HalideError(
                f"compute_with leaves no order for {', '.join(names)}: "
                "a stage would run together with, or after, one that needs its results"
            )
        ordered.append(ready)
        done.update(ready)
    return ordered


@dataclass
class Sharing:
    """Ties the loops of a unit's nests to shared ones, from the outermost inwards."""

    nests: Mapping[Member, Nest]
    host: Host
    _values: dict[str, Expr] = field(default_factory=dict)  # of the variables that are tied so far

    def shared_loop(self, members: Sequence[Member], depth: int, prefix: str) -> NestLoop:
        loops = {member: self.nests[member].loops[depth] for member in members}
        first = loops[members[0]]
        spans = {
            m: (substitute(p.span[0], self._values), substitute(p.span[1], self._values)) for m, p in loops.items()
        }
        path = f"fused.{first.path}"
        if not any(loop.variable for loop in loops.values()):
            for member, loop in loops.items():
                self.nests[member].loops[depth] = replace(loop, tie=Tie(None, loop.span[0]))
            return NestLoop(first.scheduled, path, None, spans[members[0]])
        variable = build.variable(f"{prefix}.fused.{first.scheduled.var}")
        self.host.loop_variables.add(variable)
        # Only loops that start together keep the constant extent that lanes and copies need.
        is_fixed = first.scheduled.kind in (ForKind.VECTORIZED, ForKind.UNROLLED)
        shifts, moved = _aligned(spans, first.scheduled.var, is_fixed)
        if is_fixed:
            extents = {member: constant(extent_of(loop.span)) or 0 for member, loop in loops.items()}
            moved = {member: span_of(moved[member][0], build.i32(extents[member])) for member in members}
        ((low, high),) = hull(*((span,) for span in moved.values()))
        for member, loop in loops.items():
            value, (start, end), nest = minus(variable, shifts[member]), moved[member], self.nests[member]
            guards = (build.le(start, variable),) * (start is not low) + (build.le(variable, end),) * (end is not high)
            span = (
                value if start is low else greatest(value, spans[member][0]),
                value if end is high else least(value, spans[member][1]),
            )
            nest.loops[depth] = replace(loop, span=span, tie=Tie(variable, value, guards))
            nest.reaches += [value, start, plus(end, 1), extent_of((low, high))]
            self._values |= {loop.variable.name: value} if loop.variable else {}
        return NestLoop(first.scheduled, path, variable, (low, high), first.is_rebased)


def _aligned(spans: Mapping[Member, Span], var: str, at_start: bool) -> tuple[dict[Member, Expr], dict[Member, Span]]:
    """How far each loop is shifted, and its span after that. A stage comes after the one that it is computed with."""
    shifts: dict[Member, Expr] = {}
    moved: dict[Member, Span] = {}
    for member, (low, high) in spans.items():
        if member.parent is None or member.parent not in spans or member.link is None:
            shifts[member], moved[member] = build.i32(0), (low, high)
            continue
        strategy, (start, end) = dict(member.link.alignments).get(var), moved[member.parent]
        if at_start or strategy is LoopAlignStrategy.AlignStart:
            shift = minus(start, low)
            end = plus(high, shift)
        elif strategy is LoopAlignStrategy.AlignEnd:
            shift = minus(end, high)
            start = plus(low, shift)
        else:
            shift = shifts[member.parent]
            start, end = plus(low, shift), plus(high, shift)
        shifts[member], moved[member] = shift, (start, end)
    return shifts, moved
