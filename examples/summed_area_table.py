"""The sum of all pixels above and to the left of each one, as two scans."""

import numpy as np
from pictures import grey_picture

import rewrite_halide as hl


def summed_area_table(pixels: np.ndarray) -> np.ndarray:
    picture = hl.Buffer(pixels)
    x, y = hl.Var("x"), hl.Var("y")
    across, down = hl.RDom([(1, picture.width() - 1)]), hl.RDom([(1, picture.height() - 1)])

    table = hl.Func("table")
    table[x, y] = hl.u32(picture[x, y])
    table[across, y] += table[across - 1, y]
    table[x, down] += table[x, down - 1]

    # A scan is serial along its own axis, and free along the other.
    table.parallel(y)
    table.update(0).parallel(y)
    table.update(1).vectorize(x, 16, hl.TailStrategy.GuardWithIf).parallel(x)
    return np.asarray(table.realize(pixels.shape[::-1]))


if __name__ == "__main__":
    pixels = grey_picture()
    print(f"mean grey level: {summed_area_table(pixels)[-1, -1] / pixels.size:.2f}")
