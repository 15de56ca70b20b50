"""A load from an image at a place that no loop changes is a parameter: the host reads it, and bounds may rest on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ..ir import traversal
from ..ir.definitions import Definition, Function, Pipeline
from ..ir.nodes import Call, CallKind, Expr, Node, Variable
from ..ir.schedule import Alignment, Specialization, Split, StageSchedule
from .accesses import callees, calls_in, expressions_of, map_function


class FixedLoad(NamedTuple):
    call: Call  # its coordinates may use the variables of earlier ones
    readers: frozenset[tuple[str, int]]  # the stages, by Func and index. It is read if any of them runs


def fixed_loads(pipeline: Pipeline) -> dict[Expr, Variable]:
    """A variable for each fixed load that bounds could rest on, inner ones first. The others are left to kernels."""
    stages = [stage for function in pipeline.functions for stage in function.stages]
    counters = {var for function in pipeline.functions for var in function.vars}
    counters.update(variable.name for stage in stages for variable in stage.domain)
    in_coordinates = read_in_coordinates(pipeline)
    roots = [arg for stage in stages for arg in (*_coordinates(stage), stage.predicate)]
    for function in pipeline.functions:
        roots += _sizes(function)
        roots += function.stages[0].values if function.name in in_coordinates else ()

    def moves(node: Node, below: list[bool]) -> bool:
        if isinstance(node, Variable):
            return node.name in counters
        return any(below) or (isinstance(node, Call) and node.kind is not CallKind.IMAGE)

    moving: dict[Node, bool] = {}
    fixed = [call for call in calls_in(roots) if not traversal.fold(call, moves, moving)]
    return {call: Variable(call.type, f"{call.name}.loaded.{number}") for number, call in enumerate(fixed)}


def as_params(pipeline: Pipeline) -> tuple[Pipeline, dict[Variable, FixedLoad]]:
    """The pipeline with a Param in the place of each fixed load, and what those stand for."""
    variables = fixed_loads(pipeline)
    if not variables:
        return pipeline, {}
    readers: dict[Expr, set[tuple[str, int]]] = {call: set() for call in variables}
    for function in pipeline.functions:
        uses = [((function.name, index), expressions_of(stage)) for index, stage in enumerate(function.stages)]
        # The sizes decide what runs, so they are read whenever there is an output.
        for reader, exprs in [*uses, ((pipeline.name, 0), tuple(_sizes(function)))]:
            for call in readers.keys() & calls_in(exprs):
                readers[call].add(reader)
    loads = {}
    for call, variable in variables.items():
        assert isinstance(call, Call)
        args = tuple(traversal.replace(arg, variables) for arg in call.args)
        loads[variable] = FixedLoad(replace(call, args=args), frozenset(readers[call]))
    functions = tuple(with_variables(function, variables) for function in pipeline.functions)
    return replace(pipeline, functions=functions, params=(*pipeline.params, *loads)), loads


def with_variables(function: Function, variables: Mapping[Expr, Variable]) -> Function:
    def change(expr: Expr) -> Expr:
        return traversal.replace(expr, variables)

    if not variables:
        return function
    return map_sizes(map_function(function, change), change)


def has_loaded_sizes(function: Function) -> bool:
    return bool(calls_in(_sizes(function)))


def read_in_coordinates(pipeline: Pipeline) -> set[str]:
    """The Funcs whose values serve as coordinates, and those that they read."""
    args = (arg for function in pipeline.functions for stage in function.stages for arg in _coordinates(stage))
    names = {call.name for call in calls_in(args) if call.kind is CallKind.FUNC}
    for function in reversed(pipeline.functions):
        if function.name in names:
            names.update(callees(function))
    return names


def _coordinates(stage: Definition) -> Iterator[Expr]:
    yield from stage.args
    yield from (arg for call in calls_in(expressions_of(stage)) for arg in call.args)


def _sizes(function: Function) -> Iterable[Expr]:
    found: dict[Expr, Expr] = {}
    map_sizes(function, lambda size: found.setdefault(size, size))
    return found


def map_sizes(function: Function, change: Callable[[Expr], Expr]) -> Function:
    """With a change to the ends of its domains, and to the factors, bounds and conditions of its schedule."""

    def in_loops(loops: StageSchedule) -> StageSchedule:
        steps = tuple(replace(s, factor=change(s.factor)) if isinstance(s, Split) else s for s in loops.steps)
        branches = tuple(Specialization(change(s.condition), in_loops(s.schedule)) for s in loops.specializations)
        return replace(loops, steps=steps, specializations=branches)

    def changed(stage: Definition) -> Definition:
        domain = tuple(replace(v, min=change(v.min), extent=change(v.extent)) for v in stage.domain)
        return replace(stage, domain=domain, schedule=in_loops(stage.schedule))

    def by_var(sizes: Iterable[tuple[str, Expr]]) -> tuple[tuple[str, Expr], ...]:
        return tuple((var, change(size)) for var, size in sizes)

    old = function.schedule
    schedule = replace(
        old,
        bounds=tuple(replace(b, min=b.min and change(b.min), extent=change(b.extent)) for b in old.bounds),
        folds=by_var(old.folds),
        alignments=tuple(
            Alignment(a.var, change(a.modulus), a.remainder and change(a.remainder)) for a in old.alignments
        ),
        storage_alignments=by_var(old.storage_alignments),
        storage_bounds=by_var(old.storage_bounds),
        step_loops=old.step_loops and in_loops(old.step_loops),
    )
    return replace(function, stages=tuple(map(changed, function.stages)), schedule=schedule)
