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


@cache
def scene(dtype: type, *shape: int, bits: int = 8, seed: int = 0) -> np.ndarray:
    """Planes with shading, edges and a little noise, for programs whose work depends on what they see.

    Integers have this many bits. Floats are those integers over 2**bits, so small multiples of them are exact.
    """
    *planes, height, width = shape
    random, array = np.random.default_rng(seed), blank(dtype, *shape)
    y, x = (axis.astype(np.float32) for axis in np.ogrid[:height, :width])
    patches = (x // 97 * 3 + y // 61 * 5) % 7 / 7
    for plane in np.ndindex(*planes):
        shading = np.sin(x / 83 + sum(plane)) * np.cos(y / 59 - sum(plane))
        levels = np.floor((0.22 + 0.2 * shading + 0.55 * patches + 0.08 * random.random((height, width))) * 2**bits)
        array[plane] = levels / 2**bits if np.issubdtype(dtype, np.floating) else levels
    return array


@cache
def weights(*shape: int, seed: int = 0) -> np.ndarray:
    """A layer's float32 weights, with its output channels last. They keep its output about as large as its input."""
    array = blank(np.float32, *shape)
    array[...] = (noise(np.float32, *shape, seed=seed) - 0.5) * np.sqrt(24 / np.prod(shape[:-1]))
    return array
