"""Narrowed arithmetic has the values of the original, on random expressions over narrow data."""

import numpy as np
import pytest

from rewrite_halide.engine import Engine
from rewrite_halide.engine.selection import cheapest_instructions
from rewrite_halide.interpreter import evaluate_each
from rewrite_halide.ir import build
from rewrite_halide.ir.instructions import on_lanes
from rewrite_halide.ir.traversal import fold
from rewrite_halide.ir.types import F32, I8, I16, I32, I64, U8, U16, U32

LEAVES = [build.variable(f"leaf{n}", type_) for n, type_ in enumerate((U8, U8, U8, I8, U16, I16))]
CONSTANTS = [1, 2, 3, 7, 8, 15, 16, 127, 128, 129, 255, 256, 257, 32767, 32768, 65535, 65536]
OPERATORS = "add add add sub sub mul mul div div mod min max absd abs select shift_left shift_right bitwise_and"


def expression(random, type_, depth):
    def pick(choices):
        return choices[random.integers(len(choices))]

    if depth == 0:
        return build.cast(type_, pick(LEAVES[: pick([3, 3, 6])]))
    name, left = pick(OPERATORS.split()), expression(random, type_, depth - 1)
    right = expression(random, type_, random.integers(depth))
    if name.startswith("shift") or random.random() < 0.4:
        right = build.const(type_, type_.wrap(pick(CONSTANTS[:7] if name.startswith("shift") else CONSTANTS)))
    if name == "select":
        return build.select(pick([build.lt, build.le])(left, right), expression(random, type_, depth - 1), right)
    return build.cast(type_, build.op(name, left) if name == "abs" else build.op(name, left, right))


def check(seed, count, device, lanes):
    random = np.random.default_rng(seed)
    wide, stored = [I32, I32, I32, U32, I64, I16, U16], [U8, U8, I8, U16, I16, I32, F32]
    exprs = [
        build.cast(stored[random.integers(7)], expression(random, wide[random.integers(7)], random.integers(1, 5)))
        for _ in range(count)
    ]
    points = {}
    for leaf in LEAVES:
        anywhere = random.integers(leaf.type.lowest, leaf.type.highest, 2000, endpoint=True)
        extreme = random.choice([leaf.type.lowest, 0, 1, leaf.type.highest], 2000)
        points[leaf.name] = np.where(random.random(2000) < 0.6, extreme, anywhere).astype(leaf.type.dtype)
    vectors = {leaf: build.variable(leaf.name, leaf.type.with_lanes(lanes)) for leaf in LEAVES}
    exprs = [fold(expr, on_lanes, dict(vectors)) for expr in exprs]
    points = {name: values.reshape(-1, lanes) if lanes > 1 else values for name, values in points.items()}
    changed = cheapest_instructions(Engine().on(device), exprs)
    found = [changed.get(expr, expr) for expr in exprs]
    for expr, narrow in zip(exprs, found, strict=True):
        (expected, excused), (values, overflowed) = evaluate_each(expr, points), evaluate_each(narrow, points)
        is_same = (values == expected).reshape(len(excused), -1).all(axis=1)
        assert np.all(excused | (is_same & ~overflowed)), f"{expr} became {narrow}"
    return sum(expr is not narrow for expr, narrow in zip(exprs, found, strict=True))


@pytest.mark.egglog
def test_narrowing_keeps_values():
    assert check(seed=0, count=150, device="cpu", lanes=2) > 50


def test_selection_on_a_gpu_keeps_values():
    assert check(seed=1, count=60, device="gpu", lanes=1) > 10
