"""The normalised cross-correlation of two uint8 pictures over 11x11 squares. They have a margin and no boundary."""

from typing import Any

import numpy as np

from ...arrays import blank, scene
from ..parts import FULL_HD, TINY, Size, image, in_strips, taps

REAL, SMALL = FULL_HD, TINY
RADIUS = 5
SIDE = 2 * RADIUS + 1


def _pictures(hl: Any, size: Size) -> list[Any]:
    shape = size.height + SIDE - 1, size.width + SIDE - 1
    return [image(hl, f"picture{seed}", scene(np.uint8, *shape, seed=seed)) for seed in (0, 1)]


def _score(hl: Any, a: Any, b: Any, aa: Any, bb: Any, ab: Any) -> Any:
    n = SIDE * SIDE
    return hl.f32(n * ab - a * b) / hl.sqrt(hl.f32(n * aa - a * a) * hl.f32(n * bb - b * b) + 1)


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    r = hl.RDom([(0, SIDE), (0, SIDE)], "r")
    a, b = (hl.cast(hl.Int(32), picture[x + r.x, y + r.y]) for picture in _pictures(hl, size))
    score = hl.Func("score")
    score[x, y] = _score(hl, hl.sum(a), hl.sum(b), hl.sum(a * a), hl.sum(b * b), hl.sum(a * b))

    if by_hand:
        in_strips(hl, score, lanes=32)
    return score, blank(np.float32, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    a, b = (hl.u16(picture[x, y]) for picture in _pictures(hl, size))
    terms, down, score = hl.Func("terms"), hl.Func("down"), hl.Func("score")
    terms[x, y] = a, b, hl.i32(a * a), hl.i32(b * b), hl.i32(a * b)
    down[x, y] = tuple(taps(lambda i, k=k: terms[x, y + RADIUS + i][k], RADIUS) for k in range(5))
    score[x, y] = _score(hl, *(hl.i32(taps(lambda i, k=k: down[x + RADIUS + i, y][k], RADIUS)) for k in range(5)))

    strip, row = in_strips(hl, score, lanes=16)
    terms.store_at(score, strip).compute_at(score, row).vectorize(x, 16)
    down.compute_at(score, row).vectorize(x, 16)
    return score, blank(np.float32, size.height, size.width)
