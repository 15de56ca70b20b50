"""From a scheduled pipeline to its loop tree."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ... import progress
from ...ir.definitions import Pipeline
from ...ir.errors import HalideError
from ...ir.remarks import Remarks
from ...ir.schedule import ROOT
from ...schedule.fixed_loads import as_params, has_loaded_sizes
from ...schedule.inlining import inline_functions
from ...schedule.legality import check_schedules
from ...schedule.recurrences import with_step_as_stage
from ...schedule.target import Target
from ..in_place import storing_once
from ..nests import LoopTree, clamp_coordinate_values, place_functions, simplify_coordinates
from ..storage import Footprints, allocate

if TYPE_CHECKING:
    from ...engine import Engine
    from ...schedule.automatic import Automatic


@dataclass
class Placed:
    pipeline: Pipeline  # with the schedule that the tree has
    tree: LoopTree
    engine: Engine
    remarks: Remarks = field(default_factory=dict)
    automatic: Automatic | None = None
    set_aside: tuple[str, ...] = ()
    was_refused: bool = False
    _footprints: Footprints | None = None

    def allocate(self) -> Footprints:
        """Give each production its storage, unless that is done."""
        if self._footprints is None:
            self._footprints = Footprints(self.tree, self.engine)
            allocate(self.tree, self._footprints)
        return self._footprints


def as_written(pipeline: Pipeline, engine: Engine, target: Target) -> Placed:
    """On a GPU, the stages that no GPU loop runs are given threads."""
    if target.is_gpu:
        from ...schedule.plain import spread_over_gpu

        check_written(pipeline)
        # A Func that moves to the root may have no bounds there.
        with suppress(HalideError):
            return placed(spread_over_gpu(pipeline, target), engine, target)
    return placed(pipeline, engine, target)


def placed(pipeline: Pipeline, engine: Engine, target: Target) -> Placed:
    return Placed(pipeline, _loop_tree(pipeline, engine, target), engine)


def check_written(pipeline: Pipeline) -> None:
    check_schedules(_with_steps(_with_outputs_at_root(pipeline)))


def _with_steps(pipeline: Pipeline, is_in_place: bool = False) -> Pipeline:
    """An output that overwrites its input stores each point once, by its definition."""
    functions = (with_step_as_stage(f, not (is_in_place and pipeline.is_output(f))) for f in pipeline.functions)
    return replace(pipeline, functions=tuple(functions))


def _with_outputs_at_root(pipeline: Pipeline) -> Pipeline:
    """As in Halide, a Func that is placed inside its consumer can still be realized by itself."""
    return pipeline.map_outputs(
        lambda f: replace(f, schedule=replace(f.schedule, compute_at=ROOT, store_at=None, hoist_at=None))
    )


def _loop_tree(pipeline: Pipeline, engine: Engine, target: Target) -> LoopTree:
    progress.announce("placing loops and inferring bounds")
    pipeline = _with_steps(_with_outputs_at_root(pipeline), bool(target.overwritten(pipeline)))
    check_schedules(pipeline)
    pipeline = inline_functions(pipeline.map_outputs(storing_once) if target.overwritten(pipeline) else pipeline)
    lifted, loads = as_params(pipeline)
    try:
        return place_functions(clamp_coordinate_values(simplify_coordinates(lifted, engine)), engine, loads)
    except HalideError:
        if not loads or any(map(has_loaded_sizes, pipeline.functions)):
            raise
        # Taken for any data, the loads may leave the constant extent that a vectorized or unrolled loop needs.
        with suppress(HalideError):
            return place_functions(clamp_coordinate_values(simplify_coordinates(pipeline, engine)), engine, {})
        raise
