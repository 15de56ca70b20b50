"""A raw camera pipeline in fixed point, from a 10-bit RGGB mosaic to 8-bit colour.

It mends hot pixels, balances white, demosaics along edges (Hamilton and Adams), corrects colour by a matrix for the
light's warmth, applies a tone curve, and sharpens. The sensor has a margin around the picture.
"""

from functools import cache
from typing import Any

import numpy as np

from ...arrays import blank, noise, scene
from .inputs import Size, image, param
from .registers import BYTES, SHORTS

REAL, SMALL = Size(3840, 2560), Size(300, 70)
MARGIN, WHITE = 16, 1023
SITES = {"red": (0, 0), "green_r": (1, 0), "green_b": (0, 1), "blue": (1, 1)}
# In 256ths, for daylight and for tungsten.
MATRICES = np.array(
    [[[420, -130, -34], [-60, 380, -64], [6, -140, 390]], [[380, -70, -54], [-90, 400, -54], [-10, -230, 496]]],
    np.int16,
)


@cache
def _mosaic(height: int, width: int) -> np.ndarray:
    colours, mosaic = scene(np.uint16, 3, height, width, bits=10), blank(np.uint16, height, width)
    for column, row in SITES.values():
        mosaic[row::2, column::2] = colours[column + row, row::2, column::2]
    mosaic[noise(np.uint8, height, width) == 0] = WHITE
    return mosaic


def _demosaic(hl: Any, x: Any, y: Any, planes: dict[str, Any]) -> tuple[dict[str, list[Any]], list[Any]]:
    """The three colours at each site of a 2x2 quad, and the Funcs of green that they share."""

    def at(funcs: dict[str, Any], site: str, dx: int, dy: int) -> Any:
        column, row = SITES[site][0] + dx, SITES[site][1] + dy
        (name,) = (name for name, place in SITES.items() if place == (column % 2, row % 2))
        return funcs[name][x + column // 2, y + row // 2]

    def green_along(site: str, dx: int, dy: int) -> tuple[Any, Any]:
        before, after = at(planes, site, -dx, -dy), at(planes, site, dx, dy)
        bend = planes[site][x, y] * 2 - planes[site][x - dx, y - dy] - planes[site][x + dx, y + dy]
        return ((before + after) * 2 + bend) >> 2, hl.absd(before, after) + hl.abs(bend)

    greens = dict(planes)
    for site in ("red", "blue"):
        (across, change_across), (down, change_down) = green_along(site, 1, 0), green_along(site, 0, 1)
        greens[site] = hl.Func(f"green_at_{site}")
        greens[site][x, y] = hl.select(change_across < change_down, across, down)

    def colour_along(site: str, dx: int, dy: int) -> tuple[Any, Any]:
        before, after = (at(planes, site, s * dx, s * dy) - at(greens, site, s * dx, s * dy) for s in (-1, 1))
        return greens[site][x, y] + ((before + after) >> 1), hl.absd(before, after)

    def opposite(site: str) -> Any:
        (falling, change_falling), (rising, change_rising) = colour_along(site, 1, 1), colour_along(site, 1, -1)
        return hl.select(change_falling < change_rising, falling, rising)

    colours = {
        "red": [planes["red"][x, y], greens["red"][x, y], opposite("red")],
        "green_r": [colour_along("green_r", 1, 0)[0], greens["green_r"][x, y], colour_along("green_r", 0, 1)[0]],
        "green_b": [colour_along("green_b", 0, 1)[0], greens["green_b"][x, y], colour_along("green_b", 1, 0)[0]],
        "blue": [opposite("blue"), greens["blue"][x, y], planes["blue"][x, y]],
    }
    return colours, [greens["red"], greens["blue"]]


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, c, i, xo, yo, xi, yi = (hl.Var(name) for name in ("x", "y", "c", "i", "xo", "yo", "xi", "yi"))
    raw = image(hl, "raw", _mosaic(size.height + 2 * MARGIN, size.width + 2 * MARGIN))
    matrices = image(hl, "matrices", MATRICES)
    black, warmth, knee = param(hl, "black", 16), param(hl, "warmth", 90), param(hl, "knee", 600)
    sharpness, green_gain = param(hl, "sharpness", 20), param(hl, "green_gain", 16)
    gains = [param(hl, "red_gain", 21), green_gain, param(hl, "blue_gain", 19)]
    names = ("sensor", "mended", "matrix", "curve", "developed", "soft", "output")
    sensor, mended, matrix, curve, developed, soft, output = (hl.Func(name) for name in names)

    sensor[x, y] = hl.i16(raw[x + MARGIN, y + MARGIN])
    around = [sensor[x - 2, y], sensor[x + 2, y], sensor[x, y - 2], sensor[x, y + 2]]
    mended[x, y] = hl.max(hl.min(sensor[x, y], hl.max(*around)), hl.min(*around))
    planes = {site: hl.Func(site) for site in SITES}
    for site, (column, row) in SITES.items():
        planes[site][x, y] = (mended[2 * x + column, 2 * y + row] - hl.i16(black)) * hl.i16(gains[column + row]) >> 4
    colours, greens = _demosaic(hl, x, y, planes)

    matrix[i, c] = hl.i16((hl.i32(matrices[i, c, 0]) * (256 - warmth) + hl.i32(matrices[i, c, 1]) * warmth) >> 8)
    lifted = i * (WHITE + knee) / (i + knee)
    curve[i] = hl.u8((lifted + lifted * lifted / WHITE * (3 * WHITE - 2 * lifted) / WHITE) >> 3)
    toned = {site: hl.Func(f"toned_{site}") for site in SITES}
    for site, values in colours.items():
        corrected = sum(hl.i32(value) * hl.i32(matrix[n, c]) for n, value in enumerate(values)) >> 8
        toned[site][x, y, c] = curve[hl.clamp(corrected, 0, WHITE)]
    quad = [func[x / 2, y / 2, c] for func in toned.values()]
    developed[x, y, c] = hl.select(y % 2 == 0, hl.select(x % 2 == 0, *quad[:2]), hl.select(x % 2 == 0, *quad[2:]))

    centre = hl.i16(developed[x, y, c])
    soft[x, y, c] = hl.i16(developed[x, y - 1, c]) + centre * 2 + hl.i16(developed[x, y + 1, c])
    blurred = (soft[x - 1, y, c] + soft[x, y, c] * 2 + soft[x + 1, y, c]) >> 4
    output[x, y, c] = hl.u8_sat(centre + ((centre - blurred) * hl.i16(sharpness) >> 5))

    if by_hand:
        # With an even corner and even extents, every tile starts at a red site.
        shape = output.output_buffer()
        output.bound(x, 0, shape.width() / 2 * 2).bound(y, 0, shape.height() / 2 * 2).bound(c, 0, 3)
        output.split(y, yo, yi, 32).reorder(x, yi, c, yo).parallel(yo).vectorize(x, BYTES)
        soft.compute_at(output, yi).vectorize(x, SHORTS)
        developed.compute_at(output, yo).tile(x, y, xo, yo, xi, yi, 2, 2, hl.TailStrategy.RoundUp)
        developed.reorder(xi, yi, c, xo, yo).unroll(xi).unroll(yi).unroll(c).vectorize(xo, SHORTS)
        for stage in (*planes.values(), *greens):
            stage.store_at(output, yo).compute_at(developed, yo).vectorize(x, SHORTS)
        mended.store_at(output, yo).compute_at(developed, yo).vectorize(x, SHORTS)
        matrix.compute_root()
        curve.compute_root()
    return output, blank(np.uint8, 3, size.height, size.width)
