"""From Funcs to the plain data of a pipeline, and from its inputs to their present values."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from enum import Enum
from graphlib import TopologicalSorter
from typing import Any, TypeVar, cast

import numpy as np

from ...interpreter import Evaluator, evaluate
from ...ir import nodes, traversal
from ...ir.buffers import Array, HostBuffer, Scalar
from ...ir.definitions import BufferArgument, Function, Pipeline
from ...ir.errors import HalideError
from ...ir.names import as_typed, escaped
from ...ir.schedule import Bound
from ..language.definitions import FuncState
from ..language.entities import SERIAL, Entity
from ..language.expr import constant_of, node_of, uses_of
from ..language.images import ImageInput, Input
from ..language.params import ScalarInput, check_fit
from ..language.wrappers import with_wrappers
from ..options import Mode
from .completion import to_complete
from .requirements import Condition, Requirements
from .unscheduled import as_defined

T = TypeVar("T")


@dataclass(frozen=True)
class Assembly:
    pipeline: Pipeline
    outputs: tuple[BufferArgument, ...]
    storage_orders: dict[str, tuple[int, ...]]  # for allocating those output buffers whose shape the user has asked for
    inputs: dict[str, Input]  # by their names in the pipeline
    requirements: tuple[nodes.Expr, ...]  # the ranges of Params, and the constraints on shapes
    conditions: tuple[Condition, ...]  # from `add_requirement`
    written_bounds: dict[str, int]  # how many of each output's bounds are its schedule's. The rest are its buffer's
    wants_gpu: bool  # whether the written schedule has GPU loops
    estimates: tuple[tuple[nodes.Variable, int | float], ...]  # those given to Params and to the buffers' dimensions
    origins: dict[str, str]  # where each unnamed Func was defined, by its name in the pipeline
    entities: list[Entity]
    revisions: list[int]

    @property
    def is_current(self) -> bool:
        return [entity.revision for entity in self.entities] == self.revisions

    @property
    def requires_contents(self) -> bool:
        """Whether a requirement reads an image, so that it may fail on other buffers of the same shapes."""
        return any(isinstance(node, nodes.Call) for node in traversal.walk(*(each.test for each in self.conditions)))

    def bind(self, given: Mapping[Input, Any] = {}) -> tuple[dict[str, HostBuffer], dict[str, Scalar]]:
        """The inputs' buffers and values: those `given`, or else those that were set."""
        buffers: dict[str, HostBuffer] = {}
        params: dict[str, Scalar] = {}
        for name, input_ in self.inputs.items():
            if isinstance(input_, ImageInput):
                buffers[name] = given.get(input_) or input_.host()
                check_fit(buffers[name], input_.argument, f"the input {input_.label}")
            elif (value := given.get(input_, cast(ScalarInput, input_).value)) is not None:
                params[name] = value
            else:
                raise HalideError(f"Param {input_.label} has no value: call its set method first")
        return buffers, params

    def values(self, buffers: Mapping[str, HostBuffer], params: Mapping[str, Scalar]) -> dict[str, Scalar]:
        """Of all the variables that are known before the pipeline runs."""
        values = dict(params)
        for argument in (*self.pipeline.images, *self.outputs):
            values |= buffers[argument.name].shape_values(argument)
        return values

    def check_requirements(self, buffers: Mapping[str, HostBuffer], params: Mapping[str, Scalar]) -> None:
        values = self.values(buffers, params) if self.requirements or self.conditions else {}
        for requirement in self.requirements:
            if not evaluate(requirement, values):
                raise HalideError(_unmet(requirement, values))
        for condition in self.conditions:
            if not evaluated([condition.test], values, buffers)[0]:
                words = condition.in_words(lambda exprs: evaluated(exprs, values, buffers))
                raise HalideError(f"{escaped(words)}\n{_unmet(condition.test, values)}")


def _unmet(condition: nodes.Expr, values: Mapping[str, Scalar]) -> str:
    names = sorted(variable.name for variable in traversal.free_variables(condition))
    found = ", ".join(f"{name} is {values[name]}" for name in names)
    return as_typed(f"the pipeline requires {condition!r}{f', but {found}' if found else ''}")


def values_of(
    exprs: Iterable[nodes.Expr], values: Mapping[str, Scalar], buffers: Mapping[str, HostBuffer]
) -> list[int]:
    """The values of integers that no loop changes."""
    return list(map(int, evaluated(exprs, values, buffers)))


