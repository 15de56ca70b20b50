"""For each uint8 pixel, which of 32 disparities gives the least sum of absolute differences over a 9x9 square."""

from typing import Any

import numpy as np

from ...arrays import blank, scene
from ..parts import TINY, Size, image, in_strips, padded, taps

REAL, SMALL = Size(1280, 720), TINY
RADIUS, DISPARITIES = 4, 32


def _views(hl: Any, size: Size) -> tuple[Any, Any]:
    left, right = (image(hl, f"view{seed}", scene(np.uint8, size.height, size.width, seed=seed)) for seed in (0, 1))
    return hl.BoundaryConditions.repeat_edge(left), hl.BoundaryConditions.repeat_edge(right)


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, d = hl.Var("x"), hl.Var("y"), hl.Var("d")
    left, right = _views(hl, size)
    r, search = hl.RDom([(-RADIUS, 2 * RADIUS + 1)] * 2, "r"), hl.RDom([(0, DISPARITIES)], "search")
    cost, disparity = hl.Func("cost"), hl.Func("disparity")
    cost[x, y, d] = hl.sum(hl.u16(hl.absd(left[x + r.x, y + r.y], right[x + r.x - d, y + r.y])))
    disparity[x, y] = hl.u8(hl.argmin(cost[x, y, search.x])[0])

    if by_hand:
        strip, _ = in_strips(hl, disparity, lanes=64)
        padded(left, disparity, strip)
        padded(right, disparity, strip)
        cost.compute_at(disparity, x).vectorize(x, 64)
    return disparity, blank(np.uint8, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y, d = hl.Var("x"), hl.Var("y"), hl.Var("d")
    left, right = _views(hl, size)
    search = hl.RDom([(0, DISPARITIES)], "search")
    apart, down, best, disparity = map(hl.Func, ("apart", "down", "best", "disparity"))
    apart[x, y, d] = hl.u16(hl.absd(left[x, y], right[x - d, y]))
    down[x, y, d] = taps(lambda i: apart[x, y + i, d], RADIUS)
    cost = taps(lambda i: down[x + i, y, search.x], RADIUS)
    best[x, y] = hl.u16(0), hl.u16(0xFFFF)
    best[x, y] = hl.select(cost < best[x, y][1], hl.u16(search.x), best[x, y][0]), hl.min(cost, best[x, y][1])
    disparity[x, y] = hl.u8(best[x, y][0])

    strip, _ = in_strips(hl, disparity, lanes=32)
    padded(left, disparity, strip)
    padded(right, disparity, strip)
    best.compute_at(disparity, strip).vectorize(x, 32)
    best.update().reorder(x, y, search.x).vectorize(x, 32)
    apart.store_at(best, search.x).compute_at(best, y).vectorize(x, 32)
    down.compute_at(best, y).vectorize(x, 32)
    return disparity, blank(np.uint8, size.height, size.width)
