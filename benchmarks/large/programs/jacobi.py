"""Forty Jacobi steps towards a screened Poisson equation's solution in float32, each behind its own `repeat_edge`."""

from typing import Any

import numpy as np

from ...arrays import blank, scene
from .inputs import Size, image, param

REAL, SMALL = Size(2048, 2048, 40), Size(150, 70, 5)
GROUP = 4  # steps that share a strip


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, yo, yi = (hl.Var(name) for name in ("x", "y", "yo", "yi"))
    target = image(hl, "target", scene(np.float32, size.height, size.width))
    fidelity = param(hl, "fidelity", 0.05)
    steps = [target]
    for number in range(size.depth):
        last = hl.BoundaryConditions.repeat_edge(steps[-1], [(0, target.width()), (0, target.height())])
        step = hl.Func(f"step{number}")
        around = last[x - 1, y] + last[x + 1, y] + last[x, y - 1] + last[x, y + 1]
        step[x, y] = (around + fidelity * target[x, y]) * (1 / (4 + fidelity))
        steps.append(step)

    if by_hand:
        for first in range(1, size.depth + 1, GROUP):
            *inner, last = steps[first : first + GROUP]
            last.compute_root().split(y, yo, yi, 32).parallel(yo).vectorize(x, 16)
            for step in inner:
                step.compute_at(last, yo).vectorize(x, 16)
    return steps[-1], blank(np.float32, size.height, size.width)
