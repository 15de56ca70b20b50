"""Contrast-limited adaptive histogram equalisation of 8-bit colour, in integers.

Each tile's histogram of luma is clipped, topped up with what was cut off, and summed into a tone curve. Each pixel
interpolates the curves of the four tiles around it.
"""

from typing import Any

import numpy as np

from ...arrays import blank, scene
from .inputs import Size, image, param

REAL, SMALL = Size(3840, 2160), Size(300, 140)
TILE = 128


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, c, level, tx, ty, yo, yi = (hl.Var(name) for name in ("x", "y", "c", "level", "tx", "ty", "yo", "yi"))
    photo = image(hl, "photo", scene(np.uint8, 3, size.height, size.width))
    limit = param(hl, "limit", 3 * TILE * TILE // 256)
    names = ("luma", "histogram", "excess", "at_most", "curves", "change", "output")
    luma, histogram, excess, at_most, curves, change, output = (hl.Func(name) for name in names)
    pixel, levels = hl.RDom([(0, TILE), (0, TILE)], "pixel"), hl.RDom([(0, 256)], "levels")

    luma[x, y] = hl.u8(sum(hl.u16(photo[x, y, plane]) * share for plane, share in enumerate((77, 150, 29))) >> 8)
    mirrored = hl.BoundaryConditions.mirror_image(luma, [(0, photo.width()), (0, photo.height())])
    histogram[level, tx, ty] = 0
    histogram[hl.i32(mirrored[tx * TILE + pixel.x, ty * TILE + pixel.y]), tx, ty] += 1
    excess[tx, ty] = hl.sum(hl.max(histogram[levels.x, tx, ty] - limit, 0))
    at_most[level, tx, ty] = 0
    at_most[levels.x, tx, ty] = at_most[levels.x - 1, tx, ty] + hl.min(histogram[levels.x, tx, ty], limit)
    curves[level, tx, ty] = hl.u8((at_most[level, tx, ty] + excess[tx, ty] * (level + 1) / 256) * 255 / (TILE * TILE))

    def between(at: Any, extent: Any, value_in: Any) -> Any:
        """Interpolates between the two tiles whose centres are around `at`. The result is TILE times as large."""
        before, share = (at - TILE // 2) / TILE, (at - TILE // 2) % TILE
        first, second = (value_in(hl.clamp(before + step, 0, (extent - 1) / TILE)) for step in (0, 1))
        return first * (TILE - share) + second * share

    def along_row(row: Any) -> Any:
        return between(x, photo.width(), lambda column: hl.i32(curves[hl.i32(luma[x, y]), column, row]))

    change[x, y] = hl.i16(between(y, photo.height(), along_row) / (TILE * TILE)) - hl.i16(luma[x, y])
    output[x, y, c] = hl.u8_sat(hl.i16(photo[x, y, c]) + change[x, y])

    if by_hand:
        output.reorder(x, c, y).split(y, yo, yi, 16).parallel(yo).vectorize(x, 64)
        change.compute_at(output, yi).vectorize(x, 32)
        luma.compute_root().parallel(y, 16).vectorize(x, 64)
        curves.compute_root().parallel(ty).vectorize(level, 16)
        histogram.compute_at(curves, tx).vectorize(level, 16).update().unroll(pixel.x, 4)
        excess.compute_at(curves, tx)
        at_most.compute_at(curves, tx).vectorize(level, 16).update().unscheduled()
    return output, blank(np.uint8, 3, size.height, size.width)
