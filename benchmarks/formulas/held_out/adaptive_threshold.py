"""Whether each uint8 pixel is darker than the mean of a square whose radius is a Param, here 31x31."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import blank, scene
from ..parts import FULL_HD, TINY, Size, image, in_strips, padded, param

REAL, SMALL, LIBRARY = FULL_HD, TINY, "cv2"
RADIUS, MARGIN = 15, 4


def _inputs(hl: Any, size: Size) -> tuple[Any, Any]:
    page = image(hl, "page", scene(np.uint8, size.height, size.width))
    return hl.BoundaryConditions.repeat_edge(page), param(hl, "radius", RADIUS)


def _judged(hl: Any, pixel: Any, total: Any, radius: Any) -> Any:
    area = (2 * radius + 1) * (2 * radius + 1)
    return hl.select(hl.i32(pixel) + MARGIN > (total + area / 2) / area, hl.u8(255), hl.u8(0))


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    page, radius = _inputs(hl, size)
    r = hl.RDom([(-radius, 2 * radius + 1), (-radius, 2 * radius + 1)], "r")
    total, binary = hl.Func("total"), hl.Func("binary")
    total[x, y] = 0
    total[x, y] += page[x + r.x, y + r.y]
    binary[x, y] = _judged(hl, page[x, y], total[x, y], radius)

    if by_hand:
        strip, _ = in_strips(hl, binary, lanes=64)
        padded(page, binary, strip)
        total.compute_at(binary, x).vectorize(x).update().vectorize(x)
    return binary, blank(np.uint8, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    page, radius = _inputs(hl, size)
    r = hl.RDom([(-radius, 2 * radius + 1)], "r")
    down, binary = hl.Func("down"), hl.Func("binary")
    down[x, y] = hl.sum(hl.i32(page[x, y + r.x]))
    binary[x, y] = _judged(hl, page[x, y], hl.sum(down[x + r.x, y]), radius)

    strip, row = in_strips(hl, binary, lanes=64)
    padded(page, binary, strip)
    down.compute_at(binary, row).vectorize(x, 64)
    return binary, blank(np.uint8, size.height, size.width)


def library(cv2: Any, size: Size) -> Callable[[], np.ndarray]:
    page, output = scene(np.uint8, size.height, size.width), blank(np.uint8, size.height, size.width)
    method = cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY
    return lambda: cv2.adaptiveThreshold(page, 255, *method, 2 * RADIUS + 1, MARGIN, output)
