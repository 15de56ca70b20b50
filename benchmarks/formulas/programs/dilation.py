"""The brightest uint8 in the 21x21 square around each pixel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import blank, dark_noise
from ..parts import FULL_HD, TINY, Size, image, in_strips, padded, taps

REAL, SMALL, LIBRARY = FULL_HD, TINY, "cv2"
RADIUS = 10
SIDE = 2 * RADIUS + 1


def _pixels(size: Size) -> np.ndarray:
    return dark_noise(200, size.height, size.width)  # or else most squares would hold 255


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    edge = hl.BoundaryConditions.repeat_edge(image(hl, "picture", _pixels(size)))
    r, brightest = hl.RDom([(-RADIUS, SIDE)] * 2, "r"), hl.Func("brightest")
    brightest[x, y] = hl.maximum(edge[x + r.x, y + r.y])

    if by_hand:
        strip, _ = in_strips(hl, brightest, lanes=128)
        padded(edge, brightest, strip)
    return brightest, blank(np.uint8, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    edge = hl.BoundaryConditions.repeat_edge(image(hl, "picture", _pixels(size)))
    down, brightest = hl.Func("down"), hl.Func("brightest")
    down[x, y] = taps(lambda i: edge[x, y + i], RADIUS, hl.max)
    brightest[x, y] = taps(lambda i: down[x + i, y], RADIUS, hl.max)

    strip, row = in_strips(hl, brightest, lanes=64)
    padded(edge, brightest, strip)
    down.compute_at(brightest, row).vectorize(x, 64)
    return brightest, blank(np.uint8, size.height, size.width)


def library(cv2: Any, size: Size) -> Callable[[], np.ndarray]:
    picture, square, output = _pixels(size), np.ones((SIDE, SIDE), np.uint8), blank(np.uint8, size.height, size.width)
    return lambda: cv2.dilate(picture, square, output, borderType=cv2.BORDER_REPLICATE)
