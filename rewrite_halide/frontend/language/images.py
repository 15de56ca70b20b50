"""What Buffers and ImageParams have in common: pipelines can read them."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import nodes, types
from ...ir.buffers import HostBuffer
from ...ir.definitions import BufferArgument
from ...ir.errors import HalideError
from ..offered import HalideClass
from .entities import Entity
from .expr import Expr, ExprLike, node_of, uses_of, wrap
from .variables import RangeLike, coordinates


class Input(Entity):
    """An argument of a pipeline, with the conditions that its value must meet when the pipeline runs."""

    is_argument = True  # a Buffer isn't: it is part of the pipeline
    is_output = False  # the shape of a Func's own buffer

    def __init__(self, label: str) -> None:
        super().__init__(label)
        self.requirements: dict[str, Expr] = {}  # by what each is about, which a later one replaces
        self.estimates: dict[nodes.Variable, int | float] = {}  # of its value or its extents, for automatic schedules

    def estimate(self, variable: nodes.Variable, value: int | float) -> None:
        if self.estimates.get(variable) != value:
            self.estimates[variable] = value
            self.revision += 1


class ImageInput(Input):
    def __init__(self, label: str, type_: types.Type, dimensions: int) -> None:
        super().__init__(label)
        self.argument = BufferArgument(self.name, type_, dimensions)
        self.shape: dict[nodes.Variable, Expr] = {}  # the parts of it that the user has fixed
        self.alignment = (type_.bits + 7) // 8  # in bytes, as the user has promised it

    def fixed_variables(self) -> Sequence[nodes.Variable]:
        return self.argument.shape

    def host(self) -> HostBuffer:
        """Its memory, at this moment."""
        raise NotImplementedError


class Image(HalideClass):
    __slots__ = ()

    def _input(self) -> ImageInput:
        raise NotImplementedError

    def _region(self) -> list[RangeLike]:
        raise NotImplementedError

    def _call(self, key: ExprLike | Sequence[ExprLike]) -> Expr:
        image = self._input()
        argument = image.argument
        args = coordinates(key, argument.dimensions, image.label)
        if len(args) != argument.dimensions:
            raise HalideError(f"{image.label} has {argument.dimensions} dimensions, but is read with {len(args)}")
        node = nodes.Call(argument.type, image.name, tuple(map(node_of, args)), nodes.CallKind.IMAGE)
        return wrap(node, uses_of(args) | {image})
