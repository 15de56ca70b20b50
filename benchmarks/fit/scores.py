"""How well some prices rank timed schedules."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from math import nan
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

from .samples import Sample, by_pipeline


class Scores(NamedTuple):
    overall: float  # Spearman's rank correlation of predictions and times
    within: float  # its mean over the pipelines that have several candidates
    mean_regret: float  # over those, the geometric mean of the time of the model's pick over the least time
    worst_regret: float


def _correlation(cycles: np.ndarray, seconds: np.ndarray) -> float:
    """A model that tells no two apart scores 0."""
    return float(spearmanr(cycles, seconds).statistic) if np.ptp(cycles) and np.ptp(seconds) else 0.0


def scores(samples: Sequence[Sample], prices: Mapping[str, float]) -> Scores:
    cycles, seconds = np.array([(sample.cycles(prices), sample.seconds) for sample in samples]).T
    choices = [(cycles[places], seconds[places]) for places in by_pipeline(samples) if len(places) > 1]
    if not choices:
        return Scores(_correlation(cycles, seconds), nan, nan, nan)
    regrets = [float(taken[predicted.argmin()] / taken.min()) for predicted, taken in choices]
    within = statistics.mean(_correlation(*choice) for choice in choices)
    return Scores(_correlation(cycles, seconds), within, statistics.geometric_mean(regrets), max(regrets))
