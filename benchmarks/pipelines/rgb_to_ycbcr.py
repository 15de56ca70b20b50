"""Interleaved uint8 RGB to interleaved YCbCr, in fixed point with saturation."""

from typing import Any

import numpy as np

from ..arrays import blank, noise


def build(hl: Any, width: int, height: int, by_hand: bool) -> tuple[Any, np.ndarray]:
    c, x, y = hl.Var("c"), hl.Var("x"), hl.Var("y")
    rgb = hl.Buffer(noise(np.uint8, height, width, 3))
    red, green, blue = (hl.i32(rgb[channel, x, y]) for channel in range(3))
    luma = (red * 77 + green * 150 + blue * 29 + 128) / 256
    blueness = ((blue - luma) * 72 + 64) / 128 + 128
    redness = ((red - luma) * 91 + 64) / 128 + 128
    converted = hl.Func("converted")
    converted[c, x, y] = hl.u8_sat(hl.mux(c, [luma, blueness, redness]))
    converted.output_buffer().dim(0).set_bounds(0, 3)
    converted.output_buffer().dim(1).set_stride(3)

    if by_hand:
        converted.bound(c, 0, 3).unroll(c).vectorize(x, 64).parallel(y, 32)
    return converted, blank(np.uint8, height, width, 3)
