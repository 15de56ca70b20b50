"""Equality saturation of one expression, under settings and hard limits."""

from __future__ import annotations

import pickle
from collections.abc import Iterable
from functools import cached_property
from html import escape
from typing import Any

from ...engine.saturation import standalone_program
from ...workers import borrowed_worker
from ..egraphs.egraph import RESULT_VERSION, EGraph, Extraction
from ..settings import settings_of
from .audits import audited
from .jobs import Job, added_rules, files_read, read_query, rulebook_of, rules_of
from .pricing import Priced
from .supervision import Outcome


class Saturation:
    """The result of `saturate`."""

    def __init__(self, job: Job, outcome: Outcome) -> None:
        self._job, self._outcome = job, outcome
        self._sources = files_read(job.settings, job.added)
        self.report = outcome.report
        self.unsoundness = outcome.unsoundness  # what unchecked rules derived that is false, if they did
        self.status = "unsound" if self.unsoundness else "ok"
        # True or False for a condition that was decided, and otherwise None.
        self.verdict = None if self.unsoundness else outcome.last.verdict
        self.is_at_goal = outcome.last.is_at_goal and not self.unsoundness

    @cached_property
    def egraph(self) -> EGraph:
        graph = Priced(self._outcome.query, self._outcome.last.tables, self._job.settings.cost).egraph
        graph.sources = self._sources
        return graph

    @cached_property
    def best(self) -> Extraction:
        """By the extractor and the costs of the settings."""
        settings = self._job.settings
        return self.egraph.extract(settings.extractor, seconds=settings.extractor_seconds, seed=settings.seed)

    @cached_property
    def input_cost(self) -> float:
        """With a subterm paid for once."""
        return Priced(self._job.query, self._outcome.first.tables, self._job.settings.cost).egraph.extract().dag_cost

    def to_egglog(self) -> str:
        """A program for egglog alone. It repeats the last pulse, bans included, and prints the smallest term."""
        settings, steps = self._job.settings, self.report.iterations
        terms, root, goal, _ = self._outcome.query.encode()
        book = rulebook_of(settings, self._job.added)
        steps = steps[max(index for index, each in enumerate(steps) if each.step == "input") :]
        applied = [
            {rule for rule in rules_of(settings.phases[each.phase - 1], book.rules) if rule.name not in each.banned}
            for each in steps
            if each.step == "rewrite"
        ]
        reached = f'(Const 0 "bool" {self.verdict or 0:d})' if goal is None else f"(Input {goal})"
        unfolded = pickle.loads(self._outcome.last.tables)["unfolded"]
        return standalone_program(
            book,
            terms,
            root,
            reached if self.is_at_goal else None,
            applied,
            unfolded,
            by_cases=steps[-1].step == "cases",
        )

    def to_json(self) -> dict[str, Any]:
        if self.unsoundness:
            answer = {"version": RESULT_VERSION, "verdict": None, "is_at_goal": False, "term": None}
            found = self.unsoundness.to_json()
            return answer | found | {"guilty": found["rules"]} | self.report.to_json()
        best = self.best.to_json()
        return {
            "version": RESULT_VERSION,
            "status": self.status,
            "verdict": self.verdict,
            "is_at_goal": self.is_at_goal,
            "input_cost": self.input_cost,
            **{name: best[name] for name in ("term", "tree_cost", "dag_cost", "gap")},
            "extractor_seconds": round(best["seconds"], 6),
            **self.report.to_json(),
        }

    def __str__(self) -> str:
        if self.unsoundness:
            return f"{self.unsoundness}\n\n{self.report}"
        return f"{self.best.term}\n\n{self.best}\n{self.report}"

    def __repr__(self) -> str:
        return f"<Saturation: {'unsound; ' * bool(self.unsoundness)}{self.report.headline}>"

    def _repr_html_(self) -> str:
        drawing = f'<div style="overflow:auto">{self.egraph.to_svg(self.best)}</div>'
        answer = escape(str(self.unsoundness or self.best.term))
        return f"<pre>{answer}</pre><p>{self.best}</p>{drawing}{self.report._repr_html_()}"


def saturate(expr: str, *, assume: str | Iterable[str] = (), goal: str | None = None, **settings: Any) -> Saturation:
    """Grow the e-graph of an expression. A condition's goal is to be decided, unless `goal` is a term to equal."""
    chosen = settings_of(settings)
    with borrowed_worker() as worker:
        worker.start()  # it loads while the rules are checked
        job = Job(read_query(expr, assume, goal), chosen, added_rules(chosen))
        return Saturation(job, audited(job, worker))
