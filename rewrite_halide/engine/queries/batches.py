"""Put many independent questions to egglog a batch at a time, on several threads."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import NamedTuple, TypeVar

from ...process import usable_cores
from ..saturation import Run, Stop

_Q = TypeVar("_Q")
_A = TypeVar("_A")

_MOST_THREADS = 4
_BATCHES_PER_THREAD = 2  # a thread must load a database of its own, which takes as long as a batch


class Batching(NamedTuple):
    """A batch is full when its questions' sizes, raised to `power`, add up to `capacity`."""

    capacity: int
    power: int = 1


STEADY, STATEMENTS = Batching(6000), Batching(1500)
# For a search that may explode: large questions go alone, so that a failure is not repeated with each half.
WARY = Batching(6000, 2)


def in_batches(
    work: Callable[[list[_Q]], tuple[dict[_Q, _A], bool]], sizes: Mapping[_Q, int], batching: Batching = STEADY
) -> dict[_Q, _A]:
    """`work` gives the answers to a batch, and whether it ran into a limit."""
    pending = deque(_batches(sizes, batching))
    answers: dict[_Q, _A] = {}

    def answer(batch: list[_Q]) -> None:
        found, is_exhausted = work(batch)
        answers.update(found)
        # One explosive question must not cost the others their answers.
        if is_exhausted and (middle := len(batch) // 2):
            answer(batch[:middle])
            answer(batch[middle:])

    def taken() -> list[_Q]:
        with suppress(IndexError):
            return pending.pop()
        return []

    def drain() -> None:
        while batch := taken():
            answer(batch)

    threads = min(usable_cores(), _MOST_THREADS, len(pending) // _BATCHES_PER_THREAD)
    helpers = [_helpers(os.getpid()).submit(drain) for _ in range(threads - 1)]
    try:
        drain()
    finally:
        pending.clear()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return answers


def is_to_be_split(run: Run, questions: int) -> bool:
    """The halves of a batch that met a limit are asked again, and then it is their reports that count."""
    is_split = questions > 1 and (run.is_exhausted or run.report.stop is Stop.MATCHES)
    if is_split:
        run.report.cut_short = ()
    return is_split


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """egglog runs without Python's lock. The threads last, with their databases, but not across a fork."""
    return ThreadPoolExecutor(_MOST_THREADS - 1)


def _batches(sizes: Mapping[_Q, int], batching: Batching) -> Iterator[list[_Q]]:
    """Questions of like size go together, since a batch takes as many iterations as its deepest needs."""
    weights = {question: sizes[question] ** batching.power for question in sorted(sizes, key=sizes.__getitem__)}
    batch: list[_Q] = []
    load = 0
    # Equal shares, so that the last batch is no sliver.
    total = sum(weights.values())
    share = total / (total // batching.capacity + 1)
    for question, weight in weights.items():
        if batch and (load >= share or weight > share):
            yield batch
            batch, load = [], 0
        batch.append(question)
        load += weight
    if batch:
        yield batch
