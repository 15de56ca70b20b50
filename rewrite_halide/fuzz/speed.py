"""Times the automatic schedules of random workloads against the plain schedule, and compares their results."""

from __future__ import annotations

import importlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np

from ..frontend.options import Keywords
from ..ir.buffers import Array
from .cases import PathLike, Setup, keywords, same_bits
from .stopwatch import in_turns, time_in_batches
from .trials import NO_CACHES
from .workloads import IMPORTS, Workload, random_workload

CLIFF = 2  # times as slow as the plain schedule
_SCHEDULES = ("automatic", "plain")
_FAR, _MOST_FAR = 2, 0.02  # under fast math, a rounding can tip a threshold in this share of the points


class _Notes(NamedTuple):
    difference: str
    set_aside: tuple[str, ...]


@dataclass(frozen=True)
class SpeedTrial:
    round: int
    workload: Workload
    automatic: float  # seconds; both are 0 if it did not run
    plain: float
    set_aside: tuple[str, ...]  # why the cost model's first choices were not taken
    failure: str
    script: str

    @property
    def ratio(self) -> float:
        return self.automatic / self.plain if self.plain else 0


def fuzz_speed(
    *,
    seed: int = 0,
    seconds: float = 60,
    start: int = 0,
    rounds: int | None = None,
    rules: PathLike | Iterable[PathLike] = (),
    without: str | Iterable[str] = (),
    step_seconds: float = 120,
) -> Iterator[SpeedTrial]:
    """Each workload as it is timed. After `seconds`, no further batch of them is begun."""
    deadline, setup = time.monotonic() + seconds, Setup.of(rules, without)
    setup.check()
    numbers = count(start) if rounds is None else range(start, start + rounds)
    jobs = ((n, random_workload(f"{seed} {n}")) for n in takewhile(lambda _: time.monotonic() < deadline, numbers))
    for (number, workload), notes, times, failure in time_in_batches(partial(_prepare, setup), jobs, step_seconds):
        automatic, plain = (times.get(schedule, 0) for schedule in _SCHEDULES)
        failure = failure or notes.difference or _slowness(automatic, plain)
        script = _script(workload, setup, failure)
        yield SpeedTrial(number, workload, automatic, plain, notes.set_aside if notes else (), failure, script)


def check_speed(
    pipeline: Callable[[Any, int, int], tuple[Any, list[int]]],
    size: tuple[int, int],
    *,
    fast_math: bool = False,
    rules: PathLike | Iterable[PathLike] = (),
    without: str | Iterable[str] = (),
) -> None:
    """Raise AssertionError if the automatic schedule is twice as slow as the plain one, or gives other results.

    `pipeline(hl, *size)` gives an unscheduled Func and the sizes to realize.
    """
    notes, calls = _compiled(
        *pipeline(importlib.import_module("rewrite_halide"), *size), fast_math, Setup.of(rules, without)
    )
    if failure := notes.difference or _slowness(*in_turns(calls).values()):
        raise AssertionError(failure)


def _prepare(setup: Setup, job: tuple[int, Workload]) -> tuple[_Notes, dict[str, Callable[[], object]]]:
    os.environ.update(NO_CACHES)
    return _compiled(*job[1].build(), job[1].fast_math, setup)


def _compiled(
    func: Any, sizes: list[int], fast_math: bool, setup: Setup
) -> tuple[_Notes, dict[str, Callable[[], object]]]:
    options = Keywords(fast_math=fast_math, rules=setup.rules, check_rules=False, without=setup.without)
    results = [func.realize(sizes, schedule=schedule, **options) for schedule in _SCHEDULES]
    set_aside = func.lower(schedule="automatic", **options).lowered.set_aside
    notes = _Notes(_difference(np.asarray(results[0]), np.asarray(results[1]), fast_math), set_aside)
    return notes, {name: partial(func.realize, results[0], schedule=name, **options) for name in _SCHEDULES}


def _difference(automatic: Array, plain: Array, fast_math: bool) -> str:
    agree = np.isclose(automatic, plain, 1e-3, _FAR, equal_nan=True) if fast_math else same_bits(automatic, plain)
    if (wrong := agree.size - np.count_nonzero(agree)) <= fast_math * _MOST_FAR * agree.size:
        return ""
    at = np.unravel_index(np.argmin(agree), agree.shape)
    point = ", ".join(map(str, at[::-1]))
    return f"{wrong:,} points differ: output[{point}] is {automatic[at]}, but {plain[at]} under the plain schedule"


def _slowness(automatic: float, plain: float) -> str:
    if automatic < CLIFF * plain:
        return ""
    return (
        f"{automatic / plain:.1f} times as slow as the plain schedule: {automatic * 1e3:.2f} and {plain * 1e3:.2f} ms"
    )


def _script(workload: Workload, setup: Setup, failure: str) -> str:
    options = keywords(fast_math=workload.fast_math, rules=list(setup.rules), without=list(setup.without))
    heading = "".join(f"# {line}\n" for line in failure.splitlines())
    imports = f"from rewrite_halide.fuzz import check_speed\n{IMPORTS}"
    return f"{heading}{imports}\n\n{workload.source}\n\n\ncheck_speed(pipeline, {workload.size}{options})\n"
