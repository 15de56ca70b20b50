"""An unsharp mask on planar float32 RGB: each channel is scaled by how far the grey stands out from its blur."""

from typing import Any

import numpy as np

from ..arrays import blank, noise

TAPS = (0.28125, 0.21875, 0.109375, 0.03125)  # by distance from the centre


def build(hl: Any, width: int, height: int, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, c, yo, yi = hl.Var("x"), hl.Var("y"), hl.Var("c"), hl.Var("yo"), hl.Var("yi")
    colour = hl.Buffer(noise(np.float32, 3, height, width))
    edge = hl.BoundaryConditions.repeat_edge(colour)
    grey, down, across, gain, sharp = (hl.Func(name) for name in ("grey", "down", "across", "gain", "sharp"))
    grey[x, y] = edge[x, y, 0] * 0.25 + edge[x, y, 1] * 0.625 + edge[x, y, 2] * 0.125
    down[x, y] = grey[x, y] * TAPS[0] + sum((grey[x, y - d] + grey[x, y + d]) * TAPS[d] for d in (1, 2, 3))
    across[x, y] = down[x, y] * TAPS[0] + sum((down[x - d, y] + down[x + d, y]) * TAPS[d] for d in (1, 2, 3))
    gain[x, y] = (grey[x, y] * 2 - across[x, y]) / (grey[x, y] + 0.0625)
    sharp[x, y, c] = colour[x, y, c] * gain[x, y]

    if by_hand:
        sharp.split(y, yo, yi, 64).reorder(x, c, yi, yo).parallel(yo).vectorize(x, 16)
        for stage in (grey, down, gain):
            stage.store_at(sharp, yo).compute_at(sharp, yi).vectorize(x, 16)
    return sharp, blank(np.float32, 3, height, width)
