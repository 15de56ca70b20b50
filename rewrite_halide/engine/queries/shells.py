"""Take a program apart into one question a statement, and put the answers together.

Statements share no term, so they can go to egglog in batches of a bounded size, and equal ones go once.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from typing import Any, NamedTuple

from ...ir import build
from ...ir.nodes import NO_OP, Block, Expr, For, Free, Node, Stmt, Variable
from ...ir.traversal import children, count_nodes, free_variables, unwind, with_children
from ..encoding.scope import OPEN_SCOPE, Scope


class Shell(NamedTuple):
    """A statement with holes for those inside it, and the part of its scope that bears on it."""

    stmt: Stmt
    bound: tuple[str, ...]  # outermost first
    assumptions: tuple[Expr, ...]
    data: frozenset[str]

    @property
    def scope(self) -> Scope:
        return Scope({name: level for level, name in enumerate(self.bound, 1)}, self.assumptions, self.data)

    def size(self) -> int:
        return count_nodes(self.stmt, *self.assumptions)


def shells_of(root: Stmt) -> list[Shell]:
    found: dict[Shell, Stmt] = {}
    _rebuilt(root, lambda shell: found.setdefault(shell, shell.stmt))
    return list(found)


def assembled(root: Stmt, answers: Mapping[Shell, Stmt]) -> Stmt:
    """An answer is a statement with the same holes, or one of the holes, or nothing."""
    return _rebuilt(root, answers.__getitem__)


def _rebuilt(root: Stmt, answer: Callable[[Shell], Stmt]) -> Stmt:
    free: dict[Node, frozenset[Variable]] = {}

    def visit(stmt: Stmt, scope: Scope) -> Generator[Any, Stmt, Stmt]:
        parts = list(children(stmt))
        exprs = [part for part in parts if isinstance(part, Expr)]
        fillings: dict[Node, Stmt] = {}
        for position, part in enumerate(parts):
            if isinstance(part, Stmt):
                parts[position] = Free(str(position))
                fillings[parts[position]] = yield visit(part, scope.of_part(stmt, position))
        if isinstance(stmt, Block):
            return build.block(*fillings.values())
        found = with_children(stmt, parts)
        if exprs:
            assumptions = scope.bearing_on(exprs, free)
            names = {variable.name for expr in (*exprs, *assumptions) for variable in free_variables(expr, free)}
            bound = sorted(names & scope.levels.keys(), key=scope.levels.__getitem__)
            found = answer(Shell(found, tuple(bound), assumptions, scope.data & names))
        whole = fillings.get(found) or with_children(found, [fillings.get(part, part) for part in children(found)])
        return NO_OP if isinstance(whole, For) and whole.body is NO_OP else whole

    return unwind(visit(root, OPEN_SCOPE))
