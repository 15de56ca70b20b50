"""The questions that the rest of the compiler puts to the e-graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import compress, islice
from typing import cast

from ...extract import CPU, CostModel, Policy
from ...extract.costs import DEVICE_COSTS
from ...ir import build
from ...ir.nodes import TRUE, Expr, Node, Op, Stmt
from ...ir.traversal import N, count_nodes, inline_lets, walk
from ...rules.language import Rule, Stage
from ...rules.library import builtin_rules
from ..direct import Rewriter, rewriting_with
from ..encoding import Exported, Terms, decode, reads_memory
from ..saturation import (
    ALL_ANALYSES,
    Ledger,
    Limits,
    Report,
    Rulebook,
    Run,
    rulebook,
    running,
)
from ..screening import Piece, Screened, Shell, Shells, narrowed
from .batches import STATEMENTS, in_batches, is_to_be_split
from .choosing import chosen, exported_costs
from .counterexamples import Goal
from .layers import FOR_PROOFS, FOR_REWRITING, Extent, Layers, may_be_long
from .lets import expose_lets
from .proofs import Prover, assuming

_FOR_SUMS = ("terms", "linear", "spelling", "overflow")

# A long expression gets another pass if the last left at most this share of it.
_WORTHWHILE = 0.6
# In a program, so many nodes take seconds to simplify, and out of their context they gain little.
_MOST_IN_LOWER_LAYERS = 2000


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
        costs: CostModel = CPU,
        policy: Policy | None = None,
    ) -> None:
        self.book = rulebook(builtin_rules() if rules is None else tuple(rules), frozenset(without), fast_math)
        self.limits, self.costs, self.policy = limits or Limits(), costs, policy or Policy()
        self.reports: list[Report] = []
        self.ledger: Ledger | None = None  # set it to have each answer's claims kept
        self._screens: dict[Rulebook, Screened] = {}
        self._bounds: dict[tuple[Rulebook, Expr, Expr], tuple[int | None, int | None]] = {}

    @property
    def fired(self) -> Counter[str]:
        """Matches by rule name, over all runs so far."""
        return sum((report.matches for report in self.reports), Counter())

    @property
    def notice(self) -> str | None:
        """What to tell the user if a limit stopped rules that were to run until they saturate."""
        stopped = [report for report in self.reports if report.cut_short]
        limits = " and the ".join(dict.fromkeys(report.stop.value for report in stopped))
        names = ", ".join(dict.fromkeys(name for report in stopped for name in report.cut_short))
        return f"rewriting stopped at the {limits}, with these rules still firing: {names}" if stopped else None

    def at(self, stage: Stage) -> Engine:
        """One with the rules of another stage, and the same reports."""
        return self.with_book(self.book.at(stage))

    def on(self, device: str) -> Engine:
        """One with the rules and the costs of a kind of device, and the same reports."""
        book = self.book
        other = self.with_book(rulebook(book.offered, book.without, book.fast_math, book.stage, device))
        other.costs = DEVICE_COSTS[device].untyped
        return other

    @contextmanager
    def reading_directly(self) -> Iterator[None]:
        """Has the direct matcher read these rules, and counts its matches with the others."""
        with rewriting_with(Rewriter(self.book.rules, self.book.device or "cpu", self.book.fast_math)) as rewriter:
            rewriter.witness = self.ledger.applied if self.ledger else None
            yield
        self.reports.append(Report(matches=rewriter.fired))

    def with_book(self, book: Rulebook) -> Engine:
        other = copy(self)
        other.book = book
        return other

    @contextmanager
    def run(self, terms: Terms, *, rewrites: bool = True, analyses: Sequence[str] = ALL_ANALYSES) -> Iterator[Run]:
        """The terms, inserted and analysed. Only with `rewrites` are the rule files loaded."""
        with running(
            self.book, terms, self.limits, rewrites=rewrites, bounds=rewrites or "intervals" in analyses
        ) as run:
            self.reports.append(run.report)
            run.begin(analyses)
            yield run

    def extract(self, run: Run, numbers: Sequence[int], *, exact_integers: bool = False) -> list[Node]:
        """The cheapest node equal to each of these input terms."""
        exported = Exported(run.snapshot(), run.terms, exported_costs(self.policy, self.costs))
        roots = [exported.class_of[number] for number in numbers]
        graph = exported.without_overflow(variables_are_exact=exact_integers)
        choice = chosen(self.policy, exported, graph, roots, exported.given)
        if self.ledger:
            self.ledger.extracted(self.book, exported, choice, roots)
        return decode(choice, roots, run.terms)

    def round_trip(self, node: N) -> N:
        """The node after it has been inserted as egglog terms and read back, with no rule run."""
        terms = Terms()
        root = terms.context().add(node) if isinstance(node, Expr) else terms.add_stmt(cast(Stmt, node))
        with running(self.book, terms, self.limits, rewrites=False) as run:
            exported = Exported(run.snapshot(), terms, self.costs)
        return cast(N, decode(exported.given, [exported.class_of[root]], terms)[0])

    def simplify(self, node: N, opaque: Collection[str] = ()) -> N:
        """The cheapest equal expression or statement found. It overflows no more than `node` does.

        Lets are inlined, except those in `opaque` and let statements that read memory. Tags stay.
        """
        if isinstance(node, Expr):
            return cast(N, self.simplify_all([node])[0])
        exposed = cast(Stmt, expose_lets(node, opaque))
        layers = Layers([exposed], FOR_REWRITING, as_variables=False)
        shells = Shells(layers.top(exposed))
        if self.book not in self._screens:
            self._screens[self.book] = Screened(self.book)
        answers = self._screens[self.book].simplified(
            shells,
            self._simplify_pieces,
            lambda shells: in_batches(self._simplify_shells, {shell: shell.size() for shell in shells}, STATEMENTS),
        )
        found = shells.assembled(answers)
        if lower := layers.lower:
            if count_nodes(*lower) <= _MOST_IN_LOWER_LAYERS:
                lower = self._for_parts_of(exposed)._simplify_each(lower, TRUE, False)
            found = layers.joined(found, lower)
        return cast(N, found)

    def _simplify_pieces(self, pieces: list[Piece]) -> dict[Piece, tuple[Expr, ...]]:
        def simplify(batch: list[Piece]) -> tuple[dict[Piece, tuple[Expr, ...]], bool]:
            terms = Terms()
            roots = [number for piece in batch for number in map(terms.context(piece.scope).add, piece.roots)]
            needs_rules = batch[0].needs_rules
            engine = self.with_book(narrowed(self.book, (piece.outline() for piece in batch))) if needs_rules else self
            with engine.run(terms, rewrites=needs_rules, analyses=ALL_ANALYSES if needs_rules else _FOR_SUMS) as run:
                if needs_rules:
                    run.rewrite()
                found = iter(cast(list[Expr], self.extract(run, roots)))
            answers = {piece: tuple(islice(found, len(piece.roots))) for piece in batch}
            return answers, is_to_be_split(run, len(batch))

        kinds = ([piece for piece in pieces if piece.needs_rules is kind] for kind in (False, True))
        sums, others = (in_batches(simplify, {piece: piece.size() for piece in kind}, STATEMENTS) for kind in kinds)
        return sums | others

    def _simplify_shells(self, shells: list[Shell]) -> tuple[dict[Shell, Stmt], bool]:
        terms = Terms()
        roots = [terms.add_stmt(shell.stmt, shell.scope) for shell in shells]
        with self.run(terms) as run:
            run.rewrite()
            found = cast(list[Stmt], self.extract(run, roots))
        return dict(zip(shells, found, strict=True)), is_to_be_split(run, len(shells))

    def simplify_all(self, exprs: Sequence[Expr], assume: Expr = TRUE, *, exact_integers: bool = False) -> list[Expr]:
        """With `exact_integers`, int32 and int64 variables stand for integers, so a new sum of them may overflow."""
        plain = [self._shortened(inline_lets(expr), assume, exact_integers, FOR_REWRITING) for expr in exprs]
        short = [expr for expr, layers in plain if layers is None]
        found = dict(zip(short, self._simplify_each(short, assume, exact_integers), strict=True))
        return [found.get(expr, expr) for expr, _ in plain]

    def _simplify_each(self, exprs: Sequence[Expr], assume: Expr, exact_integers: bool) -> list[Expr]:
        def simplify(batch: list[Expr]) -> tuple[dict[Expr, Node], bool]:
            terms, numbers = _questions(batch, assume)
            with self.run(terms) as run:
                run.rewrite()
                found = self.extract(run, numbers, exact_integers=exact_integers)
            return dict(zip(batch, found, strict=True)), is_to_be_split(run, len(batch))

        found = in_batches(simplify, _sizes(exprs))
        return [build.broadcast(cast(Expr, found[expr]), expr.type.lanes) for expr in exprs]

    def _shortened(self, expr: Expr, assume: Expr, exact_integers: bool, most: Extent) -> tuple[Expr, Layers | None]:
        """A long expression, simplified a layer at a time while that pays; and its layers, if it stays long."""
        size = None
        while may_be_long(expr, most):
            is_pure = not reads_memory(expr)
            whole = Layers([expr], most, as_variables=is_pure)
            if not whole.lower:
                break
            before, size = size, count_nodes(expr)
            if before and size > _WORTHWHILE * before:
                return expr, whole
            layers = whole if most == FOR_REWRITING else Layers([expr], FOR_REWRITING, as_variables=is_pure)
            parts = [layers.top(expr), *layers.lower]
            top, *lower = self._for_parts_of(expr)._simplify_each(parts, assume, exact_integers)
            expr = layers.joined(top, lower)
        return expr, None

    def _bounded(self, expr: Expr, assume: Expr) -> Expr:
        """What a proof can take of an expression: all of it, or the top of one that stays very long."""
        shortened, layers = self._shortened(inline_lets(expr), assume, True, FOR_PROOFS)
        return layers.top(shortened) if layers else shortened

    def _for_parts_of(self, root: Node) -> Engine:
        """A layer does not show whether a strict_float stands above it."""
        if not any(isinstance(node, Op) and node.op == "strict_float" for node in walk(root)):
            return self
        book = self.book
        return self.with_book(rulebook(book.offered, book.without, False, book.stage, book.device))

    def prove_all(self, conditions: Sequence[Expr], assume: Expr = TRUE) -> list[bool | None]:
        """For each condition: True if it always holds, False if it never does, and None if neither was shown."""
        return self.prove_each([(condition, assume) for condition in conditions])

    def prove_each(self, questions: Sequence[tuple[Expr, Expr]]) -> list[bool | None]:
        """As `prove_all`, for conditions that each come with an assumption."""
        goals = [Goal(self._bounded(condition, assume), inline_lets(assume)) for condition, assume in questions]
        verdicts = Prover(self, goals).verdicts()
        if self.ledger:
            for (condition, assume), truth in verdicts.items():
                self.ledger.decided(self.book, "a verdict", condition, truth, assume)
        return list(map(verdicts.get, goals))

    def equal_all(self, pairs: Sequence[tuple[Expr, Expr]], assume: Expr = TRUE) -> list[bool]:
        """Whether the rules put the two expressions of each pair in one class."""
        terms, scope = Terms(), assuming(inline_lets(assume))
        numbers = [
            [context.add(inline_lets(side)) for side in pair] for pair in pairs for context in [terms.context(scope)]
        ]
        with self.run(terms) as run:
            run.rewrite()
            class_of = dict(run.snapshot().rows("Input"))
        found = [class_of[left] == class_of[right] for left, right in numbers]
        if self.ledger:
            for pair in compress(pairs, found):
                self.ledger.equal(self.book, "an equation", *pair, assume)
        return found

    def constant_bounds(self, exprs: Sequence[Expr], assume: Expr = TRUE) -> list[tuple[int | None, int | None]]:
        """The least and greatest value of each integer expression. None where only its type limits it."""
        known, keys = self._bounds, [(self.book, expr, assume) for expr in exprs]
        if new := list(dict.fromkeys(key for key in keys if key not in known)):
            known.update(zip(new, self._constant_bounds([expr for _, expr, _ in new], assume), strict=True))
        if self.ledger:
            for expr, key in zip(exprs, keys, strict=True):
                self.ledger.bounded(self.book, expr, *known[key], assume)
        return [known[key] for key in keys]

    def _constant_bounds(self, exprs: Sequence[Expr], assume: Expr) -> list[tuple[int | None, int | None]]:
        terms, numbers = _questions([self._bounded(expr, assume) for expr in exprs], assume)
        for number in numbers:
            terms.mark("bounds", number)
        with self.run(terms, rewrites=False) as run:
            snapshot = run.snapshot()
            class_of, lower, upper = (dict(snapshot.rows(table)) for table in ("Input", "lower", "upper"))

        def bounds(expr: Expr, eclass: int) -> tuple[int | None, int | None]:
            low, high, type_ = lower.get(eclass), upper.get(eclass), expr.type
            if low is not None and high is not None and low > high:  # the assumption never holds, so any will do
                return 0, 0
            return (
                None if low is None or (type_.is_index and low <= type_.lowest) else low,
                None if high is None or (type_.is_index and high >= type_.highest) else high,
            )

        return [bounds(expr, class_of[number]) for expr, number in zip(exprs, numbers, strict=True)]


def _sizes(exprs: Iterable[Expr]) -> dict[Expr, int]:
    return {expr: count_nodes(expr) for expr in exprs}


def _questions(exprs: Sequence[Expr], assume: Expr) -> tuple[Terms, list[int]]:
    terms, scope = Terms(), assuming(inline_lets(assume))
    return terms, [terms.context(scope).add(expr) for expr in exprs]
