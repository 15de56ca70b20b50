"""The user's Funcs behind the productions and the buffers of a lowered pipeline."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ...ir.definitions import Function, Pipeline
from ...lowering.nests import LoopTree
from ...schedule.accesses import callees


def origin_of(function: Function, pipeline: Pipeline) -> Function:
    """The user's own definition. An automatic schedule adds accumulators, copies and partial results to it."""
    return next(each for each in pipeline.functions if each.name == (function.origin or function.name))


def owners_of(tree: LoopTree, pipeline: Pipeline) -> dict[str, str]:
    """The user's Func for the name of each production, and of each of its buffers."""
    owners: dict[str, str] = {}
    for production in tree.productions:
        buffers = replace(production.function, name=production.name).buffers
        names = [production.name, *(buffer.name for buffer in buffers)]
        owners |= dict.fromkeys(names, origin_of(production.function, pipeline).name)
    return owners


def inlined_in(function: Function, pipeline: Pipeline, computed: Collection[str]) -> list[str]:
    """The Funcs that it calls without passing through one that has loops of its own; producers first."""
    held = set(callees(function))
    for each in reversed(pipeline.functions):
        if each.name in held and each.name not in computed:
            held.update(callees(each))
    return [each.name for each in pipeline.functions if each.name in held and each.name not in computed]
