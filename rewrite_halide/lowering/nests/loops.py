"""The loops of one stage: its splits, fusions and tails, applied to the region that it computes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from ...engine.direct import (
    Limit,
    Span,
    at_most,
    base_and_offset,
    constant,
    extent_of,
    greatest,
    least,
    minus,
    plus,
    quotient,
    span_of,
    times,
)
from ...engine.screening import may_be_constant
from ...ir import build
from ...ir.definitions import Definition, Function
from ...ir.errors import HalideError
from ...ir.nodes import TRUE, Expr, ForKind, Partition, Variable
from ...ir.schedule import Fuse, Loop, Rename, Split, TailStrategy
from ...ir.traversal import free_variables
from ...schedule.accesses import untagged
from .host import Host

if TYPE_CHECKING:
    from ...engine import Engine

MAX_LANES = 256
MAX_UNROLLED = 4096
_MAX_EXTENTS = {ForKind.VECTORIZED: MAX_LANES, ForKind.UNROLLED: MAX_UNROLLED}
_ZERO = build.i32(0)
# Each blend, and the strategy that visits the same points.
_BLENDS = {
    TailStrategy.RoundUpAndBlend: TailStrategy.RoundUp,
    TailStrategy.ShiftInwardsAndBlend: TailStrategy.ShiftInwards,
}
_SHIFTS = (TailStrategy.ShiftInwards, TailStrategy.ShiftInwardsAndBlend)


class Tie(NamedTuple):
    """What becomes of a stage's loop when it is shared: at most one iteration, in each of the shared loop."""

    shared: Variable | None  # None if it has one iteration
    value: Expr  # of the stage's own variable
    guards: tuple[Expr, ...] = ()  # that the value is within the stage's own span


@dataclass(frozen=True)
class NestLoop:
    scheduled: Loop
    path: str  # the variables that it comes from, as in `x.xo`
    variable: Variable | None  # None if it has one iteration, and so is left out
    span: Span
    is_rebased: bool = False  # it counts from zero, and its variable does not
    tie: Tie | None = None


class Cover(NamedTuple):
    """What a term ranges over, in all the iterations of the loops that it uses."""

    term: Expr
    loops: frozenset[Variable]
    span: Span


@dataclass
class Nest:
    loops: list[NestLoop] = field(default_factory=list)  # outermost first
    coordinates: dict[str, Expr] = field(default_factory=dict)  # the definition's variables, from the loops'
    guards: list[Expr] = field(default_factory=list)
    blends: list[Expr] = field(default_factory=list)  # where one fails, a point is given the value that it has
    limits: list[Limit] = field(default_factory=list)  # hold wherever their terms are in scope
    covers: list[Cover] = field(default_factory=list)
    reaches: list[Expr] = field(default_factory=list)  # of the terms that guards test, which must not overflow
    overcomputes: bool = False  # whether a tail may go outside the region


@dataclass(frozen=True)
class _Dimension:
    """A variable, between the step that makes it and the one that uses it up."""

    path: str
    span: Span
    is_reduction: bool = False
    is_inner: bool = False  # it comes from the inner half of a split
    must_fit: bool = False  # going outside its span would disturb other points
    is_shifted: bool = False  # it counts tiles that shift inwards, so going past its end only repeats the last
    may_shift: bool = False  # it is a tile's, and its last vector may move back into the tile before
    is_multiple: bool = False  # its extent was proved to be a multiple of the factor that splits it

    def path_to(self, var: str) -> str:
        return f"{self.path}.{var.rpartition('.')[2]}"


@dataclass(frozen=True)
class _Value:
    term: Expr
    cover: Span


