"""Three planes of uint8 at half their size, in float32, under a 13x13 Gaussian that is a product of two bells."""

from typing import Any

import numpy as np

from ...arrays import blank, scene
from ..parts import TINY, Size, image, in_strips, padded, taps

REAL, SMALL = Size(960, 540), TINY
RADIUS = 6


def _parts(hl: Any, size: Size) -> tuple[Any, Any]:
    """The picture, and the bell along one axis."""
    x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")
    photo = image(hl, "photo", scene(np.uint8, 3, 2 * size.height, 2 * size.width))
    colour, bell = hl.Func("colour"), hl.Func("bell")
    colour[x, y, c] = hl.f32(photo[hl.clamp(x, 0, photo.width() - 1), hl.clamp(y, 0, photo.height() - 1), c])
    bell[x] = hl.exp(hl.f32(x * x) / -8) / 5
    return colour, bell


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")
    colour, bell = _parts(hl, size)
    r, half = hl.RDom([(-RADIUS, 2 * RADIUS + 1)] * 2, "r"), hl.Func("half")
    half[x, y, c] = 0.0
    half[x, y, c] += colour[2 * x + r.x, 2 * y + r.y, c] * bell[r.x] * bell[r.y]

    if by_hand:
        total, half = half, half.in_()
        strip, _ = in_strips(hl, half, lanes=32)
        total.compute_at(half, x).vectorize(x).update().vectorize(x).unroll(r.x)
        padded(colour, half, strip)
        bell.compute_root()
    return half, blank(np.float32, 3, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")
    colour, bell = _parts(hl, size)
    down, half = hl.Func("down"), hl.Func("half")
    down[x, y, c] = taps(lambda i: bell[i] * colour[x, 2 * y + i, c], RADIUS)
    half[x, y, c] = taps(lambda i: bell[i] * down[2 * x + i, y, c], RADIUS)

    strip, row = in_strips(hl, half, lanes=16)
    colour.store_at(half, strip).compute_at(half, row).vectorize(x, 32)
    down.compute_at(half, row).vectorize(x, 16)
    bell.compute_root()
    return half, blank(np.float32, 3, size.height, size.width)
