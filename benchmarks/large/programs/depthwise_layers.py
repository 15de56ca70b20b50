"""Two separable blocks of a mobile network in float32, each a depthwise 3x3 layer and then a dense 1x1 one.

They take 32 channels to 64, and then to 128 at a stride of 2. Channels are innermost. The channels and the
filters' sizes come from the ImageParams.
"""

from typing import Any

import numpy as np

from ...arrays import blank, noise, weights
from .inputs import Size, image, param
from .registers import FLOATS, TILE

REAL, SMALL = Size(112, 112, 8), Size(18, 10, 2)


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    c, x, y, n, co, ci, xi = (hl.Var(name) for name in ("c", "x", "y", "n", "co", "ci", "xi"))
    features = image(hl, "features", noise(np.float32, size.depth, size.height, size.width, 32))
    ceiling = param(hl, "ceiling", 6.0)

    def block(name: str, source: Any, channels: int, stride: int) -> Any:
        filters = image(hl, f"{name}_filters", weights(3, 3, channels))
        mixing = image(hl, f"{name}_mixing", weights(channels, 2 * channels))
        bias = image(hl, f"{name}_bias", noise(np.float32, 2 * channels))
        picture = [(0, filters.dim(0).extent()), *((0, features.dim(d).extent()) for d in (1, 2))]
        padded = hl.BoundaryConditions.constant_exterior(source, 0.0, picture)
        r = hl.RDom([(0, filters.dim(d).extent()) for d in (1, 2)], f"{name}_r")
        k = hl.RDom([(0, mixing.dim(1).extent())], f"{name}_k")
        dx, dy = r.x - filters.dim(1).extent() / 2, r.y - filters.dim(2).extent() / 2
        spatial, filtered, mixed, active = (hl.Func(name + part) for part in ("_spatial", "_filtered", "_mixed", ""))
        spatial[c, x, y, n] = hl.f32(0)
        spatial[c, x, y, n] += filters[c, r.x, r.y] * padded[c, x * stride + dx, y * stride + dy, n]
        filtered[c, x, y, n] = hl.clamp(spatial[c, x, y, n], 0, ceiling)
        mixed[c, x, y, n] = bias[c]
        mixed[c, x, y, n] += mixing[c, k.x] * filtered[k.x, x, y, n]
        active[c, x, y, n] = hl.clamp(mixed[c, x, y, n], 0, ceiling)

        if by_hand:
            active.compute_root().split(c, co, ci, TILE.channels).split(x, x, xi, TILE.pixels)
            active.reorder(ci, xi, co, x, y, n).parallel(n).vectorize(ci, FLOATS).unroll(ci).unroll(xi)
            mixed.compute_at(active, co).vectorize(c, FLOATS).unroll(c).unroll(x)
            mixed.update().reorder(c, x, k.x).vectorize(c, FLOATS).unroll(c).unroll(x)
            filtered.compute_at(active, x).split(c, co, ci, 2 * FLOATS).reorder(ci, x, co)
            filtered.vectorize(ci, FLOATS).unroll(ci).unroll(x)
            spatial.compute_at(filtered, co).vectorize(c, FLOATS).unroll(c).unroll(x)
            spatial.update().reorder(c, x, r.x, r.y).vectorize(c, FLOATS).unroll(c).unroll(x)
            padded.store_at(active, n).compute_at(active, y).vectorize(padded.args()[0], FLOATS)
        return active

    output = block("second", block("first", features, 32, stride=1), 64, stride=2)
    return output, blank(np.float32, size.depth, size.height // 2, size.width // 2, 128)
