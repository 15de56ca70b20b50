"""Where to cut a loop, and which way each choice goes between the cuts."""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from ...engine.encoding import reads_memory
from ...engine.solving import EVERYWHERE, CounterSet, Gap, Solution
from ...ir import build
from ...ir.nodes import Const, Expr, For, ForKind, Load, Node, Stmt
from ...ir.traversal import free_variables, walk
from ...ir.types import I32, I64
from .choices import decided, undecided
from .questions import Asked, Path, Site, map_expressions

_Outcomes = dict[Site, bool]  # whether each goes the likely way
_LEAST_DEAR_LOADS = 3


class Solved(NamedTuple):
    asked: Asked
    solution: Solution


class Piece(NamedTuple):
    start: Expr
    end: Expr
    body: Stmt
    is_steady: bool


@dataclass(frozen=True)
class Plan:
    """The pieces tile the loop, in order. The lets, outermost first, name the cuts between them."""

    pieces: Sequence[Piece]
    lets: Mapping[str, Expr]
    shares_ends: bool = False  # whether it has three pieces, of which the first and the last are to be written once


class Planner:
    """`plan` takes those of the `claims` that were proved, so that one run of the engine can serve many loops."""

    def __init__(self, loop: For, solved: Mapping[Site, Solved]) -> None:
        self._loop, self._solved = loop, solved
        self._holds = {site: each.solution.shared.unconditional() for site, each in solved.items()}
        starts, ends, holes = (
            [CounterSet(start=holds.start) for holds in self._holds.values()],
            [CounterSet(end=holds.end) for holds in self._holds.values()],
            [CounterSet(holes=holds.holes) for holds in self._holds.values()],
        )
        self._steady = steady = reduce(operator.and_, dict.fromkeys(starts + ends + holes), EVERYWHERE)
        self._first, self._extent = undecided(loop.min), undecided(loop.extent)
        first = build.cast(I64, self._first)
        after = build.add(first, build.cast(I64, self._extent))
        start, end = steady.start or first, steady.end or after
        self._is_empty = build.le(build.minimum(end, after), build.maximum(start, first))
        self._starts_at_once, self._lasts = build.le(start, first), build.le(after, end)
        self._starts_before_end = build.le(start, end)
        # Overlapping holes cover the same values when their starts and their ends are sorted apart.
        hole_starts = _sorted([low for low, _ in steady.holes])
        self._holes = list(zip(hole_starts, _sorted([build.maximum(*hole) for hole in steady.holes]), strict=True))
        self.claims = [self._is_empty]
        self.claims += [self._starts_at_once] if steady.start else []
        self.claims += [self._lasts] if steady.end else []
        self.claims += [self._starts_before_end] if steady.start and steady.end else []

    def plan(self, proved: Container[Expr]) -> Plan | None:
        """None if the steady state is known to be empty."""
        if self._is_empty in proved:
            return None
        steady, cuts = self._steady, _Cuts(self._loop.name)
        first = cuts.kept("first", self._first)
        after = build.add(first, build.maximum(cuts.kept("count", self._extent), 0))
        before_steady, after_steady = self._end_outcomes(self._starts_before_end in proved)
        has_prologue = steady.start and self._starts_at_once not in proved
        has_epilogue = steady.end and self._lasts not in proved
        if shares_ends := bool(has_prologue and has_epilogue and not steady.holes and _is_dear(self._loop)):
            before_steady = after_steady = dict(before_steady.items() & after_steady.items())
        start, end, prologue, epilogue = first, after, [], []
        if steady.start and has_prologue:
            start = cuts.between("prologue", steady.start, first, after)
            prologue = [Piece(first, start, self._body(before_steady), False)]
        if steady.end and has_epilogue:
            end = cuts.between("epilogue", steady.end, start, after)
            epilogue = [Piece(end, after, self._body(after_steady), False)]

        middle, clean = [], self._body(dict.fromkeys(self._holds, True))
        in_holes = self._outcomes([Gap(*hole) for hole in steady.holes], lambda own: not own.holes)
        for index, (low, high) in enumerate(self._holes):
            pause = cuts.between(f"pause{index}", low, start, end)
            resume = cuts.between(f"resume{index}", high, pause, end)
            middle += [Piece(start, pause, clean, True), Piece(pause, resume, self._body(in_holes), False)]
            start = resume
        return Plan([*prologue, *middle, Piece(start, end, clean, True), *epilogue], cuts.lets, shares_ends)

    def _end_outcomes(self, starts_before_end: bool) -> tuple[_Outcomes, _Outcomes]:
        """On a tiny image the prologue can reach past the steady state's end. The epilogue never starts early."""
        start, end = self._steady.start, self._steady.end
        before = self._outcomes(
            [Gap(None, start)], lambda own: not (own.start or own.holes) and (starts_before_end or not own.end)
        )
        after = self._outcomes([Gap(end, None)], lambda own: not (own.end or own.holes))
        # Where the pieces are branches, one general body serves both ends unless a second would gain much.
        gains_little = start and not before and not any(after.values())
        return before, before if gains_little and self._loop.kind is not ForKind.SERIAL else after

    def _outcomes(self, gaps: Sequence[Gap], still_holds: Callable[[CounterSet], bool]) -> _Outcomes:
        """The choices that are settled for all values in these gaps of the steady state."""
        outcomes: _Outcomes = {}
        for site, (asked, solution) in self._solved.items():
            is_likely = still_holds(self._holds[site])
            if all(map(outcomes.get, asked.assumes)) and (is_likely or all(map(solution.fails.covers, gaps))):
                outcomes[site] = is_likely
        return outcomes

    def _body(self, outcomes: _Outcomes) -> Stmt:
        by_path: dict[Path, dict[Node, bool]] = {}
        for site, outcome in outcomes.items():
            by_path.setdefault(site.path, {})[site.choice] = outcome
        return map_expressions(
            self._loop.body, lambda expr, path: decided(expr, by_path[path]) if path in by_path else expr
        )


