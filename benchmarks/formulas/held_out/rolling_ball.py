"""The background of a float32 picture: its erosion by a 19x19 paraboloid."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import blank, scene
from ..parts import TINY, Size, image, in_strips, padded, taps

REAL, SMALL, LIBRARY = Size(1280, 720), TINY, "scipy.ndimage"
RADIUS, CURVATURE = 9, 1 / 256


def _picture(hl: Any, size: Size) -> Any:
    return hl.BoundaryConditions.mirror_interior(image(hl, "picture", scene(np.float32, size.height, size.width)))


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    picture, background = _picture(hl, size), hl.Func("background")
    r = hl.RDom([(-RADIUS, 2 * RADIUS + 1)] * 2, "r")
    background[x, y] = hl.minimum(picture[x - r.x, y - r.y] + CURVATURE * hl.f32(r.x * r.x + r.y * r.y))

    if by_hand:
        strip, _ = in_strips(hl, background, lanes=64)
        padded(picture, background, strip)
    return background, blank(np.float32, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    picture = _picture(hl, size)
    down, background = hl.Func("down"), hl.Func("background")
    down[x, y] = taps(lambda i: picture[x, y + i] + CURVATURE * i * i, RADIUS, hl.min)
    background[x, y] = taps(lambda i: down[x + i, y] + CURVATURE * i * i, RADIUS, hl.min)

    strip, row = in_strips(hl, background, lanes=16)
    padded(picture, background, strip)
    down.compute_at(background, row).vectorize(x, 16)
    return background, blank(np.float32, size.height, size.width)


def library(ndimage: Any, size: Size) -> Callable[[], np.ndarray]:
    picture, output = scene(np.float32, size.height, size.width), blank(np.float32, size.height, size.width)
    squares = np.arange(-RADIUS, RADIUS + 1) ** 2
    ball = -CURVATURE * np.add.outer(squares, squares)
    return lambda: ndimage.grey_erosion(picture, structure=ball, output=output, mode="mirror")
