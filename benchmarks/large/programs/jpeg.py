"""The lossy part of JPEG on 8-bit colour, there and back, in fixed point.

It converts to luma and half-size chroma, takes the cosine transform of each 8x8 block, quantises that by tables for a
quality, and undoes each step. The picture's sides are multiples of 16.
"""

import math
from typing import Any

import numpy as np

from ...arrays import blank, scene
from .inputs import Size, image, param
from .registers import BYTES, SHORTS

REAL, SMALL = Size(3840, 2160), Size(528, 48)
# By frequency and then by place, in 4096ths. The other four places mirror these.
BASIS = [
    [round(2048 * math.cos((2 * n + 1) * k * math.pi / 16) / (1 if k else 2**0.5)) for n in range(4)] for k in range(8)
]
# For luma and for chroma. They grow with the frequency, as the standard's examples do.
STEPS = np.array(
    [np.minimum(first + np.add.outer(*[np.arange(8)] * 2) * slope, 99) for first, slope in ((10, 7), (17, 14))],
    np.uint8,
)
TO_YCC = {"luma": (77, 150, 29), "blue": (-43, -85, 128), "red": (128, -107, -21)}  # in 256ths


def _rounded(value: Any, bits: int) -> Any:
    return (value + (1 << bits - 1)) >> bits


def _forward(hl: Any, samples: list[Any], frequency: Any, bits: int) -> Any:
    halves = [[hl.i32(samples[n] + samples[7 - n] * sign) for n in range(4)] for sign in (1, -1)]
    sums = [sum(value * weight for value, weight in zip(halves[k % 2], BASIS[k], strict=True)) for k in range(8)]
    return hl.i16(_rounded(hl.mux(frequency, sums), bits))


def _inverse(hl: Any, terms: list[Any], place: Any, bits: int) -> Any:
    even, odd = (
        [sum(hl.i32(terms[k]) * BASIS[k][n] for k in range(first, 8, 2)) for n in range(4)] for first in (0, 1)
    )
    sums = [even[n] + odd[n] for n in range(4)] + [even[n] - odd[n] for n in reversed(range(4))]
    return hl.i16(_rounded(hl.mux(place, sums), bits))


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, c, i, j, bx, by, xi, yi = (hl.Var(name) for name in ("x", "y", "c", "i", "j", "bx", "by", "xi", "yi"))
    photo = image(hl, "photo", scene(np.uint8, 3, size.height, size.width))
    tables, quality = image(hl, "tables", STEPS), param(hl, "quality", 75)
    step, reciprocal, output = hl.Func("step"), hl.Func("reciprocal"), hl.Func("output")
    percent = hl.select(quality < 50, 5000 / quality, 200 - 2 * quality)
    step[i, j, c] = hl.i16(hl.clamp((hl.i32(tables[i, j, c]) * percent + 50) / 100, 1, 255))
    reciprocal[i, j, c] = 65536 / hl.i32(step[i, j, c])

    def through_blocks(name: str, value: Any, table: int) -> Any:
        parts = ("", "_down", "_coarse", "_across", "_restored")
        plane, down, coarse, across, restored = (hl.Func(name + part) for part in parts)
        plane[x, y] = value
        down[x, j, by] = _forward(hl, [plane[x, 8 * by + n] for n in range(8)], j, 10)
        exact = _forward(hl, [down[8 * bx + n, j, by] for n in range(8)], i, 14)
        coarse[bx, i, j, by] = hl.i16(_rounded(exact * reciprocal[i, j, table], 16)) * step[i, j, table]
        across[x, j, by] = _inverse(hl, [coarse[x / 8, k, j, by] for k in range(8)], x % 8, 10)
        restored[x, y] = _inverse(hl, [across[x, k, y / 8] for k in range(8)], y % 8, 14)

        if by_hand:
            restored.compute_at(output, x).align_bounds(y, 8).split(y, by, yi, 8, hl.TailStrategy.RoundUp)
            restored.reorder(yi, x, by).unroll(yi).vectorize(x, SHORTS, hl.TailStrategy.RoundUp)
            across.compute_at(restored, by).align_bounds(x, 8).split(x, bx, xi, 8, hl.TailStrategy.RoundUp)
            across.unroll(xi).vectorize(bx, SHORTS, hl.TailStrategy.RoundUp)
            coarse.compute_at(across, j).bound(i, 0, 8).reorder(i, bx).unroll(i).vectorize(bx, SHORTS)
            down.compute_at(restored, by).bound(j, 0, 8).reorder(j, x).unroll(j).vectorize(x, SHORTS)
            plane.compute_at(restored, by).vectorize(x, SHORTS)
        return restored

    def converted(name: str, colour: list[Any]) -> Any:
        return sum(value * share for value, share in zip(colour, TO_YCC[name], strict=True))

    luma = converted("luma", [hl.u16(photo[x, y, n]) for n in range(3)])
    quad = [sum(hl.i16(photo[2 * x + dx, 2 * y + dy, n]) for dx in (0, 1) for dy in (0, 1)) >> 2 for n in range(3)]
    grey = through_blocks("luma", hl.i16(_rounded(luma, 8)) - 128, 0)[x, y] + 128
    blue, red = (through_blocks(name, converted(name, quad) >> 8, 1)[x / 2, y / 2] for name in ("blue", "red"))
    changes = [red * 90, blue * -22 + red * -46, blue * 113]  # in 64ths
    output[x, y, c] = hl.u8_sat(grey + _rounded(hl.mux(c, changes), 6))

    if by_hand:
        # With its corner at the origin and extents of whole blocks, every tile starts at a block of each plane.
        shape = output.output_buffer()
        output.bound(x, 0, shape.width() / 16 * 16).bound(y, 0, shape.height() / 16 * 16).bound(c, 0, 3)
        output.tile(x, y, xi, yi, 16 * SHORTS, 16).reorder(c, xi, yi, x, y).parallel(y)
        output.unroll(c).vectorize(xi, BYTES)
        step.compute_root()
        reciprocal.compute_root()
    return output, blank(np.uint8, 3, size.height, size.width)
