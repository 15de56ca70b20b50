"""Each float32 pixel averages a 7x7 window, weighted by how alike the 9x9 patches are."""

from typing import Any

import numpy as np

from ...arrays import blank, scene
from ..parts import TINY, Size, image, in_strips, padded, taps

REAL, SMALL = Size(960, 540), TINY
RADIUS, REACH = 4, 3
FALL = -1 / 0.25  # of the logarithm of a weight, with the patches' distance


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, dx, dy = map(hl.Var, ("x", "y", "dx", "dy"))
    edge = hl.BoundaryConditions.repeat_edge(image(hl, "noisy", scene(np.float32, size.height, size.width)))
    p, s = hl.RDom([(-RADIUS, 2 * RADIUS + 1)] * 2, "p"), hl.RDom([(-REACH, 2 * REACH + 1)] * 2, "s")
    weight, smooth = hl.Func("weight"), hl.Func("smooth")
    difference = edge[x + p.x, y + p.y] - edge[x + p.x + dx, y + p.y + dy]
    weight[x, y, dx, dy] = hl.exp(hl.sum(difference * difference) * FALL)
    smooth[x, y] = hl.sum(weight[x, y, s.x, s.y] * edge[x + s.x, y + s.y]) / hl.sum(weight[x, y, s.x, s.y])

    if by_hand:
        strip, _ = in_strips(hl, smooth, lanes=32, rows=16)
        padded(edge, smooth, strip)
        weight.compute_at(smooth, x).vectorize(x, 32)
    return smooth, blank(np.float32, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y, dx, dy = map(hl.Var, ("x", "y", "dx", "dy"))
    edge = hl.BoundaryConditions.repeat_edge(image(hl, "noisy", scene(np.float32, size.height, size.width)))
    s = hl.RDom([(-REACH, 2 * REACH + 1)] * 2, "s")
    square, down, sums, smooth = map(hl.Func, ("square", "down", "sums", "smooth"))
    difference = edge[x, y] - edge[x + dx, y + dy]
    square[x, y, dx, dy] = difference * difference
    down[x, y, dx, dy] = taps(lambda i: square[x, y + i, dx, dy], RADIUS)
    weight = hl.exp(taps(lambda i: down[x + i, y, s.x, s.y], RADIUS) * FALL)
    sums[x, y] = hl.f32(0), hl.f32(0)
    sums[x, y] = sums[x, y][0] + weight * edge[x + s.x, y + s.y], sums[x, y][1] + weight
    smooth[x, y] = sums[x, y][0] / sums[x, y][1]

    strip, _ = in_strips(hl, smooth, lanes=16)
    padded(edge, smooth, strip)
    sums.compute_at(smooth, strip).vectorize(x, 16)
    sums.update().reorder(x, y, s.x, s.y).vectorize(x, 16)
    square.store_at(sums, s.x).compute_at(sums, y).vectorize(x, 16)
    down.compute_at(sums, y).vectorize(x, 16)
    return smooth, blank(np.float32, size.height, size.width)
