"""The inputs of formulas, made to show a rewriting that overflows or cancels."""

from __future__ import annotations

from functools import lru_cache
from typing import Literal

import numpy as np

from ...ir.buffers import Array

Pattern = Literal["noise", "stripes", "spikes", "specials"]
_RARE = 0.01


@lru_cache(maxsize=16)
def samples(dtype: str, shape: tuple[int, ...], low: float, high: float, pattern: Pattern = "noise") -> Array:
    """The same random array at each call, of values from `low` to `high`. They are whole if those two are.

    With "stripes" the sign alternates along x, so a row's sum stays small while a column's grows. With "spikes" all
    but a few values are under 2. With "specials" a few are NaN, infinite or zero.
    """
    random = np.random.default_rng(shape)
    if isinstance(low, int) and isinstance(high, int):
        array = random.integers(low, high, shape, np.int64 if low < 0 else np.uint64, endpoint=True).astype(dtype)
    else:
        array = random.uniform(low, high, shape).astype(dtype)
    is_rare = random.random(shape) < _RARE
    if pattern == "stripes":
        array[..., ::2] *= -1
    elif pattern == "spikes":
        array[~is_rare] = random.uniform(1, 2, np.count_nonzero(~is_rare))
    elif pattern == "specials":
        array[is_rare] = random.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], np.count_nonzero(is_rare))
    return array
