"""Turn vectorized loops into vector code.

OpenCL has no masked loads or stores, so a loop whose lanes can take different paths stays scalar. A guard that is
linear in the lane, as at the end of a row, is tested once for all lanes, and the scalar loop runs only if it fails.
"""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace
from typing import Any, TypeGuard, cast

from ...engine.direct import current_rewriter, plus, uniform
from ...ir import build
from ...ir import nodes as ir
from ...ir.contents import buffers_read, conjuncts, inner_statements, statements
from ...ir.errors import HalideError
from ...ir.nodes import TRUE, Const, Expr, For, ForKind, Node, Op, Stmt
from ...ir.operators import TAGS
from ...ir.remarks import remark
from ...ir.traversal import fold, free_variables, inline_lets, substitute, transform, unwind, walk, with_children
from ..unroll import unroll_loops
from .accesses import is_ramp
from .reductions import split_reductions

MOST_LANES = 1024
_MOST_UNROLLED = 8
_ORDERS = ("lt", "le", "gt", "ge")
_PARTIAL = (
    "a vector runs lane by lane unless all its lanes pass their guard, as at the end of a row. "
    "Use an extent that the lanes divide, or another TailStrategy"
)
_INNER_LOOP = "the bounds of a loop inside it differ between lanes. Compute that Func further out"
_INNER_STORAGE = "the size of a Func inside it differs between lanes. Compute that Func further out"
_CHECK = "each lane makes a check of its own, such as a require()"


class _LanesDiverge(Exception):
    """The argument says how, to the user."""


def vectorize_loops(stmt: Stmt) -> Stmt:
    """Of nested vectorized loops, the innermost gives the lanes, unless it is short. The others become serial."""
    stmt = split_reductions(transform(stmt, _unroll_short_inner_loop))
    return transform(stmt, lambda node: _vectorize(node) if _is_vectorized(node) else node)


def widened(value: Expr, counter: str, first: Expr, lanes: int) -> Expr:
    """Its values in so many iterations, from the first on."""
    return _Widening(For(counter, first, build.i32(lanes), ir.NO_OP), lanes).widen(value)


def _is_vectorized(node: Node) -> TypeGuard[For]:
    return isinstance(node, For) and node.kind is ForKind.VECTORIZED


def _unroll_short_inner_loop(outer: Node) -> Node:
    """Such as one over a pixel's channels, whose accesses can then be interleaved."""
    if not (_is_vectorized(outer) and _is_vectorized(inner := outer.body)):
        return outer
    lanes, inner_lanes = (build.constant_of(loop.extent) or 0 for loop in (outer, inner))
    is_atomic = any(isinstance(stmt, ir.Atomic) for stmt in statements(inner))
    if is_atomic or not 0 < inner_lanes <= min(_MOST_UNROLLED, lanes - 1):
        return outer
    return replace(outer, body=unroll_loops(replace(inner, kind=ForKind.UNROLLED)))


def _vectorize(loop: For) -> Stmt:
    if not isinstance(loop.extent, Const):
        raise HalideError(f"cannot vectorize {loop.name}: its extent is not a constant. Split it, or bound it")
    lanes = int(loop.extent.value)
    if lanes > MOST_LANES:
        raise HalideError(f"cannot vectorize {loop.name}: it has {lanes} lanes, and the limit is {MOST_LANES}")
    scalar = replace(loop, kind=ForKind.SERIAL)
    if lanes < 2:
        remark(loop.name, "it has only one lane")
        return scalar
    if any(isinstance(node, Expr) and node.type.is_vector for node in walk(loop)):
        remark(loop.name, "a loop inside it is vectorized too, and only the innermost gives the lanes")
        return scalar
    widening = _Widening(loop, lanes)
    try:
        vector = unwind(widening.visit(inline_lets(loop.body)))
    except _LanesDiverge as cause:
        remark(loop.name, f"vectorize() fell back, since {cause}")
        return scalar
    if widening.guards:
        remark(loop.name, _PARTIAL, unless_said=True)
    if widening.first is not loop.min:
        vector = ir.LetStmt(loop.name, loop.min, vector)
    return ir.IfThenElse(build.all_of(widening.guards), vector, scalar) if widening.guards else vector


def _untagged(node: Node) -> Node:
    return node.args[0] if isinstance(node, Op) and node.op in TAGS else node


