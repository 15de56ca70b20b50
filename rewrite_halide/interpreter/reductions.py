"""The value of a `Reduce`, whose domain may be another at each point."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ..ir import build
from ..ir.buffers import Array
from ..ir.limits import MAX_REDUCTION_STEPS, require_at_most
from ..ir.nodes import Reduce, Variable
from ..ir.types import I32
from .arithmetic import OVERFLOWS

# The body's values at some points, and where it overflowed.
Body = Callable[[Mapping[str, Array]], tuple[Array, Array]]

_AT_ONCE = 1 << 16  # values of the body
# NumPy's own differ from the IR's at NaN and at the two zeros.
_ON_FLOATS = {
    "min": np.frompyfunc(lambda a, b: a if a < b else b, 2, 1),
    "max": np.frompyfunc(lambda a, b: a if a > b else b, 2, 1),
}
_UFUNCS: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


@dataclass
class Steps:
    count: int = 0


def reduced(
    node: Reduce, start: Array, extent: Array, outer: Mapping[Variable, Array], body: Body, steps: Steps
) -> tuple[Array, Array]:
    """The value at each point, and whether it overflowed there. `outer` has the body's other variables."""
    lanes = {variable: (variable.type.lanes,) * variable.type.is_vector for variable in outer}
    shapes = (value.shape[: value.ndim - len(lanes[variable])] for variable, value in outer.items())
    shape = np.broadcast_shapes(start.shape, extent.shape, *shapes)
    flat = {v.name: np.broadcast_to(value, shape + lanes[v]).reshape(-1, *lanes[v]) for v, value in outer.items()}
    first, left = (np.broadcast_to(each, shape).ravel().astype(np.int64) for each in (start, np.maximum(extent, 0)))
    steps.count += int(left.sum())
    require_at_most(steps.count, MAX_REDUCTION_STEPS, "this evaluation", "or more steps of reductions")

    result = np.full(left.shape, build.constant_of(build.identity(node.op, node.type)), node.type.dtype)
    wrong = first + left - 1 > I32.highest
    while (going := np.flatnonzero(left)).size:
        counts = np.minimum(left[going], max(1, _AT_ONCE // going.size))
        is_step = np.arange(counts.max()) < counts[:, None]
        rows, columns = np.nonzero(is_step)
        points = going[rows]
        terms = np.zeros((going.size, 1 + is_step.shape[1]), node.type.dtype)
        terms[:, 0] = result[going]
        values = {name: value[points] for name, value in flat.items()}
        terms[:, 1:][is_step], overflowed = body(values | {node.name: (first[points] + columns).astype(np.int32)})
        wrong[points[np.broadcast_to(overflowed, points.shape)]] = True
        so_far = _running(node.op, terms)
        if node.type.is_index and node.op in OVERFLOWS:
            wrong[going] |= (OVERFLOWS[node.op](so_far[:, :-1], terms[:, 1:], so_far[:, 1:]) & is_step).any(1)
        result[going] = so_far[np.arange(going.size), counts]
        first[going] += counts
        left[going] -= counts
    return result.reshape(shape), wrong.reshape(shape)


def _running(operator: str, terms: Array) -> Array:
    """Each row's left fold, after each of its terms."""
    if terms.dtype.kind == "f" and operator in _ON_FLOATS:
        return np.asarray(_ON_FLOATS[operator].accumulate(terms.astype(object), 1), terms.dtype)
    return np.asarray(_UFUNCS[operator].accumulate(terms, 1, terms.dtype))
