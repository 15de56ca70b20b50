"""Looks for counterexamples with the interpreter, and makes them small."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ...ir.buffers import Array
from ...ir.nodes import Const, Variable
from ...ir.types import Type
from ..samples import edge_values, sample
from .claims import Claim, Points, select_points

_CHUNK = 1 << 16
Test = Callable[[Points], Array]


def random_points(claim: Claim, count: int = 2048, seed: int = 0) -> Points:
    random = np.random.default_rng(seed)
    hints = [node.value for node in claim.nodes if isinstance(node, Const)]
    points = {wildcard.name: sample(wildcard.type, count, random, hints) for wildcard in claim.wildcards}
    for values in points.values():
        if values.dtype.kind == "f":
            values[np.isnan(values)] = math.nan  # one NaN, so that a counterexample can be written down
    return points


def point_count(claim: Claim) -> int:
    return 1 << sum(wildcard.type.bits for wildcard in claim.wildcards)


def every_point(claim: Claim) -> Iterator[Points]:
    """In chunks. For wildcards of few bits only."""
    total = point_count(claim)
    for start in range(0, total, _CHUNK):
        bits: Array = np.arange(start, min(start + _CHUNK, total), dtype=np.uint32)
        points = {}
        for wildcard in claim.wildcards:
            points[wildcard.name] = (bits & ((1 << wildcard.type.bits) - 1)).astype(wildcard.type.dtype)
            bits = bits >> wildcard.type.bits
        yield points


def search_with_hypothesis(claim: Claim, examples: int = 100) -> Points | None:
    """Points among which one refutes the claim. Each example is a point of Hypothesis's own and a random batch."""
    from hypothesis import HealthCheck, Phase, Verbosity, find, settings
    from hypothesis import strategies as st
    from hypothesis.errors import NoSuchExample

    from ..strategies import values

    def batch(point: dict[str, int | float], seed: int) -> Points:
        first = claim.point(point) or {}
        return {name: np.concatenate([first[name], rest]) for name, rest in random_points(claim, seed=seed).items()}

    batches = st.builds(batch, values(*claim.wildcards), st.integers(1, 2**32))
    limits = settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    try:
        return find(batches, lambda points: bool(claim.run(points).refutes.any()), settings=limits)
    except NoSuchExample:
        return None


def sizes(points: Points) -> Array:
    """How hard each point is to read: roughly, its digits."""
    total = np.zeros(1)
    with np.errstate(all="ignore"):
        for values in points.values():
            numbers = values.astype(np.float64)
            size = np.log2(1 + np.abs(numbers))
            if values.dtype.kind == "f":
                mantissa, exponent = np.frexp(numbers)
                digits = (mantissa * 2.0**53).astype(np.int64)
                size = 53 - np.log2(digits & -digits) + np.log2(1 + np.abs(exponent - 1))
                size = np.where(numbers == 0, 0, np.where(np.isfinite(numbers), size, 6.0 + np.isnan(numbers)))
            total = total + size + np.signbit(numbers) / 4
    return total


def smallest(wildcards: Sequence[Variable], points: Points, test: Test) -> Points | None:
    """One point that passes the test, as small as changing a wildcard at a time makes it."""
    best, best_size = None, math.inf
    for _ in range(200):
        passing = test(points)
        size = np.where(passing, sizes(points), math.inf)
        index = int(np.argmin(size))
        if not size[index] < best_size:
            break
        if not wildcards:
            return points
        best, best_size = select_points(points, [index]), size[index]
        changes = {each.name: simpler(each.type, best[each.name].item()) for each in wildcards}
        points = {
            name: np.concatenate([new if other == name else value.repeat(len(new)) for other, new in changes.items()])
            for name, value in best.items()
        }
    return best


def simpler(type_: Type, value: int | float) -> Array:
    if type_.is_float:
        rounded = [float(f"{value:.{digits}g}") for digits in range(1, 9)]
        near = [*rounded, abs(value), *(value * 2.0**-shift for shift in (-32, -8, -1, 1, 8, 32))]
    else:
        sign = -1 if value < 0 else 1
        parts = [abs(int(value)) >> shift for shift in range(type_.bits)]
        near = [type_.wrap(int(new)) for part in parts for new in (part, sign * part, value - sign * part)]
    with np.errstate(over="ignore"):
        return np.array([*edge_values(type_), *near], type_.dtype)
