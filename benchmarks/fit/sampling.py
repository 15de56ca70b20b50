"""Times a few automatic schedules of each of some random pipelines."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import rewrite_halide as hl
from rewrite_halide.frontend.options import Candidate
from rewrite_halide.fuzz import time_in_batches
from rewrite_halide.fuzz.workloads import Workload, random_workload

from .samples import Sample

SECONDS_A_CANDIDATE = 60
STRIDE = 2  # between the candidates that are timed: those that differ more teach more


def _workload(pipeline: int) -> Workload:
    """None of them is one that the speed fuzzer draws."""
    return random_workload(f"fit {pipeline}")


def _prepare(candidates: int, pipeline: int) -> tuple[dict[int, dict[str, float]], dict[int, Callable[[], object]]]:
    """The counts and the call of each candidate that differs from those before it."""
    workload = _workload(pipeline)
    scale = 2 if pipeline % 4 == 3 else 1  # some must be too large for the last cache
    func, sizes = workload.build((workload.size[0] * scale, workload.size[1] * scale))
    output, counts, calls = hl.Buffer(func.type(), sizes), {}, {}
    for number in range(0, candidates * STRIDE, STRIDE):
        keywords = {"schedule": Candidate(number), "fast_math": workload.fast_math}
        call = partial(func.realize, output, **keywords)
        call()
        lowered = func.lower(**keywords).lowered
        if lowered.set_aside:
            continue  # another schedule ran in its place
        counted = dict(lowered.automatic.counts)
        if counted in counts.values():
            break  # the search has no more
        if counted:
            counts[number], calls[number] = counted, call
    return counts, calls


def timed_samples(pipelines: Sequence[int], candidates: int) -> Iterator[list[Sample]]:
    """Those of each pipeline, as soon as it is timed."""
    timings = time_in_batches(partial(_prepare, candidates), pipelines, SECONDS_A_CANDIDATE * candidates)
    for done, (pipeline, counts, seconds, failure) in enumerate(timings, 1):
        outcome = failure or " ".join(f"{taken * 1e3:.2f}" for taken in seconds.values()) + " ms"
        print(f"[{done}/{len(pipelines)}] pipeline {pipeline}: {outcome}", file=sys.stderr)
        yield [Sample(pipeline, number, counts[number], taken) for number, taken in seconds.items()]
