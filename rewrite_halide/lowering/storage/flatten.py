"""Storage flattening: Realize, Provide and Call become Allocate, Store and Load."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from ...engine.direct import current_rewriter, minus, plus, times
from ...ir import build
from ...ir.definitions import BufferArgument, Pipeline
from ...ir.nodes import Allocate, Call, CallKind, Const, Expr, LetStmt, Load, Node, Op, Provide, Realize, Stmt, Variable
from ...ir.traversal import free_variables, substitute, transform, walk
from ...ir.types import I32
from ...schedule.target import Target

_IN_BOUNDS = ("add", "sub", "mul", "div", "min", "max")


@dataclass(frozen=True)
class _Layout:
    name: str
    mins: Sequence[Expr]
    strides: Sequence[Expr]


def flatten_storage(stmt: Stmt, pipeline: Pipeline, target: Target) -> Stmt:
    """Each Realize has its own name, and stores its first dimension innermost."""

    def external(buffer: BufferArgument) -> _Layout:
        dimensions = range(buffer.dimensions)
        known = [target.stride(buffer.name, d) for d in dimensions]
        strides = [buffer.stride(d) if stride is None else build.i32(stride) for d, stride in enumerate(known)]
        return _Layout(buffer.name, [*map(buffer.min, dimensions)], strides)

    layouts = {image.name: [external(image)] for image in pipeline.images}
    layouts |= {output.name: [*map(external, output.buffers)] for output in pipeline.outputs}
    layouts |= {node.name: _dense(node) for node in walk(stmt) if isinstance(node, Realize)}

    def index(layout: _Layout, args: Sequence[Expr]) -> Expr:
        axes = zip(args, layout.mins, layout.strides, strict=True)
        return reduce(plus, (times(minus(arg, low), stride) for arg, low, stride in axes), build.i32(0))

    def lower(node: Node) -> Node:
        match node:
            case Call(kind=CallKind.FUNC | CallKind.IMAGE):
                layout = layouts[node.name][node.value_index]
                return build.load(node.type, layout.name, index(layout, node.args))
            case Provide():
                return _stores(node, [(layout.name, index(layout, node.args)) for layout in layouts[node.name]])
            case Realize():
                body = node.body
                for layout, type_ in reversed(list(zip(layouts[node.name], node.types, strict=True))):
                    body = Allocate(layout.name, type_, node.extents, body, node.memory)
                return body
        return node

    return transform(stmt, lower)


def with_known_shapes(stmt: Stmt, host_lets: Mapping[str, Expr], target: Target) -> Stmt:
    """Known parts of the buffers' shapes become constants, and so do the host's values that need nothing else."""
    values: dict[str, Expr] = {name: build.i32(value) for name, value in target.shapes or ()}
    for name, value in host_lets.items():
        if all(variable.name in values for variable in free_variables(value)):
            values[name] = transform(substitute(value, values), _folded)
    return transform(substitute(stmt, values), _folded)


def _folded(node: Node) -> Node:
    """Along a chain of stages, the bounds that start from a known min would be long terms of constants alone."""
    if not (isinstance(node, Op) and node.op in _IN_BOUNDS and node.type == I32):
        return node
    return current_rewriter().op(node.op, *node.args) if all(type(arg) is Const for arg in node.args) else node


def _dense(realize: Realize) -> list[_Layout]:
    strides = [build.i32(1)]
    for extent in realize.extents:
        strides.append(times(strides[-1], extent))
    names = [f"{realize.name}.{index}" for index in range(len(realize.types))] if realize.types[1:] else [realize.name]
    return [_Layout(name, realize.mins, strides[:-1]) for name in names]


def _stores(provide: Provide, places: Sequence[tuple[str, Expr]]) -> Stmt:
    """The elements of a Tuple that reads itself are all computed before any is stored."""
    names = {name for name, _ in places}
    parts = [*provide.values, *(index for _, index in places)]
    lets: dict[Expr, Variable] = {}
    if places[1:]:
        for part in dict.fromkeys(parts):
            if any(isinstance(node, Load) and node.name in names for node in walk(part)):
                lets[part] = Variable(part.type, f"{provide.name}.value.{len(lets)}")
    stores = (
        build.store(name, lets.get(value, value), lets.get(index, index))
        for value, (name, index) in zip(provide.values, places, strict=True)
    )
    body = build.block(*stores)
    for value, variable in reversed(lets.items()):
        body = LetStmt(variable.name, value, body)
    return body
