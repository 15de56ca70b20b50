"""Give a name to each value that is used twice, so that the text of a program is linear in its number of nodes.

A value is named just before the first statement that computes it anyway, so nothing leaves its scope or its guard.
The name then serves the statements inside and after that one, until a store may have changed the value.
"""

from __future__ import annotations

from collections.abc import Generator, Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, cast

from ...ir import build
from ...ir import nodes as ir
from ...ir.contents import inner_statements
from ...ir.nodes import TRUE, Expr, ForKind, Node, Stmt
from ...ir.traversal import children, fold, inline_lets, unwind, walk, with_children
from ..vector import run_in, steps_from_ramp

_LAUNCHED = (ForKind.PARALLEL, ForKind.GPU_BLOCK, ForKind.GPU_THREAD)
_Lets = dict[str, Expr]


@dataclass(eq=False)
class _Value:
    """One computation of an expression."""

    expr: Expr
    operands: list[_Value]
    uses: int = 0
    result: Expr | None = None  # its name, or else itself over its operands' results

    def use(self) -> None:
        self.uses += 1
        # The backend knows dense accesses by their ramps, so those are written out at each use.
        if self.uses > 1 and _is_pattern(self.expr):
            for operand in self.operands:
                operand.use()


@dataclass
class _Plan:
    """A statement, with the values that it is the first to compute."""

    stmt: Stmt
    new: list[_Value] = field(default_factory=list)
    own: list[_Value] = field(default_factory=list)  # for its expressions
    inner: list[_Plan] = field(default_factory=list)
    is_in_kernel: bool = False


def share_subexpressions(stmt: Stmt) -> Stmt:
    """In a kernel the names are let statements. Around kernels they are let expressions, which no kernel sees."""
    stmt = inline_lets(stmt)
    taken = {node.name for node in walk(stmt) if isinstance(node, ir.Variable | ir.LetStmt | ir.For)}
    names = (name for number in count() if (name := f"v{number}") not in taken)
    return unwind(_rebuild(unwind(_Numbering().plan(stmt, in_loop=False)), names))


def _is_pattern(expr: Expr) -> bool:
    if not (isinstance(expr, ir.Op) and expr.type.is_vector):
        return run_in(expr) is not None
    is_neighbour = expr.op == "add" and expr.type.is_index and build.constant_of(expr.args[1]) is not None
    return is_neighbour or expr.op in ("ramp", "broadcast") or steps_from_ramp(expr) is not None


def _launches(node: Node, below: list[bool]) -> bool:
    return any(below) or (isinstance(node, ir.For) and node.kind in _LAUNCHED)


def _writes(node: Node, below: list[frozenset[str]]) -> frozenset[str]:
    return frozenset([node.name] if isinstance(node, ir.Store | ir.Allocate) else []).union(*below)


