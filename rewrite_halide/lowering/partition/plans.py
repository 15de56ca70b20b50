"""Where to cut a loop, and which way each choice goes between the cuts."""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from ...engine.counter_sets import EVERYWHERE, CounterSet, Gap
from ...engine.scope import reads_memory
from ...engine.solving import Solution
from ...ir import build
from ...ir.nodes import Const, Expr, For, Node, Stmt
from ...ir.traversal import free_variables
from ...ir.types import I32, I64
from .choices import decided, undecided
from .questions import Asked, Path, Site, map_expressions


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
        steady, lets = self._steady, {}

        def named(role: str, value: Expr) -> Expr:
            if not free_variables(value) and not reads_memory(value):
                return value
            lets[f"{self._loop.name}.{role}"] = value
            return build.variable(f"{self._loop.name}.{role}")

        def cut(role: str, bound: Expr, earliest: Expr, latest: Expr) -> Expr:
            return named(role, _clamped(bound, earliest, latest))

        first, extent = (
            named(role, value) if reads_memory(value) else value
            for role, value in (("first", self._first), ("count", self._extent))
        )
        start = first
        end = after = build.add(first, build.maximum(extent, 0))
        prologue, epilogue = [], []
        if steady.start and self._starts_at_once not in proved:
            start = cut("prologue", steady.start, first, after)
            stays_before_end = self._starts_before_end in proved
            body = self._tail(
                [Gap(None, steady.start)],
                lambda own: not (own.start or own.holes) and (stays_before_end or not own.end),
            )
            prologue = [Piece(first, start, body, False)]
        if steady.end and self._lasts not in proved:
            end = cut("epilogue", steady.end, start, after)
            body = self._tail([Gap(steady.end, None)], lambda own: not (own.end or own.holes))
            epilogue = [Piece(end, after, body, False)]

        middle, clean = [], self._body(dict.fromkeys(self._holds, True))
        for index, (low, high) in enumerate(self._holes):
            pause = cut(f"pause{index}", low, start, end)
            resume = cut(f"resume{index}", high, pause, end)
            body = self._tail([Gap(*hole) for hole in steady.holes], lambda own: not own.holes)
            middle += [Piece(start, pause, clean, True), Piece(pause, resume, body, False)]
            start = resume
        return Plan([*prologue, *middle, Piece(start, end, clean, True), *epilogue], lets)

    def _tail(self, gaps: Sequence[Gap], still_holds: Callable[[CounterSet], bool]) -> Stmt:
        """The body for values in these gaps of the steady state."""
        outcomes: dict[Site, bool] = {}
        for site, (asked, solution) in self._solved.items():
            is_likely = still_holds(self._holds[site])
            if all(map(outcomes.get, asked.assumes)) and (is_likely or all(map(solution.fails.covers, gaps))):
                outcomes[site] = is_likely
        return self._body(outcomes)

    def _body(self, outcomes: Mapping[Site, bool]) -> Stmt:
        by_path: dict[Path, dict[Node, bool]] = {}
        for site, outcome in outcomes.items():
            by_path.setdefault(site.path, {})[site.choice] = outcome
        return map_expressions(
            self._loop.body, lambda expr, path: decided(expr, by_path[path]) if path in by_path else expr
        )


def _sorted(values: list[Expr]) -> list[Expr]:
    """Terms for the least value, the next, and so on."""
    ordered: list[Expr] = []
    for value in values:
        for position, earlier in enumerate(ordered):
            ordered[position], value = build.minimum(earlier, value), build.maximum(earlier, value)
        ordered.append(value)
    return ordered


def _clamped(bound: Expr, earliest: Expr, latest: Expr) -> Expr:
    """An int64 bound as an int32 cut. `earliest` wins, so the cuts of an empty loop stay in order."""
    if isinstance(bound, Const) and I32.lowest <= bound.value <= I32.highest:
        return build.clamp(int(bound.value), earliest, latest)
    return build.cast(I32, build.clamp(bound, build.cast(I64, earliest), build.cast(I64, latest)))
