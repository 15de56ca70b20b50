"""Which schedule a pipeline is lowered with: its own, or an automatic one that is not far above the plain one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from ...ir.definitions import Pipeline
from ...ir.remarks import collecting_remarks
from ...schedule.target import Target
from ..effects import gather_effects
from .placing import Placed, as_written

if TYPE_CHECKING:
    from ...engine import Engine

__all__ = ["Placed", "with_schedule"]
_T = TypeVar("_T")


def with_schedule(pipeline: Pipeline, engine: Engine, target: Target, finish: Callable[[Placed], _T]) -> _T:
    """What `finish` makes of the pipeline's loop tree. If it refuses an automatic schedule, it gets a plainer one."""
    pipeline = gather_effects(pipeline)
    if not pipeline.keeps_schedule(target.is_gpu):
        from .attempts import Attempts  # a pipeline with a schedule of its own is spared the scheduler's import

        return Attempts(pipeline, engine, target, finish).run()
    with collecting_remarks() as remarks:
        placed = as_written(pipeline, engine, target)
        placed.remarks = remarks
        return finish(placed)
