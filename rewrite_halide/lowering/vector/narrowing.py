"""Compute vectors of integers in the narrowest types that their bounds allow.

The e-graph sees only the shape of a statement's arithmetic, with a variable for each load. So the copies that
unrolling and partitioning have made are one question.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeGuard, cast

from ...engine.queries.lanes import cheapest_in_lanes
from ...ir import build
from ...ir.contents import statements
from ...ir.nodes import Const, Expr, LetStmt, Load, Node, Op, Stmt, Store
from ...ir.traversal import children, fold, transform, walk, with_children

if TYPE_CHECKING:
    from ...engine import Engine

_MOST_NODES = 1500  # in one statement; more would be slow to saturate
_OPAQUE = ("ramp", "reinterpret", "strict_float")


def narrow_vectors(root: Stmt, engine: Engine) -> Stmt:
    values = (s.value for s in statements(root) if isinstance(s, Store | LetStmt) and s.value.type.is_vector)
    shapes = {value: shape for value in dict.fromkeys(values) if (shape := _Shape(value)).may_narrow}
    if not shapes:
        return root
    questions = list(dict.fromkeys(shape.exprs for shape in shapes.values()))
    answers = dict(zip(questions, cheapest_in_lanes(engine, questions), strict=True))

    def narrowed(node: Node) -> Node:
        if not isinstance(node, Store | LetStmt) or node.value not in shapes:
            return node
        shape = shapes[node.value]
        value = shape.filled(answers[shape.exprs])
        return with_children(node, [value, *children(node)[1:]])

    return transform(root, narrowed)


def _is_arithmetic(node: Node) -> TypeGuard[Op]:
    return isinstance(node, Op) and node.op not in _OPAQUE and not node.args[-1].type.is_float


def _operands(node: Node) -> tuple[Node, ...]:
    """An index keeps its form, by which the backend knows a dense access."""
    is_index = isinstance(node, Load) or (isinstance(node, Op) and node.op == "ramp")
    return () if is_index else children(node)


def _applied(node: Op, operands: Sequence[Expr]) -> Expr:
    """On as many lanes as the operands have."""
    if node.op == "broadcast":
        return operands[0]
    return build.cast(node.type, operands[0]) if node.op == "cast" else build.op(node.op, *operands)


class _Shape:
    """A value as islands of integer arithmetic, between loads, shuffles and the arithmetic of floats."""

    def __init__(self, value: Expr) -> None:
        self._nodes = cast(list[Expr], list(walk(value, below=_operands)))
        others = (node for node in self._nodes if not _is_arithmetic(node))
        tops = dict.fromkeys([*(operand for node in others for operand in _operands(node)), value])
        self._islands = [top for top in tops if _is_arithmetic(top)]
        self._leaves: dict[Node, Expr] = {}  # by the variables that stand for them
        scalars: dict[Node, Expr] = {}
        for node in cast(list[Expr], walk(*self._islands, below=lambda n: n.args if _is_arithmetic(n) else ())):
            if _is_arithmetic(node):
                scalars[node] = _applied(node, [scalars[arg] for arg in node.args])
            elif isinstance(node, Const):
                scalars[node] = node
            else:
                scalars[node] = build.variable(f"leaf{len(self._leaves)}", node.type.element)
                self._leaves[scalars[node]] = node
        self.exprs = tuple(scalars[island] for island in self._islands)
        casts = (node for node in scalars if isinstance(node, Op) and node.op == "cast" and node.type.is_vector)
        self.may_narrow = len(scalars) <= _MOST_NODES and any(_gives_room(node) for node in casts)

    def filled(self, exprs: Sequence[Expr]) -> Expr:
        """The value, with these in place of its islands."""
        new: dict[Node, Expr] = {}
        islands: dict[Node, Expr] = dict(zip(self._islands, exprs, strict=True))
        vectors: dict[Node, Expr] = {}

        def vector(node: Node, operands: list[Expr]) -> Expr:
            if isinstance(node, Op):
                return _applied(node, operands)
            return new[self._leaves[node]] if node in self._leaves else cast(Expr, node)

        for node in self._nodes:
            if node in islands:
                new[node] = build.broadcast(fold(islands[node], vector, vectors), node.type.lanes)
            elif not _is_arithmetic(node):
                new[node] = with_children(node, [new[part] for part in _operands(node)]) if _operands(node) else node
        return new[self._nodes[-1]]


def _gives_room(cast_: Op) -> bool:
    """Whether arithmetic is wider on one side of it than its bounds or its use need."""
    (operand,) = cast_.args
    is_widening = cast_.type.is_integer and cast_.type.bits > operand.type.bits
    return is_widening or (cast_.type.bits < operand.type.bits and _is_arithmetic(operand))
