"""Run analyses and rules in rounds, within limits, and say why the run stopped."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum

from ..egglog.database import Database, Snapshot
from ..encoding.terms import Terms
from .folding import Folder
from .pool import borrowed
from .program import named_analysis_rules
from .rulebook import Rulebook

# egglog can't be interrupted, so limits are checked between calls of this many iterations.
_ITERATIONS_PER_CALL = 16
_ITERATIONS_WITH_CASES = 4  # elimination can grow a thousandfold in 16
_FEW_ROWS = 320

# Enough to answer the questions that a goal raises; and what runs between rounds of rewriting.
GOAL_ANALYSES = ("terms", "folding", "truth", "intervals", "linear", "inequalities", "facts")
ALL_ANALYSES = (*GOAL_ANALYSES, "questions", "overflow", "statements")
CASE_ANALYSES = (*GOAL_ANALYSES, "overflow", "cases", "products")


@dataclass(frozen=True)
class Limits:
    rounds: int = 3  # of rewriting, each followed by the analyses
    nodes: int = 100_000  # rows in all tables, beyond 150 for each input node
    analysis_iterations: int = 2_000  # in one round
    splits: int = 96  # one after another, in a proof by cases
    seconds: float | None = None  # none by default, so that results don't depend on the machine


class Stop(StrEnum):
    SATURATED = "saturated"
    GOAL = "goal reached"
    ROUNDS = "round limit"
    NODES = "node limit"
    TIME = "time limit"


@dataclass
class Report:
    stop: Stop = Stop.SATURATED
    rounds: int = 0
    nodes: int = 0
    seconds: float = 0.0
    matches: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        return f"{self.stop} after {self.rounds} rounds, {self.nodes} nodes, {self.seconds * 1000:.0f} ms"


class Run:
    """One batch of terms in one database. Once a limit is passed, further steps do nothing."""

    def __init__(
        self, database: Database, terms: Terms, limits: Limits, groups: Mapping[str, list[str]], *, backs_off: bool
    ) -> None:
        self._groups, self._backs_off = groups, backs_off
        self.database, self.terms, self.limits = database, terms, limits
        self.report = Report()
        self.matches: Counter[str] = Counter()
        self._node_limit = limits.nodes + 150 * len(terms.rows)
        self._folder = Folder(database)
        self._started = time.monotonic()
        database.insert("row", terms.text())
        database.step("(run input 1)", self.matches)

    @property
    def sizes(self) -> dict[str, int]:
        """The rows in each table."""
        return self.database.sizes()

    @property
    def is_exhausted(self) -> bool:
        return self.report.stop in (Stop.NODES, Stop.TIME)

    def step(self, *groups: str, iterations: int = 1) -> bool:
        """Run these groups of rules together. Says whether the last iteration changed anything."""
        return self._step(f"(run {self._combined(groups)} {iterations})")

    def _step(self, command: str) -> bool:
        if self.is_exhausted:
            return False
        iterations, changed = self.database.step(command, self.matches)
        if iterations == 1 and not changed:
            return False
        self.report.nodes = sum(self.sizes.values())
        self.report.seconds = time.monotonic() - self._started
        if self.report.nodes > self._node_limit:
            self.report.stop = Stop.NODES
        elif self.limits.seconds is not None and self.report.seconds > self.limits.seconds:
            self.report.stop = Stop.TIME
        return changed

    def settle(self, *groups: str) -> None:
        """Run these groups of rules together until they change nothing."""
        iterations = _ITERATIONS_WITH_CASES if "cases-steps" in groups else _ITERATIONS_PER_CALL
        for _ in range(0, self.limits.analysis_iterations, iterations):
            if not self.step(*groups, iterations=iterations):
                return

    def analyse(self, analyses: Sequence[str] = ALL_ANALYSES) -> None:
        """Run analyses to a fixed point. A union makes egglog rescan every table, so unions wait for a lull."""
        merges = [f"{name}-merges" for name in analyses]
        for _ in range(self.limits.analysis_iterations):
            self.step("outweighed")
            self.settle("terms-steps", "linear-steps", "outweighed")
            self.settle(*(f"{name}-steps" for name in analyses))
            if not (self.step(*merges) or (not self.is_exhausted and self._folder.fold(self.sizes["unfolded"]))):
                return

    def begin(self, analyses: Sequence[str] = ALL_ANALYSES) -> None:
        """Read the assumptions, and analyse the input."""
        self.settle("terms")
        if "cases" in analyses or self.terms.has_assumptions:
            self.settle("claims")
        self.analyse(analyses)

    def split_cases(self) -> None:
        """Try to refute the negation of each goal. `begin` must have had "cases" among its analyses."""
        for _ in range(self.limits.splits):
            self.step("compare-cases")
            if not self.step("choose-case"):
                break
            self.settle(*(f"{name}-steps" for name in ("linear", "inequalities", "facts", "cases", "products")))
        self.analyse(CASE_ANALYSES)

    def _combined(self, groups: tuple[str, ...]) -> str:
        return self.database.combined(member for group in groups for member in self._groups[group])

    def rewrite(
        self,
        analyses: Sequence[str] = (*ALL_ANALYSES, "spelling"),
        is_done: Callable[[], bool] = lambda: False,
        rounds: int | None = None,
    ) -> None:
        self.analyse(analyses)
        self._apply("ask")
        self.analyse(analyses)
        for _ in range(rounds or self.limits.rounds):
            self.report.rounds += 1
            before = self.sizes
            self._apply("rewrite")
            self.step("terms-merges")
            self._apply("ask")
            self.analyse(analyses)
            if self.is_exhausted or self.sizes == before:
                return
            if is_done():
                self.report.stop = Stop.GOAL
                return
        self.report.stop = Stop.ROUNDS

    def _apply(self, group: str) -> None:
        """Added rules may be explosive. Back-off skips one with too many matches, which bounds what a step adds."""
        self.settle("pruning")
        if self._backs_off:
            scheduler = f"(let-scheduler limited (back-off :match-limit {self._node_limit // 40}))"
            self._step(f"(run-schedule {scheduler} (run-with limited {self._combined((group,))}))")
        else:
            self.step(group)

    def truths(self) -> dict[int, bool]:
        """The goals that are settled, by their numbers."""
        return {number: bool(truth) for number, truth in self.database.numbers("verdict")}

    def snapshot(self) -> Snapshot:
        return self.database.snapshot()


@contextmanager
def running(book: Rulebook, terms: Terms, limits: Limits, *, rewrites: bool = True) -> Iterator[Run]:
    rules = book.applicable(frozenset(terms.operations)) if rewrites else {}
    with borrowed(rules, is_small=len(terms.rows) < _FEW_ROWS and not book.has_added_rules) as loaded:
        run = Run(loaded.database, terms, limits, book.groups(rules, loaded.numbers), backs_off=book.has_added_rules)
        names = {f"#{loaded.numbers[entry]}": rule.name for entry, rule in rules.items()}
        yield run
    for label, matches in run.matches.items():
        if matches and (label in names or label in named_analysis_rules()):
            run.report.matches[names.get(label, label)] += matches
