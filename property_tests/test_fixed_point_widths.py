"""Fixed-point operations and bit fields at every width, against Python's integers."""

from itertools import product

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.ir.types import BOOL, INTEGER_TYPES

x = hl.Var("x")


def rounded(value, places):
    return (value + (1 << places >> 1)) >> places


def operands(type_):
    low, high = type_.lowest, type_.highest
    edges = {low, low + 1, max(low, -1), 0, 1, high // 3, low // 5, high // 2 + 1, high - 1, high}
    pairs = list(product(sorted(edges), repeat=2))
    return pairs, [hl.Buffer(np.array(column, type_.dtype))[x] for column in zip(*pairs, strict=True)]


def values(expr, count):
    return [int(value) for value in np.asarray(hl.lambda_func(x, expr).interpret([count]))]


@pytest.mark.parametrize("type_", [BOOL, *INTEGER_TYPES], ids=str)
def test_fixed_point(type_):
    pairs, (a, b) = operands(type_)

    def saturated(value):
        return min(max(value, type_.lowest), type_.highest)

    meanings = {
        hl.saturating_add: lambda p, q: saturated(p + q),
        hl.saturating_sub: lambda p, q: saturated(p - q),
        hl.halving_add: lambda p, q: (p + q) >> 1,
        hl.halving_sub: lambda p, q: type_.wrap((p - q) >> 1),
        hl.rounding_halving_add: lambda p, q: (p + q + 1) >> 1,
    }
    if type_.bits < 64:
        meanings |= {hl.widening_add: int.__add__, hl.widening_sub: int.__sub__, hl.widening_mul: int.__mul__}
    for function, meaning in meanings.items():
        assert values(function(a, b), len(pairs)) == [meaning(*pair) for pair in pairs], function
    for n in sorted({0, 1, type_.bits - 1, type_.bits, min(type_.bits + 1, 2 * type_.bits - 1), 2 * type_.bits - 1}):
        assert values(hl.mul_shift_right(a, b, n), len(pairs)) == [saturated(p * q >> n) for p, q in pairs]
        expected = [saturated(rounded(p * q, n)) for p, q in pairs]
        assert values(hl.rounding_mul_shift_right(a, b, n), len(pairs)) == expected
        if n <= type_.bits:
            places = hl.cast(a.type(), n)
            assert values(hl.rounding_shift_right(a, places), len(pairs)) == [rounded(p, n) for p, _ in pairs]


def test_bools_widen_to_eight_bits():
    a = x > 0
    assert [str(f(a, a).type()) for f in (hl.widening_add, hl.widening_sub)] == ["uint8", "int8"]


@pytest.mark.parametrize("type_", INTEGER_TYPES, ids=str)
def test_bit_fields(type_):
    pairs, (a, b) = operands(type_)
    size = 1 << type_.bits
    for lowest in (-4, 0, 5, type_.bits - 1, 70):
        expected = [(p % size << 4 >> (lowest + 4)) % 2**16 for p, _ in pairs]
        assert values(hl.extract_bits(hl.UInt(16), a, lowest), len(pairs)) == expected
    if type_.bits < 64:
        assert values(hl.concat_bits([a, b]), len(pairs)) == [p % size + q * size for p, q in pairs]


def test_the_bits_of_floats():
    both = hl.concat_bits([hl.f32(1), hl.f32(2)])
    assert both.type() == hl.Float(64)
    assert hl.evaluate(tuple(hl.extract_bits(hl.Float(32), both, lowest) for lowest in (0, 32))) == (1, 2)
    with pytest.raises(hl.HalideError, match="no type as wide"):
        hl.concat_bits([hl.u8(1)] * 3)
