"""Histogram equalisation of uint8: a scatter, a scan and a table look-up."""

from typing import Any

import numpy as np

from ..arrays import blank, dark_noise


def build(hl: Any, width: int, height: int, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, level = hl.Var("x"), hl.Var("y"), hl.Var("level")
    picture = hl.Buffer(dark_noise(2, height, width))
    everywhere, r = hl.RDom([(0, width), (0, height)], "everywhere"), hl.RDom([(1, 255)], "r")
    histogram, at_most, table, even = (hl.Func(name) for name in ("histogram", "at_most", "table", "even"))
    histogram[level] = 0
    histogram[hl.i32(picture[everywhere.x, everywhere.y])] += 1
    at_most[level] = histogram[level]
    at_most[r.x] += at_most[r.x - 1]
    table[level] = hl.u8(hl.i64(at_most[level]) * 255 / (width * height))
    even[x, y] = table[hl.i32(picture[x, y])]

    if by_hand:
        strip, line, part = hl.RVar("strip"), hl.RVar("line"), hl.Var("part")
        partial = histogram.update().split(everywhere.y, strip, line, 64).rfactor(strip, part)
        partial.compute_root().vectorize(level, 16).update().parallel(part)
        histogram.compute_root().vectorize(level, 16).update().vectorize(level, 16)
        at_most.compute_root()
        table.compute_root()
        even.parallel(y, 32).vectorize(x, 16)
    return even, blank(np.uint8, height, width)
