"""Inputs whose values may change from one `realize` to the next: Params, and buffers that are given later."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite
from numbers import Real

import numpy as np

from ...ir import build, nodes, types
from ...ir.buffers import HostBuffer
from ...ir.definitions import BufferArgument
from ...ir.errors import HalideError
from ..enums import ArgumentKind, MemoryType
from ..offered import HalideClass, member_name
from .buffer import Buffer, allocated
from .expr import Expr, ExprLike, Operand, Type, constant_of, convert, ir_type, is_defined, user_type, wrap
from .images import Image, ImageInput, Input
from .values import scalar_of
from .variables import RangeLike, fixed_value, ranges


class ScalarInput(Input):
    def __init__(self, label: str, type_: types.Type) -> None:
        super().__init__(label)
        self.variable = build.variable(self.name, type_)
        self.value: np.generic | None = None

    def fixed_variables(self) -> Sequence[nodes.Variable]:
        return (self.variable,)


class Param(Operand):
    """`Param(type)`, then optionally a name, then optionally a value."""

    __slots__ = ("_limits", "_scalar")

    def __init__(self, type: Type, name: str | float = "", value: float | None = None) -> None:
        label, value = (name, value) if isinstance(name, str) else ("", name)
        self._scalar = ScalarInput(label or "p", ir_type(type))
        self._limits = {"min": Expr(), "max": Expr()}
        if value is not None:
            self.set(value)

    def _as_expr(self) -> Expr:
        return wrap(self._scalar.variable, [self._scalar])

    def name(self) -> str:
        return self._scalar.label

    def type(self) -> Type:
        return user_type(self._scalar.variable.type)

    def set(self, value: float) -> None:
        self._scalar.value = scalar_of(self._scalar.variable.type, value, f"Param {self.name()}")

    def set_estimate(self, value: float) -> None:
        """An automatic schedule takes this for its value, where it has no constant."""
        if isinstance(value, Real) and isfinite(value):
            self._scalar.estimate(self._scalar.variable, float(value) if self.type().is_float() else int(value))

    def _limit(self, side: str, value: ExprLike) -> None:
        self._scalar.requirements.pop(side, None)
        self._limits[side] = convert(self._scalar.variable.type, value) if is_defined(value) else Expr()
        if is_defined(value):
            limit = self._limits[side]
            self._scalar.requirements[side] = self >= limit if side == "min" else self <= limit
        self._scalar.revision += 1

    def set_min_value(self, min: ExprLike) -> None:
        self._limit("min", min)

    def set_max_value(self, max: ExprLike) -> None:
        self._limit("max", max)

    def set_range(self, min: ExprLike, max: ExprLike) -> None:
        self.set_min_value(min)
        self.set_max_value(max)

    def min_value(self) -> Expr:
        return self._limits["min"]

    def max_value(self) -> Expr:
        return self._limits["max"]

    def __repr__(self) -> str:
        return f"<Param {self.name()!r} type {self.type()}>"


class Dimension(HalideClass):
    """A dimension of a buffer that is given later. What is set here is checked when the pipeline runs."""

    def __init__(self, image: ImageInput, dimension: int) -> None:
        if not 0 <= dimension < image.argument.dimensions:
            raise HalideError(f"{image.label} has no dimension {dimension}: it has {image.argument.dimensions}")
        self._image, self._dimension = image, dimension

    def dim(self, dimension: int) -> Dimension:
        return Dimension(self._image, dimension)

    def min(self) -> Expr:
        return wrap(self._image.argument.min(self._dimension), [self._image])

    def extent(self) -> Expr:
        return wrap(self._image.argument.extent(self._dimension), [self._image])

    def stride(self) -> Expr:
        return wrap(self._image.argument.stride(self._dimension), [self._image])

    def max(self) -> Expr:
        return self.min() + self.extent() - 1

    def _fix(self, variable: nodes.Variable, value: ExprLike) -> Dimension:
        image = self._image
        image.requirements.pop(variable.name, None)
        image.shape.pop(variable, None)
        if is_defined(value):
            image.shape[variable] = fixed_value(value, f"a constraint on the shape of {image.label}", may_load=False)
            image.requirements[variable.name] = wrap(variable, [image]) == image.shape[variable]
        image.revision += 1
        return self

    def set_min(self, min: ExprLike) -> Dimension:
        return self._fix(self._image.argument.min(self._dimension), min)

    def set_extent(self, extent: ExprLike) -> Dimension:
        return self._fix(self._image.argument.extent(self._dimension), extent)

    def set_stride(self, stride: ExprLike) -> Dimension:
        return self._fix(self._image.argument.stride(self._dimension), stride)

    def set_bounds(self, min: ExprLike, extent: ExprLike) -> Dimension:
        return self.set_min(min).set_extent(extent)

    def set_estimate(self, min: ExprLike, extent: ExprLike) -> Dimension:
        """An automatic schedule is made for this extent, whatever a run has."""
        size = constant_of(extent) if is_defined(extent) else None
        if size is not None and size >= 1:
            self._image.estimate(self._image.argument.extent(self._dimension), int(size))
        return self


class OutputImageParam(Image):
    """The shape of a buffer that is given later."""

    def __init__(self, image: ImageInput | None = None) -> None:
        self._given = image

    @property
    def _image(self) -> ImageInput:
        if self._given is None:
            raise HalideError(f"this {type(self).__name__} is undefined: it has no type and no dimensions")
        return self._given

    def _input(self) -> ImageInput:
        return self._image

    def _region(self) -> list[RangeLike]:
        return [(self.dim(d).min(), self.dim(d).extent()) for d in range(self.dimensions())]

    def name(self) -> str:
        return self._image.label

    def defined(self) -> bool:
        return self._given is not None

    def type(self) -> Type:
        return user_type(self._image.argument.type)

    def dimensions(self) -> int:
        return self._image.argument.dimensions

    def dim(self, dimension: int) -> Dimension:
        return Dimension(self._image, dimension)

    def width(self) -> Expr:
        return self.dim(0).extent()

    def height(self) -> Expr:
        return self.dim(1).extent()

    def channels(self) -> Expr:
        return self.dim(2).extent()

    def left(self) -> Expr:
        return self.dim(0).min()

    def right(self) -> Expr:
        return self.dim(0).max()

    def top(self) -> Expr:
        return self.dim(1).min()

    def bottom(self) -> Expr:
        return self.dim(1).max()

    def set_estimates(self, estimates: Sequence[RangeLike]) -> OutputImageParam:
        for d, axis in zip(
            range(self.dimensions()), ranges(estimates, f"the estimates of {self.name()}"), strict=False
        ):
            self.dim(d).set_estimate(axis.min, axis.extent)
        return self

    def host_alignment(self) -> int:
        return self._image.alignment

    def set_host_alignment(self, bytes: int) -> OutputImageParam:
        """A promise that the code does not rely on, so a buffer that breaks it is still right."""
        self._image.alignment = bytes
        return self

    def store_in(self, memory_type: MemoryType) -> OutputImageParam:
        """Accepted and unused: a buffer that is given lies where it lies."""
        member_name(MemoryType, memory_type)
        return self

    def __repr__(self) -> str:
        if not self.defined():
            return f"<undefined {type(self).__name__}>"
        return f"<{type(self).__name__} {self.name()!r}, dims: {self.dimensions()}, type: {self.type()}>"


class ImageParamInput(ImageInput):
    buffer: Buffer | None = None

    def host(self) -> HostBuffer:
        if self.buffer is None:
            raise HalideError(f"ImageParam {self.label} has no buffer: call its set method first")
        return allocated(self.buffer._host, self.buffer.name())


def check_fit(buffer: HostBuffer, argument: BufferArgument, role: str) -> None:
    array, type_, dimensions = buffer.array, argument.type, argument.dimensions
    if array.ndim != dimensions or array.dtype != type_.dtype:
        raise HalideError(
            f"{role} needs a {dimensions}-dimensional buffer of {type_.dtype}, "
            f"but was given a {array.ndim}-dimensional one of {array.dtype}"
        )


@dataclass(unsafe_hash=True, init=False)
class Argument(HalideClass):
    name: str
    kind: ArgumentKind
    dimensions: int
    type: Type
    _input: Input = field(repr=False)

    def __init__(self, source: ArgumentLike | Input) -> None:
        input_ = self._input = source if isinstance(source, Input) else input_of(source)
        self.name = input_.label
        if isinstance(input_, ScalarInput):
            self.kind, self.dimensions, self.type = ArgumentKind.InputScalar, 0, user_type(input_.variable.type)
        else:
            assert isinstance(input_, ImageInput)
            self.kind = ArgumentKind.OutputBuffer if input_.is_output else ArgumentKind.InputBuffer
            self.dimensions, self.type = input_.argument.dimensions, user_type(input_.argument.type)


ArgumentLike = Argument | Param | Image


def input_of(argument: ArgumentLike) -> Input:
    if isinstance(argument, Param):
        return argument._scalar
    if not isinstance(argument, Argument | Image):
        raise HalideError(f"an argument of a pipeline is a Param or an ImageParam, not {argument!r}")
    return argument._input() if isinstance(argument, Image) else argument._input
