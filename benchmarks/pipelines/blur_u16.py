"""A 3x3 box blur of uint16, in two passes."""

from typing import Any

import numpy as np

from ..arrays import blank, noise


def build(hl: Any, width: int, height: int, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, yo, yi = hl.Var("x"), hl.Var("y"), hl.Var("yo"), hl.Var("yi")
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(noise(np.uint16, height, width)))
    across, down = hl.Func("across"), hl.Func("down")
    across[x, y] = (edge[x - 1, y] + edge[x, y] + edge[x + 1, y]) / 3
    down[x, y] = (across[x, y - 1] + across[x, y] + across[x, y + 1]) / 3

    if by_hand:
        down.split(y, yo, yi, 32).parallel(yo).vectorize(x, 32)
        across.store_at(down, yo).compute_at(down, yi).vectorize(x, 32)
    return down, blank(np.uint16, height, width)
