"""Some of a pipeline's outputs as a pipeline of their own, for a run that cannot fill all of them together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...ir.definitions import Definition, Function, Pipeline
from ...ir.nodes import Call, Variable
from ...ir.schedule import ROOT
from ...ir.traversal import walk
from .assembly import Assembly, expressions_in


def _called(function: Function) -> set[str]:
    return {node.name for node in walk(*expressions_in(function)) if isinstance(node, Call)} - {function.name}


def read_outputs(pipeline: Pipeline) -> set[str]:
    """The outputs that other Funcs read."""
    names = {output.name for output in pipeline.outputs}
    return names & set[str]().union(*map(_called, pipeline.functions)) if len(names) > 1 else set()


def used_shapes(assembly: Assembly, output: Function) -> list[Variable]:
    """The parts of the shapes of an output's buffers that a definition, a schedule or a constraint uses."""
    used = set(walk(*expressions_in((assembly.pipeline.functions, assembly.requirements))))
    return [variable for buffer in output.buffers for variable in buffer.shape if variable in used]


def only(assembly: Assembly, names: Sequence[str]) -> Assembly:
    """The other outputs become producers at the root, and the shapes of their buffers become Params."""
    pipeline, needed = assembly.pipeline, set(names)
    others = {output.name: output for output in pipeline.outputs if output.name not in names}
    for function in reversed(pipeline.functions):
        if function.name in needed:
            needed |= _called(function)
    # Outputs that share loops may share a producer in the loops of either.
    is_fused = any(stage.schedule.compute_with for function in pipeline.functions for stage in function.stages)

    def kept(function: Function) -> Function:
        place = function.schedule
        is_astray = is_fused and place.compute_at is not None and place.compute_at.func not in needed
        if function.name in others:
            place = replace(place, bounds=place.bounds[: assembly.written_bounds[function.name]])
        if (pipeline.is_scheduled or function.name in pipeline.kept) and (function.name in others or is_astray):
            place = replace(place, compute_at=ROOT, store_at=None, hoist_at=None)
        return replace(function, stages=tuple(map(alone, function.stages)), schedule=place)

    def alone(stage: Definition) -> Definition:
        partner = stage.schedule.compute_with
        is_left = partner is not None and partner.func not in needed
        return replace(stage, schedule=replace(stage.schedule, compute_with=None)) if is_left else stage

    functions = (kept(function) for function in pipeline.functions if function.name in needed)
    shapes = (variable for output in others.values() for variable in used_shapes(assembly, output))
    part = replace(pipeline, functions=tuple(functions), params=(*pipeline.params, *shapes), output_names=tuple(names))
    part = replace(part, kept=pipeline.kept & needed)
    return replace(assembly, pipeline=part, outputs=part.output_buffers)
