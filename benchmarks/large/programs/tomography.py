"""A slice of computed tomography in float32, by filtered back-projection from parallel rays.

Counts become attenuations against dark and flat fields. Each detector's bias, which would draw a ring, is taken out.
Each view is convolved with a ramp filter as wide as the detector, and each pixel sums the rays through it.
"""

from functools import cache
from typing import Any

import numpy as np

from ...arrays import blank, noise, scene
from .inputs import Size, image, param
from .registers import FLOATS

REAL, SMALL = Size(512, 512, 360), Size(70, 40, 12)


@cache
def _directions(views: int) -> np.ndarray:
    """Cosines and sines of few bits, so that both compilers find the same rays, with or without fused multiply-adds."""
    angles = np.arange(views) * np.pi / views
    return (np.round(np.stack([np.cos(angles), np.sin(angles)], axis=1) * 4096) / 4096).astype(np.float32)


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, s, v, xi, yi, tile = (hl.Var(name) for name in ("x", "y", "s", "v", "xi", "yi", "tile"))
    cells = size.width * 3 // 2
    counts = image(hl, "counts", scene(np.uint16, size.depth, cells, bits=14))
    dark, flat = (image(hl, name, noise(np.uint8, cells, seed=seed)) for seed, name in enumerate(("dark", "flat")))
    directions = image(hl, "directions", _directions(size.depth))
    centre_x, centre_y = param(hl, "centre_x", size.width / 2), param(hl, "centre_y", size.height / 2)
    exposure, water = param(hl, "exposure", 18000.0), param(hl, "water", 0.2)
    names = ("attenuation", "mean", "bias", "corrected", "ramp", "convolved", "filtered", "rays", "output")
    attenuation, mean, bias, corrected, ramp, convolved, filtered, rays, output = (hl.Func(name) for name in names)
    cell, view = hl.RDom([(0, counts.width())], "cell"), hl.RDom([(0, counts.height())], "view")

    through = hl.max(hl.f32(counts[s, v]) - hl.f32(dark[s]), 1)
    attenuation[s, v] = -hl.log(through / (exposure + hl.f32(flat[s]) - hl.f32(dark[s])))
    mean[s] = hl.f32(0)
    mean[s] += attenuation[s, view.x] / counts.height()
    left, here, right = (mean[hl.clamp(s + step, 0, counts.width() - 1)] for step in (-1, 0, 1))
    bias[s] = here - hl.max(hl.min(left, right), hl.min(hl.max(left, right), here))
    corrected[s, v] = attenuation[s, v] - bias[s]

    ramp[s] = 2 / (hl.f32(np.pi**2) * (1 - 4 * hl.f32(s) * s))  # Shepp and Logan's
    convolved[s, v] = hl.f32(0)
    convolved[s, v] += ramp[s - cell.x] * corrected[cell.x, v]
    filtered[s, v] = convolved[s, v] * (hl.f32(np.pi) / counts.height())

    place = (x - centre_x) * directions[0, view.x] + ((y - centre_y) * directions[1, view.x] + counts.width() / 2)
    before = hl.clamp(hl.i32(place), 0, counts.width() - 2)
    rays[x, y] = hl.f32(0)
    rays[x, y] += hl.lerp(filtered[before, view.x], filtered[before + 1, view.x], place - before)
    output[x, y] = 1000 * (rays[x, y] / water - 1)

    if by_hand:
        output.tile(x, y, xi, yi, 64, 32).fuse(x, y, tile).parallel(tile).vectorize(xi, FLOATS)
        rays.compute_at(output, tile).vectorize(x, FLOATS)
        rays.update().reorder(x, y, view.x).vectorize(x, FLOATS)
        filtered.compute_root().tile(s, v, xi, yi, 3 * FLOATS, 4).parallel(v)
        filtered.vectorize(xi, FLOATS).unroll(xi).unroll(yi)
        convolved.compute_at(filtered, s).vectorize(s, FLOATS).unroll(s).unroll(v)
        convolved.update().reorder(s, v, cell.x).vectorize(s, FLOATS).unroll(s).unroll(v)
        corrected.compute_at(filtered, v).vectorize(s, FLOATS)
        ramp.compute_root().vectorize(s, FLOATS)
        bias.compute_root().vectorize(s, FLOATS)
        mean.compute_root().vectorize(s, FLOATS)
        mean.update().reorder(s, view.x).vectorize(s, FLOATS, hl.TailStrategy.GuardWithIf)
        attenuation.compute_root().parallel(v, 8).vectorize(s, FLOATS)
    return output, blank(np.float32, size.height, size.width)
