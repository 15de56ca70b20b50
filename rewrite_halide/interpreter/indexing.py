"""NumPy's indexing by arrays, made many times faster where the points form a grid, as those of a stencil do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ir.buffers import Array

Index = tuple[Array, ...]


def gather(array: Array, index: Index) -> Any:
    """`array[index]`, which is never a view."""
    if (axes := _grid_axes(index)) is None:
        return array[index]
    result = array[tuple(_as_slice(part) or slice(None) for part in index)]
    for dimension, part in reversed(list(enumerate(index))):
        if not _as_slice(part):
            result = result.T.take(part.ravel(), -1 - dimension).T  # transposed, to keep x innermost
    return _arranged(result if all(not _as_slice(part) for part in index) else result.copy("K"), index, axes)


def scatter(array: Array, index: Index, value: Array) -> None:
    """`array[index] = value`, where the value may have more axes of length 1."""
    axes = _grid_axes(index)
    if axes is not None and all(slices := tuple(map(_as_slice, index))):
        _arranged(array[slices], index, axes)[...] = value
    elif index:
        array[index] = value if value.size != 1 else value.flat[0]
    else:
        array[...] = value


def is_grid(index: Sequence[Array]) -> bool:
    """Whether each coordinate varies along at most one axis, which is its own."""
    varying = [axis for part in index for axis, length in enumerate(part.shape, -part.ndim) if length != 1]
    return len(set(varying)) == len(varying) == sum(part.size != 1 for part in index)


def _grid_axes(index: Index) -> list[int] | None:
    """The axis along which each coordinate varies, or -1. None unless the points fill a plane or more."""
    if sum(part.size > 1 for part in index) < 2 or not all(part.size for part in index) or not is_grid(index):
        return None
    rank = max(part.ndim for part in index)
    return [rank - part.ndim + part.shape.index(part.size) if part.size > 1 else -1 for part in index]


def _as_slice(part: Array) -> slice | None:
    values = part.ravel()
    step = int(values[1] - values[0]) if len(values) > 1 else 1
    return slice(values[0], values[-1] + 1, step) if step > 0 and (np.diff(values) == step).all() else None


def _arranged(block: Array, index: Index, axes: list[int]) -> Array:
    """A view in the shape of the broadcast coordinates."""
    return block.transpose(np.argsort(axes)).reshape(np.broadcast_shapes(*(part.shape for part in index)))
