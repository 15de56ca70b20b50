"""Take a program apart into one question a statement, and put the answers together.

Statements share no term, so they can go to egglog in batches of a bounded size, and equal ones go once.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping
from typing import Any, NamedTuple

from ...ir import build
from ...ir.nodes import NO_OP, Block, Expr, For, Free, Node, Stmt, Variable
from ...ir.traversal import children, count_nodes, free_variables, unwind, with_children
from ..encoding import OPEN_SCOPE, Scope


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


class _Part(NamedTuple):
    outer: Shell | Stmt  # the statement with its holes; a shell if it has expressions
    fillings: dict[Node, _Part]


class Shells:
    """Those of one program, each once."""

    def __init__(self, root: Stmt) -> None:
        self._found: dict[Shell, None] = {}
        self._free: dict[Node, frozenset[Variable]] = {}
        self._root = unwind(self._parted(root, OPEN_SCOPE))

    def __iter__(self) -> Iterator[Shell]:
        return iter(self._found)

    def assembled(self, answers: Mapping[Shell, Stmt]) -> Stmt:
        """An answer is a statement with the same holes, or one of the holes, or nothing."""

        def visit(part: _Part) -> Generator[Any, Stmt, Stmt]:
            fillings: dict[Node, Stmt] = {}
            for hole, inner in part.fillings.items():
                fillings[hole] = yield visit(inner)
            if isinstance(part.outer, Block):
                return build.block(*fillings.values())
            found = answers[part.outer] if isinstance(part.outer, Shell) else part.outer
            whole = fillings.get(found) or with_children(found, [fillings.get(each, each) for each in children(found)])
            return NO_OP if isinstance(whole, For) and whole.body is NO_OP else whole

        return unwind(visit(self._root))

    def _parted(self, stmt: Stmt, scope: Scope) -> Generator[Any, _Part, _Part]:
        parts, free = list(children(stmt)), self._free
        exprs = [part for part in parts if isinstance(part, Expr)]
        fillings: dict[Node, _Part] = {}
        for position, part in enumerate(parts):
            if isinstance(part, Stmt):
                parts[position] = Free(str(position))
                fillings[parts[position]] = yield self._parted(part, scope.of_part(stmt, position))
        if not exprs:
            return _Part(with_children(stmt, parts), fillings)
        assumptions = scope.bearing_on(exprs, free)
        names = {variable.name for expr in (*exprs, *assumptions) for variable in free_variables(expr, free)}
        bound = sorted(names & scope.levels.keys(), key=scope.levels.__getitem__)
        shell = Shell(with_children(stmt, parts), tuple(bound), assumptions, scope.data & names)
        self._found[shell] = None
        return _Part(shell, fillings)
