"""Doubles a uint8 picture in each direction, by bilinear interpolation. The output has the size asked for."""

from typing import Any

import numpy as np

from ..arrays import blank, noise


def build(hl: Any, width: int, height: int, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, yo, yi, xo, xi = (hl.Var(name) for name in ("x", "y", "yo", "yi", "xo", "xi"))
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(noise(np.uint8, height // 2, width // 2)))
    wide, down, large = hl.Func("wide"), hl.Func("down"), hl.Func("large")
    wide[x, y] = hl.u16(edge[x, y])
    down[x, y] = wide[x, y / 2] * 3 + wide[x, y / 2 + y % 2 * 2 - 1]
    large[x, y] = hl.u8((down[x / 2, y] * 3 + down[x / 2 + x % 2 * 2 - 1, y] + 8) / 16)
    large.output_buffer().dim(0).set_min(0)

    if by_hand:
        large.split(y, yo, yi, 32).parallel(yo)
        large.split(x, xo, xi, 2, hl.TailStrategy.RoundUp).unroll(xi).vectorize(xo, 32)
        down.store_at(large, yo).compute_at(large, yi).vectorize(x, 32)
    return large, blank(np.uint8, height, width)
