"""The vertex buffer: the host fills it, and each work-item interpolates from it."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from functools import reduce
from typing import NamedTuple

from ...engine.queries import Plane
from ...ir import build
from ...ir.nodes import Allocate, Const, Expr, For, IfThenElse, LetStmt, MemoryType, Stmt, Variable
from ...ir.types import F32, F64, I32, I64, U32, U64, Type
from .pixels import Shader

CORNERS = 4
FIRST_SLOT = 2  # after the device coordinates
# Up to here float32 holds the corners, which are halves, and every step of the interpolation exactly.
LARGEST_SNAPPED = 1 << 21


class Method(StrEnum):
    INTERPOLATED = "interpolated"  # a float32
    SNAPPED = "snapped"  # an integer, interpolated in float32
    STEPPED = "stepped"  # an integer, from its first value and its steps


class Varying(NamedTuple):
    variable: Variable  # that stands for it in the kernel
    plane: Plane
    method: Method


def value_at(plane: Plane, x: Expr, y: Expr) -> Expr:
    return _moved(plane.at_origin, plane[1:], [build.cast(plane.at_origin.type, each) for each in (x, y)])


def _is_zero(expr: Expr) -> bool:
    return build.constant_of(expr) == 0


def _moved(start: Expr, steps: Sequence[Expr], distances: Sequence[Expr]) -> Expr:
    moves = [build.mul(distance, step) for step, distance in zip(steps, distances, strict=True) if not _is_zero(step)]
    return reduce(build.add, moves, start)


def _nearest(value: Expr) -> Expr:
    """The sum's last bit is worth 1. A cast would spend five operations on saturating."""
    shift = build.const(F32, 3 << 22)
    return build.sub(build.reinterpret(I32, build.add(value, shift)), build.reinterpret(I32, shift))


class Rasteriser:
    """One shader with its attributes, as a statement. The simplifier must leave the lets in `names` in place."""

    def __init__(self, shader: Shader, varyings: Sequence[Varying]) -> None:
        self._shader, self._varyings, self._axes = shader, varyings, (shader.x, shader.y)
        self._buffer = f"{shader.stage}.vertices"
        self._stride = -(-(FIRST_SLOT + len(varyings)) // 4) * 4
        self.names: set[str] = set()
        # What the host computes before it fills the buffer and after, and what each work-item does.
        self._planes: dict[str, Expr] = {}
        self._slopes: dict[str, Expr] = {}
        self._inputs: dict[str, Expr] = {}

    def statement(self, body: Stmt) -> Stmt:
        firsts = [self._from_first_pixel(varying) for varying in self._varyings]
        for slot, (varying, plane) in enumerate(zip(self._varyings, firsts, strict=True), FIRST_SLOT):
            is_stepped = varying.method is Method.STEPPED
            value = self._stepped(varying, plane) if is_stepped else self._interpolated(varying, plane, slot)
            self._inputs[varying.variable.name] = value
        kernel = self._under(self._slopes, self._shader.kernel(self._under(self._inputs, body)))
        size = build.i32(CORNERS * self._stride)
        launch = Allocate(self._buffer, F32, (size,), build.block(self._fill(firsts), kernel), MemoryType.Host)
        has_pixels = build.all_of(build.gt(axis.extent, 0) for axis in self._axes)
        return IfThenElse(has_pixels, self._under(self._planes, launch))

    def _under(self, lets: dict[str, Expr], body: Stmt) -> Stmt:
        self.names.update(lets)
        for name, value in reversed(lets.items()):
            body = LetStmt(name, value, body)
        return body

    @staticmethod
    def _named(lets: dict[str, Expr], name: str, value: Expr) -> Expr:
        if isinstance(value, Const):
            return value
        lets[name] = value
        return build.variable(name, value.type)

    def _from_first_pixel(self, varying: Varying) -> Plane:
        parts = {"first": value_at(varying.plane, *(axis.min for axis in self._axes))}
        parts |= {"step_x": varying.plane.per_x, "step_y": varying.plane.per_y}
        name = varying.variable.name
        return Plane(*(self._named(self._planes, f"{name}.{role}", value) for role, value in parts.items()))

    def _fill(self, planes: Sequence[Plane]) -> Stmt:
        """A pixel's coordinates are those of its centre, so the corners lie half a pixel outside."""
        corner = build.variable(f"{self._buffer}.corner")
        is_far = (build.eq(build.mod(corner, 2), 1), build.ge(corner, 2))
        edges: dict[str, Expr] = {}
        distances = [
            self._named(
                edges, axis.named("edge").name, build.sub(build.cast(F64, build.select(far, axis.extent, 0)), 0.5)
            )
            for axis, far in zip(self._axes, is_far, strict=True)
        ]
        values = [build.select(far, build.const(F32, 1), -1) for far in is_far]
        for plane in planes:
            first, *steps = (build.const(F64, 0) if _is_zero(part) else build.cast(F64, part) for part in plane)
            values.append(build.cast(F32, _moved(first, steps, distances)))
        values += [build.const(F32, 0)] * (self._stride - len(values))
        start = build.mul(corner, self._stride)
        stores = (build.store(self._buffer, value, build.add(start, slot)) for slot, value in enumerate(values))
        return For(corner.name, build.i32(0), build.i32(CORNERS), self._under(edges, build.block(*stores)))

    def _interpolated(self, varying: Varying, plane: Plane, slot: int) -> Expr:
        """As in a rasteriser's set-up, the divisions by the extents are done once, before the launch."""
        near, *far = (build.load(F32, self._buffer, build.i32(corner * self._stride + slot)) for corner in range(3))
        value = near
        for axis, letter, step, corner in zip(self._axes, "xy", plane[1:], far, strict=True):
            if not _is_zero(step):
                rise = build.sub(build.cast(F64, corner), build.cast(F64, near))
                slope = build.cast(F32, build.div(rise, build.cast(F64, axis.extent)))
                slope = self._named(self._slopes, f"{varying.variable.name}.slope_{letter}", slope)
                centre = build.add(build.cast(F32, axis.offset), 0.5)
                value = build.add(value, build.mul(self._named(self._inputs, axis.named("centre").name, centre), slope))
        if varying.method is Method.INTERPOLATED:
            return value
        return build.cast(
            varying.variable.type, _nearest(self._named(self._inputs, f"{varying.variable.name}.real", value))
        )

    def _stepped(self, varying: Varying, plane: Plane) -> Expr:
        """In a type that wraps, since the steps may add up to more than the difference of two values can hold."""
        type_: Type = U64 if varying.variable.type == I64 else U32
        first, *steps = (
            build.const(type_, type_.wrap(int(part.value))) if isinstance(part, Const) else build.cast(type_, part)
            for part in plane
        )
        offsets = [build.cast(type_, axis.offset) for axis in self._axes]
        return build.cast(varying.variable.type, _moved(first, steps, offsets))
