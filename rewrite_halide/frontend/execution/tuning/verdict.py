"""Tells a faster schedule from noise."""

from __future__ import annotations

from collections.abc import Sequence
from math import comb
from statistics import median

_LEAST_GAIN = 1.03
_MOST_CHANCE = 0.01  # that equal schedules would give such times
_PLAIN_GAIN, _PLAIN_RUNS = 1.5, 2  # so wide a gap between all the times of both needs only so many of them


def is_faster(times: Sequence[float], others: Sequence[float]) -> bool:
    """Both were timed in turns. It is a sign test over the turns, which a slow spell of the machine does not sway."""
    turns = min(len(times), len(others))
    if turns < _PLAIN_RUNS:
        return False
    if max(times) * _PLAIN_GAIN < min(others):
        return True
    ratios = [other / time for time, other in zip(times, others, strict=False)]
    wins = sum(ratio > 1 for ratio in ratios)
    chance: float = sum(comb(turns, n) for n in range(wins, turns + 1)) / 2**turns
    return median(ratios) >= _LEAST_GAIN and chance <= _MOST_CHANCE
