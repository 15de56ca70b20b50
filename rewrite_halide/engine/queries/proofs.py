"""Decide conditions, by attempts that each cost more than the one before."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import lru_cache, partial
from typing import Protocol

from ...ir import build
from ...ir.nodes import TRUE, Const, Expr, Node, Op, Variable
from ...ir.traversal import count_nodes, fold, walk
from ...ir.types import BOOL, I32, I64
from ...rules.language import Stage
from ..encoding import OPEN_SCOPE, Context, Scope, Terms
from ..saturation import ALL_ANALYSES, CASE_ANALYSES, GOAL_ANALYSES, Limits, Rulebook, Run
from ..screening import FEW_POINTS, MANY_POINTS, possible_truths
from .batches import STEADY, WARY, Batching, in_batches, is_to_be_split
from .counterexamples import Goal, sampled_truths, searched_truths

_PRODUCTS = ("mul", "div", "mod")
_PLAIN = {*_PRODUCTS, "add", "sub", "min", "max", "eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "select"}

# A run takes as many iterations as its hardest goal needs, so these attempts take many goals at once.
_FOR_FORMS, _FOR_CASES = Batching(40_000), Batching(2500)
_SHORT_TRY = 0.25  # of the limit on rows, for each goal
_QUICK_SEARCH = 32  # iterations, which settle most goals before any rare analysis is loaded
_DECIDING = ("inequalities-merges", "truth-merges", "terms-steps")
_LARGE = 120  # nodes. One such goal prolongs its whole run, so it is sampled well beforehand
_ROUNDS_OF_LEMMAS, _MOST_ALTERNATIVES = 4, 16

# The goals that were settled, by number, and whether the batch is to be split.
Outcome = tuple[dict[int, bool], bool]


class Runner(Protocol):
    book: Rulebook
    limits: Limits

    def with_book(self, book: Rulebook) -> Runner: ...

    def run(
        self, terms: Terms, *, rewrites: bool = ..., analyses: Sequence[str] = ...
    ) -> AbstractContextManager[Run]: ...


class Prover:
    """The attempts on some goals, which hold no let. A plain goal has only connectives and index arithmetic."""

    def __init__(self, engine: Runner, goals: Iterable[Goal]) -> None:
        self._engine = engine
        self._hopes = {goal: [True, False] for goal in goals}  # the truth values that no counterexample rules out
        self._verdicts: dict[Goal, bool] = {}

    def verdicts(self) -> dict[Goal, bool]:
        known: dict[Node, bool] = {}
        plain = [goal for goal in self._hopes if all(fold(part, _is_plain, known) for part in goal)]
        others = [goal for goal in self._hopes if not all(map(known.get, goal))]

        self._hopes.update(zip(plain, sampled_truths(plain), strict=True))
        self._sample([goal for goal in self._open(plain) if count_nodes(*goal) > _LARGE], MANY_POINTS)
        self._try(self._by_forms, plain, _FOR_FORMS, is_shared=True)
        self._sample(plain, MANY_POINTS)
        self._try(self._by_cases, [goal for goal in plain if len(self._hopes[goal]) == 1], _FOR_CASES, label="denied")
        self._search(plain)

        self._sample(others, FEW_POINTS)
        self._try(self._by_bounds, others, STEADY)
        self._sample(others, MANY_POINTS)

        self._try(self._by_rules, self._hopes, WARY)
        self._try(self._by_rules_and_cases, self._hopes, WARY)
        for goal in self._open(self._hopes):
            # A goal that had one value at every sample is worth a last try. One that reads memory had no samples.
            truth, *also = self._hopes[goal]
            if not also and self._by_lemmas(goal, truth):
                self._verdicts[goal] = truth
        return self._verdicts

    def _open(self, goals: Iterable[Goal]) -> list[Goal]:
        return [goal for goal in goals if self._hopes[goal] and goal not in self._verdicts]

    def _search(self, goals: Iterable[Goal]) -> None:
        for goal in self._open(goals):
            self._hopes[goal] = searched_truths(goal, self._hopes[goal])

    def _sample(self, goals: Iterable[Goal], points: int) -> None:
        for goal in self._open(goals):
            self._hopes[goal] = [truth for truth in possible_truths(*goal, points) if truth in self._hopes[goal]]

    def _try(
        self,
        attempt: Callable[[Terms], Outcome],
        goals: Iterable[Goal],
        batching: Batching,
        *,
        is_shared: bool = False,
        label: str = "goal",
    ) -> None:
        sizes = {goal: count_nodes(*goal) for goal in self._open(goals)}
        self._verdicts |= in_batches(partial(self._ask, attempt, is_shared, label), sizes, batching)

    def _ask(
        self, attempt: Callable[[Terms], Outcome], is_shared: bool, label: str, batch: list[Goal]
    ) -> tuple[dict[Goal, bool], bool]:
        terms, numbers = Terms(), {}
        contexts: dict[Expr, Context] = {}
        for goal in batch:
            if not is_shared or goal.assumption not in contexts:
                contexts[goal.assumption] = terms.context(assuming(goal.assumption))
            numbers[goal] = contexts[goal.assumption].add(goal.condition)
            for truth in self._hopes[goal]:
                terms.mark(label, numbers[goal], int(truth))
            # Products bring splits without end, so only the short tries search widely among those.
            if len(self._hopes[goal]) == 1 and (
                label == "denied" or (not is_shared and all(map(_is_linear, walk(*goal))))
            ):
                terms.mark("expected", numbers[goal], int(self._hopes[goal][0]))
        truths, is_split = attempt(terms)
        return {goal: truths[number] for goal, number in numbers.items() if number in truths}, is_split

    def _limited(self, book: Rulebook, share: float) -> Runner:
        engine = self._engine.with_book(book)
        engine.limits = replace(engine.limits, nodes=int(engine.limits.nodes * share))
        return engine

    def _by_forms(self, terms: Terms) -> Outcome:
        """Goals may share their terms here, since nothing draws on a term's promise not to overflow."""
        search = ("linear-steps", "inequalities-steps", *["facts-steps"] * terms.has_assumptions)
        with self._engine.run(terms, rewrites=False, analyses=()) as run:
            run.step(*search, iterations=_QUICK_SEARCH)
            run.settle(*_DECIDING)
            if terms.marked("goal") - run.truths().keys():
                run.settle(*search, "residues-steps")
                run.settle(*_DECIDING)
            return run.truths(), run.is_exhausted

    def _by_cases(self, terms: Terms) -> Outcome:
        engine = self._limited(self._engine.book, max(1, len(terms.marked("denied")) * _SHORT_TRY))
        with engine.run(terms, rewrites=False, analyses=CASE_ANALYSES) as run:
            run.split_cases()
            return run.truths(), False

    def _by_bounds(self, terms: Terms) -> Outcome:
        with self._engine.run(terms, rewrites=False, analyses=GOAL_ANALYSES) as run:
            return run.truths(), run.is_exhausted

    def _by_rules(self, terms: Terms) -> Outcome:
        # A rule that is to run until it saturates may match any spelling of a sum.
        is_spelled = self._engine.book.has_unbounded_rules(frozenset(terms.operations))
        analyses, goals = (*ALL_ANALYSES, "spelling") if is_spelled else ALL_ANALYSES, terms.marked("goal")
        with self._engine.run(terms) as run:
            run.rewrite(analyses, lambda: run.truths().keys() >= goals)
            return run.truths(), is_to_be_split(run, len(goals))

    def _by_rules_and_cases(self, terms: Terms) -> Outcome:
        # Rules first turn shifts and masks into arithmetic, and drop the cases that can't arise.
        with self._engine.run(terms, analyses=CASE_ANALYSES) as run:
            run.rewrite(CASE_ANALYSES, rounds=1)
            run.split_cases()
            return run.truths(), run.is_exhausted

    def _by_lemmas(self, goal: Goal, truth: bool) -> bool:
        """Whether the lines of the stage `prove` show that the goal has this truth value."""
        # To show `a || b`, show b where a fails: the guards of rules then know that it does.
        *premises, conclusion = sorted(_alternatives(goal.condition, truth), key=count_nodes)
        terms = Terms()
        given = [each for each in (goal.assumption, *map(build.not_, premises)) if each is not TRUE]
        number = terms.context(Scope(assumptions=tuple(given))).add(conclusion)
        terms.mark("goal", number, 1)
        terms.mark("expected", number, 1)
        book, is_linear = _with_lemmas(self._engine.book), all(map(_is_linear, walk(*goal)))
        lemmas = set(book.applicable(frozenset(terms.operations)).values()).difference(self._engine.book.running)
        if all(is_linear and lemma.settings.is_nonlinear for lemma in lemmas):
            return False
        with self._limited(book, _SHORT_TRY).run(terms, analyses=CASE_ANALYSES) as run:
            run.rewrite(CASE_ANALYSES, lambda: bool(run.truths()), _ROUNDS_OF_LEMMAS)
            if not run.truths():
                run.settle("pruning")
                run.settle("claims")  # of the conditions that the rules have built
                run.analyse(CASE_ANALYSES)
                run.split_cases()
            return run.truths().get(number, False)


