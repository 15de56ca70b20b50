"""Run analyses and rules in rounds, within limits, and say why the run stopped."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum

from ...ir.nodes import Expr
from ...rules.language import Rule
from ..egglog import Snapshot
from ..encoding import COLUMNS, Terms
from .books import Entry, Rulebook, is_unbounded
from .folding import Folder
from .pool import Loaded, borrowed
from .program import RarePart, named_analysis_rules, rare_groups, rare_program
from .reinforcements import Reinforcements
from .supplements import supply

# egglog can't be interrupted, so limits are checked between calls of this many iterations.
_ITERATIONS_PER_CALL = 16
_ITERATIONS_WITH_CASES = 4  # elimination can grow a thousandfold in 16
_FEW_ROWS = 2000
_MOST_ROUNDS = 64  # for rules with no `rounds` setting
_ROWS_PER_MATCH = 40

# Enough to answer the questions that a goal raises; and what runs between rounds of rewriting.
GOAL_ANALYSES = ("terms", "folding", "truth", "intervals", "linear", "inequalities", "facts", "overflow")
ALL_ANALYSES = (*GOAL_ANALYSES, "questions", "statements")
CASE_ANALYSES = (*GOAL_ANALYSES, "cases", "products")


@dataclass(frozen=True)
class Limits:
    rounds: int | None = None  # of rewriting, each followed by the analyses; by default the rules' settings say
    nodes: int = 100_000  # rows in all tables, beyond 150 for each input node
    analysis_iterations: int = 2_000  # in one round
    splits: int = 96  # one after another, in a proof by cases
    seconds: float | None = None  # none by default, so that results don't depend on the machine
    # No round begins past one of these. They never stop an analysis, so they cost no legal program its proofs.
    most_rounds: int | None = None
    most_enodes: int | None = None
    most_seconds: float | None = None
    most_megabytes: int | None = None  # of this process

    @property
    def bounds_rounds(self) -> bool:
        return self.most_rounds is not None or bool(self.most_enodes or self.most_seconds or self.most_megabytes)


class Stop(StrEnum):
    SATURATED = "saturated"
    GOAL = "goal reached"
    ROUNDS = "round limit"
    NODES = "node limit"
    MATCHES = "match limit"
    TIME = "time limit"
    MEMORY = "memory limit"


@dataclass
class LawNotes:
    """What it takes to say why a law had no effect."""

    terms: Sequence[Expr]  # as they were given
    refusals: Mapping[str, str]  # by law, why a match came to nothing
    open_guards: Mapping[str, Expr]  # by law, a part of its guard that was not shown
    work: tuple[float, float] | None = None  # as written, and of the cheapest form


@dataclass
class Report:
    stop: Stop = Stop.SATURATED
    rounds: int = 0
    nodes: int = 0
    seconds: float = 0.0
    matches: Counter[str] = field(default_factory=Counter)
    cut_short: tuple[str, ...] = ()  # the rules with no `rounds` setting that were still firing at the stop
    laws: LawNotes | None = None  # of a run of the algebra

    def __str__(self) -> str:
        return f"{self.stop} after {self.rounds} rounds, {self.nodes} nodes, {self.seconds * 1000:.0f} ms"


class Run:
    """One batch of terms in one database. Once a limit is passed, further steps do nothing."""

    def __init__(
        self,
        loaded: Loaded,
        book: Rulebook,
        rules: Mapping[Entry, Rule],
        terms: Terms,
        limits: Limits,
        has_reserve: bool = False,
    ) -> None:
        database, self._loaded, self._book = loaded.database, loaded, book
        self._take(rules)
        self._reserve = Reinforcements(book, terms, loaded) if has_reserve else None
        self._sizes_at_call: dict[str, int] = {}
        self._waiting: Counter[Rule] = Counter()
        self.database, self.terms, self.limits = database, terms, limits
        self.report = Report()
        self.matches: Counter[str] = Counter()
        self._node_limit = limits.nodes + 150 * len(terms.rows)
        self._most_rows = len(terms.rows) * _ROWS_PER_MATCH
        self._folder = Folder(database)
        self._started = time.monotonic()
        database.insert("row", terms.text())
        database.step("(run input 1)", self.matches)

    def _take(self, rules: Mapping[Entry, Rule]) -> None:
        loaded, self.entries, self._rare_parts = self._loaded, rules, set[RarePart]()
        supplied = [(str(each.group), name) for name, each in loaded.supplied.items()]
        self._groups = self._book.groups(rules, loaded.numbers, supplied)
        self._rule_of = {loaded.numbers[entry]: rule for entry, rule in rules.items()}
        self._groups |= {f"{kind}-{n}": [f"{kind}-{n}"] for n in self._rule_of for kind in ("count", "ask", "rewrite")}
        self._is_counted = any(map(is_unbounded, rules.values()))

    def call_up(self) -> bool:
        """Loads the rules of the reserve that have come to match. Says whether there were any."""
        if not self._reserve or self._reserve.is_closed or self.is_exhausted or self._sizes_at_call == self.sizes:
            return False
        self.settle("pruning")
        self._sizes_at_call = self.sizes
        if rules := self._reserve.added_to(self.entries):
            self._take(rules)
        return bool(rules)

    @property
    def sizes(self) -> dict[str, int]:
        """The rows in each table."""
        return self.database.sizes()

    @property
    def is_exhausted(self) -> bool:
        return self.report.stop in (Stop.NODES, Stop.TIME)

    def step(self, *groups: str, iterations: int = 1) -> bool:
        """Run these groups of rules together. Says whether the last iteration changed anything."""
        if self.is_exhausted:
            return False
        command = f"(run {self._combined(groups)} {iterations})"
        matches, changed = self.database.step(command, self.matches)
        if not (matches or changed):
            return False
        # Counting the rows takes longer than a small step, so it waits until they may be too many.
        self._most_rows += matches * _ROWS_PER_MATCH
        if self._most_rows > self._node_limit:
            self.count_rows()
        self.report.seconds = time.monotonic() - self._started
        if self.report.nodes > self._node_limit:
            self.report.stop = Stop.NODES
        elif self.limits.seconds is not None and self.report.seconds > self.limits.seconds:
            self.report.stop = Stop.TIME
        return changed

    def count_rows(self) -> None:
        self._most_rows = self.report.nodes = sum(self.sizes.values())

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
            if not (
                self.step(*merges) or (not self.is_exhausted and self._folder.fold(self.database.size("unfolded")))
            ):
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
        for part in filter(None, map(rare_groups().get, groups)):
            if part in self._rare_parts:
                continue
            self._loaded.load_rare(part)
            self._rare_parts.add(part)
            for group, rulesets in self._book.rulesets_of(rare_program(part)).items():
                analysis, _, kind = group.partition("-")
                for name in (group, analysis) if kind in ("steps", "merges") else (group,):
                    self._groups[name] += rulesets
        return self.database.combined(member for group in groups for member in self._groups[group])

    def rewrite(
        self,
        analyses: Sequence[str] = (*ALL_ANALYSES, "spelling"),
        is_done: Callable[[], bool] = lambda: False,
        rounds: int | None = None,
    ) -> None:
        """Apply the rules in rounds. With `rounds`, the caller wants no more, so no rule counts as cut short."""
        stated = rounds or self.limits.rounds
        firing: list[Rule] = []
        held: list[Rule] = []
        last_fired = 0
        self.analyse(analyses)
        self.call_up()
        rules, patience = list(dict.fromkeys(self._rule_of.values())), self._patience()
        self._ask(rules, held)
        self.analyse(analyses)
        for round_ in range(1, (stated or max(_MOST_ROUNDS, patience)) + 1):
            if self.limits.bounds_rounds and (reason := self._reason_for_no_round()):
                self.report.stop = reason
                break
            self.report.rounds += 1
            before = self.sizes
            if fired := self._fire(rules, held):
                firing, last_fired = fired, round_
            self.step("terms-merges")
            # After the last round, questions serve only to tell whether the run is saturated.
            if self._is_counted or round_ < (stated or patience) or self.sizes == before:
                self._ask(rules, held)
            self.analyse(analyses)
            is_quiet = self.sizes == before and not fired
            if not (self.is_exhausted or is_quiet) and is_done():
                self.report.stop = Stop.GOAL
                return
            if round_ != stated and self.call_up():
                rules = [rule for rule in dict.fromkeys(self._rule_of.values()) if rule not in held]
                patience = self._patience()
                self._ask(rules, held)
                self.analyse(analyses)
                if is_quiet or self._is_counted:
                    continue
            if self.is_exhausted or is_quiet:
                break
            if not stated and round_ >= last_fired + patience:
                self.report.stop, firing = Stop.ROUNDS, []
                break
        else:
            self.report.stop = Stop.ROUNDS
            firing = firing if last_fired == stated or not stated else []
        if self.report.stop is Stop.SATURATED:
            firing = []
        if (waiting := list(filter(is_unbounded, held))) and not self.is_exhausted:
            self.report.stop = Stop.MATCHES
        if not rounds:
            self.report.cut_short = tuple(dict.fromkeys(rule.name for rule in (*waiting, *firing)))

    def _patience(self) -> int:
        """An unbounded rule may need what the others make of its last result."""
        return max((rule.settings.rounds or 0 for rule in self._rule_of.values()), default=0) + self._is_counted

    def _reason_for_no_round(self) -> Stop | None:
        import psutil

        limits, sizes = self.limits, self.sizes
        if limits.most_rounds is not None and self.report.rounds >= limits.most_rounds:
            return Stop.ROUNDS
        if limits.most_enodes and sum(sizes[table] for table in COLUMNS) > limits.most_enodes:
            return Stop.NODES
        if limits.most_seconds and time.monotonic() - self._started > limits.most_seconds:
            return Stop.TIME
        is_full = limits.most_megabytes and psutil.Process().memory_info().rss > limits.most_megabytes * 1e6
        return Stop.MEMORY if is_full else None

    def count(self, rules: Collection[Rule]) -> dict[Rule, int]:
        """How many matches each rule has gained since it was last applied. Counting them takes no memory."""
        self.settle("pruning")
        self.step(*self._members("count", rules))
        for number, rule in self._rule_of.items():
            self._waiting[rule] += self.matches.pop(f"@{number}", 0)
        return {rule: self._waiting[rule] for rule in rules}

    def _ask(self, rules: list[Rule], held: list[Rule]) -> None:
        self._hold_back(rules, held)
        self.step(*self._members("ask", rules) if held else ["ask"])

    def _fire(self, rules: list[Rule], held: list[Rule]) -> list[Rule]:
        """One iteration of each rule. Gives the unbounded ones that matched, if they changed anything."""
        self._hold_back(rules, held)
        if not self._is_counted:
            self.step("rewrite")
            return []
        unbounded, before = list(filter(is_unbounded, rules)), self.matches.copy()
        changed = self.step(*self._members("rewrite", unbounded))
        matched = {rule for number, rule in self._rule_of.items() if self.matches[f"#{number}"] > before[f"#{number}"]}
        self.step(*self._members("rewrite", [rule for rule in rules if not is_unbounded(rule)]))
        self._waiting.clear()
        return [rule for rule in unbounded if changed and rule in matched]

    def _hold_back(self, rules: list[Rule], held: list[Rule]) -> None:
        """Unbounded rules may be explosive. Dropping a rule with too many matches bounds what a step adds."""
        self.settle("pruning")
        watched = list(filter(self._reserve.is_watched, rules)) if self._reserve else rules
        for rule, matches in self.count(watched).items() if self._is_counted else ():
            if matches > self._node_limit // _ROWS_PER_MATCH:
                rules.remove(rule)
                held.append(rule)

    def groups_of(self, rules: Collection[Rule]) -> list[str]:
        """For `step` and `settle`: those that put the questions of these rules, and that fire them."""
        return [*self._members("ask", rules), *self._members("rewrite", rules)]

    def _members(self, kind: str, rules: Collection[Rule]) -> list[str]:
        chosen = set(rules)
        return [f"{kind}-{number}" for number, rule in self._rule_of.items() if rule in chosen]

    def truths(self) -> dict[int, bool]:
        """The goals that are settled, by their numbers."""
        return {number: bool(truth) for number, truth in self.database.numbers("verdict")}

    def snapshot(self) -> Snapshot:
        return self.database.snapshot()


@contextmanager
def running(
    book: Rulebook, terms: Terms, limits: Limits, *, rewrites: bool = True, bounds: bool = True
) -> Iterator[Run]:
    rules = book.standing.applicable(frozenset(terms.operations)) if rewrites else {}
    has_reserve = rewrites and bool(book.reserve)
    may_compare = has_reserve and any(book.reserve.has_unbounded_at(op) for op in terms.operations if op[2].is_float)
    needed, seeding = supply(book.standing, terms, rewrites=rewrites, bounds=bounds, may_compare=may_compare)
    is_small = has_reserve or len(terms.rows) < _FEW_ROWS  # the pop after a large run would undo what it calls up
    with borrowed(rules, needed, counted=any(map(is_unbounded, rules.values())), is_small=is_small) as loaded:
        run = Run(loaded, book, rules, terms, limits, has_reserve)
        run.report.matches += seeding
        yield run
        run.count_rows()
        names = {f"#{loaded.numbers[entry]}": rule.name for entry, rule in run.entries.items()}
        names |= {each.label(ruleset): each.line for ruleset, each in loaded.supplied.items() if each.line}
    for label, matches in run.matches.items():
        if matches and (label in names or label in named_analysis_rules()):
            run.report.matches[names.get(label, label)] += matches
