"""The Harris corner response of float32: Sobel gradients, their products summed over 3x3, and a determinant."""

from typing import Any

import numpy as np

from ..arrays import blank, noise


def build(hl: Any, width: int, height: int, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, yo, yi = hl.Var("x"), hl.Var("y"), hl.Var("yo"), hl.Var("yi")
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(noise(np.float32, height, width)))
    dx, dy, response = hl.Func("dx"), hl.Func("dy"), hl.Func("response")
    sobel = {-1: 0.125, 0: 0.25, 1: 0.125}
    dx[x, y] = sum((edge[x + 1, y + d] - edge[x - 1, y + d]) * weight for d, weight in sobel.items())
    dy[x, y] = sum((edge[x + d, y + 1] - edge[x + d, y - 1]) * weight for d, weight in sobel.items())

    def summed(name: str, first: Any, second: Any) -> Any:
        product, total = hl.Func(name), hl.Func(f"sum_{name}")
        product[x, y] = first[x, y] * second[x, y]
        total[x, y] = sum(product[x + i, y + j] for j in (-1, 0, 1) for i in (-1, 0, 1))
        return total[x, y]

    xx, xy, yy = summed("xx", dx, dx), summed("xy", dx, dy), summed("yy", dy, dy)
    response[x, y] = xx * yy - xy * xy - (xx + yy) * (xx + yy) * 0.046875

    if by_hand:
        response.split(y, yo, yi, 64).parallel(yo).vectorize(x, 16)
        for stage in (dx, dy):
            stage.store_at(response, yo).compute_at(response, yi).vectorize(x, 16)
    return response, blank(np.float32, height, width)
