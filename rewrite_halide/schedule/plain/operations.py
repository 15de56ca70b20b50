"""A rough count of the work in a definition. It owes nothing to the cost model, since it is a check on that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...ir.definitions import Definition
from ...ir.nodes import Call, CallKind, Const, Expr, Node, Op
from ...ir.operators import OPERATORS, TAGS
from ...ir.traversal import children, walk

_LIBRARY = 16  # exp, sin and their kin, as so many additions
_QUOTIENT = 4
_ROUNDINGS = ("floor", "ceil", "trunc", "round", "fma", "is_nan", "is_inf", "is_finite")


def operations_in(definition: Definition) -> Iterator[tuple[Expr, int]]:
    """Each distinct load and operator, with its weight.

    Arithmetic on coordinates alone is left out: it becomes part of an address, or is partitioned away.
    """
    with_data: set[Node] = set()
    for node in walk(*definition.expressions):
        if isinstance(node, Call) and node.kind is not CallKind.INTRINSIC:
            with_data.add(node)
            yield node, 1
        elif isinstance(node, Op) and (_has_floats(node.args) or not with_data.isdisjoint(children(node))):
            with_data.add(node)
            yield node, _weight(node)


def _has_floats(args: Sequence[Expr]) -> bool:
    return args[-1].type.is_float and not all(isinstance(arg, Const) for arg in args)


def _weight(node: Op) -> int:
    if node.op in (*TAGS, "strict_float"):
        return 0
    if node.op in ("div", "mod") and not isinstance(node.args[1], Const):
        return _QUOTIENT
    is_library = all(type_.is_float for type_ in OPERATORS[node.op].domain) and node.op not in _ROUNDINGS
    return _LIBRARY if is_library else 1
