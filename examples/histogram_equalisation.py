"""Spreads a picture's grey levels evenly: a scatter, a scan and a table look-up."""

import numpy as np
from pictures import grey_picture, save

import rewrite_halide as hl


def equalise(pixels: np.ndarray) -> np.ndarray:
    picture = hl.Buffer(pixels)
    x, y, level = hl.Var("x"), hl.Var("y"), hl.Var("level")

    histogram, everywhere = hl.Func("histogram"), hl.RDom(picture)
    histogram[level] = 0
    histogram[hl.i32(picture[everywhere.x, everywhere.y])] += 1

    at_most, r = hl.Func("at_most"), hl.RDom([(1, 255)])
    at_most[level] = histogram[level]
    at_most[r.x] += at_most[r.x - 1]

    table, equalised = hl.Func("table"), hl.Func("equalised")
    table[level] = hl.u8(hl.i64(at_most[level]) * 255 / pixels.size)
    equalised[x, y] = table[hl.i32(picture[x, y])]

    for stage in (histogram, at_most, table):
        stage.compute_root()
    equalised.parallel(y)
    return np.asarray(equalised.realize(pixels.shape[::-1]))


if __name__ == "__main__":
    save("equalised.png", equalise(grey_picture()))
