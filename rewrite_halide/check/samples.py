"""The values at which arithmetic goes wrong, and random points that favour them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from ..ir.buffers import Array
from ..ir.types import Type

_SMALL = (0, 1, -1, 2, -2, 3, -3, 4, -4, 5, 7, -7, 8, -8, 16, 100)


@cache
def edge_values(type_: Type) -> tuple[int | float, ...]:
    """Plainest first."""
    if type_.is_float:
        info = np.finfo(type_.dtype)
        awkward = (0.5, 1.5, 2.5, 0.1, 255.5, 2**24, 2**31, 2**32, 2**53, 2**63, 2**64, 1 + info.eps, info.eps)
        sizes = (0, 1, 2, 3, math.inf, *awkward, info.smallest_subnormal, info.smallest_normal, info.max)
        return (*(sign * float(np.array(size, type_.dtype)) for size in sizes for sign in (1, -1)), math.nan)
    powers = [1 << bits for bits in (5, 6, 7, 8, 15, 16, 24, 30, 31, 32, 53, 62, 63)]
    near = [sign * power + step for power in powers for sign in (1, -1) for step in (0, -1, 1)]
    values = (*_SMALL, type_.highest, type_.lowest, type_.highest - 1, type_.lowest + 1, *near)
    return tuple(dict.fromkeys(value for value in values if type_.lowest <= value <= type_.highest))


def sample(type_: Type, count: int, random: np.random.Generator, hints: Iterable[int | float] = ()) -> Array:
    """A mixture of small values, edge values, `hints` and their neighbours, and values of every magnitude."""
    if type_.is_bool:
        return random.random(count) < 0.5
    with np.errstate(all="ignore"):
        patterns = np.frombuffer(random.bytes(count * type_.bits // 8), type_.dtype)
        small = random.integers(-9 * (type_.is_float or type_.is_signed), 10, count).astype(type_.dtype)
        near = [hint + step for hint in hints if abs(hint) < 1 << 64 for step in (0, -1, 1)]
        if type_.is_float:
            scaled = (random.normal(size=count) * 2.0 ** random.integers(-4, 30, count)).astype(type_.dtype)
        else:
            scaled = patterns >> random.integers(0, type_.bits, count).astype(type_.dtype)
            near = [type_.wrap(int(value)) for value in near]
        edges = random.choice(np.array([*edge_values(type_), *near, *near], type_.dtype), count)
    return np.choose(random.choice(4, count, p=(0.4, 0.3, 0.2, 0.1)), (small, edges, scaled, patterns))
