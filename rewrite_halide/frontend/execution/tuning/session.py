"""Compiles candidates while there is time, and then times them in turns."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from numbers import Real
from statistics import median
from time import monotonic
from typing import Any

from .... import progress
from ....ir.errors import HalideError, InternalError
from ....ir.names import as_typed
from ...language.images import Input
from ...options import Options
from ..bounds_queries import has_queries
from ..outputs import Request
from ..running import Runner
from .entrants import Bench, Entrant
from .report import Trial, Tuning
from .verdict import is_faster

# None is the plain schedule. It comes early, since it wins where the cost model is far out.
_ORDER = (0, 1, None, 2, 3, 4, 5, 6, 7)
# The scheduler repeats its last once it has no more. Fewer in a row may be those that gave way to their successor.
_MOST_REPEATS = 3
_HITCH_SECONDS = 0.05  # that a busy machine may add to a run
_ENOUGH_TURNS = 9  # for a verdict. Compiling leaves time for these, up to a share of it all
_TIMING_SHARE = 0.4
_MOST_TURNS, _LEAST_TIMING_SECONDS = 25, 0.25  # brief runs get more turns, until they have taken that long


def autotune(
    runner: Runner, request: Request, given: Mapping[Input, Any], options: Options, wanted: Any, seconds: float
) -> Tuning:
    if isinstance(seconds, bool) or not isinstance(seconds, Real) or not seconds > 0:
        raise HalideError(f"autotune takes a positive number of seconds, not {seconds!r}")
    if has_queries(runner.assembly, request, given):
        raise HalideError("autotune needs buffers with memory, not bounds queries")
    arguments, pipeline = runner.arguments(request, given), runner.assembly.pipeline
    device = runner.device_for(arguments.inputs | arguments.outputs, wanted)
    if pipeline.keeps_schedule(device.is_gpu) or runner.unassuming() is not runner:
        raise HalideError(
            f"{runner.label} has a written schedule, which autotune does not change. Give both autotune and realize "
            'schedule="complete" to tune the Funcs that have no scheduling call, or schedule="automatic" to tune all'
        )
    if pipeline.shows_its_schedule:
        raise HalideError(
            f"{runner.label} has only one schedule, since it traces, prints or may fail in the order of its definitions"
        )
    if runner.mode not in ("written", "automatic", "complete"):
        raise HalideError(f"schedule={runner.mode!r} leaves autotune nothing to choose")
    if not any(output.array.size for output in arguments.outputs.values()):
        raise HalideError("autotune cannot time an empty output")
    session = _Session(runner, Bench(arguments, options, device), seconds)
    with progress.watching(runner.label, "autotuning"):
        try:
            is_complete = session.compile()
            session.race()
        finally:  # so Ctrl-C keeps a winner that is clear by then
            if (winner := session.winner()) is not None:
                winner.crown()
                runner.forget_last_run()
    trials = {each: _trial(each) for each in session.entrants}
    best = trials[winner or session.entrants[0]]
    return Tuning(runner.label, str(device), tuple(trials.values()), best, session.elapsed, is_complete)


class _Session:
    def __init__(self, runner: Runner, bench: Bench, seconds: float) -> None:
        self._runner, self._bench, self._seconds, self._started = runner, bench, seconds, monotonic()
        self.entrants: list[Entrant] = []

    @property
    def elapsed(self) -> float:
        return monotonic() - self._started

    def compile(self) -> bool:
        """Says whether there was time for all."""
        longest, repeats = 0.0, 0
        for number in _ORDER:
            if repeats == _MOST_REPEATS:
                break
            turn = sum(min(each.times) for each in self._contenders())
            timing = min(turn * _ENOUGH_TURNS, self._seconds * _TIMING_SHARE)
            if self.entrants and self.elapsed + longest + timing > self._seconds:
                return False
            started, entrant = monotonic(), Entrant(self._runner, self._bench, number)
            self._warm_up(entrant)
            twins = [each for each in self.entrants if each.sources == entrant.sources and not entrant.refusal]
            if not twins:
                self.entrants.append(entrant)
                self._time(entrant)
            if number:
                repeats = repeats + 1 if twins else 0
            longest = max(longest, monotonic() - started)
        return True

    def _warm_up(self, entrant: Entrant) -> None:
        progress.begin(entrant.name)
        if not self.entrants:  # its errors and warnings are those of `realize`
            entrant.run()
            return
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            try:
                entrant.run()
            except InternalError:  # a fault or an unsound rule is no refusal
                raise
            except HalideError as error:
                entrant.refusal = as_typed(str(error)).partition("\n")[0]

    def _time(self, entrant: Entrant) -> None:
        if not entrant.refusal:
            entrant.times.append(entrant.run())

    def _contenders(self) -> list[Entrant]:
        """The cost model's choice stays, as the one to beat."""
        timed = [each for each in self.entrants if each.times]
        best = min((min(each.times) for each in timed), default=0)
        return [each for each in timed if each is timed[0] or _is_close(each.times, best)]

    def race(self) -> None:
        started, turns = monotonic(), 0
        while len(field := self._contenders()) > 1:
            has_enough = turns >= _MOST_TURNS and monotonic() - started > _LEAST_TIMING_SECONDS
            if has_enough or self.elapsed + sum(median(each.times) for each in field) > self._seconds:
                break
            turns += 1
            progress.begin(f"turn {turns} of {len(field)} schedules")
            first = turns % len(field)  # none always follows the same other, and finds the caches as that left them
            for entrant in (field[first:] + field[:first])[:: -1 if turns // len(field) % 2 else 1]:
                self._time(entrant)

    def winner(self) -> Entrant | None:
        """None if too little was timed to tell: an earlier winner then stays."""
        if sum(bool(each.times) for each in self.entrants) < 2:
            return None
        first, *others = self._contenders()
        faster = [each for each in others if is_faster(each.times, first.times)]
        is_settled = all(len(each.times) >= _ENOUGH_TURNS for each in others)
        return min(faster, key=lambda each: median(each.times), default=first if is_settled else None)


def _is_close(times: list[float], best: float) -> bool:
    """Whether a schedule is still worth timing. The more runs it has had, the nearer to the best it must be."""
    runs = len(times)
    return min(times) <= best * (8 if runs < 2 else 2 if runs < 5 else 1.25) + _HITCH_SECONDS * (runs < 3)


def _trial(entrant: Entrant) -> Trial:
    return Trial(entrant.name, median(entrant.times) if entrant.times else None, len(entrant.times), entrant.refusal)
