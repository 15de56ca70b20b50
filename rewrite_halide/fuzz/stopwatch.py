"""Times many programs: worker processes compile a batch on all cores, and each is then timed while the others rest."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import count, islice
from math import inf
from typing import Any, Generic, NamedTuple, TypeVar

from ..ir.errors import HalideError
from ..process import usable_cores
from ..workers import Crew, Overtime, Worker

_Job = TypeVar("_Job")
_Calls = Mapping[Any, Callable[[], object]]
_JOBS_A_WORKER = 4  # in a batch. More would keep the cores busier, and hold more images in memory
_TURNS, _SECONDS, _MOST_SECONDS = 5, 0.25, 2  # a job gets both of the first two, or after two turns the last

_prepared: dict[int, _Calls] = {}  # in a worker


class Timed(NamedTuple, Generic[_Job]):
    job: _Job
    notes: Any  # what `prepare` said of it
    seconds: dict[Hashable, float]  # the least that each call took
    failure: str = ""  # an error, a crash or a hang. Then there are no seconds


def time_in_batches(
    prepare: Callable[[_Job], tuple[Any, _Calls]], jobs: Iterable[_Job], most_seconds: float = 120
) -> Iterator[Timed[_Job]]:
    """`prepare` runs in a worker, so it and the jobs are pickled. It gives notes, and calls that it has made once.

    A job's calls are timed in turns. `most_seconds` is for preparing one job, and again for timing it.
    """

    def attempt(worker: Worker, work: Callable[..., Any], number: int, job: _Job) -> tuple[Any, str]:
        worker.deadline = time.monotonic() + most_seconds
        try:
            return worker.call(work, prepare, number, job), ""
        except Overtime:
            return None, f"no end after {most_seconds:g} seconds"
        except HalideError as error:
            return None, str(error)

    numbered = enumerate(jobs)
    with closing(Crew()) as crew:
        while batch := list(islice(numbered, _JOBS_A_WORKER * usable_cores())):
            ready = crew.share(lambda item, worker: (worker, *attempt(worker, _prepare, *item)), batch)
            for (number, job), (worker, notes, failure) in sorted(ready, key=lambda pair: pair[0][0]):
                seconds, failure = (None, failure) if failure else attempt(worker, _time, number, job)
                yield Timed(job, notes, seconds or {}, failure)


def _prepare(prepare: Callable[[_Job], tuple[Any, _Calls]], number: int, job: _Job) -> Any:
    notes, _prepared[number] = prepare(job)
    return notes


def _time(prepare: Callable[[_Job], tuple[Any, _Calls]], number: int, job: _Job) -> dict[Hashable, float]:
    calls = _prepared.pop(number) if number in _prepared else prepare(job)[1]  # another job may have ended the worker
    return in_turns(calls)


def in_turns(calls: _Calls) -> dict[Hashable, float]:
    """The least time of each call."""
    least, start = dict.fromkeys(calls, inf), time.perf_counter()
    for turns in count(1):
        for key, call in calls.items():
            before = time.perf_counter()
            call()
            least[key] = min(least[key], time.perf_counter() - before)
        spent = time.perf_counter() - start
        if not calls or (turns >= _TURNS and spent > _SECONDS) or (turns > 1 and spent > _MOST_SECONDS):
            break
    return least
