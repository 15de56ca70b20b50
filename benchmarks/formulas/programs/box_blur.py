"""The mean of the 15x15 square around each uint8 pixel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import blank, scene
from ..parts import FULL_HD, TINY, Size, image, in_strips, padded, taps

REAL, SMALL, LIBRARY = FULL_HD, TINY, "cv2"
RADIUS = 7
SIDE = 2 * RADIUS + 1


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    edge = hl.BoundaryConditions.repeat_edge(image(hl, "picture", scene(np.uint8, size.height, size.width)))
    r, blurred = hl.RDom([(-RADIUS, SIDE)] * 2, "r"), hl.Func("blurred")
    blurred[x, y] = hl.u8((hl.sum(hl.u16(edge[x + r.x, y + r.y])) + SIDE**2 // 2) / SIDE**2)

    if by_hand:
        strip, _ = in_strips(hl, blurred, lanes=128)
        padded(edge, blurred, strip)
    return blurred, blank(np.uint8, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    edge = hl.BoundaryConditions.repeat_edge(image(hl, "picture", scene(np.uint8, size.height, size.width)))
    down, blurred = hl.Func("down"), hl.Func("blurred")
    down[x, y] = taps(lambda i: hl.u16(edge[x, y + i]), RADIUS)
    blurred[x, y] = hl.u8((taps(lambda i: down[x + i, y], RADIUS) + SIDE**2 // 2) / SIDE**2)

    strip, row = in_strips(hl, blurred, lanes=32)
    padded(edge, blurred, strip)
    down.compute_at(blurred, row).vectorize(x, 32)
    return blurred, blank(np.uint8, size.height, size.width)


def library(cv2: Any, size: Size) -> Callable[[], np.ndarray]:
    picture, output = scene(np.uint8, size.height, size.width), blank(np.uint8, size.height, size.width)
    return lambda: cv2.blur(picture, (SIDE, SIDE), output, borderType=cv2.BORDER_REPLICATE)
