"""A residual block of a convolutional network in float32: two dense 3x3 layers of 128 channels, padded with zeros.

Channels are innermost. The channels and the filters' sizes come from the ImageParams.
"""

from typing import Any

import numpy as np

from ...arrays import blank, noise, weights
from .inputs import Size, image
from .registers import FLOATS, TILE

REAL, SMALL = Size(56, 56, 4), Size(9, 5, 2)
CHANNELS = 128


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    c, x, y, n, co, ci, xi, row = (hl.Var(name) for name in ("c", "x", "y", "n", "co", "ci", "xi", "row"))
    shape = (size.depth, size.height, size.width, CHANNELS)
    features = image(hl, "features", noise(np.float32, *shape))
    picture = [(features.dim(d).min(), features.dim(d).extent()) for d in range(3)]

    def layer(name: str, source: Any, shortcut: Any, seed: int) -> Any:
        filters = image(hl, f"{name}_filters", weights(3, 3, CHANNELS, CHANNELS, seed=seed))
        bias = image(hl, f"{name}_bias", noise(np.float32, CHANNELS, seed=seed))
        padded = hl.BoundaryConditions.constant_exterior(source, 0.0, picture)
        r = hl.RDom([(0, filters.dim(d).extent()) for d in (1, 2, 3)], f"{name}_r")
        dx, dy = r.y - filters.dim(2).extent() / 2, r.z - filters.dim(3).extent() / 2
        sums, active = hl.Func(f"{name}_sums"), hl.Func(name)
        sums[c, x, y, n] = bias[c]
        sums[c, x, y, n] += filters[c, r.x, r.y, r.z] * padded[r.x, x + dx, y + dy, n]
        active[c, x, y, n] = hl.max(sums[c, x, y, n] + shortcut, 0)

        if by_hand:
            channel, _, line, batch = padded.args()
            padded.compute_root().vectorize(channel, FLOATS).fuse(line, batch, row).parallel(row, 8)
            active.compute_root().split(c, co, ci, TILE.channels).split(x, x, xi, TILE.pixels)
            active.reorder(ci, xi, x, co, y, n).fuse(y, n, row).parallel(row)
            active.vectorize(ci, FLOATS).unroll(ci).unroll(xi)
            sums.compute_at(active, x).vectorize(c, FLOATS).unroll(c).unroll(x)
            sums.update().reorder(c, x, r.x, r.y, r.z).vectorize(c, FLOATS).unroll(c).unroll(x)
        return active

    hidden = layer("hidden", features, 0, seed=1)
    return layer("output", hidden, features[c, x, y, n], seed=2), blank(np.float32, *shape)
