"""The product of two 512x512 float32 matrices, whatever size of picture is asked for."""

from typing import Any

import numpy as np

from ..arrays import blank, noise

SIDE = 512


def build(hl: Any, width: int, height: int, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, xi, yi = hl.Var("x"), hl.Var("y"), hl.Var("xi"), hl.Var("yi")
    left, right = (hl.Buffer(noise(np.float32, SIDE, SIDE, seed=seed)) for seed in (0, 1))
    k = hl.RDom([(0, SIDE)], "k")
    sums, product = hl.Func("sums"), hl.Func("product")
    sums[x, y] = hl.f32(0)
    sums[x, y] += left[k.x, y] * right[x, k.x]
    product[x, y] = sums[x, y]

    if by_hand:
        product.tile(x, y, xi, yi, 64, 4).vectorize(xi, 16).unroll(xi).unroll(yi).reorder(y, x).parallel(x)
        sums.compute_at(product, y).vectorize(x, 16).unroll(x).unroll(y)
        sums.update().reorder(x, y, k.x).vectorize(x, 16).unroll(x).unroll(y)
    return product, blank(np.float32, SIDE, SIDE)
