"""A run whose caller chooses the rules of each iteration, knowing beforehand how many matches each has."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from ...rules.language import Rule
from ...rules.library import ANALYSES
from ..encoding import COLUMNS, Terms
from .books import Entry, Rulebook
from .pool import Loaded, borrowed
from .program import named_analysis_rules
from .runs import ALL_ANALYSES, CASE_ANALYSES, Limits, Run, Stop
from .supplements import supply

_ANALYSES = (*ALL_ANALYSES, "spelling")
# The limit that the caller sets is on e-nodes. This one is on what the analyses derive from them.
_ROWS_PER_NODE = 100


class Effort(NamedTuple):
    matches: int
    seconds: float


class SteppedRun(Run):
    def __init__(
        self,
        loaded: Loaded,
        book: Rulebook,
        rules: Mapping[Entry, Rule],
        terms: Terms,
        nodes: int,
        seconds: float | None,
    ) -> None:
        self._most_nodes = nodes
        self._seconds: dict[str, float] = {}
        limits = Limits(nodes=_ROWS_PER_NODE * nodes, seconds=seconds)
        super().__init__(loaded, book, rules, terms, limits)
        self.database.seconds = self._seconds

    @property
    def rules(self) -> list[Rule]:
        """Those that the input can set off."""
        return list(dict.fromkeys(self._rule_of.values()))

    @property
    def nodes(self) -> int:
        sizes = self.sizes
        return sum(sizes[table] for table in (*COLUMNS, "Skip"))

    def step(self, *groups: str, iterations: int = 1) -> bool:
        changed = super().step(*groups, iterations=iterations)
        # Terms are made by the steps that merge, and those run one iteration at a time.
        if changed and iterations == 1 and self.nodes > self._most_nodes:
            self.report.stop = Stop.NODES
        return changed

    def read_input(self) -> None:
        """After this a term can be extracted."""
        self.settle("terms", "overflow")

    def analyse_input(self, *, has_goal: bool) -> None:
        if has_goal or self.terms.has_assumptions:
            self.settle("claims")
        self.analyse(_ANALYSES)

    def apply(self, rules: Collection[Rule]) -> bool:
        """One iteration of these rules, and the analyses after it. Says whether anything changed."""
        before = self.sizes
        if self.step(*self._members("ask", rules)):
            self.analyse(_ANALYSES)
            self.settle("pruning")
        self.step(*self._members("rewrite", rules))
        self.step("terms-merges")
        self.analyse(_ANALYSES)
        for rule in rules:
            self._waiting[rule] = 0
        return self.sizes != before

    def prove_by_cases(self) -> None:
        self.analyse(CASE_ANALYSES)
        self.split_cases()

    def take_efforts(self) -> dict[str, Effort]:
        """Since the last call: by rule, and by analysis with its name in parentheses."""
        efforts: dict[str, Effort] = {}
        for label in self.matches.keys() | self._seconds.keys():
            if name := self._name_of(label):
                matches, seconds = efforts.get(name, (0, 0.0))
                applied = 0 if label[0] in "?@" else self.matches[label]
                efforts[name] = Effort(matches + applied, seconds + self._seconds.get(label, 0))
        self.matches.clear()
        self._seconds.clear()
        return {name: effort for name, effort in sorted(efforts.items()) if any(effort)}

    def _name_of(self, label: str) -> str | None:
        if label[0] in "#?@":
            return self._rule_of[int(label[1:])].name
        for ruleset, each in self._loaded.supplied.items():
            if each.place and each.label(ruleset) == label:
                return f"({each.line})"
        word = label.partition(" ")[0]
        analysis = named_analysis_rules()[word].analysis if word in named_analysis_rules() else word
        return f"({analysis})" if analysis in ANALYSES else None


@contextmanager
def stepped(book: Rulebook, terms: Terms, nodes: int, seconds: float | None) -> Iterator[SteppedRun]:
    rules = book.applicable(frozenset(terms.operations))
    with borrowed(rules, supply(book, terms).supplements, counted=True) as loaded:
        yield SteppedRun(loaded, book, rules, terms, nodes, seconds)
        loaded.database.seconds = None
