"""A 9x9 binomial blur of uint8, with its 81 terms written out by a Python loop."""

from collections.abc import Callable
from math import comb
from typing import Any

import numpy as np

from ...arrays import blank, scene
from ..parts import FULL_HD, TINY, Size, image, in_strips, padded, taps

REAL, SMALL, LIBRARY = FULL_HD, TINY, "cv2"
RADIUS = 4
WEIGHTS = {i: comb(2 * RADIUS, RADIUS + i) for i in range(-RADIUS, RADIUS + 1)}  # they add up to 256


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    edge = hl.BoundaryConditions.repeat_edge(image(hl, "picture", scene(np.uint8, size.height, size.width)))
    blurred = hl.Func("blurred")
    total = sum(WEIGHTS[i] * WEIGHTS[j] * hl.i32(edge[x + i, y + j]) for j in WEIGHTS for i in WEIGHTS)
    blurred[x, y] = hl.u8((total + 32768) >> 16)

    if by_hand:
        strip, _ = in_strips(hl, blurred, lanes=8)
        padded(edge, blurred, strip)
    return blurred, blank(np.uint8, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    edge = hl.BoundaryConditions.repeat_edge(image(hl, "picture", scene(np.uint8, size.height, size.width)))
    down, blurred = hl.Func("down"), hl.Func("blurred")
    down[x, y] = taps(lambda i: WEIGHTS[i] * hl.u16(edge[x, y + i]), RADIUS)
    blurred[x, y] = hl.u8((taps(lambda i: WEIGHTS[i] * hl.u32(down[x + i, y]), RADIUS) + 32768) >> 16)

    strip, row = in_strips(hl, blurred, lanes=32)
    padded(edge, blurred, strip)
    down.compute_at(blurred, row).vectorize(x, 32)
    return blurred, blank(np.uint8, size.height, size.width)


def library(cv2: Any, size: Size) -> Callable[[], np.ndarray]:
    picture, output = scene(np.uint8, size.height, size.width), blank(np.uint8, size.height, size.width)
    row = np.array(list(WEIGHTS.values()), np.float32) / 256
    return lambda: cv2.sepFilter2D(picture, -1, row, row, output, borderType=cv2.BORDER_REPLICATE)
