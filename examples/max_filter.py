"""The brightest pixel in a disc around each one: an inline reduction over a domain with a predicate."""

import numpy as np
from pictures import grey_picture, save

import rewrite_halide as hl


def max_filter(pixels: np.ndarray, radius: int = 3) -> np.ndarray:
    x, y = hl.Var("x"), hl.Var("y")
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(pixels))
    disc = hl.RDom([(-radius, 2 * radius + 1)] * 2)
    disc.where(disc.x * disc.x + disc.y * disc.y <= radius * radius)

    brightest = hl.Func("brightest")
    brightest[x, y] = hl.maximum(edge[x + disc.x, y + disc.y])

    brightest.parallel(y).vectorize(x, 32)
    return np.asarray(brightest.realize(pixels.shape[::-1]))


if __name__ == "__main__":
    save("brightest.png", max_filter(grey_picture()))
