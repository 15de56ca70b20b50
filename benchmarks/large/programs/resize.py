"""A Lanczos reduction of 8-bit colour to float32. Its taps and their weights are computed from the ratio."""

import math
from typing import Any

import numpy as np

from ...arrays import blank, scene
from .inputs import Size, image, param

REAL, SMALL = Size(5120, 2880), Size(150, 70)
LOBES = 3
RATIO = 2.375  # few bits, so that both compilers find the same centres, with or without fused multiply-adds


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, c, k, yo, yi = (hl.Var(name) for name in ("x", "y", "c", "k", "yo", "yi"))
    photo = image(hl, "photo", scene(np.uint8, 3, size.height, size.width))
    ratio = param(hl, "ratio", RATIO)
    edge = hl.BoundaryConditions.repeat_edge(photo)
    tap = hl.RDom([(0, hl.i32(hl.ceil(2 * LOBES * ratio)))], "tap")

    def kernel(name: str, at: Any) -> tuple[Any, Any]:
        """The first pixel that `at` reads, and the weight of each tap from there."""
        window, total, weights = (hl.Func(f"{name}_{part}") for part in ("window", "total", "weights"))
        centre = (at + 0.5) * ratio - 0.5
        first = hl.i32(hl.ceil(centre - LOBES * ratio))
        distance = hl.max(hl.abs(first + k - centre) / ratio, 2**-14)
        angle = distance * hl.f32(math.pi)
        lanczos = LOBES * hl.sin(angle) * hl.sin(angle / LOBES) / (angle * angle)
        window[at, k] = hl.select(distance < LOBES, lanczos, 0)
        total[at] = hl.sum(window[at, tap.x])
        weights[at, k] = window[at, k] / total[at]
        if by_hand:
            outer = hl.Var("outer")
            weights.compute_root().split(at, outer, at, 16).reorder(at, k, outer).vectorize(at).parallel(outer)
            window.compute_at(weights, outer).vectorize(at)
            total.compute_at(weights, outer).vectorize(at)
        return first, weights

    (left, across), (top, down) = kernel("across", x), kernel("down", y)
    shorter, narrower, output = hl.Func("shorter"), hl.Func("narrower"), hl.Func("output")
    shorter[x, y, c] = hl.f32(0)
    shorter[x, y, c] += down[y, tap.x] * hl.f32(edge[x, top + tap.x, c])
    narrower[x, y, c] = hl.f32(0)
    narrower[x, y, c] += across[x, tap.x] * shorter[left + tap.x, y, c]
    output[x, y, c] = hl.clamp(narrower[x, y, c] / 255, 0, 1)

    if by_hand:
        output.bound(c, 0, 3).reorder(c, x, y).split(y, yo, yi, 8).parallel(yo).vectorize(x, 16).unroll(c)
        narrower.compute_at(output, x).vectorize(x).unroll(c).update().reorder(x, c, tap.x).vectorize(x).unroll(c)
        row = shorter.in_().compute_at(output, yi).vectorize(x, 64)
        shorter.compute_at(row, x).vectorize(x).update().vectorize(x)
    return output, blank(np.float32, 3, int(size.height / RATIO), int(size.width / RATIO))
