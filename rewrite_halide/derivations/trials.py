"""Looks for a point at which an equality with reductions fails. The values are small, so that the loops are short."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from zlib import crc32

import numpy as np

from ..engine.saturation import Equality
from ..interpreter import Evaluator
from ..ir.buffers import Array
from ..ir.errors import HalideError
from ..ir.names import as_typed
from ..ir.nodes import Call, Load
from ..ir.traversal import free_variables, walk

_POINTS, _LEAST, _MOST = 256, -3, 6
_CONTENTS = np.random.default_rng(0).integers(_LEAST, _MOST + 1, 1009)


def counterexample_to(equality: Equality) -> tuple[dict[str, Any], str] | None:
    """The values of the variables, and what goes wrong there."""
    exprs, before = equality[:3], equality.before
    variables = sorted(frozenset().union(*map(free_variables, exprs)), key=lambda each: each.name)
    nodes = list(walk(*exprs))
    if any(each.type.is_vector for each in (before, *variables)):
        return None
    random = np.random.default_rng(0)
    points = {each.name: random.integers(_LEAST, _MOST + 1, _POINTS).astype(each.type.dtype) for each in variables}
    evaluator = Evaluator(_read, overflowed=np.asarray(False))
    try:
        with np.errstate(all="ignore"):
            left, right, holds = (np.broadcast_to(each, _POINTS) for each in evaluator.run(exprs, points))
    except HalideError:  # it has too many steps
        return None
    differs = (left != right) & ((left == left) | (right == right))
    if equality.fast_math and any(getattr(node, "type", before.type).is_float for node in nodes):
        if not before.type.is_float:  # rounding may turn a comparison
            return None
        differs &= np.isfinite(left) & np.isfinite(right) & ~np.isclose(left, right, 1e-2, 1e-2)
    if not (found := np.flatnonzero(differs & holds & ~np.asarray(evaluator.overflowed))).size:
        return None
    values = {as_typed(name): each[found[0]].item() for name, each in points.items()}
    place = [f"{name} = {value}" for name, value in values.items()]
    place += ["small values in memory"] * any(isinstance(node, Load | Call) for node in nodes)
    sides = f"the first is {left[found[0]].item()}, but the second is {right[found[0]].item()}"
    return values, f"at {', '.join(place)}, {sides}" if place else sides


def _read(node: Load | Call, coordinates: Sequence[Array]) -> Array:
    place = np.asarray(crc32(node.name.encode()), np.int64)
    for coordinate in coordinates:
        place = place * 31 + coordinate.astype(np.int64)
    return np.asarray(_CONTENTS[place % _CONTENTS.size]).astype(node.type.dtype)