def assuming(condition: Expr) -> Scope:
    # One question sees one state of memory, so this condition may read it.
    return OPEN_SCOPE if condition is TRUE else Scope(assumptions=(condition,))


def _alternatives(condition: Expr, truth: bool) -> list[Expr]:
    """Conditions of which one holds exactly where this one has the truth value."""
    found: list[tuple[Expr, bool]] = []
    pending = [(condition, truth)]
    while pending and len(found) + len(pending) <= _MOST_ALTERNATIVES:
        part, wanted = pending.pop()
        if isinstance(part, Op) and part.type is BOOL and part.op in ("not", "or" if wanted else "and"):
            pending += [(operand, wanted != (part.op == "not")) for operand in part.args]
        else:
            found.append((part, wanted))
    return [part if wanted else build.not_(part) for part, wanted in found + pending]


@lru_cache(maxsize=64)
def _with_lemmas(book: Rulebook) -> Rulebook:
    lemmas = (rule for rule in book.at(Stage.PROVE).running if rule.settings.stages)
    return book.with_running(dict.fromkeys([*book.running, *lemmas]), ())


def _is_plain(node: Node, parts: list[bool]) -> bool:
    is_known = isinstance(node, Const | Variable) or (isinstance(node, Op) and node.op in _PLAIN)
    return is_known and all(parts) and isinstance(node, Expr) and node.type in (BOOL, I32, I64)


def _is_linear(node: Node) -> bool:
    if isinstance(node, Op) and node.op in _PRODUCTS:
        is_scaled = isinstance(node.args[1], Const) or (node.op == "mul" and isinstance(node.args[0], Const))
        return is_scaled and _is_plain(node, [])
    return _is_plain(node, [])
