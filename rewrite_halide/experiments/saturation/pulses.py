"""One e-graph from its input to its end. This is the part of saturation that runs in a worker process."""

from __future__ import annotations

import pickle
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ...derivations import AUDITED_TABLES
from ...engine import Stop as EngineStop
from ...engine.encoding import COLUMNS
from ...engine.saturation import SteppedRun, stepped
from .jobs import Encoded, Job, rulebook_of, rules_of
from .reports import Iteration, Stop
from .scheduling import Scheduler

# Near saturation most matches add nothing, but seldom more than this many for each node.
_MATCHES_PER_NODE = 30


class Checkpoint(NamedTuple):
    """All that is needed to extract, should the process be ended before the next."""

    iteration: Iteration
    tables: bytes
    verdict: bool | None  # of a condition
    is_at_goal: bool


class End(NamedTuple):
    stop: Stop | None  # None if it is time to extract and restart
    note: str


class CopiedTables(dict[str, Iterable[tuple[Any, ...]]]):
    def rows(self, table: str) -> Iterable[tuple[Any, ...]]:
        return self[table]


def run_pulse(job: Job, earlier: Sequence[Iteration], seconds: float | None) -> Iterator[Checkpoint | End]:
    encoded, settings = job.query.encode(), job.settings
    with stepped(rulebook_of(settings, job.added), encoded.terms, settings.max_nodes, seconds) as run:
        pulse = _Pulse(job, encoded, run, earlier)
        stop = yield from pulse.steps()
        yield End(stop, pulse.note)


class _Pulse:
    def __init__(self, job: Job, encoded: Encoded, run: SteppedRun, earlier: Sequence[Iteration]) -> None:
        self.settings, self.encoded, self.run = job.settings, encoded, run
        self.has_cases = "cases" not in job.settings.without and not job.settings.baseline
        self.first = self.number = earlier[-1].number if earlier else 0
        self.phase = earlier[-1].phase if earlier else 1
        self.in_phase = sum(each.step == "rewrite" and each.phase == self.phase for each in earlier)
        self.is_at_goal, self.note = False, ""
        self.started = time.perf_counter()

    def steps(self) -> Generator[Checkpoint, None, Stop | None]:
        self.run.read_input()
        yield from self.record("input")
        self.run.analyse_input(has_goal=self.encoded.may_be_decided)
        yield from self.record("analyses")
        stop = yield from self.rewrite()
        is_open = self.encoded.may_be_decided and not self.is_at_goal
        if stop in (Stop.SATURATED, Stop.ITERATIONS) and is_open and self.has_cases:
            self.run.prove_by_cases()
            yield from self.record("cases")
            return self.reason() or stop
        return stop

    def rewrite(self) -> Generator[Checkpoint, None, Stop | None]:
        settings, run, scheduler = self.settings, self.run, Scheduler(self.settings)
        is_saturated = False
        while not (stop := self.reason()):
            if is_saturated or self.in_phase == settings.phases[self.phase - 1].iterations:
                if self.phase == len(settings.phases):
                    return Stop.SATURATED if is_saturated else Stop.ITERATIONS
                self.phase, self.in_phase, scheduler = self.phase + 1, 0, Scheduler(settings)
            if self.number == settings.max_iterations:
                return Stop.ITERATIONS
            if settings.pulse and self.number - self.first == settings.pulse:
                return None
            matches = run.count(rules_of(settings.phases[self.phase - 1], run.rules))
            chosen = scheduler.choose(self.number + 1, matches)
            if (total := sum(matches[rule] for rule in chosen)) > _MATCHES_PER_NODE * settings.max_nodes:
                self.note = f"the next iteration has {total:,} matches, and was not begun"
                return Stop.NODES
            has_changed = run.apply(chosen)
            banned = sorted(rule.name for rule in matches.keys() - chosen)
            self.number, self.in_phase = self.number + 1, self.in_phase + 1
            yield from self.record("rewrite", banned)
            is_saturated = not has_changed and not any(matches[rule] for rule in matches.keys() - chosen)
            if not has_changed:
                scheduler.skip_lull()
        return stop

    def reason(self) -> Stop | None:
        if self.is_at_goal and self.settings.stop_at_goal:
            return Stop.GOAL
        if self.run.report.stop is EngineStop.TIME:
            return Stop.TIME
        return Stop.NODES if self.run.is_exhausted or self.run.nodes > self.settings.max_nodes else None

    def record(self, step: str, banned: Sequence[str] = ()) -> Iterator[Checkpoint]:
        """A step that leaves more than twice the limit of nodes doesn't count: the graph stays as it was before."""
        run, (_, root, goal, _) = self.run, self.encoded
        seconds, nodes = time.perf_counter() - self.started, run.nodes
        if nodes > 2 * self.settings.max_nodes and step != "input":
            self.note = f"the next step reached {nodes:,} nodes, and was undone"
            return
        snapshot = run.snapshot()
        tables = CopiedTables({table: snapshot.rows(table) for table in (*AUDITED_TABLES, "unfolded")})
        classes = len({row[-1] for table in (*COLUMNS, "Skip") for row in tables[table]})
        class_of, verdict = dict(tables["Input"]), run.truths().get(root)
        self.is_at_goal = verdict is not None if goal is None else class_of[root] == class_of[goal]
        iteration = Iteration(self.number, step, self.phase, nodes, classes, seconds, run.take_efforts(), tuple(banned))
        yield Checkpoint(iteration, pickle.dumps(tables), verdict, self.is_at_goal)
        self.started = time.perf_counter()
