"""What the order analysis must call constant, linear and non-linear in x and y."""

from functools import cache

import pytest

from rewrite_halide.engine import Engine
from rewrite_halide.engine.queries.order import Order, find_orders
from rewrite_halide.interpreter import evaluate
from rewrite_halide.ir import build
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.types import F32, I32

pytestmark = pytest.mark.egglog

CONSTANT, LINEAR, NON_LINEAR = Order
PIXEL = build.variable("x"), build.variable("y")
COUNTER = build.variable("r")  # of a loop inside the pixel's

EXACT = {
    "p*p + 3": CONSTANT,
    "in[p]": CONSTANT,
    "sin(a)*a": CONSTANT,
    "(x + y)*(x - y) - x*x + y*y": CONSTANT,
    "3*x - y*p + q": LINEAR,
    "(x + 1)*(x + 1) - x*x": LINEAR,
    "(p*x + 1)*(p*x + 1) - p*p*x*x": LINEAR,
    "(x + 1)*(x + 1)*(x + 1) - x*x*x - 3*x*x": LINEAR,
    "x*(y + p) - y*x": LINEAR,
    "let t = x + p in t*2 - y": LINEAR,
    "i64(x)*3 + i64(y)": LINEAR,
    "select(p > 0, x, 2*y)": LINEAR,
    "x*in[3]": LINEAR,
    "in[x] + 2*x - in[x]": LINEAR,
    "min(x, x + 1)*p": LINEAR,
    "(4*x + 1)/2": LINEAR,
    "x/4*4 + x%4": LINEAR,
    "x + r - r": LINEAR,
    "x + r": NON_LINEAR,
    "x*y": NON_LINEAR,
    "(x + 1)*(x + 1) - x*y": NON_LINEAR,
    "x/2": NON_LINEAR,
    "x/p": NON_LINEAR,
    "x%5": NON_LINEAR,
    "in[x]": NON_LINEAR,
    "min(x, p)": NON_LINEAR,
    "select(x > 0, x, 2*y)": NON_LINEAR,
    "u8(x)": NON_LINEAR,
    "i32(i64(x)*i64(p))": NON_LINEAR,
    "f32(x)*2.0f": NON_LINEAR,
}
REAL = {
    "f32(x)*a + f32(y)/b": LINEAR,
    "(f32(x) + 1.0f)*(f32(x) + 1.0f) - f32(x)*f32(x)": LINEAR,
    "(a*f32(x) + b)*(a*f32(x) + b) - a*a*f32(x)*f32(x)": LINEAR,
    "f32(x + 1)*f32(x + 1) - f32(x*x)": LINEAR,
    "fma(a, f32(x), f32(y))": LINEAR,
    "f32(f64(x)*0.1)": LINEAR,
    "select(a > 0.0f, f32(x)/a, 0.0f)": LINEAR,
    "f32(x)/f32(y)": NON_LINEAR,
    "a/f32(x)": NON_LINEAR,
    "f32(x/2)": NON_LINEAR,
    "i32(f32(x)*a)": NON_LINEAR,
    "floor(f32(x)*a)": NON_LINEAR,
    "strict_float(f32(x)*a)": NON_LINEAR,
    "(0.1f*f32(x))*(0.1f*f32(x)) - 0.02f*f32(x)*f32(x)": NON_LINEAR,
}


def parsed(text):
    return parse_expr(text, {"a": F32, "b": F32, "in": I32})


@cache
def orders(fast_math):
    return find_orders(Engine(fast_math=fast_math), map(parsed, REAL if fast_math else EXACT), PIXEL, {COUNTER})


@pytest.mark.parametrize("text", EXACT)
def test_order(text):
    assert orders(False).of(parsed(text)) is EXACT[text]


@pytest.mark.parametrize("text", REAL)
def test_order_under_fast_math(text):
    assert orders(True).of(parsed(text)) is REAL[text]


def test_a_plane_mentions_nothing_that_varies():
    plane = orders(False).planes[parsed("in[x] + 2*x - in[x]")]
    assert [evaluate(part) for part in plane] == [0, 2, 0]


def test_the_arm_that_is_not_selected_spoils_no_coefficient():
    plane = orders(True).planes[parsed("select(a > 0.0f, f32(x)/a, 0.0f)")]
    assert [evaluate(part, {"a": 0.0}) for part in plane] == [0, 0, 0]


@pytest.mark.parametrize("without", ["order", "order_of_product"])
def test_nothing_is_found_without_the_rules(without):
    square = parsed("(x + 1)*(x + 1) - x*x")
    assert find_orders(Engine(without=[without]), [square], PIXEL).of(square) is NON_LINEAR
