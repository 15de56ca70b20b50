"""Draws a workload: an input, a few steps that branch and join, and a size at which that takes some milliseconds."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import sqrt
from typing import Any

import numpy as np

from ...ir.buffers import Array
from ..chance import Chance
from . import distant, local, reshaping
from .sketch import Image, Sketch

IMPORTS = "from rewrite_halide.fuzz.workloads import scene\n"
_Step = Callable[[Sketch, Image], Image]
_FUNCS = range(3, 13)
_WORK = 300e6  # operations that a run aims at
_MOST_WORK, _MOST_ELEMENTS = 1500e6, 16e6
# How often each step is drawn. These leave the shape as it is, so their result can be joined with their source.
_KEEPING: dict[_Step, float] = {
    local.pointwise: 3,
    local.stencil: 4,
    local.separable: 3,
    local.gradients: 1.5,
    local.window: 4,
    local.bilateral: 0.7,
    local.search: 0.8,
    local.blocks: 0.6,
    distant.look_up: 1.5,
    distant.warp: 2,
    distant.histogram: 1.2,
    distant.scan: 1.5,
    distant.summed_area: 0.6,
    distant.normalise: 1.3,
    reshaping.pyramid: 2,
}
_RESIZING: dict[_Step, float] = {reshaping.downsample: 2, reshaping.upsample: 1.5, reshaping.transpose: 1}
_STEPS: dict[str, dict[_Step, float]] = {
    "picture": _KEEPING | _RESIZING | {reshaping.resample: 1, reshaping.recolour: 3},
    "tensor": {reshaping.layer: 10, local.pointwise: 1, local.window: 1, distant.normalise: 1} | _RESIZING,
    "matrix": {
        reshaping.product: 6,
        local.pointwise: 2,
        distant.normalise: 2,
        reshaping.transpose: 2,
        local.stencil: 1,
    },
}


@dataclass(frozen=True)
class Workload:
    source: str  # defines `pipeline(hl, w, h)`, which gives a Func with its inputs set, and the sizes to realize
    size: tuple[int, int]  # the `w` and `h` that it is meant for
    steps: tuple[str, ...]
    fast_math: bool

    def build(self, size: tuple[int, int] | None = None, hl: Any = None) -> tuple[Any, list[int]]:
        """Any size from 1 by 1 will do, and Halide's own module too."""
        names: dict[str, Any] = {}
        exec(IMPORTS + self.source, names)
        func, sizes = names["pipeline"](hl or importlib.import_module("rewrite_halide"), *(size or self.size))
        return func, sizes


def scene(dtype: str, *shape: int) -> Array:
    """The same array at each call: slopes and noise from 0 to 255."""
    slopes = sum(axis.astype(np.uint8) for axis in np.indices(shape, sparse=True))
    return np.asarray(slopes + np.random.default_rng(shape).integers(0, 48, shape, np.uint8), dtype)


def random_workload(seed: int | str) -> Workload:
    chance = Chance(f"workload {seed}")
    kind = chance.one_of(*["picture"] * 8, "tensor", "matrix")
    while not (workload := _attempt(chance, kind)):
        pass
    return workload


def _attempt(chance: Chance, kind: str) -> Workload | None:
    sketch, steps, wanted = Sketch(chance), list[str](), chance.randint(3, 10)
    images = [_first_input(sketch, kind)]
    while sketch.funcs < wanted:
        (step,) = chance.choices(list(_STEPS[kind]), list(_STEPS[kind].values()))
        alike = [image for image in images[:-1] if image.shape == images[-1].shape]
        if alike and step in _KEEPING and chance.happens(0.3):
            image = _joined(sketch, images[-1], step(sketch, chance.choice(alike)))
        elif (image := step(sketch, images[-1])).shape == images[-1].shape and chance.happens(0.25):
            image = _joined(sketch, image, chance.choice([*alike, images[-1]]))
        images.append(image)
        steps.append(step.__name__)
    pixels = min(_WORK / sketch.work, _MOST_ELEMENTS / sketch.most_elements, chance.uniform(2e6, 6e6))
    least = {"picture": 1e6, "tensor": 3e3, "matrix": 512 * 512}[kind]
    is_too_large = least * sketch.work > _MOST_WORK or least * sketch.most_elements > _MOST_ELEMENTS
    if sketch.funcs not in _FUNCS or is_too_large:
        return None
    lines = ["x, y, c, k = (hl.Var(name) for name in 'xyck')", *sketch.lines]
    lines.append(f"return {images[-1].name}, [{', '.join(images[-1].sizes)}]")
    source = "\n    ".join(["def pipeline(hl, w, h):", *lines])
    return Workload(source, _size(chance, kind, max(pixels, least)), tuple(steps), chance.happens(0.5))


def _first_input(sketch: Sketch, kind: str) -> Image:
    chance = sketch.chance
    if kind == "picture":
        axes, channels = chance.one_of(*[("xy", 1)] * 5, ("xyc", 3), ("xyc", 3), ("cxy", 3), ("cxy", 4))
        type_ = chance.one_of("u8", "u8", "u8", "u16", "i16", "f32", "f32", "f32")
    else:
        axes, channels = ("cxy", chance.one_of(8, 16, 32, 64)) if kind == "tensor" else ("xy", 1)
        type_ = chance.one_of("f32", "f32", "f32", "u8")
    margin = chance.one_of(0, 0, 16) * (kind != "matrix")
    sizes = {"x": f"w + {2 * margin}" if margin else "w", "y": f"h + {2 * margin}" if margin else "h", "c": channels}
    margins = [margin * (axis != "c") for axis in axes]
    if axes == "xyc" and chance.happens(0.3):  # planes by their coordinates, and interleaved in memory
        name = sketch.input("photo", type_, [sizes[axis] for axis in "cxy"], margins, ".transpose(2, 0, 1)")
    else:
        name = sketch.input("photo", type_, [sizes[axis] for axis in axes], margins)
    extents = (f"{name}.dim({axes.index(axis)}).extent()" + f" - {2 * margin}" * bool(margin) for axis in "xy")
    sketch.lines.append(f"width, height = {', '.join(extents)}")
    sketch.most_elements = channels
    return Image(name, type_, axes, channels, margin=margin)


def _joined(sketch: Sketch, a: Image, b: Image) -> Image:
    first, second = a.read(a.wide), b.read(a.wide)
    values = f"({first} + {second}) / 2", f"2 * {second} - {first}", f"hl.select({first} > 128, {first}, {second})"
    like = replace(a, margin=min(a.margin, b.margin))
    return sketch.define("joined", like, *sketch.narrowed(a, sketch.chance.choice(values)), 4)


def _size(chance: Chance, kind: str, pixels: float) -> tuple[int, int]:
    if kind == "matrix":
        return chance.one_of(256, 500, 512, 768), round(pixels / 512)
    aspect = chance.one_of(
        1, 4 / 3, 4 / 3, 1.5, 16 / 9, 16 / 9, 0.6, *([12, 1 / 12, 200, 1 / 200] * (kind == "picture"))
    )
    multiple = chance.one_of(1, 1, 8, 64) if kind == "picture" else chance.one_of(1, 8)
    width, height = (max(round(sqrt(pixels * ratio) / multiple), 1) * multiple for ratio in (aspect, 1 / aspect))
    return width, height
