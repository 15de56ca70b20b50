"""The script of a workload while it is being written, and the images that flow through it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

from ..chance import Chance
from ..drafts import Script

DTYPES = {"u8": "uint8", "u16": "uint16", "i16": "int16", "i32": "int32", "f32": "float32"}
_BOUNDARIES = (*["repeat_edge"] * 5, *["constant_exterior"] * 2, "mirror_image", "mirror_interior", "repeat_image")


@dataclass(frozen=True)
class Image:
    """A Func or an input. Whatever its type, its values stay near 0 to 255."""

    name: str
    type: str
    axes: str  # "xy", "xyc" or "cxy"
    channels: int = 1
    # Python over the first input's size, which is written as {w} and {h}.
    width: str = "{w}"
    height: str = "{h}"
    area: float = 1  # as a share of the first input's
    margin: float = 0  # how far beyond its width and height it may be read

    def at(self, x: str = "x", y: str = "y", c: str = "c") -> str:
        point = {"x": x, "y": y, "c": c}
        return f"{self.name}[{', '.join(point[axis] for axis in self.axes)}]"

    def read(self, type_: str, x: str = "x", y: str = "y", c: str = "c") -> str:
        return cast(type_, self.type, self.at(x, y, c))

    @property
    def wide(self) -> str:
        """A type with room for sums."""
        return "f32" if self.type == "f32" else "i32"

    @property
    def shape(self) -> tuple[str, int, str, str]:
        return self.axes, self.channels, self.width, self.height

    @property
    def sizes(self) -> list[str]:
        """Python over the numbers `w` and `h`."""
        sizes = {"x": self.width, "y": self.height, "c": str(self.channels)}
        return [sizes[axis].format(w="w", h="h") for axis in self.axes]

    def gray(self) -> Image:
        return replace(self, axes="xy", channels=1)

    def resized(self, across: float, down: float) -> Image:
        def scaled(size: str, factor: float) -> str:
            if factor == 1:
                return size
            return (
                f"({size} * {int(factor)})"
                if factor > 1
                else f"(({size} + {round(1 / factor) - 1}) // {round(1 / factor)})"
            )

        width, height = scaled(self.width, across), scaled(self.height, down)
        return replace(self, width=width, height=height, area=self.area * across * down)


def cast(type_: str, source: str, text: str) -> str:
    return text if type_ == source else f"hl.{type_}({text})"


def shifted(var: str, offset: int) -> str:
    return f"{var} {'+' if offset > 0 else '-'} {abs(offset)}" if offset else var


class Sketch(Script):
    def __init__(self, chance: Chance) -> None:
        super().__init__()
        self.chance = chance
        self.funcs = 0
        self.work = 0.0  # operations for each pixel of the first input, if every Func is stored
        self.most_elements = 1.0  # of one Func, for each such pixel
        self.has_params = chance.happens(0.6)  # whether inputs are ImageParams, whose shapes the definitions lack

    def extent(self, size: str) -> str:
        return size.format(w="width", h="height")

    def input(
        self, prefix: str, type_: str, sizes: Sequence[object], margins: Sequence[int] = (), view: str = ""
    ) -> str:
        """`view` reorders the axes of the array, whose shape is `sizes` backwards."""
        array = f"scene({DTYPES[type_]!r}, {', '.join(map(str, sizes[::-1]))}){view}"
        buffer = self.declare(f"{prefix}_data" if self.has_params else prefix, f"hl.Buffer({array}, NAME)")
        if any(margins):
            self.lines.append(f"{buffer}.set_min({[-margin for margin in margins]})")
        if not self.has_params:
            return buffer
        name = self.declare(prefix, f"hl.ImageParam({buffer}.type(), {len(sizes)}, NAME)")
        self.lines.append(f"{name}.set({buffer})")
        return name

    def number(self, value: int | float, as_param: float = 0.3) -> str:
        if not self.chance.happens(as_param):
            return repr(value)
        type_ = "hl.Int(32)" if isinstance(value, int) else "hl.Float(32)"
        return self.declare("p", f"hl.Param({type_}, NAME, {value})")

    def domain(self, *ranges: tuple[object, object]) -> str:
        return self.declare("r", f"hl.RDom([{', '.join(f'({low}, {extent})' for low, extent in ranges)}], NAME)")

    def func(self, prefix: str) -> str:
        self.funcs += 1
        return self.declare(prefix, "hl.Func(NAME)")

    def define(self, prefix: str, like: Image, type_: str, value: str, work: float, reach: float = 0) -> Image:
        """A Func of the shape of `like`, which reads that image up to `reach` points away."""
        image = replace(like, name=self.func(prefix), type=type_, margin=like.margin - reach)
        self.lines.append(f"{image.at()} = {value}")
        self.work += work * image.area * image.channels
        self.most_elements = max(self.most_elements, image.area * image.channels)
        return image

    def narrowed(self, like: Image, value: str, source: str = "") -> tuple[str, str]:
        """A type for the next Func, mostly that of `like`, and the value in it."""
        source = source or like.wide
        type_ = like.type if self.chance.happens(0.75) else self.chance.choice(list(DTYPES))
        return type_, cast(type_, source, value if type_ in ("f32", source) else f"hl.clamp({value}, 0, 255)")

    def reaching(self, image: Image, reach: float) -> Image:
        """The image, behind a boundary condition if it can't be read that far out."""
        if image.margin >= reach and (image.margin < inf or self.chance.happens(0.9)):
            return image
        ranges = {"x": f"(0, {self.extent(image.width)})", "y": f"(0, {self.extent(image.height)})"}
        bounds = [ranges.get(axis, f"(0, {image.channels})") for axis in image.axes.removesuffix("c")]
        kind = self.chance.choice(_BOUNDARIES)
        exterior = f"hl.{image.type}(0), " * (kind == "constant_exterior")
        call = f"hl.BoundaryConditions.{kind}({image.name}, {exterior}[{', '.join(bounds)}])"
        return replace(image, name=self.declare("edged", call), margin=inf)
