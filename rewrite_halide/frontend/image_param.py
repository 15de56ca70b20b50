"""ImageParam. Its `in_` gives a Func, so it stands above Func and the rest of the language."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from ..ir.buffers import Array
from ..ir.errors import HalideError
from ..ir.nodes import Op
from .func import Func, states_of
from .language.buffer import Buffer
from .language.entities import checked_label
from .language.expr import Expr, ExprLike, Type, ir_type, node_of, user_type, uses_of, wrap
from .language.images import ImageInput, Input
from .language.params import ImageParamInput, OutputImageParam, Param, ScalarInput, check_fit
from .language.variables import Var
from .language.wrappers import wrapper_of


class ReadImage(OutputImageParam):
    """An input as definitions read it. Its shape and its elements are expressions, even if it is a Buffer."""

    def __getitem__(self, key: ExprLike | Sequence[ExprLike]) -> Expr:
        return self._call(key)


class ImageParam(ReadImage):
    _image: ImageParamInput

    def __init__(self, type: Type | None = None, dimensions: int | None = None, name: str = "") -> None:
        if type is None and dimensions is None:
            super().__init__()
            return
        if type is None or not isinstance(dimensions, int) or dimensions < 0:
            raise HalideError(f"an ImageParam takes a type and a number of dimensions, not {type!r} and {dimensions!r}")
        super().__init__(ImageParamInput(checked_label(name) or "image", ir_type(type), dimensions))

    def set(self, buffer: Buffer | Array) -> None:
        given = buffer if isinstance(buffer, Buffer) else Buffer(buffer)
        image = self._image
        if given.defined():
            check_fit(given._host, image.argument, f"ImageParam {image.label}")
        image.buffer = given if given.defined() else None

    def get(self) -> Buffer | None:
        return self._image.buffer

    def reset(self) -> None:
        self._image.buffer = None

    def in_(self, f: Func | Sequence[Func] = ()) -> Func:
        """A Func over `_0`, `_1`, ... that these Funcs, or all, read in its place."""
        args = [Var.implicit(dimension) for dimension in range(self.dimensions())]
        return Func._of(wrapper_of(self._image, states_of(f), args, lambda point: [self._call(point)]))

    def trace_loads(self) -> None:
        self._image.traces_loads = True
        self._image.revision += 1


def as_argument(input_: Input) -> Param | ReadImage:
    """Another handle on an input."""
    if isinstance(input_, ScalarInput):
        param = Param(user_type(input_.variable.type))
        param._scalar = input_
        for side, condition in input_.requirements.items():
            param._limits[side] = wrap(cast(Op, node_of(condition)).args[1], uses_of([condition]))
        return param
    image = ImageParam() if isinstance(input_, ImageParamInput) else ReadImage()
    image._given = cast(ImageInput, input_)
    return image
