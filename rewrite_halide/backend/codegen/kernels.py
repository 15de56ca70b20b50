"""How a statement maps to work-items and to memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from math import prod
from typing import cast

from ...ir import build
from ...ir import nodes as ir
from ...ir.contents import buffers_written, inner_statements, statements
from ...ir.errors import HalideError
from ...ir.instructions import without_instructions
from ...ir.nodes import Expr, ForKind, Node, Stmt
from ...ir.remarks import remark
from ...ir.traversal import children, transform, walk, with_children
from ...ir.types import I64, Type
from ..emitted import Dialect
from .atomics import atomic_store
from .memory import stored_as

# The variables that tell work-items apart. No name of a user's starts with a dollar sign.
TASK = tuple(build.variable(f"$task.{axis}") for axis in range(3))
THREAD = tuple(build.variable(f"$thread.{axis}") for axis in range(3))

_PRIVATE_BYTES_ON_A_STACK = 256 << 10
_PRIVATE_BYTES_IN_A_THREAD = 1 << 10


@dataclass(frozen=True)
class Storage:
    name: str
    type: Type
    size: Expr  # in elements, for one task


@dataclass
class Kernel:
    """A task is one iteration of the outer loops: a work-group if it has threads, and else a work-item.

    The host can compute all the extents and sizes.
    """

    body: Stmt
    name: str
    tasks: list[Expr] = field(default_factory=list)  # the extent of each axis
    threads: list[Expr] = field(default_factory=list)
    local: dict[str, Storage] = field(default_factory=dict)
    scratch: dict[str, Storage] = field(default_factory=dict)  # global memory, a slice for each work-item
    private: dict[ir.Allocate, int] = field(default_factory=dict)  # in elements
    is_stoppable: bool = False  # whether it returns early once the host raises a flag, as on Ctrl-C


class UnknownOutside(HalideError):
    """The host needs a value that only the kernel computes."""


def allocation_size(allocation: ir.Allocate) -> Expr:
    extents = (build.cast(I64, build.maximum(extent, 0)) for extent in allocation.extents)
    return reduce(build.mul, extents, build.const(I64, allocation.type.lanes))


def plan_kernel(stmt: Stmt, dialect: Dialect) -> Kernel:
    names = [part.name for part in statements(stmt) if isinstance(part, ir.For | ir.Store)]
    kernel = Kernel(stmt, names[-1].split(".")[0] if names else "effects")
    if isinstance(stmt, ir.For) and not _must_be_serial(stmt):
        if stmt.kind is ForKind.GPU_BLOCK:
            _map_gpu_loops(kernel)
        elif stmt.kind is ForKind.PARALLEL:
            _map_parallel_loops(kernel)
    _place_allocations(kernel, dialect)
    for loop in statements(kernel.body):
        if isinstance(loop, ir.For) and loop.kind in (ForKind.PARALLEL, ForKind.GPU_BLOCK):
            remark(loop.name, _why_serial(kernel, loop))
    return kernel


def _why_serial(kernel: Kernel, loop: ir.For) -> str:
    if kernel.tasks:
        return (
            "it is inside another parallel loop, whose tasks each run on one core. Only up to three parallel loops "
            "of fixed extents, with nothing between them, run together"
        )
    if _must_be_serial(loop):
        return "OpenCL has no lock for an atomic() update of a Tuple, and no way to fail a check before a barrier"
    return "its extent, or that of a loop around it, is not known before the kernel starts"


def _must_be_serial(loop: ir.For) -> bool:
    """OpenCL has no lock for an update of several elements, and a failing thread cannot leave before a barrier."""
    inside = list(statements(loop))
    return any(isinstance(stmt, ir.Atomic) and atomic_store(stmt) is None for stmt in inside) or (
        ir.BARRIER in inside and any(isinstance(stmt, ir.AssertStmt) for stmt in inside)
    )


class _Outside:
    """Expressions of a kernel in terms of what is known before it starts."""

    def __init__(self, root: Stmt) -> None:
        self._root = root
        self._changed = buffers_written(root) | {
            stmt.name for stmt in statements(root) if isinstance(stmt, ir.Allocate)
        }
        self._bound: dict[str, Expr | None] = {}

    def statements(self) -> Iterator[Stmt]:
        """From the outside in. Names are unique along a path, so a name's latest binding is the visible one."""
        stack = [self._root]
        while stack:
            stmt = stack.pop()
            yield stmt
            if isinstance(stmt, ir.LetStmt | ir.For):
                self._bound[stmt.name] = stmt.value if isinstance(stmt, ir.LetStmt) else None
            stack += inner_statements(stmt)[::-1]

    def value(self, expr: Expr, what: str) -> Expr:
        def below(node: Node) -> tuple[Node, ...]:
            value = self._bound.get(node.name, node) if isinstance(node, ir.Variable) else node
            if (
                not isinstance(value, Expr)
                or value.type.is_vector
                or (isinstance(node, ir.Load) and node.name in self._changed)
            ):
                raise UnknownOutside(f"{what} changes inside a kernel, but must be known before the kernel starts")
            return children(node) if value is node else (value,)

        done: dict[Node, Node] = {}
        for node in walk(expr, below=below):
            new = [done[child] for child in below(node)]
            done[node] = new[0] if new and isinstance(node, ir.Variable) else with_children(node, new)
        return without_instructions(cast(Expr, done[expr]))


