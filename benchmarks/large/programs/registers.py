"""This machine's vector registers, for the schedules that would spill out of smaller ones than they were sized for."""

from typing import NamedTuple

import numpy as np


class Tile(NamedTuple):
    channels: int
    pixels: int


def _has_avx512() -> bool:
    extensions = np.show_config("dicts")["SIMD Extensions"]
    return not {"X86_V4", "AVX512_SKX"}.isdisjoint((*extensions["baseline"], *extensions.get("found", ())))


BYTES = 64 if _has_avx512() else 32
FLOATS, SHORTS = BYTES // 4, BYTES // 2
# Of float32 sums, with room left for the operands of a multiply-add: 16 of 32 registers, or 12 of 16.
TILE = Tile(channels=64, pixels=4) if _has_avx512() else Tile(channels=16, pixels=6)
