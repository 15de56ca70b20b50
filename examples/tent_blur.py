"""A blur written as its formula, a weighted sum over a square. With no schedule, the algebra makes it two passes."""

import numpy as np
from pictures import grey_picture, save

import rewrite_halide as hl


def tent_blur(pixels: np.ndarray, radius: int = 7) -> hl.Func:
    x, y = hl.Var("x"), hl.Var("y")
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(pixels, "picture"))
    r = hl.RDom([(-radius, 2 * radius + 1)] * 2, "r")
    weight = (radius + 1 - hl.i32(hl.abs(r.x))) * (radius + 1 - hl.i32(hl.abs(r.y)))

    blurred = hl.Func("blurred")
    blurred[x, y] = hl.u8(hl.sum(weight * edge[x + r.x, y + r.y]) / (radius + 1) ** 4)
    return blurred


if __name__ == "__main__":
    picture = grey_picture()
    blur = tent_blur(picture)
    save("tent.png", np.asarray(blur.realize(picture.shape[::-1])))
    blur.rewritten()
