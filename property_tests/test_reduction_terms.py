"""Reductions in the interpreter and the traversals, held to a plain loop."""

import random

import numpy as np
import pytest

from rewrite_halide import HalideError
from rewrite_halide.interpreter import FUNCTIONS, Overflow, evaluate, evaluate_each
from rewrite_halide.ir import build
from rewrite_halide.ir.nodes import REDUCTIONS, Const, Let, Op, Variable
from rewrite_halide.ir.parser import ParseError, parse_expr
from rewrite_halide.ir.printer import to_infix, to_text
from rewrite_halide.ir.traversal import inline_lets, substitute
from rewrite_halide.ir.types import F32, I32, U8


def by_loop(expr, values):
    match expr:
        case Const():
            return np.asarray(expr.value, expr.type.dtype)
        case Variable():
            return np.asarray(values[expr.name], expr.type.dtype)
        case Let():
            return by_loop(expr.body, values | {expr.name: by_loop(expr.value, values)})
        case Op(op="cast"):
            return by_loop(expr.args[0], values).astype(expr.type.dtype)
        case Op():
            return np.asarray(FUNCTIONS[expr.op](*(by_loop(arg, values) for arg in expr.args)))
    start, total = int(by_loop(expr.min, values)), by_loop(build.identity(expr.op, expr.type), values)
    for r in range(start, start + int(by_loop(expr.extent, values))):
        total = np.asarray(FUNCTIONS[expr.op](total, by_loop(expr.body, values | {expr.name: r})))
    return total


def drawn(chance, depth):
    """The same three names are free and bound, so that they hide each other."""
    name = chance.choice("rst")
    if not depth:
        return chance.choice([name, name, str(chance.randint(-2, 3))])
    a, b, c = (drawn(chance, depth - 1) for _ in range(3))
    reduction = f"i32({chance.choice(list(REDUCTIONS))}({name}, {a}, ({b}) % 5 - 1, u8({c} + {name})))"
    return chance.choice([reduction, reduction, f"(let {name} = {a} in {b})", f"({a} - {b})"])


def test_reductions_under_any_binders_are_plain_loops():
    chance = random.Random(0)
    points = {name: np.array([chance.randint(-3, 4) for _ in range(4)], np.int32) for name in "rst"}
    for _ in range(60):
        expr = parse_expr(drawn(chance, 3).replace("u8(-", "u8(0 - "))
        with np.errstate(all="ignore"):
            wanted = [by_loop(expr, {name: each[i] for name, each in points.items()}) for i in range(4)]
        assert parse_expr(to_text(expr)) is expr
        for form in (expr, parse_expr(to_infix(expr))):
            assert np.array_equal(np.broadcast_to(evaluate(form, points), 4), wanted), expr
        swapped = {"r": build.variable("s"), "s": build.variable("r")}
        for form in (substitute(inline_lets(expr), swapped), inline_lets(expr, swapped)):
            values = evaluate(form, points | {"r": points["s"], "s": points["r"]})
            assert np.array_equal(np.broadcast_to(values, 4), wanted), expr


@pytest.mark.parametrize("word", REDUCTIONS)
def test_floats_are_folded_from_the_left(word):
    data = np.array([1e8, 1, -1e8, 0.1, 0.0, -0.0, 0.0, -3, np.nan, 7, 2], np.float32)
    start, extent = np.arange(6)[:, None], np.arange(-1, 7)
    found = evaluate(parse_expr(f"{word}(r, m, n, x[r])", {"x": F32}), {"m": start, "n": extent}, {"x": data})
    for (m, n), value in np.ndenumerate(found):
        total = np.float32(build.identity(REDUCTIONS[word], F32).value)
        for each in data[m : m + max(extent[n], 0)]:
            total = np.float32(FUNCTIONS[REDUCTIONS[word]](np.asarray(total), np.asarray(each)))
        assert repr(value) == repr(total)


def test_a_load_is_made_only_where_its_step_is():
    expr, x = parse_expr("sum(r, m, n, x[r] + x[k])", {"x": U8}), {"x": np.arange(3)}
    assert evaluate(expr, {"m": [0, 2, 99], "n": [3, 1, 0], "k": [1, 1, 99]}, x).tolist() == [6, 3, 0]
    with pytest.raises(HalideError, match="out of bounds"):
        evaluate(expr, {"m": 1, "n": 3, "k": 0}, x)


@pytest.mark.parametrize(
    "text",
    ["sum(r, 0, n, (1 - r / 2 * 2) * 2000000000)", "minimum(r, 0, n, r + 2147483647)", "sum(r, 2147483647, n, 0)"],
)
def test_an_overflow_is_reported_at_its_point(text):
    assert evaluate_each(parse_expr(text), {"n": [0, 1, 2, 4]})[1].tolist() == [False, False, True, True]
    with pytest.raises(Overflow):
        evaluate(parse_expr(text), {"n": 4})


def test_a_long_reduction_is_evaluated_and_an_endless_one_refused():
    assert evaluate(parse_expr("sum(r, 0, 300000, i64(r))")) == 300000 * 299999 // 2
    for text in ("sum(r, 0, 2000000000, 0)", "sum(s, 0, 100000, sum(r, 0, 100000, r - s))"):
        with pytest.raises(HalideError, match="steps of reductions, and the limit is"):
            evaluate(parse_expr(text))
    with pytest.raises(ParseError, match="nested more than 32"):
        parse_expr("sum(r, 0, 1, " * 33 + "r" + ")" * 33, {"r": I32})
