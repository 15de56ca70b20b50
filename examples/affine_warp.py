"""Rotate and zoom a picture, with bilinear sampling. Both source coordinates are varying attributes."""

import numpy as np
from pictures import grey_picture, save

import rewrite_halide as hl


def bilinear(pixels: np.ndarray, u: hl.Expr, v: hl.Expr) -> hl.Expr:
    image = hl.BoundaryConditions.repeat_edge(hl.Buffer(pixels))
    left, top = hl.floor(u), hl.floor(v)
    i, j = hl.i32(left), hl.i32(top)
    upper, lower = (hl.lerp(hl.f32(image[i, row]), hl.f32(image[i + 1, row]), u - left) for row in (j, j + 1))
    return hl.lerp(upper, lower, v - top)


def affine_warp(pixels: np.ndarray, degrees: float = 20, zoom: float = 1.3) -> hl.Func:
    """About the centre. The angle and the zoom are Params, so their sine and cosine leave the kernel too."""
    x, y = hl.Var("x"), hl.Var("y")
    angle, scale = hl.Param(hl.Float(32), "angle", float(np.radians(degrees))), hl.Param(hl.Float(32), "zoom", zoom)
    centre_y, centre_x = (size / 2 for size in pixels.shape)
    across, down = x - centre_x, y - centre_y
    u = (across * hl.cos(angle) - down * hl.sin(angle)) / scale + centre_x
    v = (across * hl.sin(angle) + down * hl.cos(angle)) / scale + centre_y
    warped = hl.Func("warped")
    warped[x, y] = bilinear(pixels, u, v)
    return warped.shader(x, y)


if __name__ == "__main__":
    picture = grey_picture()
    warp = affine_warp(picture)
    print(*warp.varying_attributes(fast_math=True), sep="\n")
    save("rotated.png", np.asarray(warp.realize(picture.shape[::-1], fast_math=True)).round().astype(np.uint8))