class _Numbering:
    """Equal expressions are one value if they see the same bindings, and the same states of their buffers."""

    def __init__(self) -> None:
        self._values: dict[Hashable, _Value] = {}  # in the order of their computation
        self._bindings: dict[str, int] = {}
        self._states: dict[str, int] = {}
        self._clock = count()
        self._launches: dict[Node, bool] = {}
        self._writes: dict[Node, frozenset[str]] = {}

    def plan(self, stmt: Stmt, in_loop: bool) -> Generator[Any, Any, _Plan]:
        if isinstance(stmt, ir.Store) and stmt.predicate is not TRUE and not stmt.predicate.type.is_vector:
            stmt = ir.IfThenElse(stmt.predicate, replace(stmt, predicate=TRUE))
        plan = _Plan(stmt, is_in_kernel=in_loop and not fold(stmt, _launches, self._launches))
        if _is_guarded_or_indivisible(stmt):
            self._forget_writes(stmt)
            return plan
        for expr in children(stmt):
            if isinstance(expr, Expr):
                known = len(self._values)
                plan.own.append(self._value(expr, plan.new))
                if not plan.is_in_kernel:
                    self._forget_since(known)
        if isinstance(stmt, ir.For):
            self._forget_writes(stmt)  # by an earlier iteration, or by another thread
        elif isinstance(stmt, ir.Store | ir.Allocate):
            self._states[stmt.name] = next(self._clock)
        outside = self._bindings.get(stmt.name, -1) if isinstance(stmt, ir.LetStmt | ir.For) else -1
        if isinstance(stmt, ir.LetStmt | ir.For):
            self._bindings[stmt.name] = next(self._clock)
        for inner in inner_statements(stmt):
            known = len(self._values)
            plan.inner.append((yield self.plan(inner, in_loop or isinstance(stmt, ir.For))))
            if not (isinstance(stmt, ir.Block) and plan.is_in_kernel) or isinstance(inner, ir.Block):
                self._forget_since(known)
        if isinstance(stmt, ir.LetStmt | ir.For):
            self._bindings[stmt.name] = outside
        elif isinstance(stmt, ir.Allocate):
            self._states[stmt.name] = next(self._clock)  # the name may stand for an outer buffer again
        return plan

    def _value(self, root: Expr, new: list[_Value]) -> _Value:
        def number(node: Node, operands: list[_Value]) -> _Value:
            key: Hashable = (node, *operands)
            if isinstance(node, ir.Variable):
                key = node, self._bindings.get(node.name, -1)
            elif isinstance(node, ir.Load):
                key = node, self._states.get(node.name, -1), *operands
            if key not in self._values:
                self._values[key] = _Value(cast(Expr, node), operands)
                new.append(self._values[key])
                for operand in operands:
                    operand.use()
            return self._values[key]

        value = fold(root, number)
        value.use()
        return value

    def _forget_since(self, known: int) -> None:
        while len(self._values) > known:
            self._values.popitem()

    def _forget_writes(self, stmt: Stmt) -> None:
        self._states |= dict.fromkeys(fold(stmt, _writes, self._writes), next(self._clock))


def _is_guarded_or_indivisible(stmt: Stmt) -> bool:
    """Such a statement stays as it is: it computes some of its expressions only at times, or has an effect."""
    if isinstance(stmt, ir.Store):
        return build.constant_of(stmt.predicate) != 1
    return isinstance(stmt, ir.AssertStmt | ir.Atomic | ir.Evaluate)


def _rebuild(plan: _Plan, names: Iterator[str]) -> Generator[Any, Any, Stmt]:
    lets, stmt = yield _opened(plan, names)
    return _under(lets, stmt)


def _opened(plan: _Plan, names: Iterator[str]) -> Generator[Any, Any, tuple[_Lets, Stmt]]:
    """The statement, and apart from it the lets that go before it, whose scope may go on after it."""
    if isinstance(plan.stmt, ir.Block):
        opened = []
        for part in plan.inner:
            opened.append((yield _opened(part, names)))
        rest: list[Stmt] = []
        for lets, stmt in reversed(opened):
            rest.append(stmt if plan.is_in_kernel else _under(lets, stmt))
            if lets and plan.is_in_kernel:
                rest = [_under(lets, build.block(*reversed(rest)))]
        return {}, build.block(*reversed(rest))
    if _is_guarded_or_indivisible(plan.stmt):
        return {}, plan.stmt
    lets, own, inner, new = {}, [], [], iter(plan.new)
    for value in plan.own:
        while value.result is None:
            _name(next(new), lets, names)
        own.append(value.result)
        while lets and not plan.is_in_kernel:
            own[-1] = build.let(*lets.popitem(), own[-1])
    for part in plan.inner:
        inner.append((yield _rebuild(part, names)))
    parts = [(own if isinstance(child, Expr) else inner).pop(0) for child in children(plan.stmt)]
    return lets, with_children(plan.stmt, parts)


def _name(value: _Value, lets: _Lets, names: Iterator[str]) -> None:
    result = with_children(value.expr, [cast(Expr, operand.result) for operand in value.operands])
    if value.uses > 1 and value.operands and not _is_pattern(value.expr):
        name = next(names)
        lets[name], result = result, build.variable(name, result.type)
    value.result = result


def _under(lets: _Lets, body: Stmt) -> Stmt:
    for name, value in reversed(lets.items()):
        body = ir.LetStmt(name, value, body)
    return body