class _Widening:
    """A value stays scalar if it is the same in all lanes, and `ramps.rules` keeps it a ramp if it can."""

    def __init__(self, loop: For, lanes: int) -> None:
        self._loop, self._lanes, self._rewriter = loop, lanes, current_rewriter()
        self.first = build.variable(loop.name) if buffers_read(loop.min) else loop.min
        self.guards: dict[Expr, None] = {}
        self._values: dict[str, Expr] = {loop.name: build.ramp(self.first, 1, lanes)}
        self._bound = {stmt.name for stmt in statements(loop.body) if isinstance(stmt, ir.LetStmt | For)}
        self._own_buffers: set[str] = set()

    def visit(self, stmt: Stmt) -> Generator[Any, Any, Stmt]:
        match stmt:
            case ir.Store():
                index = self._index(stmt.name, self.widen(stmt.index))
                if not index.type.is_vector:
                    raise _LanesDiverge("all its lanes store to one place. Use rfactor(), or vectorize a Var")
                store = build.store(stmt.name, self.widen(stmt.value), index)
                return self._guarded(self._condition(stmt.predicate), store)
            case ir.LetStmt():
                value = self._bind(stmt.name, self.widen(stmt.value))
                return ir.LetStmt(stmt.name, value, (yield self.visit(stmt.body)))
            case ir.IfThenElse():
                condition = self._condition(stmt.condition)
                then_case = yield self.visit(stmt.then_case)
                return self._guarded(
                    condition, then_case, ir.NO_OP if condition is TRUE else (yield self.visit(stmt.else_case))
                )
            case ir.For():
                first, extent = (self._uniform(end, _INNER_LOOP) for end in (stmt.min, stmt.extent))
                self._values.pop(stmt.name, None)
                return replace(stmt, min=first, extent=extent, body=(yield self.visit(stmt.body)))
            case ir.Allocate():
                *extents, needed = (self._uniform(size, _INNER_STORAGE) for size in (*stmt.extents, stmt.condition))
                self._own_buffers.add(stmt.name)
                return replace(
                    stmt,
                    extents=(build.i32(self._lanes), *extents),
                    condition=needed,
                    body=(yield self.visit(stmt.body)),
                )
            case ir.AssertStmt():
                return ir.AssertStmt(self._uniform(stmt.condition, _CHECK), self._uniform(stmt.message, _CHECK))
            case ir.Block() | ir.ProducerConsumer() | ir.Free():
                parts = []
                for part in inner_statements(stmt):
                    parts.append((yield self.visit(part)))
                return build.block(*parts) if isinstance(stmt, ir.Block) else with_children(stmt, parts)
        if isinstance(stmt, ir.Atomic):
            raise _LanesDiverge("OpenCL has no atomic() update of a vector. Use rfactor()")
        raise _LanesDiverge("each lane prints or is traced")

    @staticmethod
    def _guarded(condition: Expr, then_case: Stmt, else_case: Stmt = ir.NO_OP) -> Stmt:
        return then_case if condition is TRUE else ir.IfThenElse(condition, then_case, else_case)

    def _bind(self, name: str, value: Expr) -> Expr:
        """What the let keeps: of a ramp, only the base."""
        if isinstance(value, Op) and is_ramp(value) and not buffers_read(value.args[1]):
            base, stride = value.args
            self._values[name] = build.ramp(build.variable(name, base.type), stride, self._lanes)
            return base
        self._values[name] = build.variable(name, value.type)
        return value

    def _condition(self, condition: Expr) -> Expr:
        """The part of a condition that is left once the guards hold."""
        left = []
        for part in conjuncts(transform(condition, _untagged)):
            widened = self.widen(part)
            if not widened.type.is_vector:
                left.append(widened)
            elif self._is_linear(part):
                ends = (self._loop.min, plus(self._loop.min, self._lanes - 1))
                self.guards |= {substitute(part, {self._loop.name: end}): None for end in ends}
            else:
                raise _LanesDiverge("its lanes differ on a condition, such as a where(). Use select() in the value")
        return build.all_of(left)

    def _is_linear(self, condition: Expr) -> bool:
        """Whether it holds in all lanes if it does in the first and the last, and can be tested before the loop."""
        if not isinstance(condition, Op) or condition.op not in _ORDERS or buffers_read(condition):
            return False
        sides = map(self.widen, condition.args)
        is_inside = any(variable.name in self._bound for variable in free_variables(condition))
        return not is_inside and all(is_ramp(side) or not side.type.is_vector for side in sides)

    def _uniform(self, expr: Expr, otherwise: str) -> Expr:
        widened = self.widen(expr)
        if widened.type.is_vector:
            raise _LanesDiverge(otherwise)
        return widened

    def _index(self, buffer: str, index: Expr) -> Expr:
        """A buffer allocated inside the loop has the lanes as its innermost dimension."""
        if buffer not in self._own_buffers:
            return index
        scaled = self._rewriter.op("mul", index, build.const(index.type.element, self._lanes))
        return self._rewriter.op("add", scaled, build.ramp(build.const(index.type.element, 0), 1, self._lanes))

    def widen(self, expr: Expr) -> Expr:
        return fold(expr, self._widen_node)

    def _widen_node(self, node: Node, args: list[Expr]) -> Expr:
        match node:
            case ir.Variable():
                return self._values.get(node.name, node)
            case ir.Load():
                return self._rewritten(build.load(node.type, node.name, self._index(node.name, args[0]), args[1]))
            case Op() if node.op in TAGS:
                return args[0]
            case _ if not any(arg.type.is_vector for arg in args):
                return cast(Expr, with_children(node, args))
            case ir.Selected():
                return build.selected(node.instruction, *args)
            case Op(op="cast"):
                return self._rewritten(build.cast(node.type, args[0]))
            case Op(op="reinterpret"):
                return build.reinterpret(node.type, args[0])
            case Op():
                return self._rewritten(build.op(node.op, *args))
        raise _LanesDiverge("a value in it has an effect, such as printing")

    def _rewritten(self, value: Expr) -> Expr:
        return uniform(self._rewriter.rewritten(value)) if value.type.is_vector else value
