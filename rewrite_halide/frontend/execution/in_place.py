"""Whether it is worth compiling a pipeline to overwrite one of its inputs. Lowering checks that it is sound."""

from __future__ import annotations

from ...ir.definitions import Pipeline
from ...ir.nodes import Call
from ...ir.traversal import walk
from .assembly import expressions_in


def is_pointwise(pipeline: Pipeline, image: str) -> bool:
    """Whether the only output reads the image at its own point alone, and through no Func that has storage."""
    if pipeline.output_buffers[1:] or pipeline.outputs[0].stages[1:] or pipeline.shows_its_schedule:
        return False
    if not pipeline.outputs[0].vars:  # the host may read such an image itself
        return False
    readers = {image}
    for function in pipeline.functions:
        parts = walk(*expressions_in(function))
        if calls := [part for part in parts if isinstance(part, Call) and part.name in readers]:
            is_stored = function.schedule.compute_at and not pipeline.is_output(function)
            if (
                is_stored
                or function.effects
                or function.stages[1:]
                or {c.args for c in calls} != {function.stages[0].args}
            ):
                return False
            readers.add(function.name)
    return True
