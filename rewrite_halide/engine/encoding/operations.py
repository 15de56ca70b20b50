"""Which operators occur at which types, which tells what rules can match at all."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from ...ir.nodes import Expr, Load, Node, Op, Shuffle
from ...ir.traversal import children, walk
from ...ir.types import BOOL, HANDLE, I32, I64, Type
from ...rules.language import vector_form

Operation = tuple[str, Type, Type]  # an operator, its result's type and its last operand's
VECTORS: Operation = ("vectors", HANDLE, HANDLE)  # any term with more than one lane, or any shuffle

_SPELLED_AS = {"gt": "lt", "ge": "le"}
# What the analyses may put in a class that holds the key, at an index type.
_RESPELLED = {
    **dict.fromkeys(("add", "sub", "mul"), ("add", "sub", "mul")),
    **dict.fromkeys(("div", "mod"), ("div", "add")),
    **dict.fromkeys(("min", "max"), ("min", "max", "add")),
    **dict.fromkeys(("lt", "le"), ("lt", "le", "add")),
    "select": ("add",),
}


def operation_of(node: Op) -> Operation:
    return _SPELLED_AS.get(node.op, node.op), node.type.element, node.args[-1].type.element


def operations_of(node: Node) -> tuple[Operation, ...]:
    """Of one node of a program or of a pattern. A pattern's broadcast may match any vector whose lanes are equal."""
    if not isinstance(node, Expr):
        return ()
    element, form = node.type.element, vector_form(node)
    if isinstance(node, Shuffle) or form in ("slice", "interleave"):
        return VECTORS, ("shuffle", element, element)
    if form:
        return (VECTORS, ("ramp", element, element)) if form == "ramp" else (VECTORS,)
    vectors = (VECTORS,) if node.type.is_vector else ()
    if isinstance(node, Load):
        return *vectors, ("load", element, element)
    return (*vectors, operation_of(node)) if isinstance(node, Op) else vectors


@lru_cache(maxsize=8192)
def operations_in(expr: Expr) -> frozenset[Operation]:
    return frozenset(operation for node in walk(expr, below=_values) for operation in operations_of(node))


def _values(node: Node) -> tuple[Node, ...]:
    """The operands, less a pattern's counts and lane numbers, which are no terms."""
    return children(node)[: {"ramp": 2, "broadcast": 1, "slice": 1}.get(vector_form(node) or "")]


def with_consequences(operations: Iterable[Operation]) -> set[Operation]:
    found, pending = set(), list(operations)
    while pending:
        operation = operator, _, operand = pending.pop()
        if operation not in found:
            found.add(operation)
            if operator == "ne":
                pending += [("eq", BOOL, operand), ("not", BOOL, BOOL)]
            if operand.is_index:
                pending += [
                    (new, BOOL if new in ("lt", "le") else operand, operand) for new in _RESPELLED.get(operator, ())
                ]
    if ("cast", I64, I32) in found:  # the form of an int32 term is that of its widening too
        found |= {(op, I64 if result == I32 else result, I64) for op, result, operand in found if operand == I32}
    return found
