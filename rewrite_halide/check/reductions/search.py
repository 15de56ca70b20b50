"""Draws points for a law, at small extents and at large ones, and makes a counterexample small."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np

from ...ir.buffers import Array
from ...ir.nodes import TRUE, Const, Variable
from ...ir.types import I32
from ..samples import sample
from ..scalars.claims import Points, select_points
from ..scalars.search import Test, simpler, sizes
from .laws import Law
from .trials import EDGE, SALT, Trials

Draw = tuple[Trials, Points]

_MIDDLING, LONGEST = 1100, 70_000  # extents. The second is a little more than 16 bits count


def small_draws(law: Law) -> Iterator[Draw]:
    random = np.random.default_rng(0)
    yield _draw(Trials(law, 8), random, 3, 256, is_tame=True)
    if not law.is_real and law.lhs.type.is_float:  # small floats round alike in any order
        yield _draw(Trials(law, 8), random, 3, 2048)
    yield _draw(Trials(law, 8), random, 9, 256)


def middling_draws(law: Law) -> Iterator[Draw]:
    random = np.random.default_rng(1)
    yield _draw(Trials(law, 12), random, 6, 1024)
    yield _draw(Trials(law, 4), random, 40, 128)
    yield from _long_draws(law, random, range(9, _MIDDLING), 48)


def large_draws(law: Law) -> Iterator[Draw]:
    random = np.random.default_rng(2)
    yield _draw(Trials(law, 12), random, 6, 8192)
    yield from _long_draws(law, random, range(_MIDDLING, LONGEST), 12)


def _hints(law: Law) -> list[int | float]:
    return [node.value for node in law.nodes if isinstance(node, Const)]


def _long_draws(law: Law, random: np.random.Generator, extents: range, count: int) -> Iterator[Draw]:
    """With one extent at a time long."""
    for wildcard in (each for each in law.sizes if each.type.is_integer):
        fitting = range(extents.start, min(extents.stop, wildcard.type.highest + 1))
        for extent, values in product(_telling_extents(Trials(law, 1), wildcard, random, fitting), (1, 2)):
            trials, points = _draw(Trials(law, values), random, 3, count, {wildcard.name: extent})
            points = {**points, EDGE.name: points[EDGE.name] + np.int32(extent - 2)}
            for slots in trials.slots.values():
                if (type_ := slots[0].type).is_integer:  # the greatest sums wrap soonest
                    points[slots[0].name][::4], points[slots[0].name][1::4] = type_.highest, type_.lowest or 1
            yield trials, points


def _telling_extents(trials: Trials, wildcard: Variable, random: np.random.Generator, extents: range) -> list[int]:
    """Where narrow types wrap, the numbers that the law names, and the first and the last that its guard allows."""
    named = [abs(int(each)) for each in _hints(trials.law) if abs(each) < LONGEST]
    wraps = any(node.type.is_integer and not node.type.is_index for node in trials.law.nodes)
    found = {each + step for each in named for step in (0, 1)} | set((129, 258, 32769, 65538) * wraps)
    every = np.array(extents, wildcard.type.dtype)
    for _ in range(3 * (trials.law.guard is not TRUE)):
        points = {name: each.repeat(len(every)) for name, each in _points(trials, random, 3, 1, True).items()}
        allowed = every[trials.holds({**points, wildcard.name: every})].tolist()
        found |= {*allowed[:1], *allowed[-1:]} - {extents.start, extents.stop - 1}
    return sorted(each for each in found if each in extents)


def _draw(
    trials: Trials,
    random: np.random.Generator,
    reach: int,
    count: int,
    fixed: Mapping[str, int] = {},
    is_tame: bool = False,
) -> Draw:
    """Up to `count` points that meet the guard. Extents are within `reach`, and tame values are all small."""
    points = dict(_points(trials, random, reach, 8 * count, is_tame))
    points |= {name: np.full_like(points[name], value) for name, value in fixed.items()}
    return trials, select_points(points, np.flatnonzero(trials.holds(points))[:count])


def _points(trials: Trials, random: np.random.Generator, reach: int, count: int, is_tame: bool) -> Points:
    law, points = trials.law, {}
    is_near, is_positive = random.random(count) < 0.75, random.random(count) < 0.4
    for unknown in (*trials.unknowns, SALT, EDGE):
        type_ = unknown.type
        small = random.integers(-(1 + reach // 3) * (type_.is_signed or type_.is_float), reach + 1, count)
        if type_.is_float and (law.is_real or is_tame):
            halves = small.clip(-8, 8) / random.choice([1, 1, 2], count)
            values = np.where(is_positive, np.abs(halves) + (halves == 0), halves)
        elif unknown in (*law.sizes, EDGE) or (is_tame and type_.is_integer and unknown is not SALT):
            values = small
        else:
            values = sample(type_, count, random, _hints(law))
            if type_ is I32 and unknown in law.wildcards:  # it may be a place, which matters most among the others
                values = np.where(is_near, small, values)
            elif type_.is_float:
                values[np.isnan(values)] = np.nan  # one NaN, so that a counterexample can be written down
            elif type_.is_index:  # or the left side would mostly overflow
                values = np.where(is_positive, small, values)
        points[unknown.name] = values.astype(type_.dtype)
    return points


def plainest_first(law: Law, points: Points, passes: Array) -> Iterator[Points]:
    points = select_points(points, passes)
    size = sizes(points) + 8 * sizes({each.name: points[each.name] for each in law.wildcards})
    return (select_points(points, [int(index)]) for index in np.argsort(size, kind="stable")[: passes.sum()])


def shrunk(trials: Trials, point: Points, test: Test) -> Points:
    """A point that still passes the test. Each round finds the best change of each value, and makes all that it can."""
    for _ in range(40):
        changes = [(each.name, value) for each in trials.unknowns for value in _plainer(trials, each, point)]
        best = {name: value for (name, value), ok in zip(changes, test(_changed(point, changes)), strict=True) if ok}
        if not best:
            break
        together = _changed(point, list(best.items()), is_cumulative=True)
        point = select_points(together, [int(np.flatnonzero(test(together)).max(initial=0))])
    return point


def _plainer(trials: Trials, unknown: Variable, point: Points) -> Array:
    """Values that are easier to read than its own, the easiest last."""
    own = point[unknown.name]
    values = simpler(unknown.type, own.item()) if not unknown.type.is_bool else np.array([False])
    values = np.unique(values.view(f"u{values.itemsize}")).view(values.dtype)  # by bits, since 0.0 equals -0.0
    size = sizes({"": values})
    is_plainer = (size < sizes({"": own})) & (np.isfinite(values) | (not trials.law.is_real))
    plainer: Array = values[is_plainer][np.argsort(-size[is_plainer], kind="stable")]
    is_long = any(abs(point[each.name].item()) > _MIDDLING for each in trials.law.sizes)
    return plainer[-3:] if is_long and unknown not in trials.law.sizes else plainer


def _changed(point: Points, changes: list[tuple[str, Array]], is_cumulative: bool = False) -> Points:
    """A point for each change."""
    points = {name: each.repeat(len(changes)) for name, each in point.items()}
    for index, (name, value) in enumerate(changes):
        points[name][index : None if is_cumulative else index + 1] = value
    return points
