"""Steps in which a point may depend on far ones, or on data. Each takes an image and gives one of the same shape."""

from __future__ import annotations

from dataclasses import replace
from math import inf

from .sketch import Image, Sketch


def _level(image: Image, x: str = "x", y: str = "y", c: str = "c") -> str:
    """A value as an index from 0 to 255."""
    value = image.read("i32", x, y, c)
    return value if image.type == "u8" else f"hl.clamp({value}, 0, 255)"


def look_up(sketch: Sketch, image: Image) -> Image:
    if sketch.chance.happens(0.5):
        table = sketch.input("table", image.type, [256])
    else:
        table = sketch.func("curve")
        sketch.lines.append(f"{table}[k] = hl.{image.type}(hl.pow(k / 255.0, {sketch.number(0.6, 0.5)}) * 255)")
    return sketch.define("mapped", image, image.type, f"{table}[{_level(image)}]", 6)


def warp(sketch: Sketch, image: Image) -> Image:
    chance, kind = sketch.chance, sketch.chance.one_of("flow", "flow", "affine", "flip")
    if kind == "flip":
        axis, size = chance.one_of(("x", image.width), ("y", image.height))
        return sketch.define("flipped", image, image.type, image.at(**{axis: f"{sketch.extent(size)} - 1 - {axis}"}), 2)
    if kind == "flow":
        reach = chance.one_of(2, 8, 32)
        image = sketch.reaching(image, reach + 1)
        flow = sketch.define("flow", image, "i32", f"{_level(image)} * {2 * reach} / 256 - {reach}", 3)
        moved = f"hl.clamp({flow.at()}, {-reach}, {reach})"
        point = chance.one_of((f"x + {moved}", "y"), ("x", f"y + {moved}"), (f"x + {moved}", f"y - {moved}"))
        return sketch.define("moved", image, image.type, image.at(*point), 10, reach)
    image = sketch.reaching(image, inf)
    cosine, sine = sketch.number(0.875, 0.5), sketch.number(0.25, 0.5)
    u, v = (sketch.declare("at", text) for text in (f"x * {cosine} + y * {sine}", f"y * {cosine} - x * {sine}"))
    x, y = f"hl.i32(hl.floor({u}))", f"hl.i32(hl.floor({v}))"
    if chance.happens(0.4):
        return sketch.define("turned", image, image.type, image.at(x, y), 16)
    rows = [
        f"hl.lerp({image.read('f32', x, row)}, {image.read('f32', f'{x} + 1', row)}, {u} - hl.floor({u}))"
        for row in (y, f"{y} + 1")
    ]
    value = f"hl.lerp({', '.join(rows)}, {v} - hl.floor({v}))"
    return sketch.define("turned", image, *sketch.narrowed(image, value, "f32"), 50)


def histogram(sketch: Sketch, image: Image) -> Image:
    """Equalises the whole image, or each tile of it."""
    width, height = sketch.extent(image.width), sketch.extent(image.height)
    tile = sketch.chance.one_of(0, 0, 32, 64)
    counts, below = sketch.func("counts"), sketch.func("below")
    if tile:
        image, r = sketch.reaching(image, tile), sketch.domain((0, tile), (0, tile))
        level, place = _level(image, f"x * {tile} + {r}.x", f"y * {tile} + {r}.y", "0"), ", x, y"
        value = f"{below}[{_level(image)}, x // {tile}, y // {tile}] / {tile * tile // 256}"
    else:
        r = sketch.domain((0, width), (0, height))
        level, place = _level(image, f"{r}.x", f"{r}.y", "0"), ""
        value = f"{below}[{_level(image)}] / ({width} * {height} // 256 + 1)"
    bins = sketch.domain((0, 256))
    sketch.lines += [
        f"{counts}[k{place}] = 0",
        f"{counts}[{level}{place}] += 1",
        f"{below}[k{place}] = 0",
        f"{below}[{bins}.x{place}] = {below}[{bins}.x - 1{place}] + {counts}[{bins}.x{place}]",
    ]
    sketch.work += 20 * image.area
    return sketch.define("equalised", image, *sketch.narrowed(image, value, "i32"), 12, tile)


def scan(sketch: Sketch, image: Image) -> Image:
    """A recursive filter along an axis, and perhaps back, or along both."""
    chance = sketch.chance
    image = sketch.define("scan", image, image.wide, image.read(image.wide), 2)
    for axis in chance.one_of("x", "y", "y", "xy"):
        size = sketch.extent(image.width if axis == "x" else image.height)
        r = sketch.domain((1, f"{size} - 1"))
        passes = [(f"{r}.x", f"{r}.x - 1"), (f"{size} - 1 - {r}.x", f"{size} - {r}.x")]
        for here, before in passes[: chance.randint(1, 2)]:
            own, other = image.at(**{axis: here}), image.at(**{axis: before})
            sketch.lines.append(f"{own} = ({own} + 3 * {other}) / 4")
            sketch.work += (20 if axis == "x" else 6) * image.area * image.channels
    return image


def summed_area(sketch: Sketch, image: Image) -> Image:
    width, height, radius = sketch.extent(image.width), sketch.extent(image.height), sketch.chance.randint(2, 12)
    table = sketch.define("area", image, "i32", _level(image), 30)
    across, down = sketch.domain((1, f"{width} - 1")), sketch.domain((1, f"{height} - 1"))
    sketch.lines.append(f"{table.at(x=f'{across}.x')} += {table.at(x=f'{across}.x - 1')}")
    sketch.lines.append(f"{table.at(y=f'{down}.x')} += {table.at(y=f'{down}.x - 1')}")
    left, right = (f"hl.clamp(x {sign} {radius}, 0, {width} - 1)" for sign in "-+")
    top, bottom = (f"hl.clamp(y {sign} {radius}, 0, {height} - 1)" for sign in "-+")
    total = f"{table.at(right, bottom)} - {table.at(left, bottom)} - {table.at(right, top)} + {table.at(left, top)}"
    value = f"({total}) / {4 * radius * radius}"
    return sketch.define("box", replace(image, margin=inf), *sketch.narrowed(image, value, "i32"), 10)


def normalise(sketch: Sketch, image: Image) -> Image:
    """Relates each point to a total or a maximum of its row, of its column or of the whole image."""
    chance, sizes = sketch.chance, {"x": sketch.extent(image.width), "y": sketch.extent(image.height)}
    over = chance.one_of("x", "y", "xy")
    r, total = sketch.domain(*((0, sizes[axis]) for axis in over)), sketch.func("total")
    point = {axis: f"{r}.{name}" for axis, name in zip(over, "xy", strict=False)}
    total += f"[{', '.join(axis for axis in image.axes if axis not in over) or '()'}]"
    # A float32 sum of a whole image depends too much on its order to be compared.
    type_ = "i32" if over == "xy" else image.wide
    if chance.happens(0.6):
        sketch.lines += [f"{total} = hl.{type_}(0)", f"{total} += {image.read(type_, **point)}"]
        value = f"{image.read(type_)} + 128 - {total} / ({' * '.join(sizes[axis] for axis in over)})"
    else:
        sketch.lines.append(f"{total} = hl.maximum({image.read(type_, **point)})")
        value = f"{image.read(type_)} + 255 - {total}"
    return sketch.define("normal", image, *sketch.narrowed(image, value, type_), 8)
