"""The guided filter of float32, with six means over 17x17 squares, each a `+=`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import blank, scene
from ..parts import TINY, Size, image, in_strips, taps

REAL, SMALL = Size(1280, 720), TINY
RADIUS, EPSILON = 8, 1 / 64
SIDE = 2 * RADIUS + 1


def _filter(hl: Any, size: Size, mean_of: Callable[[Any], Any]) -> tuple[Any, list[Any], list[Any]]:
    """The output, and the Funcs that are averaged in the first round and in the second."""
    x, y = hl.Var("x"), hl.Var("y")
    pictures = (image(hl, f"picture{seed}", scene(np.float32, size.height, size.width, seed=seed)) for seed in (0, 1))
    guide, source = map(hl.BoundaryConditions.mirror_image, pictures)
    square, mixed, slope, offset, filtered = map(hl.Func, ("square", "mixed", "slope", "offset", "filtered"))
    square[x, y] = guide[x, y] * guide[x, y]
    mixed[x, y] = guide[x, y] * source[x, y]
    first = [guide, source, square, mixed]
    mean_guide, mean_source, mean_square, mean_mixed = map(mean_of, first)
    slope[x, y] = (mean_mixed - mean_guide * mean_source) / (mean_square - mean_guide * mean_guide + EPSILON)
    offset[x, y] = mean_source - slope[x, y] * mean_guide
    filtered[x, y] = mean_of(slope) * guide[x, y] + mean_of(offset)
    return filtered, first, [slope, offset]


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    r, sums = hl.RDom([(-RADIUS, SIDE), (-RADIUS, SIDE)], "r"), []

    def mean_of(f: Any) -> Any:
        total = hl.Func(f"total{len(sums)}")
        total[x, y] = 0.0
        total[x, y] += f[x + r.x, y + r.y]
        sums.append(total)
        return total[x, y] / SIDE**2

    filtered, first, second = _filter(hl, size, mean_of)
    if by_hand:
        strip, row = in_strips(hl, filtered, lanes=64, rows=min(size.height, 180))
        for each in (*first, *second, *sums):
            each.store_at(filtered, strip).compute_at(filtered, row).vectorize(each.args()[0], 64)
        for total in sums:
            total.update().vectorize(x, 64).unroll(r.x)
    return filtered, blank(np.float32, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    passes = []

    def mean_of(f: Any) -> Any:
        down, mean = hl.Func(f"down{len(passes)}"), hl.Func(f"mean{len(passes)}")
        down[x, y] = taps(lambda i: f[x, y + i], RADIUS)
        mean[x, y] = taps(lambda i: down[x + i, y], RADIUS) / SIDE**2
        passes.extend([down, mean])
        return mean[x, y]

    filtered, first, second = _filter(hl, size, mean_of)
    strip, row = in_strips(hl, filtered, lanes=16, rows=min(size.height, 180))
    for each in (*first, *second, *passes):
        each.store_at(filtered, strip).compute_at(filtered, row).vectorize(each.args()[0], 16)
    return filtered, blank(np.float32, size.height, size.width)
