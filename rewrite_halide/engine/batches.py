"""Put many independent questions to egglog a batch at a time."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from operator import itemgetter
from typing import NamedTuple, TypeVar

from ..ir.nodes import Expr
from ..ir.traversal import walk

_T = TypeVar("_T")
# The answers to a batch, and whether it ran into a limit.
Work = Callable[[list[Expr]], tuple[dict[Expr, _T], bool]]

_MOST_THREADS = 4


class Batching(NamedTuple):
    """A batch is full when its expressions' sizes, raised to `power`, add up to `capacity`."""

    capacity: int
    power: int = 1


STEADY = Batching(6000)
# For a search that may explode: large questions go alone, so that a failure is not repeated with each half.
WARY = Batching(6000, 2)


def in_batches(work: Work[_T], exprs: Iterable[Expr], batching: Batching = STEADY) -> dict[Expr, _T]:
    def answer(batch: list[Expr]) -> dict[Expr, _T]:
        """One explosive question must not cost the others their answers."""
        answers, is_exhausted = work(batch)
        middle = len(batch) // 2
        return answers | answer(batch[:middle]) | answer(batch[middle:]) if is_exhausted and middle else answers

    batches = list(_batches(exprs, batching))[::-1]
    if min(os.cpu_count() or 1, len(batches) // 2) < 2:
        return {expr: found for batch in batches for expr, found in answer(batch).items()}
    return {expr: found for answers in _threads(os.getpid()).map(answer, batches) for expr, found in answers.items()}


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """egglog runs without Python's lock. The threads last, and so do their loaded databases, but not across a fork."""
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))


def _batches(exprs: Iterable[Expr], batching: Batching) -> Iterator[list[Expr]]:
    """Expressions of like size go together, since a batch takes as many iterations as its deepest needs."""
    batch: list[Expr] = []
    total = 0
    for size, expr in sorted(((sum(1 for _ in walk(expr)), expr) for expr in exprs), key=itemgetter(0)):
        if batch and total + size**batching.power > batching.capacity:
            yield batch
            batch, total = [], 0
        batch.append(expr)
        total += size**batching.power
    if batch:
        yield batch
