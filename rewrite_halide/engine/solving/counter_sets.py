"""Sets of values of a loop's counter. Their bounds are int64 terms, in which no int32 parameter can overflow."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from ...ir import build
from ...ir.nodes import FALSE, TRUE, Expr
from ...ir.types import I32, I64

MOST_HOLES = 3  # each one costs another copy of a loop's body

BEFORE_ALL, AFTER_ALL = build.const(I64, I32.lowest), build.const(I64, I32.highest + 1)


class Gap(NamedTuple):
    """The values from `start` up to, but without, `end`. None leaves that side open."""

    start: Expr | None
    end: Expr | None


@dataclass(frozen=True)
class CounterSet:
    """From `start` up to, but without, `end`, less the holes. It is empty unless `provided` holds."""

    start: Expr | None = None
    end: Expr | None = None
    holes: tuple[tuple[Expr, Expr], ...] = ()
    provided: Expr = TRUE

    @staticmethod
    def without(gap: Gap) -> CounterSet:
        if gap.start and gap.end:
            return CounterSet(holes=((gap.start, gap.end),))
        return CounterSet(gap.end, gap.start) if gap.start or gap.end else NOWHERE

    @property
    def gaps(self) -> list[Gap]:
        before, after = [Gap(None, self.start)] if self.start else [], [Gap(self.end, None)] if self.end else []
        return [*before, *(Gap(*hole) for hole in self.holes), *after]

    def __and__(self, other: CounterSet) -> CounterSet:
        if NOWHERE in (self, other):
            return NOWHERE
        holes = list(dict.fromkeys(self.holes + other.holes))
        if surplus := holes[MOST_HOLES:]:
            starts, ends = zip(holes[MOST_HOLES - 1], *surplus, strict=True)
            holes[MOST_HOLES - 1 :] = [(reduce(build.minimum, starts), reduce(build.maximum, ends))]
        return CounterSet(
            _tighter(build.maximum, self.start, other.start),
            _tighter(build.minimum, self.end, other.end),
            tuple(holes),
            build.all_of(dict.fromkeys((self.provided, other.provided))),
        )

    def __or__(self, other: CounterSet) -> CounterSet:
        """A value is left out only if both sets leave it out."""
        if NOWHERE in (self, other):
            return other if self == NOWHERE else self
        gaps = [
            Gap(_tighter(build.maximum, a.start, b.start), _tighter(build.minimum, a.end, b.end))
            for a in self.gaps
            for b in other.gaps
        ]
        for one, another in ((self, other), (other, self)):
            if another.provided is not TRUE:
                gaps += [_closed_if(another.provided, gap) for gap in one.gaps]
        provided = TRUE if TRUE in (self.provided, other.provided) else build.or_(self.provided, other.provided)
        return reduce(CounterSet.__and__, map(CounterSet.without, gaps), CounterSet(provided=provided))

    def unconditional(self) -> CounterSet:
        """The same set, with `provided` inside a bound that it already has, if it has one."""
        if self.provided is TRUE:
            return self
        if self.start:
            return CounterSet(build.select(self.provided, self.start, AFTER_ALL), self.end, self.holes)
        return CounterSet(None, build.select(self.provided, self.end or AFTER_ALL, BEFORE_ALL), self.holes)

    def has(self, counter: Expr) -> Expr:
        """The condition that an int32 value is in the set."""
        value = build.cast(I64, counter)
        outside = (
            build.any_of([build.lt(value, start) if start else FALSE, build.le(end, value) if end else FALSE])
            for start, end in self.gaps
        )
        return build.all_of([self.provided, *outside])

    def covers(self, gap: Gap) -> bool:
        """Whether each of its own gaps is seen to lie to one side of this one."""
        return self.provided is TRUE and all(
            _is_at_most(gap.end, own.start) or _is_at_most(own.end, gap.start) for own in self.gaps
        )


EVERYWHERE, NOWHERE = CounterSet(), CounterSet(provided=FALSE)


def _tighter(pick: Callable[[Expr, Expr], Expr], a: Expr | None, b: Expr | None) -> Expr | None:
    return pick(a, b) if a and b and a is not b else a or b


def _closed_if(condition: Expr, gap: Gap) -> Gap:
    if gap.start:
        return Gap(build.select(condition, AFTER_ALL, gap.start), gap.end)
    return Gap(None, build.select(condition, BEFORE_ALL, gap.end or AFTER_ALL))


def _is_at_most(a: Expr | None, b: Expr | None) -> bool:
    if not (a and b):
        return False
    low, high = build.constant_of(a), build.constant_of(b)
    return a is b or (low is not None and high is not None and low <= high)
