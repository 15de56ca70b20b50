"""A 21x21 Gaussian blur of float32, whose weights are the formula of the bell."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import blank, scene
from ..parts import FULL_HD, TINY, Size, image, in_strips, padded, taps

REAL, SMALL, LIBRARY = FULL_HD, TINY, "cv2"
RADIUS, SIGMA = 10, 4
SIDE = 2 * RADIUS + 1


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    edge = hl.BoundaryConditions.repeat_edge(image(hl, "picture", scene(np.float32, size.height, size.width)))
    r = hl.RDom([(-RADIUS, SIDE)] * 2, "r")
    bell, total, blurred = hl.Func("bell"), hl.Func("total"), hl.Func("blurred")
    bell[x, y] = hl.exp(-hl.f32(x * x + y * y) / (2 * SIGMA * SIGMA))
    total[()] = hl.sum(bell[r.x, r.y])
    blurred[x, y] = hl.sum(bell[r.x, r.y] * edge[x + r.x, y + r.y]) / total[()]

    if by_hand:
        strip, _ = in_strips(hl, blurred, lanes=64)
        padded(edge, blurred, strip)
        bell.compute_root()
        total.compute_root()
    return blurred, blank(np.float32, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    edge = hl.BoundaryConditions.repeat_edge(image(hl, "picture", scene(np.float32, size.height, size.width)))
    bell = np.exp(-(np.arange(-RADIUS, RADIUS + 1) ** 2) / (2 * SIGMA * SIGMA))
    weights = [hl.f32(float(weight)) for weight in bell / bell.sum()]
    down, blurred = hl.Func("down"), hl.Func("blurred")
    down[x, y] = taps(lambda i: weights[RADIUS + i] * edge[x, y + i], RADIUS)
    blurred[x, y] = taps(lambda i: weights[RADIUS + i] * down[x + i, y], RADIUS)

    strip, row = in_strips(hl, blurred, lanes=32)
    padded(edge, blurred, strip, row)
    down.compute_at(blurred, row).vectorize(x, 32)
    return blurred, blank(np.float32, size.height, size.width)


def library(cv2: Any, size: Size) -> Callable[[], np.ndarray]:
    picture, output = scene(np.float32, size.height, size.width), blank(np.float32, size.height, size.width)
    return lambda: cv2.GaussianBlur(picture, (SIDE, SIDE), SIGMA, output, borderType=cv2.BORDER_REPLICATE)
