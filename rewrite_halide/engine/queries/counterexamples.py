"""Look for points at which a plain condition holds, and at which it fails. That only spares the prover vain work.

A plain condition has only connectives and int32 or int64 arithmetic, which is computed in int64.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...interpreter import FUNCTIONS
from ...ir.buffers import Array
from ...ir.nodes import TRUE, Const, Expr, Node, Op, Variable
from ...ir.traversal import walk
from ...ir.types import BOOL, I32
from ..screening import Samples

_GOALS_TOGETHER = 500  # their terms' values are kept at once
_GENERATIONS, _POINTS, _MOST_BITS = 40, 4096, 17


class Goal(NamedTuple):
    condition: Expr
    assumption: Expr = TRUE


def sampled_truths(goals: Iterable[Goal]) -> Iterator[list[bool]]:
    """For each goal, the truth values that it may yet have everywhere. A term of several goals is computed once."""
    pending = iter(goals)
    while some := list(islice(pending, _GOALS_TOGETHER)):
        unassuming = Samples()
        for condition, assumption in some:
            with np.errstate(all="ignore"):
                samples = unassuming if assumption is TRUE else unassuming.assuming([assumption])
                possible = _possible(samples.of(condition), samples.of(assumption))
            yield possible


def searched_truths(goal: Goal, hopes: list[bool]) -> list[bool]:
    """The hopes that survive a search, in which each way through the goal's branches gets an equal share of points.

    So a narrow case is found a branch at a time, where random points would have to hit all at once.
    """
    nodes = list(walk(*goal))
    variables = [node for node in nodes if isinstance(node, Variable)]
    random = np.random.default_rng(0)
    kept = np.zeros((len(variables), 1), np.int64)
    for _ in range(_GENERATIONS):
        points = np.hstack([kept, _offspring(random, kept)])
        values: dict[Node, Array] = {
            v: row % 2 == 1 if v.type is BOOL else row for v, row in zip(variables, points, strict=True)
        }
        with np.errstate(all="ignore"):
            ways = _evaluated(nodes, values, points.shape[1])
        possible = _possible(values[goal.condition], values[goal.assumption])
        if not (hopes := [truth for truth in hopes if truth in possible]):
            break
        # The point nearest the origin tends to lie at the edge of its case, beside the next.
        order = np.argsort(np.abs(points).sum(axis=0))
        kept = points[:, order[np.unique(ways[order], return_index=True)[1][:_POINTS]]]
    return hopes


def _offspring(random: np.random.Generator, kept: Array) -> Array:
    """A third lie between two parents, where a narrow case may be. The rest move by every modest size."""
    shape = len(kept), _POINTS
    sizes = random.integers(0, _MOST_BITS, _POINTS) * random.uniform(0.5, 1, shape)
    moves = random.uniform(-2, 2, shape) * 2**sizes
    first, second = (kept[:, random.integers(0, kept.shape[1], _POINTS)] for _ in range(2))
    if kept.shape[1] > 1:
        moves *= random.random(shape) * len(kept) < 1.5  # in a few variables
        moves[:, ::3] = (second - first)[:, ::3] * random.random(_POINTS)[::3]
    return np.asarray(np.clip(first + moves.round(), I32.lowest, I32.highest), np.int64)


def _evaluated(nodes: list[Node], values: dict[Node, Array], points: int) -> Array:
    """Add the nodes' values. Gives for each point a digest of the branches that it takes."""
    ways = np.zeros(points, np.int64)
    for node in nodes:
        if isinstance(node, Const):
            values[node] = np.asarray(node.value, bool if node.type is BOOL else np.int64)
        elif isinstance(node, Op):
            operands = [values[operand] for operand in node.args]
            found = values[node] = np.asarray(FUNCTIONS[node.op](*operands))
            if node.type is BOOL or node.op in ("min", "max"):
                ways = ways * 1_000_003 + (found if node.type is BOOL else found == operands[0])
    return ways


def _possible(truths: Array, assumed: Array) -> list[bool]:
    return [value for value in (True, False) if ((truths == value) | ~assumed).all()]
