"""A formula while it is being written: its Funcs, its inputs, and how large their values can get."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from math import ceil
from typing import NamedTuple

from ....ir.types import F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Type
from ...chance import Chance
from ...drafts import VARS, Script
from ...spelling import spelled_type

Point = Sequence[str]
_BOUNDARIES = (*["repeat_edge"] * 3, *["constant_exterior"] * 2, "mirror_image", "mirror_interior", "repeat_image")
_SPREAD = 15  # of the values at a large offset
_REAL_OFFSET = 3000  # a window's sum of such values is exact in float32, and the sum of their squares is not
_LARGEST_REAL, _LARGEST_SPIKE = 1e30, 1e7


class Numbers(Enum):
    EXACT = auto()  # integers, or floats without fast math
    POSITIVE = auto()  # under fast math: nothing cancels as it is written, so each result has a small relative error
    SIGNED = auto()  # under fast math: small values, whose error is small beside their reach


class Reach(NamedTuple):
    """A bound on magnitudes: a factor times a power of the inputs' amplitude, which is chosen last."""

    factor: float
    degree: int = 0

    def plus(self, other: Reach) -> Reach:
        return Reach(self.factor + other.factor, max(self.degree, other.degree))

    def times(self, other: Reach | float) -> Reach:
        other = other if isinstance(other, Reach) else Reach(other)
        return Reach(self.factor * other.factor, self.degree + other.degree)


class Term(NamedTuple):
    text: str
    reach: Reach


@dataclass(frozen=True)
class Field:
    """Something to read at a point."""

    read: Callable[[Point], str]
    type: Type
    reach: Reach
    spread: Reach  # of the differences between its values
    name: str = ""  # if it is a Func

    def at(self, point: Point) -> Term:
        return Term(self.read(point), self.reach)


class _Input(NamedTuple):
    line: int
    type: Type
    rank: int
    role: str
    boundary: str


def reader(name: str, rank: int) -> Callable[[Point], str]:
    return lambda point: f"{name}[{', '.join(point[:rank])}]"


