"""The variance of the 11x11 square around each uint8 pixel, in int32, as the mean of the squared deviations."""

from typing import Any

import numpy as np

from ...arrays import blank, scene
from ..parts import FULL_HD, TINY, Size, image, in_strips, padded, taps

REAL, SMALL = FULL_HD, TINY
RADIUS = 5
AREA = (2 * RADIUS + 1) ** 2


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    edge = hl.BoundaryConditions.repeat_edge(image(hl, "picture", scene(np.uint8, size.height, size.width)))
    r = hl.RDom([(-RADIUS, 2 * RADIUS + 1)] * 2, "r")
    level, mean, variance = hl.Func("level"), hl.Func("mean"), hl.Func("variance")
    level[x, y] = hl.i32(edge[x, y])
    mean[x, y] = hl.sum(level[x + r.x, y + r.y]) / AREA
    deviation = level[x + r.x, y + r.y] - mean[x, y]
    variance[x, y] = hl.sum(deviation * deviation) / AREA

    if by_hand:
        strip, row = in_strips(hl, variance, lanes=32)
        padded(edge, variance, strip)
        mean.compute_at(variance, row).vectorize(x, 64)
    return variance, blank(np.int32, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    edge = hl.BoundaryConditions.repeat_edge(image(hl, "picture", scene(np.uint8, size.height, size.width)))
    down, variance = hl.Func("down"), hl.Func("variance")
    down[x, y] = (
        taps(lambda i: hl.u16(edge[x, y + i]), RADIUS),
        taps(lambda i: hl.i32(hl.u16(edge[x, y + i]) * edge[x, y + i]), RADIUS),
    )
    total, squares = taps(lambda i: down[x + i, y][0], RADIUS), taps(lambda i: down[x + i, y][1], RADIUS)
    mean = hl.i32(total / AREA)
    variance[x, y] = hl.i32(hl.u32(squares - mean * (2 * hl.i32(total) - AREA * mean)) / AREA)

    strip, row = in_strips(hl, variance, lanes=16)
    padded(edge, variance, strip, row)
    down.compute_at(variance, row).vectorize(x, 16)
    return variance, blank(np.int32, size.height, size.width)
