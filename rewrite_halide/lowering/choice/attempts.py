"""The automatic schedules that are tried in turn: the cost model's best few, and then the plain one."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

from ... import progress
from ...ir.definitions import Pipeline
from ...ir.errors import HalideError
from ...ir.names import as_typed
from ...ir.remarks import collecting_remarks, remark
from ...schedule import automatic
from ...schedule.automatic import Automatic
from ...schedule.plain import Census, in_defined_order, schedule_plainly, without_schedule
from ...schedule.target import Target
from .placing import Placed, as_written, check_written, placed
from .tally import Tally, TreeCounter, tally_of_census

if TYPE_CHECKING:
    from ...engine import Engine

_T = TypeVar("_T")
_CANDIDATES = 3
_IN_ORDER = "the automatic schedule keeps a pipeline that traces, prints or may fail in the order of its definitions"


class _Cliff(Exception):
    """A chosen schedule is far above the plain one."""


class Attempts(Generic[_T]):
    def __init__(self, pipeline: Pipeline, engine: Engine, target: Target, finish: Callable[[Placed], _T]) -> None:
        self._written, self._engine, self._target, self._finish = pipeline, engine, target, finish
        if pipeline.is_scheduled or pipeline.kept:  # for another kind of device or in part: mistakes still show
            check_written(pipeline)
        self._pipeline = without_schedule(pipeline) if pipeline.is_scheduled else pipeline
        self._set_aside: list[str] = []
        self._was_refused = False

    def run(self) -> _T:
        pipeline, target = self._pipeline, self._target
        if pipeline.shows_its_schedule:
            return self._attempt(lambda: Automatic(in_defined_order(pipeline)), _IN_ORDER)
        if target.is_plain:
            return self._plainly()
        try:
            for candidate in range(target.candidate, target.candidate + _CANDIDATES):
                try:
                    return self._candidate(candidate)
                except _Cliff as cliff:
                    self._set_aside.append(f"automatic schedule {candidate} was set aside: {cliff}")
        except HalideError as refusal:
            if target.overwritten(pipeline):  # a copy of the input costs less than the plain schedule
                raise
            self._set_aside.append(f"the automatic schedule was refused: {refusal}")
            self._was_refused = True
            result = self._plainly()  # which is refused too if the mistake is the user's
            progress.erase()
            problem = f"{pipeline.name} gets the plain schedule, since its automatic one was refused: {refusal}"
            warnings.warn(as_typed(problem), RuntimeWarning, stacklevel=1)
            return result
        return self._plainly()

    def _candidate(self, number: int) -> _T:
        progress.announce("choosing a schedule")
        target = replace(self._target, candidate=number)
        reason = "the automatic schedule found no gain in it. print_schedule() shows what it chose"
        return self._attempt(
            lambda: automatic.schedule_automatically(self._pipeline, target, self._engine, self._census),
            reason,
            is_guarded=True,
        )

    def _plainly(self) -> _T:
        pipeline, target = self._pipeline, self._target
        reason = "; ".join(["the plain schedule leaves it so", *self._set_aside])
        with suppress(HalideError):
            return self._attempt(lambda: Automatic(schedule_plainly(pipeline, target, self._census)), reason)
        # Storage can cost a coordinate its bounds in ways that the census does not see.
        if self._written.is_scheduled:
            return self._attempt(lambda: Automatic(self._written), reason)
        sparing = Census(pipeline, target, is_sparing=True)
        return self._attempt(lambda: Automatic(schedule_plainly(pipeline, target, sparing)), reason)

    def _attempt(self, choose: Callable[[], Automatic], reason: str, is_guarded: bool = False) -> _T:
        with collecting_remarks() as remarks:
            remark(None, reason)
            chosen = choose()
            found = self._placed(chosen.pipeline)
            for condition in chosen.rewriting.assumed if chosen.rewriting else ():
                found.tree.host.require(condition, "the arguments are not such as the definitions were rewritten for")
            if is_guarded and (excess := self._excess(found)):
                raise _Cliff(excess)
            found.remarks, found.set_aside, found.was_refused = remarks, tuple(self._set_aside), self._was_refused
            found.automatic = replace(chosen, pipeline=found.pipeline)
            return self._finish(found)

    def _placed(self, scheduled: Pipeline) -> Placed:
        has_written_loops = scheduled.kept or scheduled is self._written
        return (as_written if has_written_loops else placed)(scheduled, self._engine, self._target)

    def _excess(self, chosen: Placed) -> str:
        """The work comes first, since sizing the storage of a poor schedule can take long."""
        counter = TreeCounter(chosen.tree, self._pipeline, self._target)
        if excess := self._excess_of(counter.tally):
            return excess
        chosen.allocate()
        return self._excess_of(counter.with_scratch())

    def _excess_of(self, tally: Tally) -> str:
        """The census is quick, and clears most schedules. The others are compared with the plain one's own loops."""
        if not (tally.excess_over(Tally()) and tally.excess_over(self._census_tally) and self._plain_tally):
            return ""
        return tally.excess_over(self._plain_tally)

    @cached_property
    def _census_tally(self) -> Tally:
        return tally_of_census(self._census, self._target)

    @cached_property
    def _census(self) -> Census:
        return Census(self._pipeline, self._target)

    @cached_property
    def _plain_tally(self) -> Tally | None:
        with suppress(HalideError), collecting_remarks():
            plain = self._placed(schedule_plainly(self._pipeline, self._target, self._census))
            plain.allocate()
            return TreeCounter(plain.tree, self._pipeline, self._target).with_scratch()
        return None
