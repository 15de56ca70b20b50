"""Counts the nodes that inlining would make, without making them, so that too many are refused at once.

A node is known by a 64-bit hash, and an array holds its hash at each point where its Func is called. Two hashes that
collide only lower the count.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..ir import build
from ..ir.buffers import Array
from ..ir.definitions import Function
from ..ir.limits import require_size
from ..ir.nodes import Call, CallKind, Const, Expr, Node, Op
from ..ir.traversal import fold
from .accesses import expressions_of

_MIXER = np.int64(0x2545F4914F6CDD1D)


def require_inlined_size(nodes: int, name: str) -> None:
    require_size(nodes, f"with {name} inlined, the pipeline", "Give some Funcs a compute level")


def check_inlined_size(kept: Iterable[Function], inlined: Mapping[str, Function]) -> None:
    """`inlined` has producers first."""
    seen: set[int] = set()
    calls: dict[tuple[str, int], list[Array]] = defaultdict(list)  # a row for the call, then one for each coordinate

    def count(exprs: Iterable[Expr], hashes: dict[Node, Array], name: str = "") -> None:
        def note(node: Node, parts: list[Array]) -> Array:
            found = _hash(node, parts)
            if isinstance(node, Call) and node.kind is CallKind.FUNC and node.name in inlined:
                calls[node.name, node.value_index].append(np.stack(np.broadcast_arrays(found, *parts)))
            seen.update(found.tolist())
            if name:
                require_inlined_size(len(seen), name)
            return found

        for expr in exprs:
            fold(expr, note, hashes)

    count((expr for function in kept for stage in function.stages for expr in expressions_of(stage)), {})
    for name, function in reversed([*inlined.items()]):
        for element, value in enumerate(function.stages[0].values):
            if made := calls.pop((name, element), None):
                table = np.concatenate(made, axis=1)
                points = table[1:, np.unique(table[0], return_index=True)[1]]
                count([value], dict(zip(map(build.variable, function.vars), points, strict=True)), name)


def _hash(node: Node, parts: Sequence[Array]) -> Array:
    """A constant offset adds itself to the hash, since inlining merges the offsets of a coordinate."""
    if isinstance(node, Const) and node.type.is_index:
        return np.array([node.value], np.int64)
    if isinstance(node, Op) and node.op in ("add", "sub") and node.type.is_index:
        if isinstance(node.args[1], Const):
            return parts[0] + parts[1] if node.op == "add" else parts[0] - parts[1]
        if isinstance(node.args[0], Const) and node.op == "add":
            return parts[0] + parts[1]
    label = tuple(field for field in node.fields() if not isinstance(field, Node) and type(field) is not tuple)
    found = np.array([hash(label)], np.int64)
    for part in parts:
        found = (found ^ part) * _MIXER
        found ^= found >> 29
    return found