def evaluated(
    exprs: Iterable[nodes.Expr], values: Mapping[str, Scalar], buffers: Mapping[str, HostBuffer]
) -> list[Array]:
    """As for a run's own checks, a load outside its image gives zero."""

    def read(call: nodes.Load | nodes.Call, coordinates: Sequence[Array]) -> Any:
        buffer = buffers[call.name].on_host()
        place = tuple(int(coordinate) - low for coordinate, low in zip(coordinates, buffer.mins, strict=True))
        return buffer.array[place] if all(0 <= i < n for i, n in zip(place, buffer.array.shape, strict=True)) else 0

    with np.errstate(all="ignore"):
        return Evaluator(read).run(tuple(exprs), values)


def assemble(outputs: Sequence[FuncState], stated: Requirements | None = None, mode: Mode = "written") -> Assembly:
    """In the modes that ignore the written schedule, it is the pipeline that the user would have had without one."""
    is_automatic = mode not in ("written", "complete")
    shapes = {output: output.output_shapes for output in outputs}
    functions, inputs = _reachable(shapes, stated, as_defined if is_automatic else with_wrappers)
    constrained = [*inputs, *(shape for each in shapes.values() for shape in each)]
    requirements = tuple(node_of(condition) for item in constrained for condition in item.requirements.values())
    images = [input_ for input_ in inputs if isinstance(input_, ImageInput)]
    fixed = {variable: node_of(value) for image in images for variable, value in image.shape.items()}
    bounded = tuple(_bounded(function, shapes.get(state, ())) for state, function in functions.items())
    scheduled = {state.name for state in functions if state.is_scheduled and not is_automatic}
    pipeline = Pipeline(
        _mapped(bounded, str, lambda expr: traversal.replace(expr, fixed)),
        tuple(image.argument for image in images),
        tuple(input_.variable for input_ in inputs if isinstance(input_, ScalarInput)),
        bool(scheduled) and mode == "written",
        tuple(output.name for output in outputs) if outputs[1:] else (),
    )
    conditions = tuple(stated.conditions if stated else ())
    rename = _without_serials((tuple(output.name for output in outputs), pipeline, requirements, conditions))
    pipeline, requirements, conditions = _mapped((pipeline, requirements, conditions), rename, _renaming(rename))
    if mode == "complete":
        placed = {rename(state.name) for state in functions if "compute_at" in state.levels}
        pipeline = to_complete(pipeline, set(map(rename, scheduled)), placed)
    entities: list[Entity] = [*functions, *constrained, *filter(None, [stated])]
    return Assembly(
        pipeline,
        pipeline.output_buffers,
        {rename(shape.argument.name): storage_order(shape) for each in shapes.values() for shape in each},
        {rename(input_.name): input_ for input_ in inputs},
        requirements,
        conditions,
        {rename(output.name): len(functions[output].schedule.bounds) for output in outputs},
        any(stage.has_gpu_loops for state in functions for stage in state.stages),
        _mapped(tuple(pair for item in constrained for pair in item.estimates.items()), rename, _renaming(rename)),
        {rename(state.name): state.origin for state in functions if state.origin},
        entities,
        [entity.revision for entity in entities],
    )


def _reachable(
    shapes: Mapping[FuncState, Sequence[ImageInput]],
    stated: Requirements | None,
    read: Callable[[FuncState], tuple[Function, frozenset[Entity]]],
) -> tuple[dict[FuncState, Function], list[Input]]:
    """From the outputs and the shapes of their buffers: the Funcs, producers first, and the inputs."""
    needs: dict[Entity, list[Entity]] = {}
    functions: dict[FuncState, Function] = {}
    pending: list[Entity] = [*filter(None, [stated]), *reversed([*shapes])]
    while pending:
        if (entity := pending.pop()) in needs:
            continue
        own: Sequence[Entity] = ()
        if isinstance(entity, FuncState):
            (functions[entity], uses), own = read(entity), shapes.get(entity, ())
            exprs = expressions_in(functions[entity])
        elif isinstance(entity, Requirements):
            exprs, uses = expressions_in(tuple(entity.conditions)), entity.uses
        else:
            conditions = cast(Input, entity).requirements.values()
            exprs, uses = list(map(node_of, conditions)), uses_of(conditions)
        needs[entity] = [*own, *_named_in(exprs, uses)]
        pending += needs[entity]
    funcs = {f: [g for g in needs[f] if isinstance(g, FuncState)] for f in functions}
    of_outputs = {shape for each in shapes.values() for shape in each}
    inputs = [entity for entity in needs if isinstance(entity, Input) and entity not in of_outputs]
    for input_ in inputs:
        if input_.is_output:
            labels = " and ".join(output.label for output in shapes)
            raise HalideError(f"the shape of {input_.label}'s output buffer is used, but the output is {labels}")
    return {state: functions[state] for state in TopologicalSorter(funcs).static_order()}, inputs


