"""Give each GPU kernel the one shape that OpenCL launches.

    gpu_block loops, from 0
      allocations in local memory
        steps, with a barrier between each two

A step is a nest of all the gpu_thread loops, from 0, or a serial loop over further steps. Every other let and if is
inside the threads, so all threads reach every barrier. Run in order with no barriers, it means the same.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import zip_longest
from math import prod
from typing import TYPE_CHECKING, Any

from ...engine.direct import greatest
from ...ir import build
from ...ir import nodes as ir
from ...ir.contents import buffers_read, buffers_written, inner_statements
from ...ir.nodes import BARRIER, NO_OP, Const, Expr, For, ForKind, MemoryType, Node, Stmt
from ...ir.traversal import children, substitute, transform, unwind, walk, with_children
from ...ir.traversal import replace as replace_nodes
from ...ir.types import I32, Type
from .grid import BLOCK, THREAD, Grid, Level, checked, depth, grid_of

if TYPE_CHECKING:
    from ...engine import Engine


@dataclass(frozen=True)
class _Loop:
    """A serial loop with barriers in it."""

    header: For
    steps: list[_Step]


_Step = Stmt | _Loop  # a statement is what each thread does


def normalize_gpu_loops(stmt: Stmt, engine: Engine) -> Stmt:
    def is_kernel(node: Node) -> bool:
        return isinstance(node, For) and node.kind in (BLOCK, THREAD)

    outermost = walk(stmt, below=lambda node: () if is_kernel(node) else inner_statements(node))
    kernels = {loop: checked(loop) for loop in outermost if isinstance(loop, For) and is_kernel(loop)}
    fused = {loop: _Fusion(grid_of(kernel, engine)).run(kernel) for loop, kernel in kernels.items()}
    return replace_nodes(stmt, fused) if fused else stmt


class _Fusion:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._free = {kind: len(levels) for kind, levels in grid.items()}  # dimensions that no enclosing loop uses
        self._in_threads = False
        # Allocations that are not alive together share a slot.
        self._slots: dict[tuple[Type, int | str], ir.Allocate] = {}
        self._alive: Counter[Type] = Counter()
        self._cells: set[str] = set()

    def run(self, kernel: Stmt) -> Stmt:
        body = self._assemble(unwind(self._visit(transform(kernel, _not_shared))))
        for slot in reversed(self._slots.values()):
            body = replace(slot, body=body)
        return _nest(self._grid[BLOCK], BLOCK, body)

    def _assemble(self, steps: list[_Step]) -> Stmt:
        parts = [
            replace(step.header, body=build.block(self._assemble(step.steps), BARRIER))
            if isinstance(step, _Loop)
            else _nest(self._grid[THREAD], THREAD, step)
            for step in steps
        ]
        return build.block(*[each for part in parts for each in (BARRIER, part)][1:])

    def _visit(self, stmt: Stmt) -> Generator[Any, Any, list[_Step]]:
        if not depth(stmt, BLOCK) and not depth(stmt, THREAD):
            return [] if stmt is NO_OP else self._only_first(THREAD, 0, self._only_first(BLOCK, 0, [stmt]))
        is_outermost = self._free[BLOCK] == len(self._grid[BLOCK])  # then the host computes the bounds
        if not (is_outermost or self._in_threads or isinstance(stmt, ir.Allocate)):
            for value in children(stmt):
                if isinstance(value, Expr) and buffers_read(value) - self._cells:
                    return (yield from self._spill(stmt, value))
        if isinstance(stmt, For) and stmt.kind in (BLOCK, THREAD):
            return (yield from self._gpu_loop(stmt))
        if self._in_threads:
            return [(yield from self._within_threads(stmt))]
        return (yield from self._between_levels(stmt))

    def _gpu_loop(self, loop: For) -> Generator[Any, Any, list[_Step]]:
        dimension = depth(loop.body, loop.kind)
        level = self._grid[loop.kind][dimension]
        point = level.index if build.constant_of(loop.min) == 0 else build.add(loop.min, level.index)
        outside = dict(self._free), self._in_threads
        self._free[loop.kind] = dimension
        if loop.kind is THREAD:
            self._free[BLOCK], self._in_threads = 0, True
        steps: list[_Step] = yield self._visit(ir.LetStmt(loop.name, point, loop.body))
        self._free, self._in_threads = outside
        if loop.extent is not level.extent:
            steps = _guarded(build.lt(level.index, loop.extent), steps)
        steps = self._only_first(loop.kind, dimension + 1, steps)
        return self._only_first(BLOCK, 0, steps) if loop.kind is THREAD else steps

    def _only_first(self, kind: ForKind, lowest: int, steps: list[_Step]) -> list[_Step]:
        """Where a statement has no loop for a dimension, index 0 does the work."""
        unused = self._grid[kind][lowest : self._free[kind]]
        return _guarded(build.all_of(build.eq(level.index, 0) for level in unused), steps)

    def _within_threads(self, stmt: Stmt) -> Generator[Any, Any, Stmt]:
        done: dict[Node, Node] = {}
        for inner in inner_statements(stmt):
            done[inner] = build.block(*[step for step in (yield self._visit(inner)) if isinstance(step, Stmt)])
        return with_children(stmt, [done.get(child, child) for child in children(stmt)])

    def _between_levels(self, stmt: Stmt) -> Generator[Any, Any, list[_Step]]:
        steps: list[_Step] = []
        match stmt:
            case ir.LetStmt():
                steps = yield self._visit(substitute(stmt.body, {stmt.name: stmt.value}))
            case ir.IfThenElse():
                then_steps = yield self._visit(stmt.then_case)
                steps = _branches(stmt.condition, then_steps, (yield self._visit(stmt.else_case)))
            case For():
                steps = _looped(replace(stmt, kind=ForKind.SERIAL), (yield self._visit(stmt.body)))
            case ir.Allocate():
                name = self._claim(stmt.name, stmt.type, stmt.extents)
                steps = yield self._visit(transform(stmt.body, lambda node: _renamed(node, stmt.name, name)))
                self._alive[stmt.type] -= 1
            case ir.ProducerConsumer(is_producer=True) | ir.Atomic():
                steps = _wrapped(lambda step: replace(stmt, body=step), (yield self._visit(stmt.body)))
            case _:
                for part in inner_statements(stmt):
                    steps = _joined(steps, (yield self._visit(part)))
        return steps

    def _spill(self, stmt: Stmt, value: Expr) -> Generator[Any, Any, list[_Step]]:
        """One thread computes a value that depends on memory, and keeps it, since later steps may change that."""
        name, zero = f"value{len(self._slots)}.shared", build.i32(0)
        self._slots[value.type, name] = ir.Allocate(name, value.type, (build.i32(1),), NO_OP, MemoryType.GPUShared)
        self._cells.add(name)
        kept = build.load(value.type, name, zero)
        rest = yield self._visit(with_children(stmt, [kept if child is value else child for child in children(stmt)]))
        return [*self._only_first(THREAD, 0, [build.store(name, value, zero)]), *rest]

    def _claim(self, name: str, type_: Type, extents: Iterable[Expr]) -> str:
        key = type_, self._alive[type_]
        self._alive[type_] += 1
        size = _size(extents)
        new = ir.Allocate(f"{name}.shared{len(self._slots)}", type_, (size,), NO_OP, MemoryType.GPUShared)
        slot = self._slots.setdefault(key, new)
        self._slots[key] = replace(slot, extents=(greatest(*slot.extents, size),))
        return slot.name


def _not_shared(node: Node) -> Node:
    """Where an allocation stands decides which memory it gets."""
    return replace(node, memory=MemoryType.Auto) if isinstance(node, ir.Allocate) else node


def _renamed(node: Node, old: str, new: str) -> Node:
    if isinstance(node, ir.Load | ir.Store | ir.Atomic) and node.name == old:
        return replace(node, name=new)
    return NO_OP if node is ir.Free(old) else node


def _size(extents: Iterable[Expr]) -> Expr:
    sizes = list(extents)
    constant = prod(max(0, int(size.value)) for size in sizes if isinstance(size, Const))
    others = (build.maximum(size, 0) for size in sizes if not isinstance(size, Const))
    return reduce(build.mul, others, build.i32(min(constant, I32.highest)))


def _nest(levels: list[Level], kind: ForKind, body: Stmt) -> Stmt:
    for level in levels:
        body = For(level.index.name, build.i32(0), level.extent, body, kind)
    return body


def _wrapped(wrap: Callable[[Stmt], Stmt], steps: list[_Step]) -> list[_Step]:
    return [_Loop(s.header, _wrapped(wrap, s.steps)) if isinstance(s, _Loop) else wrap(s) for s in steps]


def _guarded(condition: Expr, steps: list[_Step]) -> list[_Step]:
    """The condition is the same for all threads if there is a loop among the steps."""
    if condition is ir.TRUE:
        return steps
    return [
        _Loop(replace(step.header, extent=build.select(condition, step.header.extent, 0)), step.steps)
        if isinstance(step, _Loop)
        else ir.IfThenElse(condition, step)
        for step in steps
    ]


def _branches(condition: Expr, then_steps: list[_Step], else_steps: list[_Step]) -> list[_Step]:
    """The two sides share their barriers."""
    steps: list[_Step] = []
    for a, b in zip_longest(then_steps, else_steps):
        if isinstance(a, Stmt) and isinstance(b, Stmt):
            steps.append(ir.IfThenElse(condition, a, b))
        else:
            steps += _guarded(condition, [a] if a else []) + _guarded(build.not_(condition), [b] if b else [])
    return steps


def _looped(loop: For, steps: list[_Step]) -> list[_Step]:
    match steps:
        case [Stmt() as only] if not buffers_written(only) & buffers_read(only):
            return [replace(loop, body=only)]
    return [_Loop(loop, steps)]


def _joined(first: list[_Step], second: list[_Step]) -> list[_Step]:
    """Two steps need no barrier between them unless one writes a buffer that the other uses."""
    if first and second and isinstance(a := first[-1], Stmt) and isinstance(b := second[0], Stmt):
        a_writes, b_writes = buffers_written(a), buffers_written(b)
        if not a_writes & (b_writes | buffers_read(b)) and not b_writes & buffers_read(a):
            return [*first[:-1], build.block(a, b), *second[1:]]
    return first + second