def _is_dear(loop: For) -> bool:
    """Whether a further copy of its body would cost much to compile. At the edges, each vector load is long code."""
    nodes = list(walk(undecided(loop.body)))
    has_vectors = any(isinstance(node, For) and node.kind is ForKind.VECTORIZED for node in nodes)
    return has_vectors and sum(isinstance(node, Load) for node in nodes) >= _LEAST_DEAR_LOADS


def _sorted(values: list[Expr]) -> list[Expr]:
    """Terms for the least value, the next, and so on."""
    ordered: list[Expr] = []
    for value in values:
        for position, earlier in enumerate(ordered):
            ordered[position], value = build.minimum(earlier, value), build.maximum(earlier, value)
        ordered.append(value)
    return ordered


class _Cuts:
    def __init__(self, loop: str) -> None:
        self._loop = loop
        self.lets: dict[str, Expr] = {}

    def kept(self, role: str, value: Expr) -> Expr:
        """The value as it is before the first piece runs, which may store to what it reads."""
        return self._named(role, value) if reads_memory(value) else value

    def between(self, role: str, bound: Expr, earliest: Expr, latest: Expr) -> Expr:
        """An int64 bound as an int32 cut. One without variables stays in place, for the simplifier to fold."""
        if isinstance(bound, Const) and I32.lowest <= bound.value <= I32.highest:
            cut = build.clamp(int(bound.value), earliest, latest)
        else:
            cut = build.cast(I32, build.clamp(bound, build.cast(I64, earliest), build.cast(I64, latest)))
        return self._named(role, cut) if free_variables(cut) else self.kept(role, cut)

    def _named(self, role: str, value: Expr) -> Expr:
        self.lets[f"{self._loop}.{role}"] = value
        return build.variable(f"{self._loop}.{role}")
