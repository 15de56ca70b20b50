"""Statements, one iteration at a time. Every kind of loop runs in order, so a barrier has nothing to wait for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from ..ir import nodes as ir
from ..ir.buffers import Array, HostBuffer, Scalar
from ..ir.definitions import Program
from ..ir.errors import HalideError
from ..ir.names import as_typed
from .expressions import Evaluator
from .memory import Memory

# Called for each element stored: the buffer's name, the index (a tuple, for a Provide) and the value.
StoreObserver = Callable[[str, int | tuple[int, ...], Scalar], None]

# A loop that is rounded up may compute from elements that nothing wrote, as long as the result goes unused.
_JUNK = 77


def execute(
    stmt: ir.Stmt,
    values: Mapping[str, ArrayLike] = {},
    buffers: Mapping[str, Array] = {},
    on_store: StoreObserver | None = None,
) -> None:
    """Run a statement in place, on buffers that start at index 0."""
    memories = {name: Memory(name, array, (0,) * array.ndim) for name, array in buffers.items()}
    _run(stmt, _Scope(values, memories, memories, on_store))


def run_program(
    program: Program,
    buffers: Mapping[str, HostBuffer],
    params: Mapping[str, Scalar] = {},
    on_store: StoreObserver | None = None,
) -> None:
    """Run a lowered pipeline. Its body may come from any pass, before or after storage is flattened."""
    values: dict[str, ArrayLike] = dict(params)
    flat, shaped = {}, {}
    for argument in (*program.inputs, *program.outputs):
        name, buffer = argument.name, buffers[argument.name]
        values |= buffer.shape_values(argument)
        flat[name], shaped[name] = Memory.flattened(name, buffer), Memory(name, buffer.array, buffer.mins)
    _run(program.body, _Scope(values, flat, shaped, on_store, _JUNK))


@dataclass(frozen=True, slots=True)
class _Scope:
    values: Mapping[str, ArrayLike]
    flat: dict[str, Memory]  # for Load and Store
    shaped: dict[str, Memory]  # for Call and Provide; the elements of a Tuple are `f.0`, `f.1`, ...
    on_store: StoreObserver | None
    junk: int | None = None  # what allocations start out holding; None if reading that is an error

    def evaluate(self, *exprs: ir.Expr) -> list[Array]:
        return Evaluator(self._read).run(exprs, self.values)

    def bind(self, name: str, value: ArrayLike) -> _Scope:
        return _Scope({**self.values, name: value}, self.flat, self.shaped, self.on_store, self.junk)

    def element(self, name: str, index: int) -> Memory:
        return self.shaped.get(f"{name}.{index}") or _find(self.shaped, name)

    def _read(self, node: ir.Load | ir.Call, coordinates: Sequence[Array]) -> Array:
        memory = _find(self.flat, node.name) if isinstance(node, ir.Load) else self.element(node.name, node.value_index)
        return np.asarray(_typed(memory, node).read(coordinates))


def _find(memories: Mapping[str, Memory], name: str) -> Memory:
    if name not in memories:
        raise HalideError(f"there is no buffer named {as_typed(name)} here")
    return memories[name]


def _typed(memory: Memory, value: ir.Expr) -> Memory:
    if memory.array.dtype != value.type.dtype:
        raise HalideError(f"{as_typed(memory.name)} holds {memory.array.dtype}, but is accessed as {value.type}")
    return memory


def _run(stmt: ir.Stmt, scope: _Scope) -> None:
    stack = [_parts(stmt, scope)]
    with np.errstate(all="ignore"):
        while stack:
            if part := next(stack[-1], None):
                stack.append(_parts(*part))
            else:
                stack.pop()


def _parts(stmt: ir.Stmt, scope: _Scope) -> Iterator[tuple[ir.Stmt, _Scope]]:
    """Do a statement's own work, and yield the statements to run inside it."""
    match stmt:
        case ir.Store():
            _store(stmt, scope)
        case ir.Provide():
            _provide(stmt, scope)
        case ir.LetStmt():
            yield stmt.body, scope.bind(stmt.name, *scope.evaluate(stmt.value))
        case ir.Block():
            yield from ((part, scope) for part in stmt.stmts)
        case ir.IfThenElse():
            yield stmt.then_case if scope.evaluate(stmt.condition)[0] else stmt.else_case, scope
        case ir.For():
            start, extent = map(int, scope.evaluate(stmt.min, stmt.extent))
            yield from ((stmt.body, scope.bind(stmt.name, index)) for index in range(start, start + extent))
        case ir.AssertStmt():
            if not scope.evaluate(stmt.condition)[0].all():
                raise HalideError(as_typed(str(scope.evaluate(stmt.message)[0])))
        case ir.ProducerConsumer() | ir.Atomic():
            yield stmt.body, scope
        case ir.Allocate():
            yield stmt.body, _allocate(stmt, scope)
        case ir.Realize():
            yield stmt.body, _realize(stmt, scope)
        case ir.Free():
            _find(scope.flat, stmt.name)
            del scope.flat[stmt.name]
        case ir.Evaluate() if stmt is not ir.BARRIER:
            scope.evaluate(stmt.value)
        case ir.Evaluate() | ir.Prefetch():
            pass
        case _:
            raise AssertionError(f"unknown statement {type(stmt).__name__}")


def _store(stmt: ir.Store, scope: _Scope) -> None:
    (predicate,) = scope.evaluate(stmt.predicate)
    if not predicate.any():
        return
    value, index = (part[predicate] for part in scope.evaluate(stmt.value, stmt.index))
    _typed(_find(scope.flat, stmt.name), stmt.value).write([index], value)
    if scope.on_store:
        for lane_index, lane_value in zip(index.tolist(), value, strict=True):
            scope.on_store(stmt.name, lane_index, lane_value)


def _provide(stmt: ir.Provide, scope: _Scope) -> None:
    if not scope.evaluate(stmt.predicate)[0]:
        return
    coordinates = scope.evaluate(*stmt.args)
    for index, value in enumerate(scope.evaluate(*stmt.values)):
        memory = _typed(scope.element(stmt.name, index), stmt.values[index])
        memory.write(coordinates, value)
        if scope.on_store:
            scope.on_store(memory.name, tuple(map(int, coordinates)), value.flat[0])


def _allocate(stmt: ir.Allocate, scope: _Scope) -> _Scope:
    if stmt.new_expr is not None:
        raise HalideError(f"the interpreter cannot call the custom allocator of {as_typed(stmt.name)}")
    needed, *extents = map(int, scope.evaluate(stmt.condition, *stmt.extents))
    size = needed * stmt.type.lanes * prod(max(extent, 0) for extent in extents)
    memory = Memory.allocate(stmt.name, stmt.type, (range(size),), scope.junk)
    return replace(scope, flat={**scope.flat, stmt.name: memory})


def _realize(stmt: ir.Realize, scope: _Scope) -> _Scope:
    needed, *extents = map(int, scope.evaluate(stmt.condition, *stmt.extents))
    mins = map(int, scope.evaluate(*stmt.mins))
    box = tuple(range(low, low + needed * extent) for low, extent in zip(mins, extents, strict=True))
    names = [f"{stmt.name}.{index}" for index in range(len(stmt.types))] if stmt.types[1:] else [stmt.name]
    memories = {
        name: Memory.allocate(name, type_, box, scope.junk) for name, type_ in zip(names, stmt.types, strict=True)
    }
    return replace(scope, shaped=scope.shaped | memories)
