"""Whatever is called linear has zero second differences, and is the plane that the analysis gives."""

import random

import numpy as np
import pytest

from rewrite_halide.engine import Engine
from rewrite_halide.engine.queries.order import find_orders
from rewrite_halide.interpreter import evaluate, evaluate_each
from rewrite_halide.ir import build
from rewrite_halide.ir.nodes import Op
from rewrite_halide.ir.traversal import free_variables, walk
from rewrite_halide.ir.types import F32, F64, I8, I32, I64
from rewrite_halide.lowering.shaders.vertices import value_at

x, y, p, q, r = map(build.variable, "xypqr")
GRID = dict(zip("xy", np.mgrid[-3:4, -2:5].astype(np.int32), strict=True))
MEMORY = {"in": np.array([3, -1, 4, 1, -5, 9, 2, 6], np.int32)}


def expression(rng, type_, depth):
    """Floats are small multiples of a power of two, so float64 computes them exactly."""

    def smaller(part_type=type_):
        return expression(rng, part_type, depth - rng.choice([1, 1, 2]))

    def uniform():
        return build.cast(type_, rng.choice([p, q, build.i32(rng.randint(-3, 3))]))

    if depth <= 0:
        return rng.choice([*(build.cast(type_, leaf) for leaf in [x, y] * 4 + [r]), uniform(), uniform()])
    a, b, c = smaller(), smaller(), uniform()
    forms = [
        *[lambda: build.op(rng.choice(["add", "sub"]), a, b), lambda: build.mul(a, c)] * 3,
        lambda: build.mul(a, b),
        lambda: build.sub(build.mul(build.add(a, c), b), build.mul(b, a)),
        lambda: build.sub(build.mul(build.add(a, c), build.add(a, 1)), build.mul(a, rng.choice([a, a, b]))),
        lambda: build.div(a, rng.choice([2, -4, 1])),
        lambda: build.op(rng.choice(["min", "max"]), a, rng.choice([b, build.add(a, 1)])),
        lambda: build.select(build.lt(rng.choice([p, q, x]), 1), a, b),
        lambda: build.cast(type_, smaller(rng.choice([I32, I64, F64]))),
        lambda: build.cast(type_, build.cast(I8, build.mul(smaller(I32), 50))),
        lambda: build.cast(type_, build.load(I32, "in", build.mod(rng.choice([smaller(I32), p]), 8))),
    ]
    return rng.choice(forms)()


def on_grid(expr, values):
    result, overflowed = evaluate_each(expr, values | GRID, MEMORY)
    return None if overflowed.any() else np.broadcast_to(result, GRID["x"].shape).astype(np.float64)


@pytest.mark.parametrize(("type_", "fast_math"), [(I32, False), (I64, False), (F64, True)])
def test_what_is_called_linear_is_a_plane(type_, fast_math):
    rng = random.Random(type_.short_name)
    roots = [expression(rng, type_, rng.choice([1, 2, 2, 3])) for _ in range(120)]
    orders = find_orders(Engine(fast_math=fast_math), roots, (x, y), {r})
    for _ in range(3):
        values = {name: rng.randint(-4, 4) for name in "pqr"}
        for expr in orders.constant:
            if (found := on_grid(expr, values)) is not None:
                assert (found == found[0, 0]).all(), expr
        for expr, plane in orders.planes.items():
            if (found := on_grid(expr, values)) is not None:
                for second in np.diff(found, 2, 0), np.diff(found, 2, 1), np.diff(np.diff(found, 1, 0), 1, 1):
                    assert not second.any(), expr
                assert not any(free_variables(part) & {x, y, r} for part in plane)
                assert (on_grid(value_at(plane, x, y), values) == found).all(), expr

    def has_square(expr):
        products = (node for node in walk(expr) if isinstance(node, Op) and node.op == "mul")
        return any(all(factor in orders.planes for factor in product.args) for product in products)

    assert len(orders.planes) > 80 and sum(map(has_square, orders.planes)) > 5


def test_a_plane_is_more_exact_than_float32():
    far = build.mul(build.sub(build.cast(F32, x), 1_000_000.5), 0.1)
    plane = find_orders(Engine(fast_math=True), [far], (x, y)).planes[far]
    assert evaluate(value_at(plane, x, y), {"x": 1_000_001, "y": 0}) == pytest.approx(0.05, rel=1e-6)
