"""The shape of a GPU kernel: its loops' nesting is checked, and each level gets an extent that covers its loops."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING

from ...engine.direct import Bounds, greatest
from ...ir import build
from ...ir import nodes as ir
from ...ir.contents import buffers_read, inner_statements, statements
from ...ir.errors import HalideError
from ...ir.nodes import Expr, For, ForKind, Node, Stmt, Variable
from ...ir.traversal import free_variables, transform

if TYPE_CHECKING:
    from ...engine import Engine

BLOCK, THREAD = ForKind.GPU_BLOCK, ForKind.GPU_THREAD
_MOST_DIMENSIONS = 3


@dataclass(frozen=True)
class Level:
    index: Variable
    extent: Expr


Grid = dict[ForKind, list[Level]]  # dimension 0, the innermost, first
_Ranges = dict[Expr, tuple[Expr, Expr]]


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
    loops = _gpu_loops(kernel)
    varying: dict[Expr, list[Expr]] = defaultdict(list)  # extents, by what is known around their loops
    for loop, ranges in loops:
        if not _is_known(loop.extent, ranges):
            varying[_facts(loop.extent, ranges)].append(loop.extent)
    ceilings = {
        (facts, extent): high
        for facts, extents in varying.items()
        for extent, (_, high) in zip(extents, engine.constant_bounds(extents, facts), strict=True)
    }
    levels: dict[tuple[ForKind, int], list[tuple[For, Expr]]] = defaultdict(list)
    for loop, ranges in loops:
        extent = loop.extent
        if not _is_known(extent, ranges):
            extent = _largest_extent(loop, ranges, ceilings[_facts(extent, ranges), extent])
        levels[loop.kind, depth(loop.body, loop.kind)].append((loop, extent))
    grid: Grid = {BLOCK: [], THREAD: []}
    for (kind, _), members in sorted(levels.items()):
        index = build.variable(f"{members[-1][0].name}.{'block' if kind is BLOCK else 'thread'}")
        grid[kind].append(Level(index, greatest(*(extent for _, extent in members))))
    return grid


def _gpu_loops(kernel: Stmt) -> list[tuple[For, _Ranges]]:
    """Each with the ranges of the variables that the kernel binds around it."""
    found: list[tuple[For, _Ranges]] = []
    stack: list[tuple[Stmt, _Ranges]] = [(kernel, {})]
    while stack:
        stmt, ranges = stack.pop()
        if not depth(stmt, BLOCK) and not depth(stmt, THREAD):
            continue
        if isinstance(stmt, For):
            found += [(stmt, ranges)] * (stmt.kind in (BLOCK, THREAD))
            last = build.sub(build.add(stmt.min, stmt.extent), 1)
            ranges = ranges | {build.variable(stmt.name): (stmt.min, last)}
        elif isinstance(stmt, ir.LetStmt):
            ranges = ranges | {build.variable(stmt.name, stmt.value.type): (stmt.value, stmt.value)}
        stack += [(inner, ranges) for inner in reversed(inner_statements(stmt))]
    return found


def _is_known(expr: Expr, ranges: _Ranges) -> bool:
    """Before the launch. There the host can read memory too."""
    return not ranges or (free_variables(expr).isdisjoint(ranges) and not buffers_read(expr))


def _facts(expr: Expr, ranges: _Ranges) -> Expr:
    """The ranges of the variables that the expression depends on."""
    needed: set[Expr] = set(free_variables(expr))
    facts = []
    for variable, (low, high) in reversed(ranges.items()):
        if variable in needed and variable.type.is_index:
            needed |= free_variables(low) | free_variables(high)
            facts += [fact for fact in (build.le(low, variable), build.le(variable, high)) if not buffers_read(fact)]
    return build.all_of(facts)


def _largest_extent(loop: For, ranges: _Ranges, ceiling: int | None) -> Expr:
    symbolic = Bounds(ranges).of(loop.extent).max
    candidates = [symbolic] if symbolic and _is_known(symbolic, ranges) else []
    if ceiling is not None and ceiling < loop.extent.type.highest:
        candidates.append(build.i32(ceiling))
    if not candidates:
        raise HalideError(f"the GPU loop over {place(loop)} has no largest extent that is known before its launch")
    return reduce(build.minimum, candidates)