class Sheet(Script):
    def __init__(self, chance: Chance) -> None:
        super().__init__()
        self.chance, self.rank = chance, chance.choices((1, 2, 3), (3, 10, 1))[0]
        self.vars = VARS[: self.rank]
        self.numbers = chance.choices(list(Numbers), (13, 5, 2))[0]
        self.is_real = self.numbers is not Numbers.EXACT
        integers = (I8, I16, I32, I32, I32, I32, I64, U8, U8, U16, U16, U32, U32, U64)
        floats = (F32, F32, F32, F64)
        self.type = chance.choice(floats if self.is_real or chance.happens(0.12) else integers)
        self.params: dict[str, int] = {}  # with the value of the first run, which is the largest
        self.taps = 0  # about how many terms a point of the output takes, with each Func stored
        self.to_cut: list[str] = []
        self.amplitude: float = float("inf")
        self._inputs: list[_Input] = []
        self._scale, self._margin = 1, 0

    def func(self, value: str, variables: Point = ()) -> str:
        name = self.declare("f", "hl.Func(NAME)")
        self.lines.append(f"{name}[{', '.join(variables or self.vars)}] = {value}")
        return name

    def field_of(self, name: str, type_: Type, reach: Reach) -> Field:
        self.allow(type_, reach)
        reach = reach if type_.is_index or type_.is_float else Reach(type_.highest + 1)
        return Field(reader(name, self.rank), type_, reach, reach.times(2), name)

    def stored(self, term: Term, type_: Type | None = None) -> Field:
        return self.field_of(self.func(term.text), type_ or self.type, term.reach)

    def allow(self, type_: Type, reach: Reach) -> None:
        """Lowers the amplitude until such a value fits."""
        if reach.degree and (type_.is_index or type_.is_float):
            room = (_LARGEST_REAL if type_.is_float else type_.highest) / max(reach.factor, 1)
            self.amplitude = min(self.amplitude, room ** (1 / reach.degree))

    def reads_within(self, margin: int, scale: int = 1) -> None:
        """The newest Func reads at most `scale` times as far from the origin as it is read, and `margin` more."""
        self._margin += self._scale * margin
        self._scale *= scale

    def param(self, value: int) -> str:
        name = self.declare("p", "hl.Param(hl.Int(32), NAME)")
        self.params[name] = value
        return f"hl.Expr({name})"

    def cast(self, text: str) -> str:
        return f"hl.{self.type.short_name}({text})"

    def constant(self, value: float) -> str:
        if self.type.is_float or 0 <= value <= I8.highest:
            return self.cast(str(value))
        return self.cast(f"hl.i64({int(value)})")

    def small(self) -> int:
        is_signed = self.numbers is not Numbers.POSITIVE and self.chance.happens(0.3)
        return self.chance.one_of(1, 2, 3, 5, 8, 17) * (-1 if is_signed else 1)

    def converted(self, field: Field) -> Field:
        if field.type == self.type:
            return field
        self.allow(self.type, field.reach)
        return replace(field, read=lambda point: self.cast(field.read(point)), type=self.type, name="")

    def picture(self, is_level: bool = False) -> Field:
        """A new input in the sheet's type. One that `is_level` has values that are large and close together."""
        chance, type_ = self.chance, self.type
        if chance.happens(0.4) and not (is_level and type_.is_float):
            type_ = chance.one_of(U8, U8, U8, U8 if self.is_real else chance.one_of(I8, I16, U16))
        name = self._input(type_, self.rank, "level" if is_level else "picture", chance.happens(0.55))
        reach = Reach(1, 1) if type_.is_index or type_.is_float else Reach(type_.highest + 1)
        spread = Reach(_SPREAD) if is_level and self._inputs[-1].boundary != "constant_exterior" else reach.times(2)
        return self.converted(Field(reader(name, self.rank), type_, reach, spread))

    def table(self, rank: int, type_: Type = U8) -> Field:
        """A new input of values up to 7, for weights and masks."""
        name = self._input(type_, rank, "table", self.chance.happens(0.3))
        return Field(reader(name, rank), type_, Reach(7), Reach(14))

    def _input(self, type_: Type, rank: int, role: str, is_bounded: bool) -> str:
        """Its contents are filled in by `finish`."""
        chance = self.chance
        boundary = chance.choice(_BOUNDARIES) if is_bounded else ""
        self._inputs.append(_Input(len(self.lines), type_, rank, role, boundary))
        name = buffer = self.declare("b", "hl.Buffer(CONTENTS, NAME)")
        self.lines.append(f"{buffer}.set_min(MINS)")
        if not is_bounded or chance.happens(0.6):
            name = self.declare("image", f"hl.ImageParam({spelled_type(type_)}, {rank}, NAME)")
            self.lines.append(f"{name}.set({buffer})")
        if not is_bounded:
            self.to_cut.append(name)
            return name
        exterior = f", hl.{type_.short_name}({chance.one_of(0, 0, 3)})" * (boundary == "constant_exterior")
        return self.declare("e", f"hl.BoundaryConditions.{boundary}({name}{exterior})")

    def finish(self, region: Sequence[tuple[int, int]]) -> None:
        """Gives each input values that nearly overflow, and a shape that covers what is read."""
        chance = self.chance
        for line, type_, rank, role, boundary in self._inputs:
            spans = (*region, *[(0, 1)] * rank)[:rank]
            if boundary:
                sizes = [chance.one_of(size, size, size + 3, size // 2 + 2, 3, 1) for _, size in spans]
                mins = [chance.one_of(0, 0, 0, low, -2) for low, _ in spans]
            else:
                mins = [min(low, 0) * self._scale - self._margin - 2 for low, _ in spans]
                ends = [(max(low, 0) + size) * self._scale + self._margin + 4 for low, size in spans]
                sizes = [end - low for end, low in zip(ends, mins, strict=True)]
            values = ", ".join(map(repr, self._values(type_, role)))
            contents = f"samples({type_.dtype!r}, {tuple(sizes[::-1])}, {values})"
            self.lines[line] = self.lines[line].replace("CONTENTS", contents)
            self.lines[line + 1] = self.lines[line + 1].replace("MINS", str(mins)) * any(mins)

    def _values(self, type_: Type, role: str) -> tuple[float | str, ...]:
        """The last arguments of `samples`."""
        chance = self.chance
        if role == "table":
            return -7 if (type_.is_signed or type_.is_float) and self.numbers is not Numbers.POSITIVE else 0, 7
        if type_.is_float:
            if role == "level":
                return _REAL_OFFSET - _SPREAD, _REAL_OFFSET
            if self.numbers is Numbers.POSITIVE:
                high = float(ceil(min(self.amplitude, _LARGEST_SPIKE)))
                return (high / 2, high, "spikes") if chance.happens(0.7) else (0.0, min(high, 100.0))
            return (-1.0, 1.0) if self.is_real else (-99.0, 99.0, chance.one_of("noise", "noise", "specials"))
        high = int(min(max(self.amplitude, 1), type_.highest)) if type_.is_index else type_.highest
        if role == "level":
            return max(high - _SPREAD, 0), high
        if type_.is_index and chance.happens(0.3):  # past the reach, in the hope that the signs cancel
            high = min(high * chance.one_of(2, 4), type_.highest)
            return chance.one_of((-high, high), (high // 2, high, "stripes"))
        return chance.one_of(*[(-high * type_.is_signed, high)] * 2, (high - high // 8, high))
