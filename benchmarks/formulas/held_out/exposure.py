"""The light that each pixel has gathered by each of 60 uint8 frames: a sum over the frames so far."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import blank, noise
from ..parts import Size, image

REAL, SMALL, LIBRARY = Size(320, 180, 60), Size(128, 40, 9), "numpy"


def _frames(size: Size) -> np.ndarray:
    return noise(np.uint8, size.depth, size.height, size.width)


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, t = hl.Var("x"), hl.Var("y"), hl.Var("t")
    frames = image(hl, "frames", _frames(size))
    earlier, gathered = hl.RDom([(0, frames.dim(2).extent())], "earlier"), hl.Func("gathered")
    earlier.where(earlier.x <= t)
    gathered[x, y, t] = hl.u16(0)
    gathered[x, y, t] += hl.u16(frames[x, y, earlier.x])

    if by_hand:
        total, gathered = gathered, gathered.in_()
        gathered.reorder(x, t, y).parallel(y, 4).vectorize(x, 64)
        total.compute_at(gathered, x).vectorize(x).update().vectorize(x)
    return gathered, blank(np.uint16, size.depth, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y, t = hl.Var("x"), hl.Var("y"), hl.Var("t")
    frames = image(hl, "frames", _frames(size))
    later, gathered = hl.RDom([(1, frames.dim(2).extent() - 1)], "later"), hl.Func("gathered")
    gathered[x, y, t] = hl.undef(hl.UInt(16))
    gathered[x, y, 0] = hl.u16(frames[x, y, 0])
    gathered[x, y, later.x] = gathered[x, y, later.x - 1] + frames[x, y, later.x]

    strip, row = hl.Var("strip"), hl.Var("row")
    gathered.update(0).vectorize(x, 32)
    gathered.update(1).split(y, strip, row, 10).reorder(x, row, later.x, strip).parallel(strip).vectorize(x, 32)
    return gathered, blank(np.uint16, size.depth, size.height, size.width)


def library(numpy: Any, size: Size) -> Callable[[], np.ndarray]:
    frames, output = _frames(size), blank(np.uint16, size.depth, size.height, size.width)
    return lambda: numpy.cumsum(frames, 0, np.uint16, output)
