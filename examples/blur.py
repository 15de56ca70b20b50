"""A 3x3 box blur with clamped edges, in strips that run in parallel."""

import numpy as np
from pictures import grey_picture, save

import rewrite_halide as hl


def blur(pixels: np.ndarray) -> np.ndarray:
    """Of uint16 pixels that leave room for a sum of three."""
    x, y, yo, yi = hl.Var("x"), hl.Var("y"), hl.Var("yo"), hl.Var("yi")
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(pixels))
    across, down = hl.Func("across"), hl.Func("down")
    across[x, y] = (edge[x - 1, y] + edge[x, y] + edge[x + 1, y]) / 3
    down[x, y] = (across[x, y - 1] + across[x, y] + across[x, y + 1]) / 3

    down.split(y, yo, yi, 32).parallel(yo).vectorize(x, 32)
    return np.asarray(down.realize(pixels.shape[::-1]))


if __name__ == "__main__":
    save("blurred.png", blur(grey_picture().astype(np.uint16)).astype(np.uint8))
