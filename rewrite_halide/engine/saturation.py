"""Run analyses and rules in rounds, within limits, and say why the run stopped."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum

from .database import Database, Snapshot
from .encoding import Terms
from .folding import Folder
from .rulebook import Rulebook

# egglog can't be interrupted, so limits are checked between calls of this many iterations.
_ITERATIONS_PER_CALL = 8


@dataclass(frozen=True)
class Limits:
    rounds: int = 4  # of rewriting, each followed by the analyses
    nodes: int = 400_000  # rows in all tables, beyond 100 for each input node
    analysis_iterations: int = 2_000  # in one round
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

    def __init__(self, database: Database, terms: Terms, limits: Limits) -> None:
        self.database, self.terms, self.limits = database, terms, limits
        self.report = Report()
        self.matches: Counter[str] = Counter()
        self.sizes: dict[str, int] = {}
        self._node_limit = limits.nodes + 100 * len(terms.rows)
        self._folder = Folder(database)
        self._started = time.monotonic()
        database.insert("row", terms.text())
        database.step("input", self.matches)

    @property
    def is_exhausted(self) -> bool:
        return self.report.stop in (Stop.NODES, Stop.TIME)

    def step(self, schedule: str) -> bool:
        """Says whether the schedule's last iteration changed anything."""
        if self.is_exhausted:
            return False
        changed = self.database.step(schedule, self.matches)
        self.sizes = self.database.sizes()
        self.report.nodes = sum(self.sizes.values())
        self.report.seconds = time.monotonic() - self._started
        if self.report.nodes > self._node_limit:
            self.report.stop = Stop.NODES
        elif self.limits.seconds is not None and self.report.seconds > self.limits.seconds:
            self.report.stop = Stop.TIME
        return changed

    def settle(self, ruleset: str) -> None:
        """Run one rule set until it changes nothing."""
        for _ in range(0, self.limits.analysis_iterations, _ITERATIONS_PER_CALL):
            if self.step(f"(repeat {_ITERATIONS_PER_CALL} {ruleset})"):
                continue
            if self.is_exhausted or not self._folder.fold(self.sizes["unfolded"]):
                return

    def begin(self) -> None:
        """Read the assumptions, and analyse the input."""
        self.settle("terms")
        self.settle("claims")
        self.settle("analyses")

    def rewrite(self, is_done: Callable[[], bool] = lambda: False) -> None:
        # Back-off skips a rule with more matches than this, which bounds what one step can add.
        limited = (
            f"(let-scheduler limited (back-off :match-limit {self._node_limit // 40})) (run-with limited {{}})"
        )
        for self.report.rounds in range(1, self.limits.rounds + 1):
            before = self.sizes
            self.settle("spelling-and-analyses")
            self.step(limited.format("ask"))
            self.settle("analyses")
            self.step(limited.format("rewrite"))
            self.settle("analyses")
            if self.is_exhausted or self.sizes == before:
                return
            if is_done():
                self.report.stop = Stop.GOAL
                return
        self.report.stop = Stop.ROUNDS

    def snapshot(self) -> Snapshot:
        return self.database.snapshot()


@contextmanager
def running(book: Rulebook, terms: Terms, limits: Limits, *, rewrites: bool = True) -> Iterator[Run]:
    with book.opened(terms.types if rewrites else ()) as database:
        run = Run(database, terms, limits)
        yield run
    for label, matches in run.matches.items():
        if matches and (name := book.rule_name(label)):
            run.report.matches[name] += matches
