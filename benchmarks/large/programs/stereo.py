"""Stereo matching in integers: a volume of costs for 32 disparities, smoothed over a pyramid, and its cheapest layer.

Each level of the pyramid is behind its own `repeat_edge`.
"""

from functools import cache
from typing import Any

import numpy as np

from ...arrays import blank, scene
from .inputs import Size, image, param
from .pyramids import doubled, halved

REAL, SMALL = Size(1920, 1080, 8), Size(150, 70, 3)
DISPARITIES = 32


@cache
def _right_view(height: int, width: int) -> np.ndarray:
    y, x = np.ogrid[:height, :width]
    disparity, view = (x // 53 * 5 + y // 31 * 3) % DISPARITIES, blank(np.uint8, height, width)
    view[...] = scene(np.uint8, height, width)[y, np.minimum(x + disparity, width - 1)]
    return view


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, d, yo, yi = (hl.Var(name) for name in ("x", "y", "d", "yo", "yi"))
    left = image(hl, "left", scene(np.uint8, size.height, size.width))
    right = image(hl, "right", _right_view(size.height, size.width))
    disparities, outlier = param(hl, "disparities", DISPARITIES), param(hl, "outlier", 40)
    left_edge, right_edge = (hl.BoundaryConditions.repeat_edge(view) for view in (left, right))
    cost, best, output = hl.Func("cost"), hl.Func("best"), hl.Func("output")

    def mismatch(dx: int) -> Any:
        return hl.u16(hl.min(hl.absd(left_edge[x + dx, y], right_edge[x + dx - d, y]), hl.u8(outlier)))

    cost[x, y, d] = (mismatch(0) + mismatch(1)) * 16
    costs, passes, finer = [cost], [], cost
    for number in range(1, size.depth):
        coarser, rows = halved(hl, f"cost{number}", finer, x, y, d)
        extents = [(0, ((extent - 1) >> number) + 1) for extent in (left.width(), left.height())]
        finer = hl.BoundaryConditions.repeat_edge(coarser, extents)
        costs.append(finer)
        passes.append((coarser, rows))
    smooth = [costs[-1]]
    for number in reversed(range(size.depth - 1)):
        level = hl.Func(f"smooth{number}")
        level[x, y, d] = (costs[number][x, y, d] + doubled(hl, f"wide{number}", smooth[0], x, y, d)[x, y, d] * 3) / 4
        smooth.insert(0, level)

    r = hl.RDom([(0, disparities)], "r")
    best[x, y] = (hl.u16(65535), hl.u8(0))
    lowest, choice = best[x, y][0], best[x, y][1]
    best[x, y] = (hl.min(smooth[0][x, y, r.x], lowest), hl.select(smooth[0][x, y, r.x] < lowest, hl.u8(r.x), choice))
    output[x, y] = best[x, y][1]

    if by_hand:
        output.split(y, yo, yi, 32).parallel(yo).vectorize(x, 64)
        best.compute_at(output, yo).vectorize(x, 32).update().reorder(x, y, r.x).vectorize(x, 32)
        smooth[1].compute_at(best, r.x).vectorize(x, 32)
        for level in smooth[2:-1]:
            level.compute_root().parallel(d).vectorize(x, 32)
        for coarser, rows in passes:
            coarser.compute_root().parallel(d).vectorize(x, 32, hl.TailStrategy.GuardWithIf)
            rows.compute_at(coarser, y).vectorize(x, 32)
        for edge in (left_edge, right_edge):
            column, row = edge.args()
            edge.compute_root().parallel(row, 32).vectorize(column, 64)
    return output, blank(np.uint8, size.height, size.width)
