"""Which iterations of a reduction can run at once without changing its result."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..ir.buffers import Array


def waves(count: int, stored: Sequence[Array], loaded: Sequence[Sequence[Array]]) -> list[Array]:
    """Group iterations so that each runs after every earlier one that stores where it stores or loads.

    A wave loads before it stores, so a store may share one with an earlier load. A site is given by
    coordinates, each of which broadcasts to `count` iterations.
    """
    sites = np.zeros((1 + len(loaded), count), np.int64)
    for axis in zip(stored, *loaded, strict=True):
        coordinates = np.array([np.broadcast_to(np.ravel(part), count) for part in axis], np.int64)
        sites = np.unique((sites << 32) + coordinates, return_inverse=True)[1].reshape(sites.shape)
    numbers = _visits_before(sites[0]) if (sites == sites[0]).all() else np.array(_earliest_waves(sites))
    return np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])


def _visits_before(sites: Array) -> Array:
    """For each iteration, how many earlier ones have its site."""
    order = np.argsort(sites, kind="stable")
    visits = np.empty_like(order)
    visits[order] = np.arange(len(sites)) - np.searchsorted(sites[order], sites[order])
    return visits


def _earliest_waves(sites: Array) -> list[int]:
    first_load = [0] * (int(sites.max()) + 1)  # the earliest wave that may load each site
    first_store = first_load.copy()
    numbers = []
    for store, *loads in sites.T.tolist():
        number = max([first_store[store], *[first_load[load] for load in loads]])
        for load in loads:
            first_store[load] = max(first_store[load], number)
        first_load[store] = first_store[store] = number + 1
        numbers.append(number)
    return numbers
