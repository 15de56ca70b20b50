"""The parts of the buffers' shapes that all code is compiled for. They are few, so that few variants compile."""

from __future__ import annotations

from collections.abc import Mapping

from ....ir.buffers import HostBuffer
from ....ir.nodes import Const, Op, Variable
from ..assembly import Assembly

KnownShapes = tuple[tuple[str, int], ...]  # by the variables' names

_CHANNELS = (2, 3, 4)
LEAST_PIXELS = max(_CHANNELS) + 1  # a shorter row would be a variant for each tiny size


def declared_shapes(assembly: Assembly) -> dict[str, int]:
    """The constants that were given to `set_min`, `set_extent` and `set_stride`."""
    pairs = (each.args for each in assembly.requirements if isinstance(each, Op) and each.op == "eq")
    return {a.name: int(b.value) for a, b in pairs if isinstance(a, Variable) and isinstance(b, Const)}


def known_shapes(buffers: Mapping[str, HostBuffer], declared: Mapping[str, int]) -> KnownShapes:
    """A stride of 1, that of a row of interleaved pixels, and what is declared, unless a staged copy differs."""
    known = {}
    for name, buffer in buffers.items():
        strides, extents = buffer.strides, buffer.array.shape
        if extents and (extents[0] <= 1 or 1 in strides):
            known[f"{name}.stride.{0 if extents[0] <= 1 else strides.index(1)}"] = 1
        for dimension in (0, 1) if extents[2:] else ():
            if strides[dimension] in _CHANNELS and extents[dimension] >= LEAST_PIXELS:
                known[f"{name}.stride.{dimension}"] = strides[dimension]
        for part, values in (("min", buffer.mins), ("extent", extents), ("stride", strides)) if declared else ():
            found = {f"{name}.{part}.{dimension}": value for dimension, value in enumerate(values)}
            known |= found.items() & declared.items()
    return tuple(sorted(known.items()))
