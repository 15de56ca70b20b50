"""Parts each reduction into its accumulators and a copy of them, which the search places one after the other.

So the accumulators can stay in registers while the copy has the storage, or have a tile's storage and no copy.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from ...ir.definitions import Definition, Function, Pipeline
from ...ir.nodes import Call, Node
from ...ir.schedule import FuncSchedule, Loop, StageSchedule
from ...ir.traversal import transform
from ..accesses import map_function
from ..recurrences import can_step
from .model import needs_storage

ACCUMULATOR = ".accumulator"  # ends the name of a Func's updates, once a copy of them has taken its own


def partings(pipeline: Pipeline) -> Iterator[tuple[Pipeline, dict[str, str]]]:
    """The pipeline, and the name of the accumulators of each copy.

    An output's scan comes both ways: in the rows of a copy it can have its producers beside it, and with no copy it
    goes through memory once.
    """
    scans = {output.name for output in pipeline.outputs if can_step(output) and output.vars[1:]}
    parted = _with_accumulators(pipeline, scans)
    yield parted
    if scans and (direct := _with_accumulators(pipeline, ()))[1] != parted[1]:
        yield direct


def _with_accumulators(pipeline: Pipeline, scans: Collection[str]) -> tuple[Pipeline, dict[str, str]]:
    functions, names = [], {}
    for function in pipeline.functions:
        is_scan = function.name in scans
        if function.stages[1:] and (is_scan or not needs_storage(function)) and function.name not in pipeline.kept:
            name = names[function.name] = function.name + ACCUMULATOR
            updates = renamed(redirected(function, function.name, name), name)
            functions.append(replace(updates, schedule=FuncSchedule()))
            function = copy_of(function, name)
        functions.append(function)
    return replace(pipeline, functions=tuple(functions)), names


def renamed(function: Function, name: str) -> Function:
    return replace(function, name=name, origin=function.origin or function.name)


def copy_of(function: Function, source: str) -> Function:
    """A pure Func with the name, Vars and types of one, whose values are the source's."""
    point = function.stages[0].args
    values = tuple(Call(type_, source, point, value_index=index) for index, type_ in enumerate(function.types))
    stage = Definition(point, values, StageSchedule(tuple(map(Loop, function.vars))))
    return replace(function, stages=(stage,), recurrence=None)


def redirected(function: Function, old: str, new: str) -> Function:
    """A Func that calls another in the place of one."""

    def redirect(node: Node) -> Node:
        return replace(node, name=new) if isinstance(node, Call) and node.name == old else node

    return map_function(function, lambda expr: transform(expr, redirect))
