"""What is in scope at a point of a program, and what may be assumed there."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from ...ir import build
from ...ir.nodes import TRUE, Call, Expr, For, IfThenElse, LetStmt, Load, Node, Op, Stmt, Variable
from ...ir.operators import TAGS
from ...ir.traversal import free_variables, transform, walk


def reads_memory(root: Node) -> bool:
    return any(isinstance(node, Load | Call) for node in walk(root))


def without_tags(expr: Expr) -> Expr:
    return transform(expr, lambda node: node.args[0] if isinstance(node, Op) and node.op in TAGS else node)


@dataclass(frozen=True, eq=False)
class Scope:
    levels: Mapping[str, int] = field(default_factory=dict)  # how deeply each bound variable is bound, from 1
    assumptions: tuple[Expr, ...] = ()
    data: frozenset[str] = frozenset()  # the lets that read memory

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

    def of_part(self, stmt: Stmt, position: int) -> Scope:
        """The scope of the statement that is this child of `stmt`."""
        match stmt:
            case For():
                return self.inside(stmt)
            case LetStmt(name, value):
                return replace(self.binding(name), data=self.data | {name} if reads_memory(value) else self.data)
            case IfThenElse(condition):
                return self.assuming(condition if position == 1 else build.not_(condition))
        return self

    def bearing_on(self, exprs: Iterable[Expr], free: dict[Node, frozenset[Variable]]) -> tuple[Expr, ...]:
        """The assumptions whose innermost variable matters to these. `free` is a memo of free variables."""
        wanted = set[Variable]().union(*(free_variables(expr, free) for expr in exprs))
        relevant = []
        for assumption in reversed(self.assumptions):
            mentioned = free_variables(assumption, free)
            innermost = max((self.levels.get(variable.name, 0) for variable in mentioned), default=0)
            if any(self.levels.get(variable.name, 0) == innermost for variable in mentioned & wanted):
                relevant.append(assumption)
                wanted |= mentioned
        return tuple(reversed(relevant))

    def is_data(self, node: Node) -> bool:
        """Whether a user's data may flow into a leaf. Only the names that lowering derives have a dot."""
        if isinstance(node, Variable):
            return "." not in node.name or node.name in self.data
        return isinstance(node, Load | Call)


OPEN_SCOPE = Scope()
