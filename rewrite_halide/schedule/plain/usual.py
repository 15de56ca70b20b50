"""What terms come to in a usual run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from ...interpreter import FUNCTIONS, convert
from ...ir.buffers import Array
from ...ir.definitions import BufferArgument, Pipeline
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.traversal import fold
from ...ir.types import I32
from ..target import Target

_SIDE = 2048  # of a picture whose size is not known
_FEW = 8  # an unknown integer, or an unknown extent beyond a picture's two
_MOST_CHANNELS = 4


class UsualValues:
    """The arguments are as the target has them, or else as the outputs' estimates do, or else as for a picture."""

    def __init__(self, pipeline: Pipeline, target: Target) -> None:
        known: dict[str, int | float] = dict(target.usual)
        for output in pipeline.outputs:
            bounds = ((b.var, int(b.extent.value)) for b in output.schedule.bounds if isinstance(b.extent, Const))
            for var, size in (*output.schedule.estimates, *bounds):
                known |= {buffer.extent(output.vars.index(var)).name: size for buffer in output.buffers}
        known |= target.shapes or ()
        guesses = (pair for buffer in (*pipeline.images, *pipeline.output_buffers) for pair in _guessed(buffer, known))
        self._known = dict(guesses) | known
        self._found: dict[Node, Array] = {}

    def bind(self, variable: Variable, value: ArrayLike) -> None:
        """Before any term that uses it is asked for. An array stands for several runs or iterations."""
        self._found[variable] = np.asarray(value)

    def of(self, expr: Expr) -> Array:
        """int32 does not wrap here, and memory holds zeros."""
        if expr in self._found:
            return self._found[expr]
        with np.errstate(all="ignore"):
            return fold(expr, self._combine, self._found)

    def _combine(self, node: Node, args: list[Array]) -> Array:
        assert isinstance(node, Expr)
        value: ArrayLike = 0
        if isinstance(node, Const):
            value = node.value
        elif isinstance(node, Variable):
            value = self._known.get(node.name, _FEW if node.type.is_integer else 1)
        elif not isinstance(node, Op):
            return np.zeros((), np.int64)
        elif node.op == "cast":
            value = convert(args[0], node.type)
        elif node.op == "reinterpret":
            value = args[0].astype(node.args[0].type.dtype).view(node.type.dtype)
        else:
            value = FUNCTIONS[node.op](*args)
        return np.asarray(value).astype(np.int64 if node.type == I32 else node.type.dtype, copy=False)


def _guessed(buffer: BufferArgument, known: Mapping[str, int | float]) -> Iterator[tuple[str, int | float]]:
    dimensions = range(buffer.dimensions)
    strides = {d: known[buffer.stride(d).name] for d in dimensions if buffer.stride(d).name in known}
    order, sides = sorted(dimensions, key=lambda d: strides.get(d, _SIDE)), 0
    for place, d in enumerate(order):
        size = _SIDE * _SIDE if buffer.dimensions == 1 else _SIDE if sides < 2 else _FEW
        if place == 0 and order[1:] and order[1] in strides:  # interleaved channels
            size = int(strides[order[1]])
        sides += known.get(buffer.extent(d).name, size) > _MOST_CHANNELS
        yield from ((buffer.min(d).name, 0), (buffer.extent(d).name, size), (buffer.stride(d).name, 1))
