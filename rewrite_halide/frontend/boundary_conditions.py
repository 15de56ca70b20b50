"""Funcs that extend an image, or a region of a Func, to all coordinates.

The case inside the region is tagged `likely`, so that loop partitioning gives it a loop of its own, without clamps.
`bounds` lists (min, extent) for the first dimensions. A pair of undefined Exprs leaves its dimension alone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

from ..ir.errors import HalideError
from .func import Func
from .language.expr import Expr, convert, index, type_of
from .language.functions import clamp, likely, max, min, select
from .language.images import Image
from .language.references import Values, elements
from .language.variables import RangeLike, Var, ranges

__all__ = ["constant_exterior", "mirror_image", "mirror_interior", "repeat_edge", "repeat_image"]

_Bounds = Sequence[RangeLike] | None
_Coordinate = Callable[[Var, Expr, Expr], Expr]  # from the variable, the min and the extent


def _region(name: str, f: Func | Image, bounds: _Bounds) -> tuple[list[Var], dict[int, tuple[Expr, Expr]]]:
    """The arguments, and the min and extent of each bounded one."""
    if not isinstance(f, Func | Image):
        raise HalideError(f"{name} takes a Func, a Buffer or an ImageParam, not a {type(f).__name__}")
    if isinstance(f, Image):
        args = [Var.implicit(dimension) for dimension in range(len(f._region()))]
        bounds = f._region() if bounds is None else bounds
    elif bounds is None:
        raise HalideError(f"{name} of Func {f.name()} needs bounds: a list of (min, extent)")
    else:
        args = f.args()[: f.dimensions()]
    if len(bounds) > len(args):
        raise HalideError(f"{name} was given {len(bounds)} bounds for {len(args)} dimensions")
    region = {}
    for dimension, axis in enumerate(ranges(bounds, f"the bounds of {name}")):
        role = f"a bound on dimension {dimension} of {name}"
        if axis.min.defined() != axis.extent.defined():
            raise HalideError(f"{role} is undefined: give both the min and the extent, or neither")
        if axis.min.defined():
            region[dimension] = (index(axis.min, role), index(axis.extent, role))
    return args, region


def _remapped(name: str, f: Func | Image, bounds: _Bounds, coordinate: _Coordinate) -> Func:
    args, region = _region(name, f, bounds)
    point = [coordinate(arg, *region[d]) if d in region else arg for d, arg in enumerate(args)]
    result = Func(name)
    result[args] = f._call(point) if isinstance(f, Image) else f[point]
    return result


def _is_outside(x: Var, low: Expr, extent: Expr) -> Expr:
    return (x < low) | (x >= low + extent)


def _nearest(x: Var, low: Expr, extent: Expr) -> Expr:
    return clamp(likely(x), low, low + extent - 1)


def _periodic(offset: Callable[[Expr, Expr], Expr], reach: int | None = None) -> _Coordinate:
    """`offset` takes the distance from the min, and the extent, to an offset inside.

    With a `reach`, the point n past an edge is taken from at most n - 1 + reach inside that edge.
    """

    def coordinate(x: Var, low: Expr, extent: Expr) -> Expr:
        # No clamp changes a value that is used. They show bounds inference what is read.
        high, place = low + extent - 1, low + offset(x - low, extent)
        if reach is not None:
            place = clamp(place, min(x, high + (high - x + (1 - reach))), max(x, low + (low - x + (reach - 1))))
        outside = clamp(place, low, high)
        return Expr(select(_is_outside(x, low, extent), outside, likely(_nearest(x, low, extent))))

    return coordinate


def repeat_edge(f: Func | Image, bounds: _Bounds = None) -> Func:
    """a a | a b c | c c"""
    return _remapped("repeat_edge", f, bounds, _nearest)


def repeat_image(f: Func | Image, bounds: _Bounds = None) -> Func:
    """b c | a b c | a b"""
    return _remapped("repeat_image", f, bounds, _periodic(lambda distance, extent: distance % extent))


def mirror_image(f: Func | Image, bounds: _Bounds = None) -> Func:
    """b a | a b c | c b"""

    def offset(distance: Expr, extent: Expr) -> Expr:
        phase = distance % (2 * extent)
        return min(phase, 2 * extent - 1 - phase)

    return _remapped("mirror_image", f, bounds, _periodic(offset, 0 if isinstance(f, Func) else None))


def mirror_interior(f: Func | Image, bounds: _Bounds = None) -> Func:
    """c b | a b c | b a"""

    def offset(distance: Expr, extent: Expr) -> Expr:
        phase = distance % (2 * extent - 2)
        return min(phase, 2 * extent - 2 - phase)

    return _remapped("mirror_interior", f, bounds, _periodic(offset, 1 if isinstance(f, Func) else None))


def constant_exterior(f: Func | Image, exterior: Values, bounds: _Bounds = None) -> Func:
    """0 0 | a b c | 0 0"""
    args, region = _region("constant_exterior", f, bounds)
    inside, outside = list(repeat_edge(f, bounds)[args]), elements(exterior)
    if len(inside) != len(outside):
        raise HalideError(f"constant_exterior was given {len(outside)} values for a Tuple of {len(inside)}")
    if region:
        is_outside = reduce(or_, (_is_outside(args[dimension], *axis) for dimension, axis in region.items()))
        pairs = zip(outside, inside, strict=True)
        inside = [select(is_outside, convert(type_of(value), constant), likely(value)) for constant, value in pairs]
    result = Func("constant_exterior")
    result[args] = inside
    return result