def _named_in(exprs: Sequence[nodes.Expr], uses: Iterable[Entity]) -> list[Entity]:
    """In order of first use, which unlike a set's order is the same in every process."""
    funcs = {used.name: used for used in uses if isinstance(used, FuncState)}
    inputs = {used.name: used for used in uses if isinstance(used, Input)}
    inputs |= {variable.name: used for used in inputs.values() for variable in used.fixed_variables()}
    found: list[Entity | None] = []
    for node in traversal.walk(*exprs):
        if isinstance(node, nodes.Call) and node.kind is nodes.CallKind.FUNC:
            found.append(funcs.get(node.name))
        elif isinstance(node, nodes.Call | nodes.Variable):
            found.append(inputs.get(node.name))
    return list(dict.fromkeys(filter(None, found)))


def _bounded(function: Function, shapes: Sequence[ImageInput]) -> Function:
    """A fixed extent of an output buffer is a bound on the Func."""
    if not shapes:
        return function
    bounds = list(function.schedule.bounds)
    for shape, (dimension, var) in itertools.product(shapes, enumerate(function.vars)):
        low, extent = (shape.shape.get(part(dimension)) for part in (shape.argument.min, shape.argument.extent))
        if extent is not None and all(bound.var != var for bound in bounds):
            bounds.append(Bound(var, None if low is None else node_of(low), node_of(extent)))
    return replace(function, schedule=replace(function.schedule, bounds=tuple(bounds)))


def storage_order(shape: ImageInput) -> tuple[int, ...]:
    """The order that has a chance of meeting the strides asked for. Dimension 0 has stride 1 unless one is."""
    strides = [shape.shape.get(shape.argument.stride(d)) for d in range(shape.argument.dimensions)]
    known = [None if stride is None else constant_of(stride) for stride in strides]
    return tuple(
        sorted(range(len(known)), key=lambda d: (known[d] or (float("inf") if d else 1), -d if known[d] else d))
    )


def expressions_in(value: object) -> list[nodes.Expr]:
    return [leaf for leaf in _leaves(value) if isinstance(leaf, nodes.Expr)]


def _leaves(value: object) -> Iterator[str | nodes.Expr]:
    """The names and expressions in nested tuples and dataclasses."""
    if isinstance(value, nodes.Expr) or (isinstance(value, str) and not isinstance(value, Enum)):
        yield value
    elif isinstance(value, tuple):
        for part in value:
            yield from _leaves(part)
    elif is_dataclass(value):
        yield from _leaves(tuple(getattr(value, field.name) for field in fields(value)))


def _mapped(value: T, on_name: Callable[[str], str], on_expr: Callable[[nodes.Expr], nodes.Expr]) -> T:
    """With each of its `_leaves` changed."""

    def change(part: Any) -> Any:
        if isinstance(part, nodes.Expr):
            return on_expr(part)
        if isinstance(part, str) and not isinstance(part, Enum):
            return on_name(part)
        if isinstance(part, tuple):
            return tuple(map(change, part))
        if is_dataclass(part) and not isinstance(part, type):
            return replace(part, **{field.name: change(getattr(part, field.name)) for field in fields(part)})
        return part

    return cast(T, change(value))


def _without_serials(value: object) -> Callable[[str], str]:
    """A renaming that gives everything its label, with a small number only where labels clash."""
    leaves = list(_leaves(value))
    named = traversal.walk(*(leaf for leaf in leaves if isinstance(leaf, nodes.Expr)))
    names = [leaf for leaf in leaves if isinstance(leaf, str)]
    names += [node.name for node in named if isinstance(node, nodes.Variable | nodes.Call)]
    heads = dict.fromkeys(name.partition(".")[0] for name in names)
    plain = {head for head in heads if not SERIAL.search(head)}
    counters: dict[str, Iterator[int]] = {}
    new = {head: head for head in plain}
    for head in heads:
        if head not in plain:
            label = SERIAL.sub("", head)
            number = next(counters.setdefault(label, itertools.count(int(label in plain))))
            new[head] = f"{label}${number}" if number else label

    def rename(name: str) -> str:
        head, dot, rest = name.partition(".")
        return new[head] + dot + rest

    return rename


def _renaming(rename: Callable[[str], str]) -> Callable[[nodes.Expr], nodes.Expr]:
    def combine(node: nodes.Node, children: list[nodes.Node]) -> nodes.Node:
        node = traversal.with_children(node, children)
        return replace(node, name=rename(node.name)) if isinstance(node, nodes.Variable | nodes.Call) else node

    memo: dict[nodes.Node, nodes.Node] = {}
    return lambda expr: cast(nodes.Expr, traversal.fold(expr, combine, memo))
