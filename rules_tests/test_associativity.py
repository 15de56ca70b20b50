"""Which updates are recognised as reductions, and that the operators obey the laws claimed for them."""

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.engine import Engine
from rewrite_halide.interpreter import evaluate
from rewrite_halide.ir import build
from rewrite_halide.ir.types import BOOL, F32, I8, I32, U8
from rewrite_halide.schedule.associativity import operators
from rewrite_halide.schedule.associativity.recognition import recognise

pytestmark = pytest.mark.egglog


def reduction_of(types, step):
    """`step` gets the old values, four inputs of the first type, a condition, and the RVar."""
    casts = [getattr(hl, name) if name != "bool" else lambda e: hl.cast(hl.Bool(), e) for name in types.split()]
    data, r, f = hl.ImageParam(hl.Int(32), 2, "data"), hl.RDom([(0, 10)]), hl.Func("f")
    f[()] = tuple(cast(0) for cast in casts)
    old = [f[()][i] for i in range(len(casts))] if casts[1:] else [hl.Expr(f[()])]
    f[()] = step(old, [casts[0](data[r, i]) for i in range(4)], data[r, 4] > 0, hl.Expr(r.x))
    function = f._state.function()
    return recognise(function.name, function.stages[1], Engine())


def better(x, y, r):
    return (y[0] > x[0]) | ((y[0] == x[0]) & (r < x[1]))


COMMUTATIVE = [
    ("add", "i32", lambda x, y, c, r: y[0] * y[1] + x[0]),
    ("add", "f32", lambda x, y, c, r: y[0] + x[0] - y[1] + y[2]),
    ("add", "u8", lambda x, y, c, r: x[0] - y[0]),
    ("add", "i32", lambda x, y, c, r: hl.select(c, x[0] + 1, x[0])),
    ("add", "f64", lambda x, y, c, r: hl.select(c, x[0] - y[0], y[1] + x[0])),
    ("mul", "i32", lambda x, y, c, r: y[0] * x[0] * 3),
    ("mul", "f32", lambda x, y, c, r: x[0] / y[0]),
    ("min", "i16", lambda x, y, c, r: hl.min(y[0], x[0], y[1])),
    ("max", "f32", lambda x, y, c, r: hl.max(y[0], x[0])),
    ("max", "i32", lambda x, y, c, r: hl.select(y[0] >= x[0], y[0], x[0])),
    ("min", "u8", lambda x, y, c, r: hl.select(c & (y[0] < x[0]), y[0], x[0])),
    ("or", "bool", lambda x, y, c, r: x[0] | c | y[0]),
    ("and", "bool", lambda x, y, c, r: c & x[0]),
    ("bitwise_xor", "u32", lambda x, y, c, r: y[0] ^ x[0]),
    ("bitwise_and", "i64", lambda x, y, c, r: x[0] & y[0]),
    ("bitwise_or", "u16", lambda x, y, c, r: x[0] | y[0]),
    ("saturating sum", "u8", lambda x, y, c, r: hl.saturating_add(x[0], y[0])),
    ("saturating sum", "u8", lambda x, y, c, r: hl.u8(hl.min(hl.u16(x[0]) + hl.u16(y[0]), 255))),
    ("saturating sum", "u16", lambda x, y, c, r: hl.u16(hl.min(hl.u32(x[0]) + 1, 65535))),
    ("overwrite", "i32", lambda x, y, c, r: 1),
    ("add min", "i32 f32", lambda x, y, c, r: (x[0] + y[0], hl.min(x[1], hl.f32(y[0])))),
    ("complex product", "i32 i32", lambda x, y, c, r: (x[0] * y[0] - x[1] * y[1], x[0] * y[1] + y[0] * x[1])),
    ("complex product", "f32 f32", lambda x, y, c, r: (x[1] * y[1] + x[0] * y[0], x[1] * y[0] - x[0] * y[1])),
    ("argmax", "f32 i32", lambda x, y, c, r: hl.select(better(x, y, r), (y[0], r), tuple(x))),
    ("argmax", "i32 i32", lambda x, y, c, r: (hl.max(x[0], y[0]), hl.select(better(x, y, r), r, x[1]))),
]

