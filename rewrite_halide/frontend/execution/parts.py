"""Some of a pipeline's outputs as a pipeline of their own, for a run that cannot fill all of them together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...ir.definitions import Function, Pipeline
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
    functions: list[Function] = []
    for function in reversed(pipeline.functions):
        if function.name in needed:
            needed |= _called(function)
            if function.name in others:
                bounds = function.schedule.bounds[: assembly.written_bounds[function.name]]
                function = replace(function, schedule=replace(function.schedule, compute_at=ROOT, store_at=None, bounds=bounds))
            functions.insert(0, function)
    shapes = (variable for output in others.values() for variable in used_shapes(assembly, output))
    part = replace(pipeline, functions=tuple(functions), params=(*pipeline.params, *shapes), output_names=tuple(names))
    return replace(assembly, pipeline=part, outputs=part.output_buffers)
