"""What `schedule="complete"` leaves as it is written, and what it hands to the automatic scheduler."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace

from ...ir.definitions import Function, Pipeline
from ...ir.nodes import Call
from ...ir.schedule import ROOT
from ...ir.traversal import walk
from .unscheduled import in_plain_loops


def to_complete(pipeline: Pipeline, scheduled: Set[str], placed: Set[str]) -> Pipeline:
    """`scheduled` are the Funcs that have any scheduling call, and `placed` those whose calls say where they are."""
    functions = {function.name: function for function in pipeline.functions}
    hosts = {name: _hosts(function) & functions.keys() for name, function in functions.items()}
    named = set[str]().union(*hosts.values())
    sources: dict[str, set[str]] = {}  # all that each reads, directly or not
    for name, function in functions.items():
        parts = walk(*(expr for stage in function.stages for expr in stage.expressions))
        direct = {part.name for part in parts if isinstance(part, Call)} & sources.keys()
        sources[name] = direct.union(*(sources[each] for each in direct))
    # A reader of a Func that is computed in its host's loops must be inside those too.
    links = [(guest, host) for guest in functions for host in hosts[guest]]
    between = {name for guest, host in links for name in sources[host] if guest in sources[name]}
    kept = frozenset(scheduled | named | between)

    def prepared(function: Function) -> Function:
        if function.name not in kept:  # the partial results of `rfactor` inherit the loops of their update
            return in_plain_loops(function)
        needs_loops = function.name in named or function.stages[0] != in_plain_loops(function).stages[0]
        if needs_loops and function.name not in placed | between and function.schedule.compute_at is None:
            return replace(function, schedule=replace(function.schedule, compute_at=ROOT))
        return function

    pipeline = replace(pipeline, functions=tuple(map(prepared, pipeline.functions)))
    return replace(pipeline, is_scheduled=True) if kept == functions.keys() else replace(pipeline, kept=kept)


def _hosts(function: Function) -> set[str]:
    """The Funcs whose loops its schedule names."""
    levels = function.schedule.compute_at, function.schedule.store_at, function.schedule.hoist_at
    return {each.func for each in (*levels, *(stage.schedule.compute_with for stage in function.stages)) if each}
