"""The prices that best explain some samples.

An error is the logarithm of a prediction over a time. The scheduler only ever compares schedules of one pipeline, so
the difference between two such errors counts for more than either. The loss grows slowly for large errors, so a timing
that was disturbed, or a kernel that the model misreads, moves little.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy.optimize import least_squares

from .samples import Sample, by_pipeline

# The usual size of each kind of error. One that is much larger is an outlier.
TIME_ERROR, RATIO_ERROR, PRICE_ERROR = 0.4, 0.2, 1.0
NEGLIGIBLE = 0.05  # of the present price, or if that is zero, of one that would double some run


def fit(samples: Sequence[Sample], present: Mapping[str, float], unit: str) -> dict[str, float]:
    """Non-negative prices, to three digits. `unit` keeps its price, as does one of which the samples say nothing."""
    names = [name for name in present if name != unit and any(sample.counts.get(name) for sample in samples)]
    counts = np.array([[sample.counts.get(name, 0) for name in names] for sample in samples])
    fixed = np.array([sample.cycles({unit: present[unit]}) for sample in samples])
    start, log_seconds = np.array([present[name] for name in names]), np.log([sample.seconds for sample in samples])
    pairs = [pair for places in by_pipeline(samples) for pair in combinations(places, 2)]
    first, second = np.array(pairs, int).reshape(-1, 2).T

    # A price moves by factors, and is found as the logarithm of itself plus a negligible one. So it can be zero.
    before = fixed + counts @ start
    negligible = NEGLIGIBLE * np.where(start > 0, start, 1 / (counts / before[:, None]).max(axis=0))
    origin = np.log(start + negligible)

    def prices(moves: np.ndarray) -> np.ndarray:
        return np.maximum(np.exp(origin + moves) - negligible, 0)

    def residuals(unknowns: np.ndarray) -> np.ndarray:
        log_clock, moves = unknowns[0], unknowns[1:]
        errors = np.log(fixed + counts @ prices(moves)) - log_clock - log_seconds
        ratios = errors[first] - errors[second]
        return np.concatenate([errors / TIME_ERROR, ratios / RATIO_ERROR, moves / PRICE_ERROR])

    unknowns = np.array([np.median(np.log(before) - log_seconds), *np.zeros(len(names))])
    bounds = np.array([-np.inf, *(np.log(negligible) - origin)]), np.inf
    for loss in ("soft_l1", "cauchy"):  # the second ignores outliers better, but needs a good start
        unknowns = least_squares(residuals, unknowns, bounds=bounds, loss=loss).x
    found = np.where(prices(unknowns[1:]) > negligible / 100, prices(unknowns[1:]), 0)
    return {**present, **{name: float(f"{price:.3g}") for name, price in zip(names, found, strict=True)}}
