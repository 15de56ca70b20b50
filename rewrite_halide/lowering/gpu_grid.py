"""The shape of a GPU kernel: its loops' nesting is checked, and each level gets an extent that covers its loops."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

from ..ir import build
from ..ir import nodes as ir
from ..ir.contents import buffers_read, inner_statements, statements
from ..ir.errors import HalideError
from ..ir.nodes import Expr, For, ForKind, Node, Stmt, Variable
from ..ir.traversal import free_variables, transform, unwind
from .bounds import Bounds
from .ends import greatest

if TYPE_CHECKING:
    from ..engine import Engine

BLOCK, THREAD = ForKind.GPU_BLOCK, ForKind.GPU_THREAD
_MOST_DIMENSIONS = 3


@dataclass(frozen=True)
class Level:
    index: Variable
    extent: Expr


Grid = dict[ForKind, list[Level]]  # dimension 0, the innermost, first


def loops_of(stmt: Stmt, kind: ForKind) -> list[For]:
    return [loop for loop in statements(stmt) if isinstance(loop, For) and loop.kind is kind]


def depth(stmt: Stmt, kind: ForKind) -> int:
    """How deeply loops of a kind nest."""
    depths: dict[Stmt, int] = {}
    for part in statements(stmt):
        below = max((depths[inner] for inner in inner_statements(part)), default=0)
        depths[part] = below + (isinstance(part, For) and part.kind is kind)
    return depths[stmt]


def place(loop: For) -> str:
    """The Func and the variable."""
    func, *_, var = loop.name.split(".") if "." in loop.name else ("a Func", loop.name)
    return f"{var} of {func}"


def checked(kernel: For) -> Stmt:
    """A producer that is computed inside a thread runs its own thread loops serially."""
    if kernel.kind is THREAD:
        raise HalideError(f"the GPU thread loop over {place(kernel)} is not inside any GPU block loop")
    for loop in loops_of(kernel, THREAD):
        for inner in loops_of(loop.body, BLOCK):
            raise HalideError(
                f"the GPU block loop over {place(inner)} is inside the GPU thread loop over {place(loop)}"
            )
    if _splits_a_producer(kernel.body, BLOCK):
        raise HalideError(
            f"a Func is computed inside the GPU block loop over {place(kernel)}, with the block loop over "
            f"{place(loops_of(kernel.body, BLOCK)[0])} further in, and blocks cannot wait for each other. "
            "Compute it at the innermost block loop, with no blocks of its own, or outside them all"
        )

    def serial(node: Node) -> Node:
        return replace(node, kind=ForKind.SERIAL) if isinstance(node, For) and node.kind is THREAD else node

    def confine(node: Node) -> Node:
        if isinstance(node, For) and node.kind is THREAD and _splits_a_producer(node.body, THREAD):
            return replace(node, body=transform(node.body, serial))
        return node

    result = transform(kernel, confine)
    for kind, word in ((BLOCK, "block"), (THREAD, "thread")):
        for loop in loops_of(result, kind):
            if depth(loop, kind) > _MOST_DIMENSIONS:
                raise HalideError(
                    f"the loop over {place(loop)} is a fourth GPU {word} dimension, and OpenCL has three. Fuse two"
                )
    return result


def _splits_a_producer(body: Stmt, kind: ForKind) -> bool:
    """Whether a Func is produced in `body` with loops of this kind in it, or after it."""
    scopes = (s for s in statements(body) if isinstance(s, ir.Allocate | ir.ProducerConsumer))
    return any(loops_of(scope, kind) for scope in scopes)


def grid_of(kernel: Stmt, engine: Engine) -> Grid:
    ranges: dict[Expr, tuple[Expr | None, Expr | None]] = {}
    found: dict[tuple[ForKind, int], list[tuple[For, Expr]]] = {}

    def visit(stmt: Stmt) -> Generator[Any, Any, None]:
        if not depth(stmt, BLOCK) and not depth(stmt, THREAD):
            return
        bound = None
        if isinstance(stmt, For):
            if stmt.kind in (BLOCK, THREAD):
                level = found.setdefault((stmt.kind, depth(stmt.body, stmt.kind)), [])
                level.append((stmt, _largest_extent(stmt, ranges, engine)))
            bound = build.variable(stmt.name)
            ranges[bound] = (stmt.min, build.sub(build.add(stmt.min, stmt.extent), 1))
        elif isinstance(stmt, ir.LetStmt):
            bound = build.variable(stmt.name, stmt.value.type)
            ranges[bound] = (stmt.value, stmt.value)
        yield from map(visit, inner_statements(stmt))
        if bound:
            del ranges[bound]

    unwind(visit(kernel))
    grid: Grid = {BLOCK: [], THREAD: []}
    for (kind, _), loops in sorted(found.items()):
        index = build.variable(f"{loops[-1][0].name}.{'block' if kind is BLOCK else 'thread'}")
        grid[kind].append(Level(index, greatest(*(extent for _, extent in loops))))
    return grid


def _largest_extent(loop: For, ranges: dict[Expr, tuple[Expr | None, Expr | None]], engine: Engine) -> Expr:
    def is_known(expr: Expr) -> bool:
        return free_variables(expr).isdisjoint(ranges) and not buffers_read(expr)

    if is_known(loop.extent) or not ranges:
        return loop.extent
    symbolic = Bounds(ranges).of(loop.extent).max
    facts = [
        fact
        for variable, (low, high) in ranges.items()
        if variable.type.is_index and low and high
        for fact in (build.le(low, variable), build.le(variable, high))
        if not buffers_read(fact)
    ]
    ((_, constant),) = engine.constant_bounds([loop.extent], build.all_of(facts))
    candidates = [symbolic] if symbolic and is_known(symbolic) else []
    if constant is not None and constant < loop.extent.type.highest:
        candidates.append(build.i32(constant))
    if not candidates:
        raise HalideError(f"the GPU loop over {place(loop)} has no largest extent that is known before its launch")
    return engine.simplify(reduce(build.minimum, candidates))