def _as_let(loop: ir.For, index: Expr) -> Stmt:
    return ir.LetStmt(loop.name, index if build.constant_of(loop.min) == 0 else build.add(loop.min, index), loop.body)


def _map_parallel_loops(kernel: Kernel) -> None:
    outside = _Outside(kernel.body)
    extents: dict[str, Expr] = {}
    for stmt in outside.statements():
        if isinstance(stmt, ir.For) and stmt.kind is ForKind.PARALLEL and len(extents) < len(TASK):
            try:
                extents[stmt.name] = outside.value(stmt.extent, f"the extent of {stmt.name}")
            except UnknownOutside:
                break
        elif not isinstance(stmt, ir.LetStmt | ir.ProducerConsumer):
            break
    indices = dict(zip(reversed(extents), TASK, strict=False))
    kernel.tasks = list(reversed(extents.values()))
    kernel.body = transform(
        kernel.body, lambda n: _as_let(n, indices[n.name]) if isinstance(n, ir.For) and n.name in indices else n
    )


def _map_gpu_loops(kernel: Kernel) -> None:
    """The loops are normalised: all those of one kind and depth have one extent."""
    levels = {ForKind.GPU_BLOCK: (TASK, kernel.tasks), ForKind.GPU_THREAD: (THREAD, kernel.threads)}
    outside = _Outside(kernel.body)
    axes: dict[tuple[str, ForKind], int] = {}
    extents: dict[tuple[ForKind, int], Expr] = {}
    for loop in outside.statements():
        if isinstance(loop, ir.For) and loop.kind in levels:
            kinds = {(inner.name, inner.kind) for inner in statements(loop.body) if isinstance(inner, ir.For)}
            axis = axes[loop.name, loop.kind] = sum(kind is loop.kind for _, kind in kinds)
            extents[loop.kind, axis] = outside.value(loop.extent, f"the extent of {loop.name}")
    for kind, axis in sorted(extents):
        levels[kind][1].append(extents[kind, axis])

    def bind(node: Node) -> Node:
        if isinstance(node, ir.For) and node.kind in levels:
            return _as_let(node, levels[node.kind][0][axes[node.name, node.kind]])
        return node

    kernel.body = transform(kernel.body, bind)
    kernel.threads = kernel.threads or [build.i32(1)]


def _place_allocations(kernel: Kernel, dialect: Dialect) -> None:
    room = _PRIVATE_BYTES_ON_A_STACK if dialect.native and not kernel.threads else _PRIVATE_BYTES_IN_A_THREAD
    outside = _Outside(kernel.body)
    for stmt in outside.statements():
        if not isinstance(stmt, ir.Allocate) or stmt in kernel.private:
            continue
        element = stored_as(stmt.type)
        is_shared = bool(kernel.threads) and stmt.memory is ir.MemoryType.GPUShared
        extents = [build.constant_of(extent) for extent in stmt.extents]
        if None not in extents and not is_shared:
            size = max(1, stmt.type.lanes * prod(max(0, cast(int, extent)) for extent in extents))
            if size * element.bits // 8 <= room // 2:
                kernel.private[stmt] = size
                room -= size * element.bits // 8
                continue
        # Partitioning copies an allocation, and the copies take turns.
        table, key = kernel.local if is_shared else kernel.scratch, storage_key(stmt)
        needed = outside.value(allocation_size(stmt), f"the size of {stmt.name}")
        if key in table and table[key].size is not needed:
            needed = build.maximum(needed, table[key].size)
        table[key] = Storage(stmt.name, element, needed)


def storage_key(allocation: ir.Allocate) -> str:
    return f"{allocation.name}.{allocation.type}"
