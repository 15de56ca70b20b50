"""Steps in which a point reads its neighbourhood. Each takes an image and gives one of the same shape."""

from __future__ import annotations

from dataclasses import replace

from .sketch import Image, Sketch, cast, shifted


def pointwise(sketch: Sketch, image: Image) -> Image:
    chance, wide = sketch.chance, image.wide
    value = image.read(wide)
    if chance.happens(0.3):
        real = image.read("f32")
        curves = (
            f"hl.sqrt(hl.abs({real})) * 16",
            f"255 / (1 + hl.exp((128 - {real}) / 32))",
            f"hl.pow(hl.max({real}, 1) / 255, {sketch.number(0.45)}) * 255",
            f"hl.log(hl.abs({real}) + 1) * 46",
        )
        return sketch.define("tone", image, *sketch.narrowed(image, chance.choice(curves), "f32"), 20)
    gain = sketch.number(chance.randint(3, 7))
    values = (
        f"({value} * {gain} + 9) / 6",
        f"hl.select({value} > {gain} * 25, 255 - {value} / 2, {value})",
        f"hl.min({value} * {value} / 200 + {gain}, 255)",
        f"hl.max({value} - {gain}, 0)",
    )
    return sketch.define("point", image, *sketch.narrowed(image, chance.choice(values)), 4)


def stencil(sketch: Sketch, image: Image) -> Image:
    chance = sketch.chance
    radius, step = chance.one_of(1, 1, 1, 2), chance.one_of(1, 1, 1, 1, 2, 4)
    span = range(-radius * step, radius * step + 1, step)
    box = [(dx, dy) for dy in span for dx in span]
    taps = chance.one_of(box, [tap for tap in box if 0 in tap], chance.sample(box, 4))
    image = sketch.reaching(image, radius * step)
    if chance.happens(0.2):
        reads = ", ".join(image.at(shifted("x", dx), shifted("y", dy)) for dx, dy in taps)
        value = f"hl.{chance.one_of('min', 'max')}({reads})"
        return sketch.define("morph", image, image.type, value, len(taps), radius * step)
    weights = [chance.randint(1, 5) for _ in taps]
    terms = (
        f"{n} * {image.read(image.wide, shifted('x', dx), shifted('y', dy))}"
        for n, (dx, dy) in zip(weights, taps, strict=True)
    )
    value = f"({' + '.join(terms)}) / {sum(weights)}"
    return sketch.define("stencil", image, *sketch.narrowed(image, value), 2 * len(taps), radius * step)


def separable(sketch: Sketch, image: Image) -> Image:
    weights = sketch.chance.one_of((1, 1, 1), (1, 2, 1), (1, 4, 6, 4, 1), (1, 3, 5, 7, 5, 3, 1))
    radius = len(weights) // 2
    image = sketch.reaching(image, 2 * radius)
    for axis in sketch.chance.one_of("xy", "yx"):
        terms = (f"{n} * {image.read(image.wide, **{axis: shifted(axis, i - radius)})}" for i, n in enumerate(weights))
        value = f"({' + '.join(terms)}) / {sum(weights)}"
        image = sketch.define(f"blur_{axis}", image, *sketch.narrowed(image, value), 2 * len(weights), radius)
    return image


def gradients(sketch: Sketch, image: Image) -> Image:
    """Two derivatives, as two Funcs or a Tuple, and a measure of them."""
    image = sketch.reaching(image, 2)
    wide = image.wide
    dx, dy = (f"{image.read(wide, **{v: f'{v} + 1'})} - {image.read(wide, **{v: f'{v} - 1'})}" for v in "xy")
    if sketch.chance.happens(0.5):
        both = sketch.define("slopes", image, wide, f"({dx}, {dy})", 4, 1)
        parts = [(both, "[0]"), (both, "[1]")]
    else:
        parts = [(sketch.define("slope", image, wide, value, 2, 1), "") for value in (dx, dy)]
    points = sketch.chance.one_of([("x", "y")], [("x - 1", "y"), ("x + 1", "y"), ("x", "y - 1"), ("x", "y + 1")])
    squares = [f"{part.at(*at)}{index} * {part.at(*at)}{index}" for part, index in parts for at in points]
    value = f"hl.min(({' + '.join(squares)}) / {8 * len(squares)}, 255)"
    return sketch.define("edges", parts[0][0], *sketch.narrowed(image, value), 2 * len(squares), 1)


