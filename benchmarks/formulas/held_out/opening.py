"""An erosion and then a dilation of uint16 by a 13x13 square, each an update behind its own boundary condition."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import blank, scene
from ..parts import FULL_HD, TINY, Size, in_strips, padded, taps

REAL, SMALL, LIBRARY = FULL_HD, TINY, "cv2"
RADIUS, WHITE = 6, 65535
SIDE = 2 * RADIUS + 1


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    picture = hl.Buffer(scene(np.uint16, size.height, size.width, bits=12))
    outer = hl.BoundaryConditions.constant_exterior(picture, hl.u16(WHITE))
    square = hl.RDom([(0, SIDE), (0, SIDE)], "square")
    eroded, opened = hl.Func("eroded"), hl.Func("opened")
    eroded[x, y] = hl.u16(WHITE)
    eroded[x, y] = hl.min(eroded[x, y], outer[x + square.x - RADIUS, y + square.y - RADIUS])
    inner = hl.BoundaryConditions.constant_exterior(eroded, hl.u16(0), [(0, size.width), (0, size.height)])
    opened[x, y] = hl.u16(0)
    opened[x, y] = hl.max(opened[x, y], inner[x + square.x - RADIUS, y + square.y - RADIUS])

    if by_hand:
        stored, opened = opened, opened.in_()
        for total, edge, output in ((eroded, outer, eroded.in_().compute_root()), (stored, inner, opened)):
            strip, _ = in_strips(hl, output, lanes=64)
            padded(edge, output, strip)
            total.compute_at(output, x).vectorize(x).update().vectorize(x).unroll(square.x)
    return opened, blank(np.uint16, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    picture = hl.Buffer(scene(np.uint16, size.height, size.width, bits=12))
    # Under a minimum or a maximum, repeating the edge is the same as a neutral value beyond it.
    outer = hl.BoundaryConditions.repeat_edge(picture)
    darkest, eroded, brightest, opened = map(hl.Func, ("darkest", "eroded", "brightest", "opened"))
    darkest[x, y] = taps(lambda i: outer[x, y + i], RADIUS, hl.min)
    eroded[x, y] = taps(lambda i: darkest[x + i, y], RADIUS, hl.min)
    inner = hl.BoundaryConditions.repeat_edge(eroded, [(0, size.width), (0, size.height)])
    brightest[x, y] = taps(lambda i: inner[x, y + i], RADIUS, hl.max)
    opened[x, y] = taps(lambda i: brightest[x + i, y], RADIUS, hl.max)

    for edge, down, across in ((outer, darkest, eroded.compute_root()), (inner, brightest, opened)):
        strip, row = in_strips(hl, across, lanes=32)
        padded(edge, across, strip)
        down.compute_at(across, row).vectorize(x, 32)
    return opened, blank(np.uint16, size.height, size.width)


def library(cv2: Any, size: Size) -> Callable[[], np.ndarray]:
    picture, output = scene(np.uint16, size.height, size.width, bits=12), blank(np.uint16, size.height, size.width)
    return lambda: cv2.morphologyEx(picture, cv2.MORPH_OPEN, np.ones((SIDE, SIDE), np.uint8), output)
