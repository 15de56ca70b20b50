"""Thirty-two steps of reaction and diffusion (Allen and Cahn) in float32, each a 3x3 stencil and a cubic."""

from typing import Any

import numpy as np

from ...arrays import blank, scene
from .inputs import Size, image, param

REAL, SMALL = Size(2560, 1536, 32), Size(300, 140, 4)
GROUP = 8  # steps that share a tile


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, xi, yi, tile = (hl.Var(name) for name in ("x", "y", "xi", "yi", "tile"))
    start = image(hl, "start", scene(np.float32, size.height, size.width))
    spread, reaction = param(hl, "spread", 0.03), param(hl, "reaction", 0.1)
    steps = [hl.BoundaryConditions.repeat_edge(start)]
    for number in range(size.depth):
        last, step = steps[-1], hl.Func(f"step{number}")
        here = last[x, y]
        sides = last[x - 1, y] + last[x + 1, y] + last[x, y - 1] + last[x, y + 1]
        corners = last[x - 1, y - 1] + last[x + 1, y - 1] + last[x - 1, y + 1] + last[x + 1, y + 1]
        step[x, y] = here + spread * (4 * sides + corners - 20 * here) + reaction * here * (1 - here) * (here - 0.5)
        steps.append(step)

    if by_hand:
        for first in range(1, size.depth + 1, GROUP):
            *inner, last = steps[first : first + GROUP]
            last.compute_root().tile(x, y, xi, yi, 256, 128).fuse(x, y, tile).parallel(tile).vectorize(xi, 16)
            for step in [steps[0], *inner] if first == 1 else inner:
                step.store_at(last, tile).compute_at(last, yi).vectorize(step.args()[0], 16)
    return steps[-1], blank(np.float32, size.height, size.width)
