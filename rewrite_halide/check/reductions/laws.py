"""What a law claims at one type."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import cast

from ...ir.nodes import Call, Const, Expr, Load, Op, Reduce, Variable
from ...ir.operators import TAGS
from ...ir.traversal import free_variables, walk
from ...ir.types import Type
from ...rules.language import Instance
from ..scalars.claims import Claim

CHOOSING = ("min", "max", "select", *TAGS, "strict_float")  # the result is an operand


@dataclass(frozen=True)
class Law:
    """The sides are equal wherever the guard holds, and neither the left side nor a fold overflows or has no value."""

    lhs: Expr
    rhs: Expr
    guard: Expr
    folds: tuple[Expr, ...]
    is_real: bool
    start: Expr  # of a proof: the left side, or what a lemma makes of it

    @classmethod
    def of(cls, instance: Instance) -> Law:
        claim = Claim.of(instance)
        return cls(claim.lhs, claim.rhs, claim.guard, claim.folds, claim.is_real, claim.lhs)

    @cached_property
    def nodes(self) -> list[Expr]:
        return cast(list[Expr], list(walk(self.lhs, self.rhs, self.guard, self.start)))

    @cached_property
    def reductions(self) -> list[Reduce]:
        return [node for node in self.nodes if isinstance(node, Reduce)]

    @cached_property
    def wildcards(self) -> list[Variable]:
        """Those that take no arguments."""
        free = free_variables(self.lhs)
        return [node for node in self.nodes if isinstance(node, Variable) and node in free]

    @cached_property
    def functions(self) -> dict[str, Type]:
        """The function wildcards and the buffers, with the types of their values."""
        return {node.name: node.type for node in self.nodes if isinstance(node, Call | Load)}

    @cached_property
    def buffers(self) -> list[str]:
        return list(dict.fromkeys(node.name for node in self.nodes if isinstance(node, Load)))

    @cached_property
    def sizes(self) -> list[Variable]:
        """The wildcards on which the number of steps depends."""
        names = {each.name for node in self.reductions for each in free_variables(node.extent)}
        for node in reversed(self.reductions):
            if node.name in names:
                names |= {each.name for each in free_variables(node.min)}
        return [each for each in self.wildcards if each.name in names]


def may_be_infinite(node: Expr) -> bool:
    """Whether a part of a real law may be the infinity from which a minimum or a maximum starts."""
    if isinstance(node, Const):
        return not node.is_finite
    if isinstance(node, Reduce):
        return node.type.is_float and node.op in ("min", "max")
    is_choice = isinstance(node, Op) and node.op in ("cast", *CHOOSING)
    return is_choice and node.type.is_float and any(map(may_be_infinite, cast(Op, node).args))
