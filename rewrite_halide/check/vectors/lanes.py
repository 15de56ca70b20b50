"""What a vector rule claims, as scalar claims about one lane. That lane and all the counts are wildcards."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from ...ir import build
from ...ir.nodes import TRUE, Call, Const, Expr, Load, Shuffle, Variable
from ...ir.traversal import children, walk, with_children
from ...ir.types import I32, I64
from ...rules.language import ONE_LANE, Instance, is_fold, vector_form
from ..scalars.claims import Claim, may_overflow, unfolded

LANE = build.variable("the lane")
_FIRST = build.i32(0)
_MOST_LISTED = 64  # of the lanes of a load that are each tried as an end of its span


@dataclass(frozen=True)
class Read:
    """An element of a buffer, or a lane of a wildcard."""

    name: str
    index: Expr
    unknown: Variable  # its value, unless an earlier read has the same index


@dataclass(frozen=True)
class LaneClaim:
    claim: Claim
    reads: tuple[Read, ...]


def fitting_counts(instance: Instance) -> LaneClaim:
    """The right side has the lanes of the left, and picks only lanes that there are."""
    lanes = _Lanes(instance)
    return lanes.claim(TRUE, unfolded(lanes.shape.owed), [])


def equal_lanes(instance: Instance) -> LaneClaim:
    """The sides are equal in any lane. It rests on `fitting_counts`."""
    lanes = _Lanes(instance)
    left, right = lanes.at(instance.lhs, LANE), lanes.at(instance.rhs, LANE)
    return lanes.claim(left, right, lanes.has_lane(instance.lhs), instance.is_real)


def reads_within_span(instance: Instance) -> Iterator[LaneClaim]:
    """For each new load of the right side: any lane of it reads between two elements that the left side reads."""
    matched = [node for node in walk(instance.lhs) if isinstance(node, Load)]
    for load in (node for node in walk(instance.rhs) if isinstance(node, Load) and node not in matched):
        lanes = _Lanes(instance)
        index = lanes.at(load.index, LANE)
        seen = list(dict.fromkeys([LANE, *(read.index for read in lanes.reads if read.name in lanes.vectors)]))
        sources = [each for each in matched if each.name == load.name]
        ends = [lanes.at(each.index, lane) for each in sources for lane in lanes.likely_ends(each.index, seen)]
        lanes.in_range += ends
        index, *ends = _of_one_type([index, *ends])
        inside = (build.any_of(compare(end, index) for end in ends) for compare in (build.le, build.ge))
        yield lanes.claim(TRUE, build.all_of(inside), lanes.has_lane(load))


def _of_one_type(indices: Sequence[Expr]) -> Sequence[Expr]:
    return indices if len({each.type for each in indices}) == 1 else [build.cast(I64, each) for each in indices]


class _Lanes:
    """Gives single lanes of an instance's terms. A lane that is asked for is always one that the term has."""

    def __init__(self, instance: Instance) -> None:
        assert instance.shape
        self.instance, self.shape = instance, instance.shape
        wildcards = (node for node in walk(instance.lhs) if isinstance(node, Variable))
        self.vectors = {each.name: each for each in wildcards if self.shape.lanes[each] is not ONE_LANE}
        self.reads: list[Read] = []
        self.in_range: list[Expr] = []  # what doesn't overflow where the rule applies
        self._known: dict[tuple[Expr, Expr], Expr] = {}
        for node in cast(list[Expr], list(walk(instance.lhs))):
            if may_overflow(node) or (vector_form(node) == "ramp" and node.type.is_index):
                self.in_range += (self.at(node, _FIRST), self.at(node, self._last(node)))
        self.in_range += [self.at(cast(Expr, node), _FIRST) for node in walk(instance.rhs) if is_fold(node)]

    def claim(self, lhs: Expr, rhs: Expr, conditions: Sequence[Expr], is_real: bool = False) -> LaneClaim:
        guard = self.instance.guard
        guarded = {node.name for node in walk(guard) if isinstance(node, Variable)} & self.vectors.keys()
        lanes = dict.fromkeys([_FIRST, *(read.index for read in self.reads if read.name in guarded)])
        holds = [unfolded(self.shape.given), *self._counts_fit(), *conditions, *(self.at(guard, at) for at in lanes)]
        claim = Claim(lhs, rhs, build.all_of(holds), tuple(dict.fromkeys(self.in_range)), is_real)
        return LaneClaim(claim, tuple(self.reads))

    def has_lane(self, node: Expr) -> list[Expr]:
        return [build.le(0, LANE), build.lt(LANE, self._count(node))]

    def likely_ends(self, index: Expr, lanes: Sequence[Expr]) -> list[Expr]:
        """The lanes of an index at which it may be least or greatest, or be what it is elsewhere in `lanes`."""
        count, last = self._count(index), self._last(index)
        if isinstance(count, Const) and count.value <= _MOST_LISTED:
            return [build.i32(lane) for lane in range(int(count.value))]
        if vector_form(index) in ("ramp", "broadcast"):
            return [_FIRST, last]
        found = list(lanes)
        for node in walk(index):
            if isinstance(node, Call) and vector_form(node) == "interleave":
                turns, last_turn = len(node.args), build.div(self._last(node), len(node.args))
                starts = [build.mul(lane, turns) for lane in (_FIRST, last_turn, *lanes)]
                found += [build.add(start, which) for start in starts for which in range(turns)]
        return [_FIRST, last, *(build.clamp(lane, 0, last) for lane in found)]

    def at(self, node: Expr, lane: Expr) -> Expr:
        lane = _FIRST if self.shape.lanes[node] is ONE_LANE else lane
        if (node, lane) not in self._known:
            self._known[node, lane] = self._lane_of(node, lane)
        return self._known[node, lane]

    def _lane_of(self, node: Expr, lane: Expr) -> Expr:
        if isinstance(node, Variable):
            return self._read(node, lane) if node.name in self.vectors else node
        if isinstance(node, Load):
            return self._read(node, self.at(node.index, lane))
        if isinstance(node, Shuffle):
            picked = [self._of_joined(node.vectors, build.i32(pick)) for pick in node.indices]
            return _one_of(picked, lane)
        args = cast(Sequence[Expr], children(node))
        match vector_form(node):
            case "broadcast":
                return self.at(args[0], _FIRST)
            case "ramp":
                base, stride = self.at(args[0], _FIRST), self.at(args[1], _FIRST)
                value = build.add(base, build.mul(build.cast(node.type, lane), stride))
                # One lane is the base itself, which for floats is not base + 0 * stride.
                return build.select(build.eq(self._count(node), 1), base, value) if node.type.is_float else value
            case "slice":
                return self.at(args[0], build.add(unfolded(args[1]), build.mul(lane, unfolded(args[2]))))
            case "interleave":
                return _one_of([self.at(arg, build.div(lane, len(args))) for arg in args], build.mod(lane, len(args)))
        parts = [self.at(arg, lane) for arg in args]
        return parts[0] if is_fold(node) else with_children(node, parts)

    def _of_joined(self, vectors: Sequence[Expr], lane: Expr) -> Expr:
        first, count = vectors[0], self._count(vectors[0])
        if isinstance(lane, Const) and isinstance(count, Const) and vectors[1:]:
            beyond = int(lane.value - count.value)
            return self.at(first, lane) if beyond < 0 else self._of_joined(vectors[1:], build.i32(beyond))
        if not vectors[1:]:
            return self.at(first, build.clamp(lane, 0, self._last(first)))
        later = self._of_joined(vectors[1:], build.maximum(build.sub(lane, count), 0))
        return build.select(build.lt(lane, count), self._of_joined([first], lane), later)

    def _read(self, source: Variable | Load, index: Expr) -> Expr:
        earlier = [read for read in self.reads if read.name == source.name]
        own = next((read for read in earlier if read.index is index), None)
        if own is None:
            self.reads.append(own := Read(source.name, index, Variable(source.type, f"{source.name}[{len(earlier)}]")))
        value: Expr = own.unknown
        for read in reversed(earlier[: earlier.index(own)] if own in earlier else earlier):
            value = build.select(build.eq(*_of_one_type([index, read.index])), read.unknown, value)
        return value

    def _count(self, node: Expr) -> Expr:
        return unfolded(self.shape.lanes[node])

    def _last(self, node: Expr) -> Expr:
        return build.sub(self._count(node), 1)

    def _counts_fit(self) -> Iterator[Expr]:
        """A wildcard of another type that matches a count or a lane number has that very value."""
        for form in (node for node in walk(self.instance.lhs) if isinstance(node, Call) and vector_form(node)):
            for number in {"slice": form.args[1:], "interleave": ()}.get(form.name, form.args[-1:]):
                for wildcard in cast(Sequence[Expr], children(number)):
                    if wildcard.type.highest > I32.highest:
                        yield build.le(wildcard, I32.highest)
                    if wildcard.type.lowest < I32.lowest:
                        yield build.ge(wildcard, I32.lowest)


def _one_of(values: Sequence[Expr], which: Expr) -> Expr:
    chosen = values[-1]
    for position in reversed(range(len(values) - 1)):
        chosen = build.select(build.eq(which, position), values[position], chosen)
    return chosen
