"""The questions that the rest of the compiler puts to the e-graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from typing import cast

from ..extract import DEVICE, CostModel, extract_dag
from ..ir import build
from ..ir.nodes import TRUE, Block, Expr, Node, Stmt
from ..ir.traversal import N, inline_lets, transform, walk
from ..rules.library import builtin_rules
from ..rules.model import Rule
from .decoding import decode
from .encoding import OPEN_SCOPE, Terms
from .export import Exported
from .lets import expose_lets
from .rulebook import rulebook
from .sampling import possible_truths
from .saturation import ALL_ANALYSES, GOAL_ANALYSES, Limits, Report, Run, running
from .scope import Scope


_NODES_PER_BATCH = int(__import__("os").environ.get("NB", 3000))


class Engine:
    """A choice of rules, limits and costs.

    `rules` replaces the built-in rules, and `without` switches off rules, rule sets or analyses by name.
    Each call has a fixed cost of some milliseconds, so ask many questions at once.
    """

    def __init__(
        self,
        rules: Sequence[Rule] | None = None,
        *,
        fast_math: bool = False,
        without: Iterable[str] = (),
        limits: Limits | None = None,
        costs: CostModel = DEVICE,
    ) -> None:
        self.book = rulebook(builtin_rules() if rules is None else tuple(rules), frozenset(without), fast_math)
        self.limits, self.costs = limits or Limits(), costs
        self.reports: list[Report] = []

    @property
    def fired(self) -> Counter[str]:
        """Matches by rule name, over all runs so far."""
        return sum((report.matches for report in self.reports), Counter())

    @contextmanager
    def run(self, terms: Terms, *, rewrites: bool = True, analyses: Sequence[str] = ALL_ANALYSES) -> Iterator[Run]:
        """The terms, inserted and analysed. Only with `rewrites` are the rule files loaded."""
        with running(self.book, terms, self.limits, rewrites=rewrites) as run:
            self.reports.append(run.report)
            run.begin(analyses)
            yield run

    def extract(self, run: Run, numbers: Sequence[int], *, exact_integers: bool = False) -> list[Node]:
        """The cheapest node equal to each of these input terms."""
        exported = Exported(run.snapshot(), run.terms, self.costs)
        roots = [exported.class_of[number] for number in numbers]
        graph = exported.without_overflow(variables_are_exact=exact_integers)
        return decode(extract_dag(graph, roots, exported.given), roots, run.terms)

    def simplify(self, node: N, opaque: Collection[str] = ()) -> N:
        """The cheapest equal expression or statement found. It overflows no more than `node` does.

        Lets are inlined, except those in `opaque` and let statements that read memory. Tags stay.
        """
        if isinstance(node, Expr):
            return cast(N, self.simplify_all([node])[0])
        terms = Terms()
        root = terms.add_stmt(cast(Stmt, expose_lets(node, opaque)))
        with self.run(terms) as run:
            run.rewrite()
            (found,) = self.extract(run, [root])
        return cast(N, transform(found, lambda part: build.block(*part.stmts) if isinstance(part, Block) else part))

    def simplify_all(
        self, exprs: Sequence[Expr], assume: Expr = TRUE, *, exact_integers: bool = False
    ) -> list[Expr]:
        """With `exact_integers`, int32 and int64 variables stand for integers, so a new sum of them may overflow."""
        terms, numbers = _questions(exprs, assume)
        with self.run(terms) as run:
            run.rewrite()
            found = self.extract(run, numbers, exact_integers=exact_integers)
        return [build.broadcast(cast(Expr, new), old.type.lanes) for old, new in zip(exprs, found, strict=True)]

    def prove_all(self, conditions: Sequence[Expr], assume: Expr = TRUE) -> list[bool | None]:
        """For each condition: True if it always holds, False if it never does, and None if neither was shown."""
        hopes = {condition: possible_truths(condition, assume) for condition in conditions}
        verdicts: dict[Expr, bool] = {}
        for attempt in (self._by_bounds, self._by_cases, self._by_rewriting):
            unsettled = [condition for condition in hopes if hopes[condition] and condition not in verdicts]
            for batch in _batches(unsettled):
                terms, numbers = _questions(batch, assume)
                for condition, number in zip(batch, numbers, strict=True):
                    for truth in hopes[condition]:
                        terms.mark("goal", number, int(truth))
                truths = attempt(terms)
                verdicts |= {c: truths[n] for c, n in zip(batch, numbers, strict=True) if n in truths}
        return [verdicts.get(condition) for condition in conditions]

    def _by_bounds(self, terms: Terms) -> dict[int, bool]:
        with self.run(terms, rewrites=False, analyses=GOAL_ANALYSES) as run:
            return run.truths()

    def _by_cases(self, terms: Terms) -> dict[int, bool]:
        with self.run(terms, rewrites=False, analyses=(*ALL_ANALYSES, "cases", "products")) as run:
            run.split_cases()
            return run.truths()

    def _by_rewriting(self, terms: Terms) -> dict[int, bool]:
        with self.run(terms) as run:
            run.rewrite()
            return run.truths()

    def equal_all(self, pairs: Sequence[tuple[Expr, Expr]], assume: Expr = TRUE) -> list[bool]:
        """Whether the rules put the two expressions of each pair in one class."""
        terms, scope = Terms(), _assuming(assume)
        numbers = [
            [context.add(inline_lets(side)) for side in pair]
            for pair in pairs
            for context in [terms.context(scope)]
        ]
        with self.run(terms) as run:
            run.rewrite()
            class_of = dict(run.snapshot().rows("Input"))
        return [class_of[left] == class_of[right] for left, right in numbers]

    def constant_bounds(self, exprs: Sequence[Expr], assume: Expr = TRUE) -> list[tuple[int | None, int | None]]:
        """The least and greatest value of each integer expression. None where only its type limits it."""
        terms, numbers = _questions(exprs, assume)
        for number in numbers:
            terms.mark("bounds", number)
        with self.run(terms, rewrites=False) as run:
            snapshot = run.snapshot()
            class_of, lower, upper = (dict(snapshot.rows(table)) for table in ("Input", "lower", "upper"))

        def bounds(expr: Expr, eclass: int) -> tuple[int | None, int | None]:
            low, high, type_ = lower.get(eclass), upper.get(eclass), expr.type
            return (
                None if low is None or (type_.is_index and low <= type_.lowest) else low,
                None if high is None or (type_.is_index and high >= type_.highest) else high,
            )

        return [bounds(expr, class_of[number]) for expr, number in zip(exprs, numbers, strict=True)]


def _batches(exprs: Iterable[Expr]) -> Iterator[list[Expr]]:
    """Expressions of like size go together, since a batch takes as many iterations as its deepest needs."""
    batch: list[Expr] = []
    total = 0
    for size, expr in sorted(((sum(1 for _ in walk(expr)), expr) for expr in exprs), key=itemgetter(0)):
        if batch and total + size > _NODES_PER_BATCH:
            yield batch
            batch, total = [], 0
        batch.append(expr)
        total += size
    if batch:
        yield batch


def _assuming(condition: Expr) -> Scope:
    # One question sees one state of memory, so this condition may read it.
    return OPEN_SCOPE if condition is TRUE else Scope(assumptions=(inline_lets(condition),))


def _questions(exprs: Sequence[Expr], assume: Expr) -> tuple[Terms, list[int]]:
    terms, scope = Terms(), _assuming(assume)
    return terms, [terms.context(scope).add(inline_lets(expr)) for expr in exprs]
