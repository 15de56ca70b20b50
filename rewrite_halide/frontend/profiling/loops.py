"""Which loops stayed scalar or serial: the schedule, the passes' remarks on it, and what a run counted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from ...ir.definitions import Pipeline
from ...ir.names import as_typed
from ...ir.nodes import ForKind
from ...ir.remarks import Remarks
from ...ir.traversal import free_variables
from ...lowering.nests import LoopTree, Stage
from ...lowering.nests.loops import NestLoop
from ..language.entities import shown
from ..scheduling.races import Analysis
from .funcs import origin_of
from .report import LoopProfile

_Stayed = Literal["scalar", "serial"]
_ON_A_GPU = (ForKind.GPU_BLOCK, ForKind.GPU_THREAD, ForKind.GPU_PIXEL)
_CURES: dict[_Stayed, tuple[ForKind, str]] = {
    "scalar": (ForKind.VECTORIZED, "vectorize"),
    "serial": (ForKind.PARALLEL, "parallel"),
}


def vectorized_loops(tree: LoopTree) -> set[str]:
    """As scheduled. What is left of one under its name, after the passes, is scalar."""
    loops = (site.loop for site in tree.sites if site.loop)
    return {loop.variable.name for loop in loops if loop.variable and loop.scheduled.kind is ForKind.VECTORIZED}


def _own_loops(stage: Stage) -> list[NestLoop]:
    """Outermost first, with those that it shares through `compute_with`."""
    key = stage.production.function.name, stage.index
    sites = (site for site in stage.sites[-1].outwards() if site.stage is stage or key in site.sharers)
    return [site.loop for site in sites if site.loop and not site.loop.tie][::-1]


@dataclass(frozen=True)
class LoopReview:
    pipeline: Pipeline  # as the user wrote it
    remarks: Remarks
    scalar_stores: Mapping[str, int]  # the values stored inside each of the `vectorized_loops`

    def of(self, stages: Iterable[Stage]) -> tuple[LoopProfile, ...]:
        found = []
        for stage in stages:
            func = as_typed(origin_of(stage.production.function, self.pipeline).name)
            found += [
                LoopProfile(func, stage.index - 1 if stage.index else None, shown(loop.path), stayed, as_typed(reason))
                for stayed in _CURES
                for loop, reason in self._left(stage, stayed)
            ]
        return tuple(dict.fromkeys(found))

    def _left(self, stage: Stage, stayed: _Stayed) -> Iterator[tuple[NestLoop, str]]:
        kind = _CURES[stayed][0]
        own, around = _own_loops(stage), [s.loop for s in stage.sites[-1].outwards() if s.loop and not s.loop.tie]
        for loop in own:
            is_asked = loop.scheduled.kind is kind or (stayed == "serial" and loop.scheduled.kind is ForKind.GPU_BLOCK)
            if is_asked and (reason := self._fallback(loop, stage, stayed)):
                yield loop, reason
        if any(loop.scheduled.kind in (kind, *_ON_A_GPU) for loop in around):
            return
        loops = [loop for loop in own if loop.variable]
        rolled = [loop for loop in loops if loop.scheduled.kind is not ForKind.UNROLLED] or loops
        if stayed == "scalar" and rolled:
            yield rolled[-1], self._unscheduled(rolled[-1], stage, stayed)
        # Of a serial nest, the outermost loop is the one to change.
        elif rolled and sum(bool(loop.variable) for loop in around) == len(loops):
            yield rolled[0], self._unscheduled(rolled[0], stage, stayed)

    def _fallback(self, loop: NestLoop, stage: Stage, stayed: _Stayed) -> str | None:
        if loop.variable is None:
            is_alone = not any(
                each.variable and each.scheduled.kind is loop.scheduled.kind for each in stage.nest.loops
            )
            return "it has only one iteration" if is_alone else None
        reason = self.remarks.get(loop.variable.name)
        if stayed == "serial":
            return reason
        count = self.scalar_stores.get(loop.variable.name)
        return f"{reason} ({count} values were stored so)" if count and reason else None

    def _unscheduled(self, loop: NestLoop, stage: Stage, stayed: _Stayed) -> str:
        function, (kind, call) = stage.production.function, _CURES[stayed]
        along = function.recurrence.var if stage.is_step and function.recurrence else None
        if along and loop.variable in free_variables(stage.nest.coordinates[along]):
            return "each point of a step needs the one before it"
        if loop.scheduled.is_reduction:
            analysis = Analysis(
                function.name, replace(function.stages[stage.index], schedule=stage.definition.schedule)
            )
            if race := analysis.objection_to_concurrency(replace(loop.scheduled, kind=kind)):
                pure = [each for each in stage.nest.loops if each.variable and not each.scheduled.is_reduction]
                return f"{race}. A loop over a Var has no race: try {call}() on that" if pure else race
        plain = self.remarks.get(None, f"it was not scheduled so. Call {call}() on it")
        return self.remarks.get((function.name, stage.index), plain)
