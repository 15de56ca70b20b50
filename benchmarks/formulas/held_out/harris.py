"""The Harris response of float32 under a 13x13 window, whose weight is a product of two entries of an input table."""

from typing import Any

import numpy as np

from ...arrays import blank, scene
from ..parts import FULL_HD, TINY, Size, image, in_strips, taps

REAL, SMALL = FULL_HD, TINY
RADIUS = 6
WINDOW = np.hanning(2 * RADIUS + 3)[1:-1].astype(np.float32)


def _products(hl: Any, size: Size) -> list[Any]:
    x, y = hl.Var("x"), hl.Var("y")
    grey = hl.BoundaryConditions.repeat_edge(image(hl, "grey", scene(np.float32, size.height, size.width)))
    across, down = grey[x + 1, y] - grey[x - 1, y], grey[x, y + 1] - grey[x, y - 1]
    xx, yy, xy = hl.Func("xx"), hl.Func("yy"), hl.Func("xy")
    xx[x, y], yy[x, y], xy[x, y] = across * across, down * down, across * down
    return [xx, yy, xy]


def _response(xx: Any, yy: Any, xy: Any) -> Any:
    return xx * yy - xy * xy - (xx + yy) * (xx + yy) / 16


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    window, products = image(hl, "window", WINDOW), _products(hl, size)
    r, response = hl.RDom([(-RADIUS, 2 * RADIUS + 1)] * 2, "r"), hl.Func("response")
    weight = window[r.x + RADIUS] * window[r.y + RADIUS]
    response[x, y] = _response(*(hl.sum(weight * product[x + r.x, y + r.y]) for product in products))

    if by_hand:
        strip, _ = in_strips(hl, response, lanes=64)
        for product in products:
            product.compute_at(response, strip).vectorize(x, 16)
    return response, blank(np.float32, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    x, y = hl.Var("x"), hl.Var("y")
    window, products = image(hl, "window", WINDOW), _products(hl, size)
    down, response = hl.Func("down"), hl.Func("response")
    down[x, y] = tuple(taps(lambda i, p=p: window[RADIUS + i] * p[x, y + i], RADIUS) for p in products)
    sums = (taps(lambda i, k=k: window[RADIUS + i] * down[x + i, y][k], RADIUS) for k in range(3))
    response[x, y] = _response(*sums)

    strip, row = in_strips(hl, response, lanes=16, rows=64)
    down.compute_at(response, row).vectorize(x, 16)
    for product in products:
        product.store_at(response, strip).compute_at(response, row).vectorize(x, 16)
    return response, blank(np.float32, size.height, size.width)
