"""What a schedule does in a usual run, counted on its loops. The scheduler's estimates play no part in it."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from ...ir.buffers import Array
from ...ir.definitions import Pipeline
from ...ir.nodes import TRUE, ForKind, Node, Variable
from ...ir.traversal import fold
from ...schedule.plain import Census, UsualValues, operations_in, takes_step
from ...schedule.recurrences import step_of
from ...schedule.target import Target
from ..nests import LoopTree, Site, Stage

_MOST_WORK, _MOST_SCRATCH = 3, 4  # times the plain schedule's
_LITTLE_WORK, _LITTLE_SCRATCH = 1e6, 64 << 20  # an excess below these is no cliff
# As so many operations on one lane.
_STORE = 4
_ITERATION = 4  # of a loop that stays a loop
_IDLE = 8  # an iteration or a lane that a guard turns away, which scalar code does
_GPU_WORKERS = 1024
_SAMPLES = 128  # paths through the tree
_SPREAD = (ForKind.PARALLEL, ForKind.GPU_BLOCK, ForKind.GPU_THREAD)
_LANES = (ForKind.VECTORIZED, ForKind.UNROLLED, ForKind.GPU_THREAD)


@dataclass
class Tally:
    """The first two are those of one core, with each loop shared among as many as it has tasks for."""

    operations: float = 0
    looping: float = 0  # the iterations, empty ones too, as operations
    scratch: float = 0  # bytes

    @property
    def work(self) -> float:
        return self.operations + self.looping

    def excess_over(self, plain: Tally) -> str:
        """How it is far above, or nothing if it is not."""
        if self.work > _MOST_WORK * plain.work + _LITTLE_WORK:
            cause = "in iterations" if self.looping > self.operations else "in operations"
            return f"it does {self.work / max(plain.work, 1):,.0f} times the work of storing every Func, mostly {cause}"
        if self.scratch > _MOST_SCRATCH * plain.scratch + _LITTLE_SCRATCH:
            return f"it needs {self.scratch / 1e6:,.0f} MB, and storing every Func needs {plain.scratch / 1e6:,.0f} MB"
        return ""


def _workers(target: Target) -> int:
    return _GPU_WORKERS if target.is_gpu else target.cores


def tally_of_census(census: Census, target: Target) -> Tally:
    """Of the plain schedule, without its loops."""
    tally = Tally()
    for name, entry in census.entries.items():
        stages = list(zip(entry.function.stages, entry.points, entry.steps, strict=True))
        if entry.function.recurrence and takes_step(entry):
            length = max(entry.sizes[entry.function.recurrence.var], 1)
            stages = [(stage, points / length, steps) for stage, points, steps in stages]
            stages.append((step_of(entry.function), entry.points[0], 1))
        for stage, points, steps in stages:
            operations = sum(weight for _, weight in operations_in(stage)) + _STORE * entry.is_stored
            tally.operations += max(points / _workers(target), min(points, 1)) * steps * operations
        tally.scratch += entry.bytes if entry.is_stored and name not in census.outputs else 0
    return tally


class _Visits(NamedTuple):
    """Of a site. Each sample is one iteration of every loop around it, and stands for many."""

    weights: Array
    tasks: float = 1  # the iterations of the parallel loops around it
    depth: int = 0


class TreeCounter:
    """Its `tally` has the work of a tree."""

    def __init__(self, tree: LoopTree, pipeline: Pipeline, target: Target) -> None:
        self._tree, self._values, self._target, self.tally = tree, UsualValues(pipeline, target), target, Tally()
        self._visits = {tree.root: _Visits(np.full(_SAMPLES, 1 / _SAMPLES))}
        self._depths: dict[Node, int] = {}  # of the innermost loop that a term depends on
        self._random = np.random.default_rng(0)
        self._bind_lets()
        for site in tree.sites[1:]:
            self._visits[site] = self._enter(site)
            if site.stage and not site.inner:
                self._count_operations(site.stage)

    def _bind_lets(self) -> None:
        for name, value in self._tree.host.lets.items():
            self._values.bind(Variable(value.type, name), self._values.of(value))

    def with_scratch(self) -> Tally:
        """Once the tree's storage is allocated."""
        self._bind_lets()
        for production in (each for each in self._tree.productions if each.extents):
            size = prod(float(self._values.of(extent).max()) for extent in production.extents)
            copies = self._cores(self._visits[production.hoist_site or production.store_site])
            self.tally.scratch += copies * size * sum(max(each.bits // 8, 1) for each in production.function.types)
        return self.tally

    def _cores(self, visits: _Visits) -> float:
        return min(max(visits.tasks, 1), _workers(self._target))

    def _each_core(self, visits: _Visits) -> float:
        return float(visits.weights.sum()) / self._cores(visits)

    def _enter(self, site: Site) -> _Visits:
        assert site.parent
        outer, value = site.parent, self._values.of
        weights, tasks, depth = self._visits[outer]
        if site.condition is not TRUE:
            weights = weights * value(site.condition)
        if outer.warm_up and outer.loop and outer.variable and site is outer.inner:  # only its producers start early
            weights = weights * (value(outer.variable) >= value(outer.loop.span[0]))
        if site.loop and site.variable:
            self._depths[site.variable] = depth + 1
            if site.loop.tie:
                self._values.bind(site.variable, value(site.loop.tie.value))
            else:
                weights, tasks = self._iterate(site, weights, tasks)
        entered = weights
        for guard in site.guards:
            weights = weights * value(guard)
        idle = self._each_core(_Visits(entered - weights, tasks)) if site.guards else 0
        self.tally.looping += idle * (1 if self._target.is_gpu else _IDLE)
        return _Visits(weights, tasks, depth + 1)

    def _iterate(self, site: Site, weights: Array, tasks: float) -> tuple[Array, float]:
        """The samples are spread evenly over the loop, in an order of their own."""
        assert site.loop and site.variable
        low, high = map(self._values.of, site.warm_up.span if site.warm_up else site.loop.span)
        extents, kind = np.maximum(high - low + 1, 0), site.loop.scheduled.kind
        counters = low + ((self._random.permutation(_SAMPLES) + 0.5) / _SAMPLES * extents).astype(np.int64)
        self._values.bind(site.variable, counters)
        if site.warm_up:
            self._values.bind(site.warm_up.variable, counters)
            self._depths[site.warm_up.variable] = self._depths[site.variable]
        inside = weights * extents
        if kind in _SPREAD and inside.any():
            tasks *= float(inside.sum() / weights.sum())
        if kind not in _LANES:
            self.tally.looping += _ITERATION * self._each_core(_Visits(inside, tasks))
        return inside, tasks

    def _count_operations(self, stage: Stage) -> None:
        """Each is done in the innermost loop that it depends on."""
        visits = {self._visits[site].depth: self._each_core(self._visits[site]) for site in stage.sites}
        outermost, stores = min(visits), visits[max(visits)]
        for node, weight in operations_in(stage.definition):
            depth = fold(node, lambda _, below: max(below, default=0), self._depths)
            self.tally.operations += weight * min(visits[max(depth, outermost)], stores)
        self.tally.operations += _STORE * stores
