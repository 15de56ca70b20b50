"""Which way an end moves under a long chain of clamps, as behind a boundary condition at every stage.

A proof about the whole chain takes cases at each clamp, and runs out after a few. So each link is proved to rise with
the one inside it, and what is left to prove is about the innermost.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, cast

from ...ir import build
from ...ir.nodes import Expr, Node, Op, Variable
from ...ir.traversal import children, replace, substitute, walk
from ...ir.types import I32

if TYPE_CHECKING:
    from ...engine import Engine

_SHORT_CHAIN = 4  # mins and maxes, which are quick to prove as a whole
_INNER = build.variable("link.inner")


class Monotony:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._rises: dict[Expr, bool | None] = {}

    def core(self, end: Expr, variable: Variable) -> Expr:
        """A part of the end. As the variable changes, the end never moves against it."""
        moving = _moved_by(variable, end)
        if sum(map(_is_clamp, moving)) <= _SHORT_CHAIN:
            return end
        chain = [end, *_clamps_below(end, moving)]
        links = [replace(outer, {inner: _INNER}) for outer, inner in pairwise(chain)]
        if new := [link for link in dict.fromkeys(links) if link not in self._rises]:
            goals = [build.le(link, substitute(link, {_INNER.name: build.add(_INNER, 1)})) for link in new]
            self._rises.update(zip(new, self._engine.prove_all(goals), strict=True))
        return next((outer for outer, link in zip(chain, links, strict=False) if not self._rises[link]), chain[-1])


def _is_clamp(node: Node) -> bool:
    return isinstance(node, Op) and node.op in ("min", "max") and node.type == I32


def _moved_by(variable: Variable, end: Expr) -> dict[Node, None]:
    """The parts of the end that depend on the variable, operands first."""
    moving: dict[Node, None] = {}
    for node in walk(end):
        if node is variable or any(child in moving for child in children(node)):
            moving[node] = None
    return moving


def _clamps_below(end: Expr, moving: dict[Node, None]) -> Iterator[Expr]:
    """Those that every path from the end to the variable passes through, outermost first."""
    front: set[Node] = {end}
    for node in reversed(moving):
        front.remove(node)
        if not front and node is not end and _is_clamp(node):
            yield cast(Expr, node)
        front.update(child for child in children(node) if child in moving)
