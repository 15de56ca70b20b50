"""Watches over the worker that grows an e-graph, and holds it to its limits."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ...derivations import Unsoundness
from ...extract import SIZE, Cost, CostFunction
from ...ir.errors import HalideError
from ...ir.printer import to_text
from ...plugins import Plugin
from ...rules.language import Rule
from ...workers import OutOfMemory, Overtime, Worker
from .jobs import Job, Query, rulebook_of
from .pricing import Priced
from .pulses import Checkpoint, End, run_pulse
from .reports import Iteration, Report, Stop
from .scheduling import IN_PARENT, Turn, UserScheduler

# A worker that is a little late may finish its step, which saves starting another.
_GRACE, _MOST_GRACE_SECONDS = 0.2, 0.5
_CUT_SHORT = "the next step was cut short"


class Outcome(NamedTuple):
    report: Report
    first: Checkpoint  # of the input alone
    query: Query  # that the last pulse began with
    last: Checkpoint
    unsoundness: Unsoundness | None = None


def supervise(job: Job, worker: Worker) -> Outcome:
    """Run pulses until one gives a reason to stop. A deadline that the worker already has raises Overtime."""
    settings, outer_deadline = job.settings, worker.deadline
    worker.megabytes = settings.max_megabytes
    # A user's function may not survive pickling, so the worker gets only a scheduler that it can load by itself.
    scheduler, own_scheduler = settings.scheduler, None
    if isinstance(scheduler, Plugin) and not scheduler.reference:
        own_scheduler, scheduler = UserScheduler(scheduler), IN_PARENT
    sent = replace(job, settings=replace(settings, cost=SIZE, extractor="greedy", scheduler=scheduler))
    checkpoints: list[tuple[Query, Checkpoint]] = []  # the first and the last
    iterations: list[Iteration] = []
    tried, started, stop, note = {job.query}, None, None, ""
    deadline = outer_deadline
    while stop is None:
        seconds = settings.max_seconds and settings.max_seconds - (time.monotonic() - started if started else 0)
        worker.deadline, ended = deadline, None
        events: Any = worker.stream(run_pulse, sent, iterations, seconds)
        try:
            for event in events:
                if isinstance(event, Turn):
                    assert own_scheduler
                    worker.reply(own_scheduler(event))
                    continue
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
                extract = _best_query if isinstance(settings.cost, CostFunction) else partial(worker.call, _best_query)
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
        finally:
            events.close()  # which ends a worker that still waits for the scheduler's answer
    worker.deadline = outer_deadline
    assert started is not None
    # If the first step's news came late, the clock here started late.
    elapsed = max((ended or time.monotonic()) - started, sum(each.seconds for each in iterations))
    rewrites = [rule for rule in rulebook_of(settings, job.added).running if type(rule) is Rule]
    added = {rule: None for rule in rewrites if rule in job.added}
    names = [tuple(rule.name for rule in some) for some in (added, (rule for rule in rewrites if rule not in added))]
    report = Report(stop, tuple(iterations), elapsed, note, *names)
    return Outcome(report, checkpoints[0][1], *checkpoints[-1])


def _best_query(query: Query, tables: bytes, cost: Cost) -> Query:
    priced = Priced(query, tables, cost)
    return replace(query, text=to_text(priced.node(priced.egraph.extract().choices)))
