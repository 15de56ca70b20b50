"""The parts of the buffers' shapes that code is compiled for. They are few, so that few variants compile."""

from __future__ import annotations

from collections.abc import Mapping

from ...ir.buffers import HostBuffer
from ...ir.nodes import Const, Op, Variable
from .assembly import Assembly

KnownShapes = tuple[tuple[str, int], ...]  # by the variables' names

_CHANNELS = (2, 3, 4)
LEAST_PIXELS = max(_CHANNELS) + 1  # a shorter row would be a variant for each tiny size
_WIDEST_VECTOR = 64
_LEAST_ELEMENTS = 4096  # below that a short side says nothing, and speed does not matter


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


def short_sides(name: str, output: HostBuffer) -> KnownShapes:
    """Of a large output. An automatic schedule unrolls its channels, and needs rows that fill its vectors."""
    extents = output.array.shape
    if output.array.size < _LEAST_ELEMENTS or min(extents) >= _WIDEST_VECTOR:
        return ()
    short = [d for d, extent in enumerate(extents) if extent <= max(_CHANNELS) and output.mins[d] == 0]
    known = [pair for d in short for pair in ((f"{name}.min.{d}", 0), (f"{name}.extent.{d}", extents[d]))]
    row = next((d for d, extent in enumerate(extents) if extent > max(_CHANNELS)), 0)
    if extents[row] < _WIDEST_VECTOR and output.array.size >= 4 * _LEAST_ELEMENTS:
        known.append((f"{name}.least.{row}", 1 << extents[row].bit_length() - 1))
    return tuple(known)
