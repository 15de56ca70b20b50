"""Non-local means of float32 colour: each pixel averages a 7x7 window, weighted by how alike 5x5 patches are."""

from typing import Any

import numpy as np

from ...arrays import blank, scene
from .inputs import Size, image, param

REAL, SMALL = Size(1920, 1080), Size(150, 70)


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, c, dx, dy, xi, yi, tile = (hl.Var(name) for name in ("x", "y", "c", "dx", "dy", "xi", "yi", "tile"))
    noisy = image(hl, "noisy", scene(np.float32, 3, size.height, size.width))
    reach, radius, strength = param(hl, "reach", 3), param(hl, "radius", 2), param(hl, "strength", 0.2)
    edge = hl.BoundaryConditions.repeat_edge(noisy)
    names = ("distance", "columns", "patches", "weight", "sums", "output")
    distance, columns, patches, weight, sums, output = (hl.Func(name) for name in names)
    side = 2 * radius + 1
    p, window = hl.RDom([(-radius, side)], "p"), hl.RDom([(-reach, 2 * reach + 1)] * 2, "window")

    differences = [edge[x, y, plane] - edge[x + dx, y + dy, plane] for plane in range(3)]
    distance[x, y, dx, dy] = sum(difference * difference for difference in differences)
    columns[x, y, dx, dy] = hl.sum(distance[x, y + p.x, dx, dy])
    patches[x, y, dx, dy] = hl.sum(columns[x + p.x, y, dx, dy])
    weight[x, y, dx, dy] = hl.exp(patches[x, y, dx, dy] * (-1 / (strength * strength * side * side)))
    neighbour = [edge[x + window.x, y + window.y, plane] for plane in range(3)]
    sums[x, y, c] = hl.f32(0)
    sums[x, y, c] += weight[x, y, window.x, window.y] * hl.mux(c, [*neighbour, hl.f32(1)])
    output[x, y, c] = sums[x, y, c] / sums[x, y, 3]

    if by_hand:
        output.bound(c, 0, 3).tile(x, y, xi, yi, 128, 32).reorder(c, xi, yi, x, y).fuse(x, y, tile).parallel(tile)
        output.unroll(c).vectorize(xi, 16)
        edge.compute_at(output, tile).vectorize(edge.args()[0], 16)
        sums.compute_at(output, tile).vectorize(x, 16)
        sums.update().reorder(c, x, y, window.x, window.y).unroll(c).vectorize(x, 16)
        distance.compute_at(sums, window.x).vectorize(x, 16)
        columns.compute_at(sums, y).vectorize(x, 16)
        weight.compute_at(sums, y).vectorize(x, 16)
    return output, blank(np.float32, 3, size.height, size.width)
