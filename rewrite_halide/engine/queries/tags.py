"""Asks `likely.egg` and `likely.rules` which way each choice is likely to go."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Generator, Iterable
from dataclasses import dataclass
from typing import Any

from ...ir import build
from ...ir.nodes import Expr, Op
from ...ir.traversal import unwind
from ...rules.language import Stage
from ..egglog import Snapshot
from ..encoding import Context, Terms
from ..saturation import Run, running
from .engine import Engine

# A condition whose parts are shared expands exponentially. The solver takes whole what is left unexpanded.
_MOST_NEW_SELECTS = 1000
_MOST_EXPANSION_STEPS = 40
_MOST_PARTS = 16

Parts = tuple[tuple[Expr, bool], ...]


@dataclass(frozen=True)
class Preferences:
    guards: set[Expr]  # those that are likely to hold
    operands: dict[Op, int]  # the position of a choice's likely operand
    # A select takes its likely arm exactly when each of these parts of its condition has the value beside it.
    parts: dict[Op, Parts]


def discover(
    engine: Engine,
    choices: Collection[Op],
    guards: Collection[Expr],
    indices: Iterable[Expr],
    lanes: Iterable[Expr],
) -> Preferences:
    """`choices` are mins, maxes and selects, and `lanes` are the counters of vectorized loops."""
    terms = Terms()
    context = terms.context()
    for choice in choices:
        context.add(choice)
    for label, exprs in (("guard", guards), ("index", indices), ("lane", lanes)):
        for expr in exprs:
            terms.mark(label, context.add(expr))
    with running(engine.book.at(Stage.LIKELY), terms, engine.limits, bounds=False) as run:
        engine.reports.append(run.report)
        run.settle("terms")
        run.settle("tags")
        _expand(run)
        found = _Findings(run.snapshot(), context)
    operands = {
        choice: position
        for choice in choices
        for position in (len(choice.args) - 2, len(choice.args) - 1)
        if found.prefers(choice, choice.args[position])
    }
    parts = {choice: found.parts(choice, position) for choice, position in operands.items() if choice.op == "select"}
    return Preferences({guard for guard in guards if found.prefers(guard, guard)}, operands, parts)


def _expand(run: Run) -> None:
    limit = 2 * run.sizes["Select"] + _MOST_NEW_SELECTS
    for _ in range(_MOST_EXPANSION_STEPS):
        if not run.step("likely", "rewrite") or run.sizes["Select"] > limit:
            return


class _Findings:
    def __init__(self, snapshot: Snapshot, context: Context) -> None:
        class_of_number = {row[0]: row[1] for row in snapshot.rows("Input")}
        self._class_of = {node: class_of_number[number] for node, number in context.numbers.items()}
        self._preferred = {row[:2] for row in snapshot.rows("prefers")}
        first = {eclass: node for node, eclass in reversed(self._class_of.items()) if isinstance(node, Expr)}
        # A part comes before the condition that holds it, so a class's earliest condition is its furthest expanded.
        rows = [row for row in snapshot.rows("expects") if row[1] in first]
        rows.sort(key=lambda row: context.numbers[first[row[1]]])
        self._selects: dict[tuple[int, int], list[tuple[Expr, bool, int]]] = defaultdict(list)
        for select, condition, truth, arm, other_arm, *_ in rows:
            self._selects[select, other_arm].append((first[condition], bool(truth), arm))

    def prefers(self, choice: Expr, operand: Expr) -> bool:
        return (self._class_of[choice], self._class_of[operand]) in self._preferred

    def parts(self, select: Op, position: int) -> Parts:
        """The conditions along a chain of selects that ends in the likely arm, with the rare arm beside each."""
        likely, rare = self._class_of[select.args[position]], self._class_of[select.args[3 - position]]
        chains: dict[int, Parts | None] = {likely: ()}

        def chain(eclass: int) -> Generator[Any, Parts | None, Parts | None]:
            if eclass not in chains:
                chains[eclass] = None  # a chain does not lead through itself
                for condition, truth, arm in self._selects[eclass, rare]:
                    if (rest := (yield chain(arm))) is not None:
                        chains[eclass] = ((build.broadcast(condition, select.type.lanes), truth), *rest)
                        break
            return chains[eclass]

        found = unwind(chain(self._class_of[select]))
        parts = tuple(dict.fromkeys(found or ()))
        return parts if 0 < len(parts) <= _MOST_PARTS else ((select.args[0], position == 1),)
