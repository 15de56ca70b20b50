"""Whether a loop's gathers are written out, which is fast, or are calls, which are quick to compile."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from ...ir import build
from ...ir.contents import statements
from ...ir.nodes import Expr, For, LetStmt, Load, Node, Op, Variable
from ...ir.traversal import children, free_variables, walk
from ...lowering.vector import run_in, steps_from_ramp

# Many gathers at plain coordinates are the taps of a stencil at an edge, which runs seldom.
_MOST_LANES_AT_COORDINATES = 128
_MOST_LANES, _MOST_LANES_IN_TAIL = 1024, 32


def is_affine(index: Expr) -> bool:
    return isinstance(index, Op) and index.op in ("ramp", "broadcast") and index.type.is_index


def has_few_gathers(loop: For) -> bool:
    body = loop.body
    indices = (node.index for node in walk(body) if isinstance(node, Load) and node.type.is_vector)
    firsts = (run.first if (run := run_in(index)) else index for index in indices)
    gathered = [index for index in firsts if not is_affine(index) and not steps_from_ramp(index)]
    lanes = sum(index.type.lanes for index in gathered)
    if lanes > _MOST_LANES_IN_TAIL and build.variable(loop.name) not in free_variables(body):
        return False  # the last vector of a row, moved back
    if not _MOST_LANES_AT_COORDINATES < lanes <= _MOST_LANES:
        return lanes <= _MOST_LANES
    lets = {stmt.name: stmt.value for stmt in statements(body) if isinstance(stmt, LetStmt)}

    def vectors_in(node: Node) -> Sequence[Expr]:
        parts = [lets[node.name]] if isinstance(node, Variable) and node.name in lets else children(node)
        return [part for part in cast(Sequence[Expr], parts) if part.type.is_vector]

    return any(isinstance(term, Load) or cast(Expr, term).type.is_float for term in walk(*gathered, below=vectors_in))
