"""Steps that change an image's size, axes or channels, and the pyramid, which changes them back."""

from __future__ import annotations

from dataclasses import replace
from math import inf

from .sketch import Image, Sketch, shifted


def _halved(sketch: Sketch, image: Image, axes: str, weights: tuple[int, ...]) -> Image:
    image = sketch.reaching(image, inf)
    taps = [(1, dict[str, str]())]
    for axis in axes:
        taps = [
            (n * m, at | {axis: shifted(f"2 * {axis}", i - (len(weights) - 1) // 2)})
            for n, at in taps
            for i, m in enumerate(weights)
        ]
    value = f"({' + '.join(f'{n} * {image.read(image.wide, **at)}' for n, at in taps)}) / {sum(n for n, _ in taps)}"
    smaller = image.resized(*(0.5 if axis in axes else 1 for axis in "xy"))
    return sketch.define("down", smaller, *sketch.narrowed(image, value), 3 * len(taps))


def _doubled(image: Image, axes: str, **at: str) -> str:
    """Linear interpolation at twice the size, as an expression."""
    if not axes:
        return image.read(image.wide, **at)
    v = axes[0]
    near, far = (
        _doubled(image, axes[1:], **at, **{v: text}) for text in (f"{v} // 2", f"{v} // 2 - 1 + 2 * ({v} % 2)")
    )
    return f"(3 * {near} + {far}) / 4"


def downsample(sketch: Sketch, image: Image) -> Image:
    chance = sketch.chance
    if chance.happens(0.3):
        factor = chance.one_of(2, 3, 4, 8)
        image, r = sketch.reaching(image, inf), sketch.domain((0, factor), (0, factor))
        point = f"{factor} * x + {r}.x", f"{factor} * y + {r}.y"
        pools = (
            f"hl.sum({image.read(image.wide, *point)}) / {factor * factor}",
            f"hl.{image.wide}(hl.maximum({image.at(*point)}))",
        )
        smaller = image.resized(1 / factor, 1 / factor)
        return sketch.define("pool", smaller, *sketch.narrowed(image, chance.choice(pools)), 2 * factor * factor)
    weights = chance.one_of((1, 1), (1, 2, 1), (1, 3, 3, 1))
    for axes in chance.one_of(["xy"], ["y", "x"], ["x", "y"]):
        image = _halved(sketch, image, axes, weights)
    return image


def upsample(sketch: Sketch, image: Image) -> Image:
    image = sketch.reaching(image, inf)
    if sketch.chance.happens(0.25):
        factor = sketch.chance.one_of(2, 3, 4)
        return sketch.define(
            "zoom", image.resized(factor, factor), image.type, image.at(f"x // {factor}", f"y // {factor}"), 2
        )
    for axes in sketch.chance.one_of(["xy"], ["y", "x"], ["x", "y"]):
        larger = image.resized(*(2 if axis in axes else 1 for axis in "xy"))
        image = sketch.define("up", larger, *sketch.narrowed(image, _doubled(image, axes)), 5 * len(axes))
    return image


def resample(sketch: Sketch, image: Image) -> Image:
    """Halves the size by a ratio that is a float, with weights that are computed for each row and column."""
    image, ratio = sketch.reaching(image, inf), sketch.number(1.875, 0.7)
    taps = sketch.number(sketch.chance.one_of(4, 6), 0.5)
    for axis in sketch.chance.one_of("xy", "yx"):
        weights, r = sketch.func("weights"), sketch.domain((0, taps))
        first = sketch.declare("first", f"hl.i32(hl.floor({axis} * {ratio})) - {taps} // 2")
        sketch.lines.append(f"{weights}[{axis}, k] = hl.exp(-hl.abs({first} + k - {axis} * {ratio})) / 2")
        value = f"hl.sum({weights}[{axis}, {r}.x] * {image.read('f32', **{axis: f'{first} + {r}.x'})})"
        smaller = image.resized(*(0.5 if axis == each else 1 for each in "xy"))
        image = sketch.define("resampled", smaller, "f32", value, 30)
    return image


def pyramid(sketch: Sketch, image: Image) -> Image:
    """Goes down some levels, and mixes each into the one above on the way back."""
    levels, weights = [sketch.reaching(image, inf)], sketch.chance.one_of((1, 1), (1, 2, 1), (1, 3, 3, 1))
    for _ in range(sketch.chance.randint(1, 4)):
        levels.append(_halved(sketch, levels[-1], "xy", weights))
    image = levels.pop()
    for level in levels[::-1]:
        value = f"({level.read(image.wide)} + {_doubled(image, 'xy')}) / 2"
        image = sketch.define("mixed", level, *sketch.narrowed(image, value), 12)
    return image


def transpose(sketch: Sketch, image: Image) -> Image:
    turned = replace(image, width=image.height, height=image.width)
    return sketch.define("transposed", turned, image.type, image.at("y", "x"), 6)


def recolour(sketch: Sketch, image: Image) -> Image:
    """From gray to colour, from colour to gray, or between colours and their layouts."""
    chance, wide = sketch.chance, image.wide
    if image.channels == 1:
        value = image.read(wide)
        colours = f"hl.mux(c, [{value}, 255 - {value}, {value} / 2])"
        return sketch.define(
            "colour", replace(image, axes=chance.one_of("xyc", "cxy"), channels=3), *sketch.narrowed(image, colours), 3
        )
    planes = [image.read(wide, c=str(c)) for c in range(3)]
    luma = f"(77 * {planes[0]} + 150 * {planes[1]} + 29 * {planes[2]}) / 256"
    if chance.happens(0.6):
        gray = sketch.define("gray", image.gray(), *sketch.narrowed(image, luma), 8)
        if chance.happens(0.5):
            return gray
        return sketch.define(
            "saturated", image, *sketch.narrowed(image, f"2 * {image.read(wide)} - {gray.read(wide)}"), 4
        )
    matrix = sketch.input("matrix", wide, [3, 3])
    value = f"({' + '.join(f'{matrix}[c, {c}] * {plane}' for c, plane in enumerate(planes))}) / 384"
    mixed = replace(image, axes=chance.one_of(image.axes, "xyc", "cxy"), channels=3)
    return sketch.define("corrected", mixed, *sketch.narrowed(image, value), 8)


def layer(sketch: Sketch, image: Image) -> Image:
    """A convolution of a network, with its bias and its rectifier: dense, 1 by 1, or of each channel by itself."""
    chance, wide = sketch.chance, image.wide
    kind = chance.one_of("dense", "pointwise", "pointwise", "depthwise")
    side, channels = 1 if kind == "pointwise" else 3, chance.one_of(8, 16, 24, 32, 64)
    image = sketch.reaching(image, side // 2)
    channels, depth = (image.channels, 1) if kind == "depthwise" else (channels, image.channels)
    weights, bias = sketch.input("weights", wide, [channels, depth, side, side]), sketch.input("bias", wide, [channels])
    r = sketch.domain(*((0, f"{weights}.dim({d}).extent()") for d in (1, 2, 3)))
    x, y = shifted(f"x + {r}.y", -(side // 2)), shifted(f"y + {r}.z", -(side // 2))
    taps = depth * side * side
    total = sketch.define("layer", replace(image, channels=channels), wide, f"{bias}[c]", taps, side // 2)
    source = image.read(wide, x, y, "c" if kind == "depthwise" else f"{r}.x")
    sketch.lines.append(f"{total.at()} += {weights}[c, {r}.x, {r}.y, {r}.z] * {source}")
    return sketch.define("rectified", total, *sketch.narrowed(image, f"hl.max({total.at()} / {128 * taps} - 8, 0)"), 3)


def product(sketch: Sketch, image: Image) -> Image:
    """The image as a matrix, times another. Either may be transposed."""
    chance, wide = sketch.chance, image.wide
    columns, inner = chance.one_of(1, 16, 64, 200, 256, 512), image.sizes[0]
    r = sketch.domain((0, sketch.extent(image.width)))
    if chance.happens(0.7):
        factor = f"{sketch.input('matrix', wide, [columns, inner])}[x, {r}.x]"
    else:
        factor = f"{sketch.input('matrix', wide, [inner, columns])}[{r}.x, x]"
    result = replace(image, width=str(columns), area=image.area * columns / 512, margin=0)
    total = sketch.define("product", result, wide, f"hl.{wide}(0)", 512)
    sketch.lines.append(f"{total.at()} += {image.read(wide, x=f'{r}.x')} * {factor}")
    value = f"{total.at()} / (128 * {sketch.extent(image.width)})"
    return sketch.define("scaled", total, *sketch.narrowed(image, value), 4)
