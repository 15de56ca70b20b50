"""Sixteen 3x3 stencils of uint16, each with its own weights, one after another."""

from typing import Any

import numpy as np

from ..arrays import blank, noise

STAGES, GROUP = 16, 8


def build(hl: Any, width: int, height: int, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, xo, yo, xi, yi, tile = (hl.Var(name) for name in ("x", "y", "xo", "yo", "xi", "yi", "tile"))
    stages = [hl.BoundaryConditions.repeat_edge(hl.Buffer(noise(np.uint16, height, width)))]
    for number in range(STAGES):
        last, stage = stages[-1], hl.Func(f"stage{number}")
        weights = {(i, j): (number + 3 * i + 5 * j) % 7 + 1 for j in (-1, 0, 1) for i in (-1, 0, 1)}
        stage[x, y] = sum(last[x + i, y + j] * weight for (i, j), weight in weights.items()) / 2
        stages.append(stage)

    if by_hand:
        for end in range(GROUP, STAGES + 1, GROUP):
            last = stages[end].compute_root()
            last.tile(x, y, xo, yo, xi, yi, min(512, width), min(128, height))
            last.fuse(xo, yo, tile).parallel(tile).vectorize(xi, 32)
            for stage in stages[end - GROUP + 1 : end]:
                stage.store_at(last, tile).compute_at(last, yi).vectorize(x, 32)
    return stages[-1], blank(np.uint16, height, width)
