"""Simplifies statements by asking the e-graph about their pieces, until the screen finds nothing new to ask."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from ...ir.nodes import AssertStmt, Const, Expr, For, IfThenElse, Op, Stmt
from ...ir.operators import TAGS
from ...ir.traversal import children, walk
from ..encoding import VECTORS, operations_of
from ..saturation import Rulebook
from .pieces import Cuts, Piece
from .samples import Samples
from .screen import Screen
from .shells import Shell

_MOST_TURNS = 6


class Screened:
    """It remembers the answers, so a later pass over the same statements asks nothing again."""

    def __init__(self, book: Rulebook) -> None:
        self._book, self._screen = book, Screen(book)
        self._answers: dict[Piece, tuple[Expr, ...]] = {}
        self._settled: set[Shell] = set()

    def simplified(
        self,
        shells: Iterable[Shell],
        ask_pieces: Callable[[list[Piece]], dict[Piece, tuple[Expr, ...]]],
        ask_whole: Callable[[list[Shell]], dict[Shell, Stmt]],
    ) -> dict[Shell, Stmt]:
        now = {shell: shell for shell in shells}
        whole = {shell for shell in now if shell not in self._settled and self._is_beyond_the_screen(shell)}
        changing = [shell for shell in now if shell not in whole]
        for _ in range(_MOST_TURNS):
            with np.errstate(all="ignore"):
                cuts = {shell: cut for shell in changing if (cut := self._cuts(now[shell]))}
            pieces = dict.fromkeys(piece for each in cuts.values() for piece in each.pieces)
            self._answers |= ask_pieces([piece for piece in pieces if piece not in self._answers])
            answers = {shell: each.answered(self._answers) for shell, each in cuts.items()}
            self._settled.update(
                now[shell] for shell in changing if answers.get(shell, now[shell].stmt) is now[shell].stmt
            )
            changing = [shell for shell, stmt in answers.items() if stmt is not now[shell].stmt]
            now |= {shell: shell._replace(stmt=answers[shell]) for shell in changing}
        asked = {shell: each for shell, each in now.items() if shell in whole}
        with np.errstate(all="ignore"):
            asked |= {
                shell: bare for shell, each in now.items() if shell not in whole and (bare := self._if_decided(each))
            }
        found = ask_whole(list(dict.fromkeys(asked.values())))
        return {shell: found[asked[shell]] if shell in asked else each.stmt for shell, each in now.items()}

    def _samples(self, shell: Shell) -> Samples:
        with np.errstate(all="ignore"):
            return self._screen.samples.assuming(shell.assumptions)

    def _cuts(self, shell: Shell) -> Cuts | None:
        regions = {} if shell in self._settled else self._screen.regions(_exprs(shell), self._samples(shell))
        return Cuts(shell.stmt, shell.scope, self._screen, self._samples(shell), regions) if regions else None

    def _is_beyond_the_screen(self, shell: Shell) -> bool:
        """Lanes and strict_float part a statement into contexts, and a user's analysis may read any term."""
        nodes = [node for node in walk(*_exprs(shell)) if isinstance(node, Expr)]
        operations = frozenset(operation for node in nodes for operation in operations_of(node))
        return (
            VECTORS in operations
            or any(operator == "strict_float" for operator, *_ in operations)
            or self._book.standing.has_unbounded_rules(operations)
            or self._book.has_load_rules(operations)
            or self._samples(shell).is_empty
        )

    def _if_decided(self, shell: Shell) -> Shell | None:
        """The question to ask if the statement itself may go."""
        match shell.stmt:
            case IfThenElse(condition) | AssertStmt(condition):
                while isinstance(condition, Op) and condition.op in TAGS:
                    condition = condition.args[0]
                return shell._replace(assumptions=()) if isinstance(condition, Const) else None
            case For(extent=extent) if (self._samples(shell).of(extent) <= 0).all():
                return shell
        return None


def _exprs(shell: Shell) -> list[Expr]:
    return [part for part in children(shell.stmt) if isinstance(part, Expr)]
