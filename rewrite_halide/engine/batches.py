"""Put many independent questions to egglog a batch at a time."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from typing import TypeVar

from ..ir.nodes import Expr
from ..ir.traversal import walk

_T = TypeVar("_T")
# The answers to a batch, and whether it ran into a limit.
Work = Callable[[list[Expr]], tuple[dict[Expr, _T], bool]]

_NODES_PER_BATCH = 3000
_MOST_THREADS = 4


def in_batches(work: Work[_T], exprs: Iterable[Expr]) -> dict[Expr, _T]:
    def answer(batch: list[Expr]) -> dict[Expr, _T]:
        """One explosive question must not cost the others their answers."""
        answers, is_exhausted = work(batch)
        middle = len(batch) // 2
        return answers | answer(batch[:middle]) | answer(batch[middle:]) if is_exhausted and middle else answers

    batches = list(_batches(exprs))[::-1]
    threads = min(os.cpu_count() or 1, _MOST_THREADS, len(batches) // 2)
    if threads < 2:
        return {expr: found for batch in batches for expr, found in answer(batch).items()}
    with ThreadPoolExecutor(threads) as pool:  # egglog runs without Python's lock
        return {expr: found for answers in pool.map(answer, batches) for expr, found in answers.items()}


def _batches(exprs: Iterable[Expr]) -> Iterator[list[Expr]]:
    """Expressions of like size go together, since a batch takes as many iterations as its deepest needs."""
    batch: list[Expr] = []
    total = 0
    for size, expr in sorted(((sum(1 for _ in walk(expr)), expr) for expr in exprs), key=itemgetter(0)):
        if batch and total + size > _NODES_PER_BATCH:
            yield batch
            batch, total = [], 0
        batch.append(expr)
        total += size
    if batch:
        yield batch