ORDERED = [
    ("overwrite", "i32", lambda x, y, c, r: y[0]),
    ("argmax", "i32 i32", lambda x, y, c, r: hl.select(y[0] > x[0], (y[0], r), tuple(x))),
    ("argmax", "f32 i32", lambda x, y, c, r: (hl.max(y[0], x[0]), hl.select(x[0] < y[0], r, x[1]))),
    ("argmin", "u8 i32", lambda x, y, c, r: (hl.min(x[0], y[0]), hl.select(x[0] < y[0], x[1], r))),
    ("argmin", "f32 i32 u8", lambda x, y, c, r: hl.select(x[0] <= y[0], tuple(x), (y[0], r, hl.u8(r)))),
    ("affine composition", "u32 u32", lambda x, y, c, r: (x[0] * 31, x[1] * 31 + y[0])),
    (
        "matrix product",
        "i32 i32 i32 i32",
        lambda x, y, c, r: tuple(x[i] * y[j] + x[i + 1] * y[j + 2] for i in (0, 2) for j in (0, 1)),
    ),
]

NEITHER = [
    ("i32", lambda x, y, c, r: y[0] - x[0]),
    ("i32", lambda x, y, c, r: x[0] * 2 + y[0]),
    ("i32", lambda x, y, c, r: x[0] / y[0]),
    ("i32", lambda x, y, c, r: x[0] * x[0] + y[0]),
    ("f32", lambda x, y, c, r: (x[0] + y[0]) / 2),
    ("i32", lambda x, y, c, r: hl.max(x[0] + y[0], 0)),
    ("i8", lambda x, y, c, r: hl.saturating_add(x[0], y[0])),
    ("i32", lambda x, y, c, r: hl.select(c, x[0] + y[0], x[0] * y[0])),
    ("i32", lambda x, y, c, r: hl.select(x[0] < 100, x[0] + y[0], x[0])),
    ("i32 i32", lambda x, y, c, r: (x[0] + y[0], x[1] + x[0])),
    ("i32 i32", lambda x, y, c, r: (x[1], x[0])),
    ("i32 i32", lambda x, y, c, r: hl.select(y[0] > x[0], (y[1], r), tuple(x))),
    ("i32 i32", lambda x, y, c, r: (hl.min(x[0], y[0]), hl.select(y[0] > x[0], r, x[1]))),
]


@pytest.mark.parametrize(("names", "types", "step"), COMMUTATIVE + ORDERED)
def test_recognised(names, types, step):
    reduction = reduction_of(types, step)
    assert " ".join(part.operator.name for part in reduction.parts) == names
    assert reduction.is_commutative == ((names, types, step) in COMMUTATIVE)


@pytest.mark.parametrize(("types", "step"), NEITHER)
def test_not_associative(types, step):
    assert reduction_of(types, step) is None


OPERATORS = [
    *(operator for type_ in (BOOL, I8, U8, I32, F32) for operator in operators.primitives(type_)),
    operators.saturating_sum(U8),
    operators.overwrite(I8),
    *operators.products(I8, 2),
    *operators.products(I8, 4),
    *(operator for keys in (1, 2) for size in (2, 3) for operator in operators.searches([I8] * size, keys)),
]


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.name)
def test_an_operator_has_exactly_the_properties_that_it_claims(operator):
    random, values = np.random.default_rng(0), {}

    def operand(name):
        variables = [build.variable(f"{name}{i}", part.type) for i, part in enumerate(operator.identity)]
        for variable in variables:
            choices = [-128, -3, 0, 1, 2, 127]  # few, so that there are ties
            values[variable.name] = random.choice(choices, 4000).astype(variable.type.dtype)
        return variables

    def same(left, right):
        return all(np.all(evaluate(a, values) == evaluate(b, values)) for a, b in zip(left, right, strict=True))

    x, y, z, combine, identity = *map(operand, "xyz"), operator.combine, operator.identity
    assert same(combine(combine(x, y), z), combine(x, combine(y, z)))
    assert same(combine(x, y), combine(y, x)) == operator.is_commutative
    assert same(combine(x, identity), x) == operator.is_neutral
    assert operator.is_neutral or same(combine(identity, x), x)
