"""Whether a loop's gathers are written out, which is fast, or are calls, which are quick to compile."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from ...ir.contents import statements
from ...ir.nodes import Expr, LetStmt, Load, Node, Op, Stmt, Variable
from ...ir.traversal import children, walk
from ...lowering.vector import run_in, steps_from_ramp

# Many gathers at plain coordinates are the taps of a stencil at an edge, which runs seldom.
_MOST_LANES, _MOST_LANES_AT_COORDINATES = 1024, 128


def is_affine(index: Expr) -> bool:
    return isinstance(index, Op) and index.op in ("ramp", "broadcast") and index.type.is_index


def has_few_gathers(body: Stmt) -> bool:
    indices = (node.index for node in walk(body) if isinstance(node, Load) and node.type.is_vector)
    firsts = (run.first if (run := run_in(index)) else index for index in indices)
    gathered = [index for index in firsts if not is_affine(index) and not steps_from_ramp(index)]
    lanes = sum(index.type.lanes for index in gathered)
    if not _MOST_LANES_AT_COORDINATES < lanes <= _MOST_LANES:
        return lanes <= _MOST_LANES
    lets = {stmt.name: stmt.value for stmt in statements(body) if isinstance(stmt, LetStmt)}

    def vectors_in(node: Node) -> Sequence[Expr]:
        parts = [lets[node.name]] if isinstance(node, Variable) and node.name in lets else children(node)
        return [part for part in cast(Sequence[Expr], parts) if part.type.is_vector]

    return any(isinstance(term, Load) or cast(Expr, term).type.is_float for term in walk(*gathered, below=vectors_in))
