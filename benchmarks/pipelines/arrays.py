"""Inputs and outputs that are the same for every contender.

Inputs are kept for good, since a Halide pipeline does not keep the arrays that it reads alive.
"""

from __future__ import annotations

from functools import cache

import numpy as np

CACHE_LINE = 64


def blank(dtype: type, *shape: int) -> np.ndarray:
    """Zeros that start at a cache line, so that the luck of an allocation favours nobody."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


@cache
def noise(dtype: type, *shape: int, seed: int = 0) -> np.ndarray:
    """Integers over their whole type, or floats from 0 to 1."""
    random, array = np.random.default_rng(seed), blank(dtype, *shape)
    if np.issubdtype(dtype, np.floating):
        array[...] = random.random(shape, dtype)
    else:
        array[...] = random.integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return array


@cache
def dark_noise(power: int, *shape: int) -> np.ndarray:
    """uint8 levels, which are the darker the higher the power is."""
    array = blank(np.uint8, *shape)
    array[...] = noise(np.float32, *shape) ** power * 255
    return array
