"""The choices in a loop's body, and what to ask the solver about each."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, cast
from weakref import WeakValueDictionary

from ...engine.direct import Bounds
from ...engine.solving import InnerLoop, Question
from ...ir import build
from ...ir.contents import buffers_written, statements
from ...ir.nodes import (
    Allocate,
    AssertStmt,
    Call,
    Const,
    Expr,
    For,
    IfThenElse,
    LetStmt,
    Load,
    Node,
    Op,
    Shuffle,
    Stmt,
    Variable,
)
from ...ir.traversal import children, fold, free_variables, replace, transform, unwind, walk, with_children
from ...ir.types import I32
from .choices import choices_in, decided, undecided


class Lets:
    """The innermost let of a path. Equal chains are one object, so a long one is as quick to look up as a short one."""

    _made: ClassVar[WeakValueDictionary[tuple[Lets | None, Variable, Expr], Lets]] = WeakValueDictionary()

    def __init__(self, outer: Lets | None, variable: Variable, value: Expr) -> None:
        self.outer, self.variable, self.value = outer, variable, value

    @staticmethod
    def of(outer: Lets | None, variable: Variable, value: Expr) -> Lets:
        return Lets._made.setdefault((outer, variable, value), Lets(outer, variable, value))


class Path(NamedTuple):
    """What lies between a loop and an expression in its body."""

    loops: tuple[InnerLoop, ...] = ()
    lets: Lets | None = None
    is_guarded: bool = False


class Site(NamedTuple):
    choice: Call
    path: Path


class Asked(NamedTuple):
    """The question assumes that the choices inside its condition go the likely way, which keeps bounds short."""

    question: Question
    assumes: frozenset[Site]


def inner_loop(loop: For) -> InnerLoop:
    return InnerLoop(build.variable(loop.name), loop.min, build.add(loop.min, build.sub(loop.extent, 1)))


def map_expressions(body: Stmt, change: Callable[[Expr, Path], Expr]) -> Stmt:
    def visit(stmt: Node, path: Path) -> Generator[Any, Node, Node]:
        match stmt:
            case For():
                inside = path._replace(loops=(*path.loops, inner_loop(stmt)))
            case LetStmt(name, value):
                inside = path._replace(lets=Lets.of(path.lets, build.variable(name, value.type), value))
            case IfThenElse():
                inside = path._replace(is_guarded=True)
            case _:
                inside = path
        parts: list[Node] = []
        for part in children(stmt):
            parts.append(change(part, path) if isinstance(part, Expr) else (yield visit(part, inside)))
        return with_children(stmt, parts)

    return cast(Stmt, unwind(visit(body, Path())))


class Asker:
    """`lanes` are the vectorized loops around the loop, whose lanes must all partition it alike."""

    def __init__(self, loop: For, lanes: Sequence[InnerLoop], plain: dict[Node, Node]) -> None:
        self._loop, self._lanes, self._plain = loop, tuple(lanes), plain
        self._counter = build.variable(loop.name)
        self._free: dict[Node, frozenset[Variable]] = {}
        self._resolutions: dict[Lets | None, dict[Node, Node]] = {None: {}}

    def questions(self, refusal: str | None = None) -> dict[Site, Asked | str]:
        """For each choice that depends on the loop, inner ones first: a question, or why there is none.

        A `refusal` is that reason for all of them.
        """
        found: dict[Site, Asked | str] = {}

        def collect(expr: Expr, path: Path) -> Expr:
            for choice in choices_in(expr):
                used = free_variables(self._resolved(choice.args[0], path), self._free)
                if self._counter in used and Site(choice, path) not in found:
                    found[Site(choice, path)] = refusal or ask(choice.args[0], path)
            return expr

        def ask(condition: Expr, path: Path) -> Asked | str:
            inside = [each for each in choices_in(condition) if isinstance(found.get(Site(each, path)), Asked)]
            question = self._question(self._resolved(decided(condition, dict.fromkeys(inside, True)), path), path)
            if isinstance(question, str):
                return question
            return Asked(question, frozenset(Site(each, path) for each in inside))

        map_expressions(self._loop.body, collect)
        return found

    def _resolved(self, expr: Expr, path: Path) -> Expr:
        """In terms of counters, and of what is in scope around the loop."""
        return cast(Expr, fold(undecided(expr, self._plain), with_children, self._resolutions_under(path.lets)))

    def _resolutions_under(self, lets: Lets | None) -> dict[Node, Node]:
        """A memo that starts from that of the lets further out, so that a long chain is resolved once."""
        new, known = [], lets
        while known and known not in self._resolutions:
            new.append(known)
            known = known.outer
        if new:
            memo = self._resolutions[lets] = dict(self._resolutions[known])
            for let in reversed(new):
                memo[let.variable] = fold(undecided(let.value, self._plain), with_children, memo)
        return self._resolutions[lets]

    def _question(self, condition: Expr, path: Path) -> Question | str:
        nest = [
            InnerLoop(counter, self._resolved(first, path), self._resolved(last, path))
            for counter, first, last in (*self._lanes, *path.loops)
        ]
        needed: list[InnerLoop] = []
        used = free_variables(condition, self._free)
        for loop in reversed(nest):
            if loop.counter in used:
                needed.insert(0, loop)
                used |= free_variables(loop.first, self._free) | free_variables(loop.last, self._free)
        nodes = list(walk(condition, *(part for loop in needed for part in loop)))
        if obstacle := next(filter(None, (self._obstacle(node, nest, path) for node in nodes)), None):
            return obstacle
        if condition.type.is_vector:
            lane = InnerLoop(build.variable(".lane"), *map(build.i32, (0, condition.type.lanes - 1)))
            condition, needed = transform(condition, lambda node: _in_lane(node, lane.counter)), [*needed, lane]
        if any(isinstance(node, Load) for node in nodes):
            # The bounds are computed before the loop, and must read nothing that the loop itself would not.
            runs = [build.gt(self._resolved(self._loop.extent, Path()), 0)]
            is_read = build.all_of(runs + [build.le(loop.first, loop.last) for loop in nest])
            if not self._is_fixed(is_read, nest) or any(isinstance(node, Load) for node in walk(is_read)):
                return "it reads memory in a loop that may not run"
            condition = _reading_if(is_read, condition)
            needed = [InnerLoop(z, _reading_if(is_read, a), _reading_if(is_read, b)) for z, a, b in needed]
        return self._with_fused_parts(condition, needed)

    def _with_fused_parts(self, condition: Expr, loops: Sequence[InnerLoop]) -> Question:
        """The quotient and the remainder that part a fused inner loop are not linear. Each counts as a loop."""
        bounds = Bounds({counter: (first, last) for counter, first, last in loops})
        parts: dict[Node, InnerLoop] = {}
        for node in walk(condition):
            if isinstance(node, Op) and node.op in ("div", "mod") and node.type == I32:
                used, is_linear = free_variables(node, self._free), isinstance(node.args[1], Const)
                if not (is_linear or self._counter in used or self._is_fixed(node, loops)):
                    span = bounds.of(node)
                    if span.min and span.max:
                        parts[node] = InnerLoop(build.variable(f".part{len(parts)}"), span.min, span.max)
        condition = replace(condition, {node: part.counter for node, part in parts.items()})
        return Question(condition, self._counter, (*loops, *parts.values()))

    def _obstacle(self, node: Node, nest: Sequence[InnerLoop], path: Path) -> str | None:
        match node:
            case Load() if node.name in self._changing:
                return f"it reads {node.name}, which the loop allocates or writes"
            case Load() if node.type.is_vector or not self._is_fixed(node, nest):
                return f"it reads {node.name} at a place that the loop changes"
            case Load() if path.is_guarded or self._has_assertions:
                return f"it reads {node.name} under a condition"
            case Call():
                return f"it calls {node.name}"
            case Shuffle() | Variable() if isinstance(node, Shuffle) or node.type.is_vector:
                return "its lanes follow no ramp"
        return None

    def _is_fixed(self, expr: Expr, nest: Sequence[InnerLoop]) -> bool:
        return free_variables(expr, self._free).isdisjoint((self._counter, *(loop.counter for loop in nest)))

    @cached_property
    def _changing(self) -> set[str]:
        allocated = {stmt.name for stmt in statements(self._loop) if isinstance(stmt, Allocate)}
        return allocated | buffers_written(self._loop)

    @cached_property
    def _has_assertions(self) -> bool:
        return any(isinstance(stmt, AssertStmt) for stmt in statements(self._loop))


def _in_lane(node: Node, lane: Expr) -> Node:
    """One lane of an operator whose operands are already scalars."""
    if not (isinstance(node, Op) and node.type.is_vector):
        return node
    if node.op == "ramp":
        return build.add(node.args[0], build.mul(node.args[1], build.cast(node.type, lane)))
    return node.args[0] if node.op == "broadcast" else Op(node.type.element, node.op, node.args)


def _reading_if(condition: Expr, expr: Expr) -> Expr:
    def guard(node: Node) -> Node:
        if isinstance(node, Load):
            return build.load(node.type, node.name, node.index, build.all_of((condition, node.predicate)))
        return node

    return transform(expr, guard)
