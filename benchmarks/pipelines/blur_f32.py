"""A 5x5 Gaussian blur of float32, in two passes."""

from typing import Any

import numpy as np

from ..arrays import blank, noise

TAPS = {-2: 0.0625, -1: 0.25, 0: 0.375, 1: 0.25, 2: 0.0625}


def build(hl: Any, width: int, height: int, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, yo, yi = hl.Var("x"), hl.Var("y"), hl.Var("yo"), hl.Var("yi")
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(noise(np.float32, height, width)))
    down, across = hl.Func("down"), hl.Func("across")
    down[x, y] = sum(edge[x, y + offset] * weight for offset, weight in TAPS.items())
    across[x, y] = sum(down[x + offset, y] * weight for offset, weight in TAPS.items())

    if by_hand:
        across.split(y, yo, yi, 32).parallel(yo).vectorize(x, 16)
        down.store_at(across, yo).compute_at(across, yi).vectorize(x, 16)
    return across, blank(np.float32, height, width)
