"""The interval that bounds inference builds for an expression holds every value that the expression takes."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rewrite_halide.check.strategies import expressions, points
from rewrite_halide.engine.direct.bounds import Bounds
from rewrite_halide.interpreter import evaluate_each
from rewrite_halide.ir import build
from rewrite_halide.ir.nodes import Call, CallKind
from rewrite_halide.ir.operators import OPERATORS
from rewrite_halide.ir.traversal import free_variables, substitute
from rewrite_halide.ir.types import I32, INTEGER_TYPES, U64

COUNT = 256
X, Y = build.variable("x"), build.variable("y")
RANGES = {X: (build.variable("low"), build.variable("high")), Y: (build.i32(-3), build.i32(9))}


def with_roles(expr):
    """In every type, x is a loop counter, y is data (or in int32 a counter too) and z is a Param."""
    typed = [variable for variable in free_variables(expr) if variable.type != I32]
    counters = {v.name: build.cast(v.type, X) for v in typed if v.name[0] == "x"}
    data = {v.name: Call(v.type, v.name, (), CallKind.IMAGE) for v in typed if v.name[0] == "y"}
    expr = substitute(expr, counters)
    return expr, substitute(expr, data)


def test_a_part_that_is_constant_takes_its_variables_out_of_the_ends():
    interval = Bounds(RANGES).of(build.add(build.mod(X, 1), build.variable("z")))
    assert interval.min is interval.max is build.variable("z")


def test_a_uint64_beyond_any_end_is_not_taken_for_its_low_bound():
    masked = build.op("bitwise_and", Call(U64, "data", (), CallKind.IMAGE), build.const(U64, 2**63 + 1))
    assert Bounds({}).of(masked).max is None


@settings(max_examples=4 * settings().max_examples)
@given(st.sampled_from(INTEGER_TYPES + (I32,) * 8).flatmap(lambda t: expressions(t, operators=OPERATORS)), st.data())
def test_every_value_lies_in_the_interval(expr, data):
    expr, with_loads = with_roles(expr)
    values = data.draw(points(expr, count=COUNT))
    random = np.random.default_rng(0)
    scale = 4 ** random.integers(1, 15, COUNT)
    low, x, high = np.sort(random.integers(-scale, scale, (3, COUNT)) + scale * random.integers(-1, 2, COUNT), 0)
    values |= {"low": low, "x": x, "high": high, "y": random.integers(-3, 10, COUNT)}
    found, overflowed = evaluate_each(expr, values)
    interval = Bounds(RANGES).of(with_loads)
    for end, is_inside in ((interval.min, np.less_equal), (interval.max, np.greater_equal)):
        if end is not None:
            limit, is_unknown = evaluate_each(end, values)
            assert (is_inside(limit, found) | overflowed | is_unknown).all(), end
