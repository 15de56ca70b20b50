"""Which iterations of an update may run together, or in another order. The e-graph refutes the hazards."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ...ir import build
from ...ir.definitions import Definition
from ...ir.nodes import FALSE, TRUE, Call, Expr
from ...ir.schedule import Fuse, Loop, Rename, Split, StageSchedule
from ...ir.traversal import free_variables
from .cases import never_meets_store
from .hazards import Hazard, Touch, Update, primed
from .search import Collision, find_collision

if TYPE_CHECKING:
    from ...engine import Engine


@dataclass(frozen=True)
class Race:
    """A hazard that was not refuted."""

    collision: Collision | None  # None if none was found either


class Races:
    def __init__(self, func: str, definition: Definition, engine: Engine) -> None:
        self.update, self.engine = Update(func, definition), engine
        self._verdicts: dict[str, Race | None] = {}
        self._by_cases: dict[tuple[Touch, str], bool] = {}

    def across(self, rvar: str) -> Race | None:
        """None if no two iterations that differ in this RVar touch one element, one of them storing."""
        if rvar not in self._verdicts:
            self._verdicts[rvar] = self._race(self.hazards_across(rvar), rvar)
        return self._verdicts[rvar]

    def hazards_across(self, rvar: str) -> list[Hazard]:
        ours, theirs = build.variable(rvar), build.variable(primed(rvar))
        return self._hazards(build.lt(ours, theirs), build.lt(theirs, ours))

    def in_loop(self, schedule: StageSchedule, var: str) -> Race | None:
        """A loop that a schedule made is as safe as the RVars that it comes from."""
        used = free_variables(self._counters(schedule)[var])
        races = (self.across(rvar) for rvar in self.update.variables if build.variable(rvar) in used)
        return next(filter(None, races), None)

    def on_reordering(self, schedule: StageSchedule, loops: Sequence[Loop]) -> Race | None:
        """None if every two iterations that collide keep their order. Loops are listed from the innermost."""
        # Colliding iterations are at the same step of every safe loop, so only the others decide their order.
        old, new = (
            [p.var for p in side if p.is_reduction and self.in_loop(schedule, p.var)]
            for side in (schedule.loops, loops)
        )
        if old == new:
            return None
        ours = self._counters(schedule)
        theirs = {var: self.update.in_other_iteration(counter) for var, counter in ours.items()}

        def swapped(early: dict[str, Expr], late: dict[str, Expr]) -> Expr:
            return build.and_(
                precedes((early[var], late[var]) for var in old), precedes((late[var], early[var]) for var in new)
            )

        return self._race(self._hazards(swapped(ours, theirs), swapped(theirs, ours)))

    def refutes(self, hazard: Hazard, rvar: str | None = None) -> bool:
        """With `rvar`, the hazard's iterations differ in that RVar."""
        if rvar is not None and self._refutes_by_cases(hazard.touch, rvar):
            return True
        return self.engine.prove_all([hazard.meeting], assume=hazard.setting) == [False]

    def _refutes_by_cases(self, touch: Touch, rvar: str) -> bool:
        if (touch, rvar) not in self._by_cases:
            self._by_cases[touch, rvar] = never_meets_store(self.update, touch, rvar, self.engine)
        return self._by_cases[touch, rvar]

    def _race(self, hazards: Sequence[Hazard], rvar: str | None = None) -> Race | None:
        for hazard in hazards:
            if collision := find_collision(self.update, hazard):
                return Race(collision)
        return None if all(self.refutes(hazard, rvar) for hazard in hazards) else Race(None)

    def _hazards(self, when: Expr, mirrored: Expr) -> list[Hazard]:
        """Two stores play the same part, so they need no mirror image."""
        return [
            self.update.hazard(touch, relation, self._unchanging)
            for touch in self.update.touches
            for relation in ([when] if touch.is_store else [when, mirrored])
        ]

    @cached_property
    def _unchanging(self) -> list[Call]:
        """The loads that steer the update, and read one element of the Func that it never stores to."""
        update = self.update
        counters = set(map(build.variable, update.variables))
        fixed = [
            load
            for load in update.own_loads(*update.store.args, *update.conditions)
            if counters.isdisjoint(free_variables(load)) and not update.own_loads(*load.args)
        ]
        return [load for load in fixed if self.refutes(update.hazard(Touch(load.args, ()), TRUE))]

    def _counters(self, schedule: StageSchedule) -> dict[str, Expr]:
        """How many steps each scheduled loop has taken, in a given iteration."""
        definition = self.update.definition
        live = {v.name: (build.sub(build.variable(v.name), v.min), v.extent) for v in definition.domain}

        def taken(var: str) -> tuple[Expr, Expr]:
            # What is left is a pure Var, which all colliding iterations share.
            return live.pop(var, (build.variable(f"{var}.offset"), build.variable(f"{var}.count")))

        for step in schedule.steps:
            match step:
                case Split(old, outer, inner, factor):
                    counter, extent = taken(old)
                    live[outer] = build.div(counter, factor), build.add(build.div(build.sub(extent, 1), factor), 1)
                    live[inner] = build.mod(counter, factor), factor
                case Fuse(inner, outer, fused):
                    (low, width), (high, height) = taken(inner), taken(outer)
                    live[fused] = build.add(build.mul(high, width), low), build.mul(height, width)
                case Rename(old, new):
                    live[new] = taken(old)
        return {loop.var: taken(loop.var)[0] for loop in schedule.loops}


def precedes(pairs: Iterable[tuple[Expr, Expr]]) -> Expr:
    """Whether one iteration comes before another, given their counters in pairs from the innermost loop."""
    result: Expr = FALSE
    for ours, theirs in pairs:
        tied = FALSE if result is FALSE else build.and_(build.eq(ours, theirs), result)
        result = build.any_of([build.lt(ours, theirs), tied])
    return result
