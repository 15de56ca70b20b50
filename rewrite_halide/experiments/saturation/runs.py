"""Equality saturation of one expression, under settings and hard limits."""

from __future__ import annotations

import pickle
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from html import escape
from typing import Any, NamedTuple

from ...engine.saturation import standalone_program
from ...extract import SIZE
from ...ir.errors import HalideError
from ...ir.printer import to_text
from ...workers import OutOfMemory, Overtime, Worker, borrowed_worker
from ..egraphs.egraph import RESULT_VERSION, EGraph, Extraction
from ..settings import Cost, settings_of
from .jobs import Job, Query, added_rules, files_read, read_query, rulebook_of, rules_of
from .pricing import Priced
from .pulses import Checkpoint, End, run_pulse
from .reports import Iteration, Report, Stop

# A worker that is a little late may finish its step, which saves starting another.
_GRACE, _MOST_GRACE_SECONDS = 0.2, 0.5
_CUT_SHORT = "the next step was cut short"


class Outcome(NamedTuple):
    report: Report
    first: Checkpoint  # of the input alone
    query: Query  # that the last pulse began with
    last: Checkpoint


class Saturation:
    """The result of `saturate`."""

    def __init__(self, job: Job, outcome: Outcome) -> None:
        self._job, self._outcome = job, outcome
        self._sources = files_read(job.settings)
        self.report = outcome.report
        self.verdict = outcome.last.verdict  # True or False for a condition that was decided, and otherwise None
        self.is_at_goal = outcome.last.is_at_goal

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
        best = self.best.to_json()
        return {
            "version": RESULT_VERSION,
            "verdict": self.verdict,
            "is_at_goal": self.is_at_goal,
            "input_cost": self.input_cost,
            **{name: best[name] for name in ("term", "tree_cost", "dag_cost", "gap")},
            "extractor_seconds": round(best["seconds"], 6),
            **self.report.to_json(),
        }

    def __str__(self) -> str:
        return f"{self.best.term}\n\n{self.best}\n{self.report}"

    def __repr__(self) -> str:
        return f"<Saturation: {self.report.headline}>"

    def _repr_html_(self) -> str:
        drawing = f'<div style="overflow:auto">{self.egraph.to_svg(self.best)}</div>'
        return f"<pre>{escape(str(self.best.term))}</pre><p>{self.best}</p>{drawing}{self.report._repr_html_()}"


def saturate(expr: str, *, assume: str | Iterable[str] = (), goal: str | None = None, **settings: Any) -> Saturation:
    """Grow the e-graph of an expression. A condition's goal is to be decided, unless `goal` is a term to equal."""
    chosen = settings_of(settings)
    with borrowed_worker() as worker:
        worker.start()  # it loads while the rules are checked
        job = Job(read_query(expr, assume, goal), chosen, added_rules(chosen))
        return Saturation(job, supervise(job, worker))


def supervise(job: Job, worker: Worker) -> Outcome:
    """Run pulses until one gives a reason to stop. A deadline that the worker already has raises Overtime."""
    settings, outer_deadline = job.settings, worker.deadline
    worker.megabytes = settings.max_megabytes
    # A cost function may not survive pickling, and the worker has no use for it.
    sent = replace(job, settings=replace(settings, cost=SIZE))
    checkpoints: list[tuple[Query, Checkpoint]] = []  # the first and the last
    iterations: list[Iteration] = []
    tried, started, stop, note = {job.query}, None, None, ""
    deadline = outer_deadline
    while stop is None:
        seconds = settings.max_seconds and settings.max_seconds - (time.monotonic() - started if started else 0)
        worker.deadline, ended = deadline, None
        try:
            for event in worker.stream(run_pulse, sent, iterations, seconds):
                if isinstance(event, End):
                    (stop, note), ended = event, time.monotonic()
                    worker.deadline = outer_deadline  # clearing the database is not on the clock
                    continue
                checkpoints[1:] = [(sent.query, event)]
                iterations.append(event.iteration)
                if started is None:  # loading the rules is not on the clock
                    started = time.monotonic() - event.iteration.seconds
                    if seconds:
                        grace = min(_GRACE * seconds, _MOST_GRACE_SECONDS)
                        worker.deadline = deadline = min(outer_deadline, started + seconds + grace)
            if settings.pulse and stop in (None, Stop.NODES) and iterations[-1].number < settings.max_iterations:
                worker.deadline, ended = deadline, None
                extract = _best_query if callable(settings.cost) else partial(worker.call, _best_query)
                query = extract(sent.query, checkpoints[-1][1].tables, settings.cost)
                stop = (stop or Stop.STALLED) if query in tried else None
                tried.add(query)
                sent = replace(sent, query=query)
        except Overtime:
            if worker.is_cancelled or time.monotonic() > outer_deadline:
                raise
            stop, note = Stop.TIME, _CUT_SHORT
        except OutOfMemory:
            if not checkpoints:
                raise HalideError(f"the input alone needs more than {settings.max_megabytes} megabytes") from None
            stop, note = Stop.MEMORY, _CUT_SHORT
    worker.deadline = outer_deadline
    assert started is not None
    # If the first step's news came late, the clock here started late.
    elapsed = max((ended or time.monotonic()) - started, sum(each.seconds for each in iterations))
    report = Report(stop, tuple(iterations), elapsed, note)
    return Outcome(report, checkpoints[0][1], *checkpoints[-1])


def _best_query(query: Query, tables: bytes, cost: Cost) -> Query:
    priced = Priced(query, tables, cost)
    return replace(query, text=to_text(priced.node(priced.egraph.extract().choices)))
