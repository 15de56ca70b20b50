"""Halves a uint8 picture in each direction, with the filter 1 3 3 1."""

from typing import Any

import numpy as np

from ..arrays import blank, noise


def build(hl: Any, width: int, height: int, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, yo, yi = hl.Var("x"), hl.Var("y"), hl.Var("yo"), hl.Var("yi")
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(noise(np.uint8, height, width)))
    wide, down, small = hl.Func("wide"), hl.Func("down"), hl.Func("small")
    wide[x, y] = hl.u16(edge[x, y])
    down[x, y] = wide[x, 2 * y - 1] + (wide[x, 2 * y] + wide[x, 2 * y + 1]) * 3 + wide[x, 2 * y + 2]
    total = down[2 * x - 1, y] + (down[2 * x, y] + down[2 * x + 1, y]) * 3 + down[2 * x + 2, y]
    small[x, y] = hl.u8((total + 32) / 64)

    if by_hand:
        small.split(y, yo, yi, 32).parallel(yo).vectorize(x, 32)
        down.store_at(small, yo).compute_at(small, yi).vectorize(x, 32)
    return small, blank(np.uint8, height // 2, width // 2)
