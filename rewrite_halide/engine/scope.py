"""What is in scope at a point of a program, and what may be assumed there."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..ir import build
from ..ir.nodes import TRUE, Call, Expr, For, Load, Node, Op
from ..ir.operators import TAGS
from ..ir.traversal import transform, walk


def reads_memory(root: Node) -> bool:
    return any(isinstance(node, Load | Call) for node in walk(root))


def without_tags(expr: Expr) -> Expr:
    return transform(expr, lambda node: node.args[0] if isinstance(node, Op) and node.op in TAGS else node)


@dataclass(frozen=True, eq=False)
class Scope:
    levels: Mapping[str, int] = field(default_factory=dict)  # how deeply each bound variable is bound, from 1
    assumptions: tuple[Expr, ...] = ()

    def binding(self, name: str) -> Scope:
        return replace(self, levels={**self.levels, name: len(self.levels) + 1})

    def assuming(self, condition: Expr) -> Scope:
        """A condition that reads memory is not kept, since a store can falsify it."""
        if condition is TRUE or condition.type.is_vector or reads_memory(condition):
            return self
        return replace(self, assumptions=(*self.assumptions, without_tags(condition)))

    def inside(self, loop: For) -> Scope:
        counter = build.variable(loop.name)
        after_first = build.le(loop.min, counter)
        before_end = build.lt(counter, build.add(loop.min, loop.extent))
        return self.binding(loop.name).assuming(after_first).assuming(before_end)
