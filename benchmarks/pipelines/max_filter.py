"""The brightest uint8 in the 11x11 square around each pixel, as two inline reductions."""

from typing import Any

import numpy as np

from ..arrays import blank, dark_noise

RADIUS = 5


def build(hl: Any, width: int, height: int, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, yo, yi = hl.Var("x"), hl.Var("y"), hl.Var("yo"), hl.Var("yi")
    pixels = dark_noise(40, height, width)  # or else most squares would hold 255
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(pixels))
    r = hl.RDom([(-RADIUS, 2 * RADIUS + 1)], "r")
    down, across = hl.Func("down"), hl.Func("across")
    down[x, y] = hl.maximum(edge[x, y + r.x])
    across[x, y] = hl.maximum(down[x + r.x, y])

    if by_hand:
        across.split(y, yo, yi, 32).parallel(yo).vectorize(x, 64)
        down.store_at(across, yo).compute_at(across, yi).vectorize(x, 64)
    return across, blank(np.uint8, height, width)
