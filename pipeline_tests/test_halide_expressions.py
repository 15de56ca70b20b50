"""The types and values of expressions, against real Halide's."""

import itertools

import halide
import numpy as np
import pytest

import rewrite_halide
from pipeline_tests.peers import STRICT, arrays, assert_equal

TYPES = [("UInt", 1), *itertools.product(["Int", "UInt"], [8, 16, 32, 64]), ("Float", 32), ("Float", 64)]
LITERALS = [3, -3, 300, 2**40, 1.5, True]
OPERATORS = ["a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "a < b", "a == b"]
FUNCTIONS = ["hl.min(a, b)", "hl.absd(a, b)", "hl.atan2(a, b)", "hl.hypot(a, b)", "hl.clamp(a, b, b)"]
UNARY = ["-(a + a)", "hl.sqrt(a)", "hl.round(a)", "hl.fract(a)", "hl.pow(a, 2)", "hl.pow(a, 0.5)", "hl.is_nan(a)"]


def type_in(hl, formula, *operands):
    a, b = (hl.Param(getattr(hl, o[0])(o[1])) if isinstance(o, tuple) else o for o in operands)
    try:
        return str(eval(formula, {"hl": hl, "a": a, "b": b}).type())
    except hl.HalideError:
        return "refused"


def differences(formula, pairs):
    found = {pair: [type_in(hl, formula, *pair) for hl in (rewrite_halide, halide)] for pair in pairs}
    return {pair: types for pair, types in found.items() if types[0] != types[1]}


@pytest.mark.parametrize("formula", OPERATORS + FUNCTIONS)
def test_operands_and_literals_are_matched_as_in_halide(formula):
    pairs = [*itertools.product(TYPES, TYPES + LITERALS), *itertools.product(LITERALS, TYPES)]
    assert not differences(formula, pairs)


@pytest.mark.parametrize("formula", ["a & b", "a ^ b", "a << b", "a >> b", "hl.select(a > a, a, b)"])
def test_integers_are_matched_as_in_halide(formula):
    assert not differences(formula, itertools.product(TYPES[1:9], TYPES[1:9] + LITERALS[:3]))


@pytest.mark.parametrize("formula", UNARY)
def test_functions_have_halides_types(formula):
    assert not differences(formula, itertools.product(TYPES, [0]))


INTEGER_FORMULAS = """
    a / b; a % b; a >> (hl.i8(b) % 7 - 3); hl.absd(a, b); hl.saturating_cast(b.type(), a); hl.cast(hl.Bool(), a);
    hl.saturating_add(a, b); hl.saturating_sub(a, b); hl.halving_sub(a, b); hl.rounding_halving_add(a, b);
    hl.rounding_shift_left(a, -2); hl.widening_mul(a, b); hl.rounding_mul_shift_right(a, b, 3);
    hl.widen_right_add(hl.widening_shift_left(a, 3), a); hl.lerp(a, a / 2, hl.u16(b) * 251);
    hl.count_leading_zeros(a)
"""
FLOAT_FORMULAS = """
    a / b; a // b; a % b; a ** 3; hl.round(a); hl.fract(a); hl.u8_sat(a); hl.i32_sat(a); hl.lerp(a, b, 0.25);
    hl.absd(a, b); hl.is_finite(a / b)
"""
EDGES = [0, 1, 2, 7, -1, -2, -7, 100, 127, -128, 200, 32767, -32768]
FRACTIONS = [0, 0.5, -0.5, 1.5, 2.5, -1.2, 3, 255.9, -129, 1e10]


def evaluated(formulas, a, b):
    results = []
    for hl in (rewrite_halide, halide):
        x, y, f = hl.Var("x"), hl.Var("y"), hl.Func("f")
        names = {"hl": hl, "a": hl.Buffer(a)[x], "b": hl.Buffer(b)[y]}
        f[x, y] = tuple(eval(formula.strip(), names) for formula in formulas.split(";"))
        results.append(f.realize([len(a), len(b)], STRICT) if hl is halide else f.interpret([len(a), len(b)]))
    return results


@pytest.mark.parametrize(("left", "right"), [("u1", "u1"), ("i1", "u1"), ("i2", "i2")])
def test_integer_functions_have_halides_values(left, right):
    assert_equal(*evaluated(INTEGER_FORMULAS, np.array(EDGES).astype(left), np.array(EDGES).astype(right)))


def test_float_functions_have_halides_values():
    assert_equal(*evaluated(FLOAT_FORMULAS, np.float32(FRACTIONS), np.float32(FRACTIONS[1:])))


def test_transcendental_functions_are_close_to_halides():
    names = ["exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "atanh"]
    formulas = [f"hl.{name}(a)" for name in names] + ["hl.erf(a * b)", "hl.pow(a, b)", "hl.atan2(a, b)"]
    results = evaluated(";".join(formulas), np.linspace(0.01, 0.99, 30, dtype="f4"), np.float32([-4, -0.7, 0.1, 2]))
    np.testing.assert_allclose(*map(arrays, results), rtol=1e-5, atol=1e-6)
