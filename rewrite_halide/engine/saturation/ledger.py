"""What the engine's answers claim, kept so that each claim can be checked by other means."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, cast

from ...extract import Choice
from ...extract.graph import chosen_classes
from ...interpreter import OVERFLOWS
from ...ir import build
from ...ir.nodes import FALSE, NO_OP, TRUE, Expr, Node, Op
from ...ir.traversal import children, with_children
from ..encoding import Exported, decode
from .books import Rulebook


class Equality(NamedTuple):
    """Two terms have one value wherever the assumption holds, and neither it, `before` nor any of `given` overflows."""

    before: Expr
    after: Expr
    assumption: Expr = TRUE
    given: tuple[Expr, ...] = ()
    fast_math: bool = False  # floats may be read as the reals


class Source(NamedTuple):
    what: str  # the kind of answer, or the name of a line that the direct matcher applied
    book: Rulebook | None  # None for the direct matcher


class Ledger:
    def __init__(self) -> None:
        self.entries: dict[Equality, Source] = {}

    def applied(self, rule: str, before: Expr, after: Expr, guard: Expr, fast_math: bool) -> None:
        """The direct matcher replaced a term."""
        self.entries.setdefault(Equality(before, after, guard, (), fast_math), Source(rule, None))

    def equal(
        self, book: Rulebook, what: str, before: Expr, after: Expr, assumption: Expr = TRUE, given: Iterable[Expr] = ()
    ) -> None:
        if before is not after:
            self.entries.setdefault(
                Equality(before, after, assumption, tuple(given), book.fast_math), Source(what, book)
            )

    def decided(self, book: Rulebook, what: str, condition: Expr, truth: bool | None, assumption: Expr = TRUE) -> None:
        if truth is not None:
            self.equal(book, what, condition, _truth(truth, condition), assumption)

    def bounded(self, book: Rulebook, expr: Expr, low: int | None, high: int | None, assumption: Expr) -> None:
        if low is not None:
            self.decided(book, "a bound", build.ge(expr, max(low, expr.type.lowest)), True, assumption)
        if high is not None:
            self.decided(book, "a bound", build.le(expr, min(high, expr.type.highest)), True, assumption)

    def extracted(
        self,
        book: Rulebook,
        exported: Exported,
        choice: Choice,
        roots: Sequence[int],
        finish: Callable[[Expr], Expr] = lambda expr: expr,
    ) -> None:
        """A claim for each input term that changed by more than its operands did, and for each new term that fits."""
        classes, terms = list(chosen_classes(choice, roots)), exported.terms
        chosen = dict(zip(classes, decode(choice, classes, terms), strict=True))
        fitting = {row[0] for row in exported.snapshot.rows("fits")} - exported.given.keys()
        for scope, numbers in terms.members:
            assumption, now = build.all_of(scope.assumptions), dict[Node, Node]()
            parts = {part for node in numbers for part in children(node)}
            given = [cast(Expr, node) for node in numbers if node not in parts]
            for node, number in numbers.items():
                now[node] = before = with_children(node, [now.get(part, part) for part in children(node)])
                if isinstance(found := chosen.get(exported.class_of[number]), Expr):
                    now[node] = after = build.broadcast(finish(found), cast(Expr, node).type.lanes)
                    self.equal(book, "a rewrite", cast(Expr, before), after, assumption, given)
            used = (eclass for number in numbers.values() if (eclass := exported.class_of[number]) in chosen)
            for eclass in fitting.intersection(chosen_classes(choice, used)):
                if isinstance(new := chosen[eclass], Op) and new.type.is_index and new.op in OVERFLOWS:
                    fits = build.and_(build.le(new.type.lowest, new), build.le(new, new.type.highest))
                    self.equal(book, "no overflow", _truth(True, fits), fits, assumption, given)
        self._removed(book, exported, chosen)

    def _removed(self, book: Rulebook, exported: Exported, chosen: dict[int, Node]) -> None:
        """What must hold of each statement that gave way to a part of it, or to nothing."""
        terms, class_of = exported.terms, exported.class_of
        exprs = {number: cast(Expr, node) for _, numbers in terms.members for node, number in numbers.items()}
        for number, row in enumerate(terms.rows):
            if row.type != "none" or (found := chosen.get(class_of.get(number, -1))) is None:
                continue
            assumption = build.all_of(terms.members[row.context][0].assumptions)
            if row.kind == "IfThenElse":
                for arm, truth in zip(row.operands[1:], (True, False), strict=True):
                    if class_of[arm] == class_of[number]:
                        self.decided(book, "a dead branch", exprs[row.operands[0]], truth, assumption)
            elif found is NO_OP and row.kind == "AssertStmt":
                self.decided(book, "a dropped assertion", exprs[row.operands[0]], True, assumption)
            elif found is NO_OP and row.kind == "For":
                self.decided(book, "an empty loop", build.le(exprs[row.operands[1]], 0), True, assumption)
            elif found is NO_OP and row.kind == "Other":
                self.decided(book, "dead code", assumption, False)


def _truth(truth: bool, like: Expr) -> Expr:
    return build.broadcast(TRUE if truth else FALSE, like.type.lanes)
