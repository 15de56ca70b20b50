"""Tilt a picture away. The coordinates are not linear, but their numerators and their denominator are."""

import numpy as np
from affine_warp import bilinear
from pictures import grey_picture, save

import rewrite_halide as hl


def perspective_warp(pixels: np.ndarray, tilt: float = 0.5) -> hl.Func:
    height, width = pixels.shape
    rows = [[1, tilt * width / height / 2, 0], [0, 1 + tilt, 0], [0, tilt / height, 1]]
    matrix = hl.Buffer(np.array(rows, np.float32), "matrix")

    x, y = hl.Var("x"), hl.Var("y")
    u, v, w = (matrix[0, row] * x + matrix[1, row] * y + matrix[2, row] for row in map(hl.Expr, range(3)))
    warped = hl.Func("warped")
    warped[x, y] = bilinear(pixels, u / w, v / w)
    return warped.shader(x, y)


if __name__ == "__main__":
    picture = grey_picture()
    warp = perspective_warp(picture)
    print(*warp.varying_attributes(fast_math=True), sep="\n")
    save("tilted.png", np.asarray(warp.realize(picture.shape[::-1], fast_math=True)).round().astype(np.uint8))