def window(sketch: Sketch, image: Image) -> Image:
    """Sums or extremes over RDoms: a square, or a long line along one axis or each in turn."""
    chance = sketch.chance
    passes = chance.one_of(["xy"], ["x"], ["y"], ["x", "y"], ["y", "x"])
    radius = chance.randint(1, 4) if passes == ["xy"] else chance.one_of(2, 3, 5, 8, 12, 20)
    size, kind = sketch.number(radius, 0.4), chance.one_of("box", "weighted", "weighted", "extreme")
    image = sketch.reaching(image, radius * len(passes))
    for axes in passes:
        r, taps = sketch.domain(*[(f"-{size}", f"2 * {size} + 1")] * len(axes)), (2 * radius + 1) ** len(axes)
        rvars = [f"{r}.{name}" for name in "xy"[: len(axes)]]
        point = {axis: f"{axis} + {rvar}" for axis, rvar in zip(axes, rvars, strict=True)}
        if kind == "extreme":
            if axes == "xy" and chance.happens(0.5):
                sketch.lines.append(f"{r}.where({r}.x * {r}.x + {r}.y * {r}.y <= {size} * {size})")
            value = f"hl.{chance.one_of('minimum', 'maximum')}({image.at(**point)})"
            image = sketch.define("extreme", image, image.type, value, taps, radius)
            continue
        term, divisor = image.read(image.wide, **point), taps
        if kind == "weighted":
            table = sketch.input("taps", image.wide, [2 * radius + 1] * len(axes))
            term, divisor = f"{table}[{', '.join(f'{rvar} + {size}' for rvar in rvars)}] * {term}", taps * 128
        if chance.happens(0.5):
            image = sketch.define(
                "window", image, *sketch.narrowed(image, f"hl.sum({term}) / {divisor}"), 2 * taps, radius
            )
        else:
            total = sketch.define("total", image, image.wide, f"hl.{image.wide}(0)", 2 * taps, radius)
            sketch.lines.append(f"{total.at()} += {term}")
            image = sketch.define("mean", total, *sketch.narrowed(image, f"{total.at()} / {divisor}"), 2)
    return image


def bilateral(sketch: Sketch, image: Image) -> Image:
    """Weights that depend on the data, summed in a Tuple."""
    radius = sketch.chance.randint(1, 2)
    image, r = sketch.reaching(image, radius), sketch.domain(*[(-radius, 2 * radius + 1)] * 2)
    other = image.read("f32", f"x + {r}.x", f"y + {r}.y")
    difference = sketch.declare("difference", f"{other} - {image.read('f32')}")
    falloff = sketch.chance.one_of("hl.exp(-{0} * {0} / 512)", "1 / (1 + {0} * {0} / 64)")
    weight = sketch.declare("weight", falloff.format(difference))
    sums = sketch.define("sums", image, "f32", "(0.0, 0.0)", 16 * (2 * radius + 1) ** 2, radius)
    sketch.lines.append(f"{sums.at()} = ({sums.at()}[0] + {weight} * {other}, {sums.at()}[1] + {weight})")
    return sketch.define("smooth", sums, *sketch.narrowed(image, f"{sums.at()}[0] / {sums.at()}[1]", "f32"), 6)


def search(sketch: Sketch, image: Image) -> Image:
    """The shift at which the image best matches itself, from a volume of costs."""
    chance = sketch.chance
    shifts, radius = chance.one_of(4, 8, 16), chance.randint(0, 1)
    image = sketch.reaching(image, shifts + radius + 2)
    volume, axes = sketch.func("cost"), ", ".join(image.axes)
    difference = f"hl.abs({image.read(image.wide)} - {image.read(image.wide, 'x + k + 1', 'y + 1')})"
    sketch.lines.append(f"{volume}[{axes}, k] = {cast(image.wide, '', difference)}")
    r, span = sketch.domain((0, sketch.number(shifts))), range(-radius, radius + 1)
    costs = [
        replace(image, name=volume).at(shifted("x", dx), shifted("y", dy))[:-1] + f", {r}.x]"
        for dx in span
        for dy in span
    ]
    value = f"hl.argmin({' + '.join(costs)})[0] * {256 // shifts}"
    work = shifts * (len(costs) + 6)
    sketch.most_elements = max(sketch.most_elements, shifts * image.area * image.channels / 2)
    return sketch.define("best", image, *sketch.narrowed(image, value, "i32"), work, shifts + radius + 2)


def blocks(sketch: Sketch, image: Image) -> Image:
    """A matrix applied to each block of 8, along one axis and then the other."""
    image = sketch.reaching(image, 16)
    basis = sketch.input("basis", image.wide, [8, 8])
    for axis in sketch.chance.one_of("xy", "yx"):
        r = sketch.domain((0, 8))
        term = f"{basis}[{axis} % 8, {r}.x] * {image.read(image.wide, **{axis: f'{axis} // 8 * 8 + {r}.x'})}"
        image = sketch.define("blocks", image, *sketch.narrowed(image, f"hl.sum({term}) / 1024"), 24, 8)
    return image