@dataclass(frozen=True)
class NestBuilder:
    function: Function
    stage: int
    definition: Definition  # with the schedule of one specialization
    prefix: str  # of the loop variables' names
    assumed: Expr  # the conditions of the specializations around it
    host: Host
    engine: Engine
    from_zero: bool  # inside a vectorized loop, where a loop's bounds should be the same for all lanes
    nest: Nest = field(default_factory=Nest)

    def build(self, spans: Mapping[str, Span], exact: Collection[str]) -> Nest:
        """`spans` has the pure and reduction variables. Those in `exact` stay inside theirs."""
        reductions = {variable.name for variable in self.definition.domain}
        live = {var: _Dimension(var, span, var in reductions, False, var in exact) for var, span in spans.items()}
        used_up = [self._apply(step, live) for step in self.definition.schedule.steps]
        values = {loop.var: self._loop(loop, live[loop.var]) for loop in self.definition.schedule.loops[::-1]}
        for step, dimensions in reversed(list(zip(self.definition.schedule.steps, used_up, strict=True))):
            match step:
                case Split():
                    outer, inner = values.pop(step.outer), values.pop(step.inner)
                    values[step.old] = self._joined(step, dimensions[0], dimensions[1].span, outer, inner)
                case Fuse():
                    self.nest.reaches.append(untagged(values[step.fused].term))  # or its remainder needs a clamp
                    values[step.inner], values[step.outer] = self._parted(values.pop(step.fused), *dimensions)
                case Rename():
                    values[step.old] = values.pop(step.new)
        for var, value in values.items():
            self.nest.coordinates[var] = value.term
            self.nest.overcomputes |= value.cover != spans[var]
            self._record_cover(value)
        return self.nest

    def _apply(self, step: Split | Fuse | Rename, live: dict[str, _Dimension]) -> tuple[_Dimension, ...]:
        match step:
            case Split():
                old, factor = self._measured(live.pop(step.old), step), plus(step.factor, 0)
                tiles = (_ZERO, quotient(minus(extent_of(old.span), 1), factor))
                is_shifted = old.is_shifted or self._tail(step, old) in _SHIFTS
                live[step.outer] = replace(
                    old,
                    path=old.path_to(step.outer),
                    span=tiles,
                    is_shifted=is_shifted,
                    is_multiple=False,
                    may_shift=False,
                )
                last = minus(factor, 1)
                if self._tail(step, old) is TailStrategy.Predicate and self._can_end_early(step):
                    start = plus(times(self._variable(step.outer), factor), old.span[0])
                    last = least(last, minus(old.span[1], start))
                inner = _Dimension(old.path_to(step.inner), (_ZERO, last), old.is_reduction, True, True)
                if self._shift_inside(step, old):
                    # It counts from the tile's start, or bounds would not see that only the last tile is short.
                    span = start, least(plus(start, minus(factor, 1)), old.span[1])
                    inner = replace(inner, span=span, may_shift=True)
                live[step.inner] = inner
                return old, live[step.outer]
            case Fuse():
                inner, outer = live.pop(step.inner), live.pop(step.outer)
                count = times(extent_of(inner.span), greatest(extent_of(outer.span), _ZERO))
                flags = (inner.is_reduction or outer.is_reduction, inner.is_inner or outer.is_inner)
                live[step.fused] = _Dimension(
                    inner.path_to(step.fused), (_ZERO, minus(count, 1)), *flags, must_fit=True
                )
                return inner, outer
            case Rename():
                old = live.pop(step.old)
                live[step.new] = replace(old, path=old.path_to(step.new))
                return ()

    def _measured(self, old: _Dimension, split: Split) -> _Dimension:
        """Rounding up an extent that only seems to vary would make a stage seem to read more than it does."""
        extent = extent_of(old.span)
        if self._tail(split, old) is TailStrategy.RoundUp and not self.host.knows(extent) and may_be_constant(extent):
            ((low, high),) = self.engine.constant_bounds([extent])
            if low is not None and low == high:
                old = replace(old, span=span_of(old.span[0], build.i32(low)))
        if (self.assumed is not TRUE or self.function.schedule.alignments) and self._tail(split, old):
            remainder = build.mod(self.host.spelled_out([extent])[0], split.factor)
            if self.engine.prove_all([build.eq(remainder, 0)], self.assumed)[0]:
                return replace(old, is_multiple=True)
        return old

    def _tail(self, split: Split, old: _Dimension) -> TailStrategy | None:
        """None if there is no tail."""
        tail, extent, factor = split.tail, constant(extent_of(old.span)), constant(plus(split.factor, 0))
        if self.stage and old.is_inner and tail is TailStrategy.RoundUp:
            raise HalideError(
                f"cannot split {split.old} of {self.function.name} with TailStrategy.RoundUp: "
                "inside another split, that would update some points twice. Use GuardWithIf"
            )
        if factor == 1 or old.is_multiple or (extent is not None and factor and extent % factor == 0):
            return None
        if tail in (TailStrategy.PredicateLoads, TailStrategy.PredicateStores):  # OpenCL has no masks for either
            return TailStrategy.GuardWithIf
        if tail in _BLENDS and self.stage:
            return tail if not old.must_fit and self._can_blend(split) else TailStrategy.GuardWithIf
        tail = _BLENDS.get(tail, tail)  # a pure definition has no earlier values to protect
        if tail is TailStrategy.Auto:
            tail = TailStrategy.RoundUp if self.stage or old.is_shifted else TailStrategy.ShiftInwards
        if tail is TailStrategy.ShiftInwards and extent and factor and extent >= factor:
            return tail
        if old.may_shift:
            return tail
        if tail is TailStrategy.Predicate:
            has_tiles = not (extent and factor and extent < factor)
            is_free = has_tiles and not old.is_shifted and (self._can_end_early(split) or self._can_move_back(split))
            return tail if is_free else TailStrategy.GuardWithIf
        return TailStrategy.GuardWithIf if old.is_reduction or old.must_fit else tail

    def _shift_inside(self, split: Split, old: _Dimension) -> int | None:
        """The factor of a `ShiftInwards` split of tiles that end early, in a definition that can be repeated."""
        if self._tail(split, old) is not TailStrategy.Predicate or not self._can_end_early(split):
            return None
        cut = next((s for s in self._steps_after(split) if isinstance(s, Split) and s.old == split.inner), None)
        if not cut or cut.tail is not TailStrategy.ShiftInwards or old.must_fit or not self._is_repeatable:
            return None
        tile, vector = (constant(plus(each.factor, 0)) for each in (split, cut))
        return vector if tile and vector and vector <= tile else None

    @property
    def _is_repeatable(self) -> bool:
        return not (self.stage or self.function.schedule.trace_stores or self.function.effects)

    def _steps_after(self, split: Split) -> Sequence[Split | Fuse | Rename]:
        steps = self.definition.schedule.steps
        return next(steps[number + 1 :] for number, step in enumerate(steps) if step is split)

    def _positions(self, var: str, after: Split) -> list[int]:
        """Of the loops that later splits make of a variable, from the innermost; none if another step takes it."""
        schedule, names = self.definition.schedule, {var}
        for step in self._steps_after(after):
            if names.isdisjoint([step.inner, step.outer] if isinstance(step, Fuse) else [step.old]):
                continue
            if not isinstance(step, Split):
                return []
            names = names - {step.old} | {step.inner, step.outer}
        return [position for position, loop in enumerate(schedule.loops) if loop.var in names]

    def _kinds(self, var: str, after: Split) -> list[ForKind]:
        return [self.definition.schedule.loops[position].kind for position in self._positions(var, after)]

    def _can_end_early(self, split: Split) -> bool:
        """Whether the last tile's inner loop can just be shorter: it is serial, and inside the loop over tiles."""
        inner, outer = self._positions(split.inner, split), self._positions(split.outer, split)
        loops = self.definition.schedule.loops
        if not (inner and len(outer) == 1 and inner[-1] < outer[0] and loops[outer[0]].var == split.outer):
            return False
        later = [step for step in self._steps_after(split) if isinstance(step, Split)]
        cuts = [step for step in later if step.old == split.inner]
        # Of the loops that come from the inner one, only that over its own tiles has a varying extent.
        varying = cuts[0].outer if cuts else split.inner
        is_plain = not cuts[1:] and all(step.old != varying for step in later)
        is_serial = any(loop.var == varying and loop.kind is ForKind.SERIAL for loop in loops)
        return is_plain and is_serial and loops[outer[0]].kind in (ForKind.SERIAL, ForKind.PARALLEL)

    def _can_move_back(self, split: Split) -> bool:
        """Whether the last vector can overlap the one before it, in place of the masks that OpenCL lacks."""
        inner, outer = self._kinds(split.inner, split), self._kinds(split.outer, split)
        return (
            self._is_repeatable and set(outer) == {ForKind.SERIAL} and bool(inner) and set(inner) <= _MAX_EXTENTS.keys()
        )

    def _can_blend(self, split: Split) -> bool:
        """Whether no other iteration can store to a point between the load and the store that leave it as it was."""
        inner, outer = set(self._kinds(split.inner, split)), set(self._kinds(split.outer, split))
        in_order = {ForKind.SERIAL, ForKind.UNROLLED}
        is_serial = bool(inner and outer) and outer <= in_order and inner <= in_order | {ForKind.VECTORIZED}
        return is_serial and not (self.definition.schedule.atomic or self.function.effects)

    def _variable(self, var: str) -> Variable:
        return build.variable(f"{self.prefix}.{var}")

    def _loop(self, loop: Loop, dimension: _Dimension) -> _Value:
        low, high = span = dimension.span
        if low is high and loop.kind not in (ForKind.GPU_BLOCK, ForKind.GPU_THREAD, ForKind.GPU_PIXEL):
            self.nest.loops.append(NestLoop(loop, dimension.path, None, span))
            return _Value(low, span)
        variable = self._variable(loop.var)
        self.host.loop_variables.add(variable)
        # Lanes that count from zero let a moving start cancel out of the indices and the guard.
        from_zero = self.from_zero or (loop.kind in _MAX_EXTENTS and not self.host.knows(low))
        term, start = (plus(variable, low), _ZERO) if from_zero else (variable, low)
        extent = extent_of(span)
        if loop.kind in _MAX_EXTENTS:
            extent, is_exact = self._constant_extent(loop, extent)
            if not is_exact:
                self._guard(term, high)
                self.nest.reaches.append(minus(plus(high, extent), 1))
        last = high if start is low and extent is extent_of(span) else minus(plus(start, extent), 1)
        self.nest.loops.append(NestLoop(loop, dimension.path, variable, (start, last), from_zero != self.from_zero))
        return _Value(term, span)

    def _constant_extent(self, loop: Loop, extent: Expr) -> tuple[Expr, bool]:
        """The extent, or else a bound on it, and which of the two it is."""
        low = high = constant(extent)
        if high is None:
            is_plain = self.assumed is TRUE and not self.function.schedule.alignments
            ((low, high),) = self.engine.constant_bounds(
                [extent] if is_plain else self.host.spelled_out([extent]), self.assumed
            )
        if high is None or high > _MAX_EXTENTS[loop.kind]:
            verb = "vectorize" if loop.kind is ForKind.VECTORIZED else "unroll"
            found = f"is {high}" if low == high and high else "is not"
            raise HalideError(
                f"cannot {verb} {loop.var} of {self.function.name}: its extent must be a constant, at most "
                f"{_MAX_EXTENTS[loop.kind]}, and {found}. Split it first, or bound it"
            )
        return build.i32(max(high, 0)), low == high

    def _joined(self, split: Split, old: _Dimension, tiles: Span, outer: _Value, inner: _Value) -> _Value:
        (low, high), factor, tail = old.span, plus(split.factor, 0), self._tail(split, old)
        start = plus(times(outer.term, factor), low)
        first, last = (plus(times(end, factor), low) for end in outer.cover)
        last_start = plus(minus(high, factor), 1)
        if tail in _SHIFTS:
            unshifted = start
            # Peeling the last tile of an outer loop would copy all the loops inside, for little gain.
            if self._always_partitioned(outer.term):
                start = build.likely(start)
            elif self._moves_innermost(outer.term):
                start = build.op("likely_if_innermost", start)
            start = build.minimum(start, last_start)
            if tail in _BLENDS:
                self.nest.blends.append(build.le(unshifted, plus(start, inner.term)))
            return _Value(plus(start, inner.term), (least(first, last_start), high))
        if tail in (TailStrategy.Predicate, TailStrategy.GuardWithIf):
            self.nest.reaches.append(minus(plus(high if outer.cover[1] is tiles[1] else last, factor), 1))
        if tail is TailStrategy.Predicate and self._can_end_early(split):
            self._record_cover(inner)
            if vector := self._shift_inside(split, old):
                return _Value(inner.term, (least(first, minus(high, vector - 1)), high))
            self.nest.limits.append(Limit(untagged(plus(start, inner.term)), None, high))
            return _Value(plus(start, inner.term), (first, high))
        if tail is TailStrategy.Predicate:
            is_cut = self._may_be_partitioned(outer.term)
            term = plus(build.minimum(build.likely(start) if is_cut else start, greatest(last_start, low)), inner.term)
            if at_most(low, last_start) is not TRUE:
                # The same test twice: a steady state can drop the first, and the second leaves the loop.
                self.nest.guards.append(build.le(term, high) if is_cut else build.le(inner.term, minus(high, low)))
                self.nest.limits.append(Limit(untagged(term), None, high))
            return _Value(term, (first, high))
        term = plus(start, inner.term)
        if tail is TailStrategy.GuardWithIf:
            self._guard(term, high)
            return _Value(term, (first, high))
        if tail in _BLENDS:
            self.nest.blends.append(build.le(term, high))
        end = minus(plus(last, factor), 1)
        if outer.cover[1] is not tiles[1]:
            return _Value(term, (first, end))
        return _Value(term, (first, high if tail is None else least(end, minus(plus(high, factor), 1))))

    def _parted(self, fused: _Value, inner: _Dimension, outer: _Dimension) -> tuple[_Value, _Value]:
        count = extent_of(inner.span)
        terms = plus(build.mod(fused.term, count), inner.span[0]), plus(quotient(fused.term, count), outer.span[0])
        first, second = _Value(terms[0], inner.span), _Value(terms[1], outer.span)
        if constant(fused.term) is None:
            self.nest.limits += [Limit(untagged(value.term), *value.cover) for value in (first, second)]
        return first, second

    def _always_partitioned(self, term: Expr) -> bool:
        used = free_variables(term)
        return any(loop.variable in used and loop.scheduled.partition is Partition.Always for loop in self.nest.loops)

    def _may_be_partitioned(self, term: Expr) -> bool:
        used = free_variables(term)
        return any(
            loop.variable in used and loop.scheduled.partition is not Partition.Never for loop in self.nest.loops
        )

    def _moves_innermost(self, term: Expr) -> bool:
        kept = [loop.variable for loop in self.nest.loops if loop.variable and loop.scheduled.kind not in _MAX_EXTENTS]
        return not free_variables(term).isdisjoint(kept[-1:])

    def _guard(self, term: Expr, high: Expr) -> None:
        self.nest.guards.append(build.le(term, high))
        self.nest.limits.append(Limit(untagged(term), None, high))

    def _record_cover(self, value: _Value) -> None:
        base, offset = base_and_offset(untagged(value.term))
        outside = free_variables(value.cover[0]) | free_variables(value.cover[1])  # the tile that it is a part of
        if base and (used := free_variables(base) & {loop.variable for loop in self.nest.loops} - outside):
            self.nest.covers.append(Cover(base, used, (minus(value.cover[0], offset), minus(value.cover[1], offset))))
