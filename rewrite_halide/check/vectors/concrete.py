"""A vector rule at given counts of lanes, as ordinary IR."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...interpreter import evaluate
from ...ir import build
from ...ir.instructions import on_lanes
from ...ir.nodes import Const, Expr, Load, Node, Shuffle, Variable
from ...ir.traversal import fold
from ...rules.language import Instance, is_constant_wildcard, is_fold, vector_form
from ..scalars.claims import unfolded


def at_lanes(instance: Instance, constants: Mapping[str, int | float]) -> Instance:
    """`constants` has each constant wildcard and each `lanes(x)`, by name, at values that `shape.given` allows.

    The result has no shape and no folds. Its other wildcards are variables, of vector types where they have lanes.
    """
    shape = instance.shape
    assert shape

    def number(expr: Expr) -> int:
        return int(evaluate(unfolded(expr), constants))

    def rebuild(node: Node, args: list[Expr]) -> Expr:
        assert isinstance(node, Expr)
        if isinstance(node, Variable):
            if is_constant_wildcard(node):
                return build.const(node.type, constants[node.name])
            return Variable(node.type.with_lanes(number(shape.lanes[node])), node.name)
        if isinstance(node, Load):
            return build.load(node.type, node.name, args[0])
        if isinstance(node, Shuffle):
            return build.shuffle(args, node.indices)
        if isinstance(node, Const) or not (form := vector_form(node)):
            return args[0] if is_fold(node) else on_lanes(node, args)
        lanes = number(shape.lanes[node])
        if form == "interleave":
            each = lanes // len(args)
            picks = (which * each + lane for lane in range(each) for which in range(len(args)))
            return build.shuffle((build.broadcast(arg, each) for arg in args), picks)
        if form == "slice":
            first, stride = number(args[1]), number(args[2])
            return build.shuffle(args[:1], (first + lane * stride for lane in range(lanes)))
        return build.ramp(args[0], args[1], lanes) if form == "ramp" and lanes > 1 else build.broadcast(args[0], lanes)

    built: dict[Node, Expr] = {}
    lhs, rhs, guard = (fold(part, rebuild, built) for part in (instance.lhs, instance.rhs, instance.guard))
    return replace(instance, lhs=lhs, rhs=build.broadcast(rhs, lhs.type.lanes), guard=guard, shape=None)
