"""A joint bilateral filter of float32 on a grid, with a regression in each cell (after Chen and others, 2016).

Pixels scatter their moments into cells by place and by the guide's tone. The grid is blurred along its three axes,
each cell fits a line from the guide to the noisy picture, and each pixel interpolates the lines around it.
"""

from typing import Any

import numpy as np

from ...arrays import blank, scene
from .inputs import Size, image, param

REAL, SMALL = Size(2560, 1536), Size(150, 70)
CELL = 8
BINOMIAL = {-2: 1, -1: 4, 0: 6, 1: 4, 2: 1}


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, z, m, yo, yi = (hl.Var(name) for name in ("x", "y", "z", "m", "yo", "yi"))
    guide = image(hl, "guide", scene(np.float32, size.height, size.width))
    noisy = image(hl, "noisy", scene(np.float32, size.height, size.width, seed=1))
    bins, damping = param(hl, "bins", 10), param(hl, "damping", 0.01)
    guide_edge, noisy_edge = (hl.BoundaryConditions.repeat_edge(picture) for picture in (guide, noisy))
    names = ("moments", "blur_z", "blur_y", "blur_x", "line", "output")
    moments, blur_z, blur_y, blur_x, line, output = (hl.Func(name) for name in names)

    r = hl.RDom([(-CELL // 2, CELL), (-CELL // 2, CELL)], "r")
    tone = hl.clamp(guide_edge[x * CELL + r.x, y * CELL + r.y], 0, 1)
    value = noisy_edge[x * CELL + r.x, y * CELL + r.y]
    moments[x, y, z, m] = hl.f32(0)
    moments[x, y, hl.i32(tone * bins + 0.5), m] += hl.mux(m, [hl.f32(1), tone, value, tone * tone, tone * value])
    blur_z[x, y, z, m] = sum(moments[x, y, z + tap, m] * weight for tap, weight in BINOMIAL.items())
    blur_y[x, y, z, m] = sum(blur_z[x, y + tap, z, m] * weight for tap, weight in BINOMIAL.items())
    blur_x[x, y, z, m] = sum(blur_y[x + tap, y, z, m] * weight for tap, weight in BINOMIAL.items())

    mean_tone, mean_value, square, product = (blur_x[x, y, z, n] / (blur_x[x, y, z, 0] + 1) for n in range(1, 5))
    slope = (product - mean_tone * mean_value) / (square - mean_tone * mean_tone + damping)
    line[x, y, z, m] = hl.mux(m, [slope, mean_value - slope * mean_tone])

    here = hl.clamp(guide[x, y], 0, 1)
    below = hl.i32(here * bins)

    def sliced(term: int) -> Any:
        def across(row: Any, layer: Any) -> Any:
            ends = (line[x / CELL + step, row, layer, term] for step in (0, 1))
            return hl.lerp(*ends, hl.f32(x % CELL) / CELL)

        def down(layer: Any) -> Any:
            return hl.lerp(across(y / CELL, layer), across(y / CELL + 1, layer), hl.f32(y % CELL) / CELL)

        return hl.lerp(down(below), down(below + 1), here * bins - below)

    output[x, y] = sliced(0) * here + sliced(1)

    if by_hand:
        output.parallel(y, 32).vectorize(x, 16)
        line.compute_root().reorder(m, x, z, y).split(y, yo, yi, 32, hl.TailStrategy.GuardWithIf).parallel(yo)
        line.reorder_storage(x, m, z, y).bound(m, 0, 2).unroll(m).vectorize(x, 16)
        blur_y.compute_at(line, z).vectorize(x, 16)
        blur_z.store_at(line, yo).compute_at(line, yi).reorder(x, m, z, y).vectorize(x, 16)
        moments.compute_at(blur_z, y).vectorize(x, 16)
        moments.update().reorder(m, r.x, x, r.y).unroll(m)
    return output, blank(np.float32, size.height, size.width)
