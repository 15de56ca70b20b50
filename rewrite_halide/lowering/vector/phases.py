"""Arithmetic on interleaved vectors, as of an upsampling or a mosaic, is done on each phase and interleaved once.

`x % 2` is one scalar in each phase, so a select on it picks a whole arm.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from ...engine.direct import current_rewriter, interleaving, uniform
from ...ir import build
from ...ir.contents import buffers_read, statements
from ...ir.instructions import on_lanes
from ...ir.nodes import Expr, LetStmt, Node, Op, Selected, Shuffle, Stmt, Store
from ...ir.traversal import children, replace, walk, with_children

_PERIODS = (2, 4)
_Phases = Sequence[Expr]


def compute_in_phases(root: Stmt, register_bits: int) -> Stmt:
    done: dict[Node, Node] = {}
    for stmt in statements(root):
        parts = [done.get(part, part) for part in children(stmt)]
        if isinstance(stmt, Store | LetStmt) and stmt.value.type.is_vector:
            parts[0] = _in_phases(stmt.value, register_bits)
        done[stmt] = with_children(stmt, parts)
    return cast(Stmt, done[root])


def _operands(node: Node) -> Sequence[Expr]:
    """Of an operator that works lane by lane."""
    is_by_lanes = isinstance(node, Selected) or (isinstance(node, Op) and node.op not in ("ramp", "broadcast"))
    return cast(Sequence[Expr], children(node)) if is_by_lanes else ()


def _in_phases(value: Expr, register_bits: int) -> Expr:
    nodes = cast(list[Expr], list(walk(value, below=_operands)))
    for period in _PERIODS:
        if any(_parts(node, period) for node in nodes):
            phases = _phases(nodes, period)
            tops = walk(value, below=lambda node: () if node in phases else _operands(node))  # noqa: B023
            chosen = (top for top in tops if top in phases and _gains(cast(Expr, top), period, register_bits))
            picks = interleaving(period, value.type.lanes // period)
            if found := {top: _interleaved(phases[top], picks) for top in chosen}:
                return replace(value, found)
    return value


def _parts(node: Expr, period: int) -> _Phases:
    """Those that it interleaves."""
    if isinstance(node, Shuffle) and len(node.vectors) == period and len({part.type for part in node.vectors}) == 1:
        return node.vectors if node.indices == interleaving(period, node.vectors[0].type.lanes) else ()
    return ()


def _phases(nodes: Sequence[Expr], period: int) -> dict[Node, _Phases]:
    """For the terms whose phases take no shuffle. A scalar stands for its broadcast."""
    found: dict[Node, _Phases] = {}
    for node in nodes:
        if parts := _parts(node, period):
            found[node] = parts
        elif uniform(node) is not node:
            found[node] = [uniform(node)] * period
        elif _operands(node) and all(operand in found for operand in _operands(node)):
            operands = zip(*(found[operand] for operand in _operands(node)), strict=True)
            found[node] = [on_lanes(node, [*each]) for each in operands]
        elif isinstance(node, Op) and node.op == "mod" and node.type.is_index:
            slices = (build.shuffle([node], range(phase, node.type.lanes, period)) for phase in range(period))
            scalars = [uniform(current_rewriter().rewritten(each)) for each in slices]
            if not any(scalar.type.is_vector for scalar in scalars):
                found[node] = scalars
    return found


def _gains(top: Expr, period: int, register_bits: int) -> bool:
    """Fewer shuffles gain only if each phase still fills a register."""
    nodes = cast(list[Expr], list(walk(top, below=_operands)))
    loaded = [node.type.bits for node in nodes if _parts(node, period)]
    if len(loaded) < 2 or top.type.is_bool:
        return False
    tests = (uniform(node.args[0]) for node in nodes if isinstance(node, Op) and node.op == "select")
    if any(test.type.is_vector and not buffers_read(test) for test in tests):
        return True
    bits = min(top.type.bits, 2 * max(loaded))  # the arithmetic is yet to be narrowed
    return max(bits, *loaded) * top.type.lanes >= register_bits * period


def _interleaved(phases: _Phases, picks: Sequence[int]) -> Expr:
    return build.shuffle([build.broadcast(phase, len(picks) // len(phases)) for phase in phases], picks)
