"""A scalar rewrite that multiplies in a type that wraps. That is slow bit by bit, and quick as a law's terms."""

from __future__ import annotations

from ...ir.nodes import Const, Op
from ...ir.traversal import walk
from ...rules.language import Instance
from ..cases import Refutation
from ..scalars.case import ScalarCase
from ..smt.solver import Solver
from .laws import Law
from .proving.goals import general_goal
from .proving.prover import Effort, proves


def has_wrapping_product(instance: Instance) -> bool:
    type_ = instance.lhs.type
    products = (node for node in walk(instance.lhs, instance.rhs) if isinstance(node, Op) and node.op == "mul")
    is_nonlinear = any(not any(isinstance(arg, Const) for arg in node.args) for node in products)
    return type_.is_integer and not type_.is_index and is_nonlinear


class ProductCase(ScalarCase):
    def decide(self, solver: Solver, is_patient: bool) -> Refutation | bool:
        return proves(general_goal(Law.of(self.instance)), solver, Effort.GLANCE) or super().decide(solver, is_patient)
