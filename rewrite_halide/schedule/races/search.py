"""Looks for two iterations that meet a hazard, by evaluating it. Finding none proves nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from ...interpreter import Evaluator, Overflow
from ...ir import build
from ...ir.buffers import Array
from ...ir.nodes import Call, CallKind, Const, Expr, Variable
from ...ir.traversal import free_variables, walk
from .hazards import Hazard, Touch, Update, primed

_POINTS = 1 << 14  # of the domain, from both ends of each dimension
_UNKNOWNS = (8, 1, 0, 2, 100, -1)  # tried for Params, pure Vars and extents
_FILLS = 6  # how many values are tried for what loads give
_MIXER = 0x1E3779B97F4A7C15

_Points = dict[str, Array]


@dataclass(frozen=True)
class Collision:
    is_store: bool  # what the first iteration does. The second stores
    place: tuple[int, ...]
    first: Mapping[str, int]
    second: Mapping[str, int]
    unknowns: Mapping[str, int]  # the values that it takes, of Params and the like
    loaded: tuple[str, ...]  # the Funcs and images whose values decide it
    fill: int  # what they hold everywhere


def find_collision(update: Update, hazard: Hazard) -> Collision | None:
    condition = hazard.condition
    calls = [node for node in walk(condition) if isinstance(node, Call)]
    if any(call.kind is CallKind.INTRINSIC for call in calls):
        return None
    counters = {*update.variables, *map(primed, update.variables)}
    unknown = sorted((v for v in free_variables(condition) if v.name not in counters), key=lambda v: v.name)
    loaded = tuple(dict.fromkeys(call.name for call in calls if call.name != primed(update.func)))
    for guess, fill in product(_UNKNOWNS if unknown else [0], _fills(hazard) if calls else [0]):
        unknowns = {variable.name: _guessed(variable, guess) for variable in unknown}
        try:
            with np.errstate(all="ignore"):
                found = _Trial(unknowns, fill).search(update, hazard)
        except Overflow:
            continue
        if found:
            return Collision(hazard.touch.is_store, *found, unknowns, loaded, fill)
    return None


def _guessed(variable: Variable, guess: int) -> int:
    if variable.type.is_bool:
        return int(guess > 0)
    if ".min." in variable.name:
        return 0
    return guess if variable.type.is_float else variable.type.wrap(guess)


def _fills(hazard: Hazard) -> list[int]:
    """A predicate is likely to turn on the constants in it."""
    constants = [node for node in walk(*hazard.store.conditions) if isinstance(node, Const)]
    near = [int(node.value) + step for node in constants if abs(node.value) < 1 << 30 for step in (0, 1, -1)]
    return list(dict.fromkeys([0, 1, *near]))[:_FILLS]


@dataclass(frozen=True)
class _Trial:
    unknowns: Mapping[str, int]
    fill: int

    def search(self, update: Update, hazard: Hazard) -> tuple[tuple[int, ...], dict[str, int], dict[str, int]] | None:
        first = self._sample(update)
        second = {primed(name): values for name, values in first.items()}
        for ours, theirs in _meetings(*self._places(hazard.touch, first), *self._places(hazard.store, second)):
            pairs = _chosen(first, ours) | _chosen(second, theirs)
            is_met, *place = self._evaluate([hazard.condition, *hazard.touch.args], pairs)
            for at in np.flatnonzero(is_met)[:1]:
                return (
                    tuple(int(coordinate[at]) for coordinate in place),
                    {name: int(pairs[name][at]) for name in first},
                    {name: int(pairs[primed(name)][at]) for name in first},
                )
        return None

    def _evaluate(self, exprs: Sequence[Expr], points: _Points) -> list[Array]:
        evaluator = Evaluator(lambda load, _: np.asarray(self.fill).astype(load.type.dtype))
        shape = np.broadcast_shapes(*(values.shape for values in points.values()))
        return [np.broadcast_to(value, shape) for value in evaluator.run(tuple(exprs), {**self.unknowns, **points})]

    def _sample(self, update: Update) -> _Points:
        domain = update.definition.domain
        spans = {v.name: list(map(int, self._evaluate([v.min, v.extent], {}))) for v in domain}
        axes: _Points = {}
        budget = _POINTS
        for name, (start, extent) in sorted(spans.items(), key=lambda item: item[1][1]):
            count = max(min(extent, max(2, int(budget ** (1 / (len(spans) - len(axes)))))), 0)
            steps = np.arange(count)
            axes[name] = (start + np.where(steps <= count * 3 // 4, steps, steps + extent - count)).astype(np.int32)
            budget //= max(count, 1)
        grids = np.meshgrid(*(axes[variable.name] for variable in reversed(domain)), indexing="ij")
        return {variable.name: grid.ravel() for variable, grid in zip(domain, reversed(grids), strict=True)}

    def _places(self, touch: Touch, points: _Points) -> tuple[Array, Array]:
        """The points at which it happens, and a hash of where."""
        happens, *args = self._evaluate([build.all_of(touch.conditions), *touch.args], points)
        digest = np.zeros(happens.shape, np.int64)
        for arg in args:
            digest = digest * _MIXER + arg
        return np.flatnonzero(happens), digest[happens]


def _chosen(points: _Points, positions: Array) -> _Points:
    return {name: values[positions] for name, values in points.items()}


def _meetings(ours: Array, our_places: Array, theirs: Array, their_places: Array) -> Iterator[tuple[Array, Array]]:
    """Pairs each of our points with some of theirs in its place: the first few, and then ever further apart."""
    order = np.argsort(their_places, kind="stable")
    start, end = (np.searchsorted(their_places[order], our_places, side) for side in ("left", "right"))
    most = int((end - start).max(initial=0))
    for skipped in sorted({0, most - 1, *(1 << power for power in range(most.bit_length()))}) if most else ():
        meets = start < end
        yield ours[meets], theirs[order[np.minimum(start + skipped, end - 1)[meets]]]
