"""Small inputs that compilers of this kind have got wrong, with the right values."""

from functools import cache

import numpy as np
import pytest
from numpy import float32, float64, int8, int32, uint8, uint16, uint32

import rewrite_halide as hl
from pipeline_tests.peers import assert_equal

pytestmark = pytest.mark.any_driver

ARITHMETIC = {
    "negating through a quotient": (lambda c: (c * -85 - 70) / 3, [int32(-36)], int32(996)),
    "a difference in a quotient": (lambda x, y, z: (x * 4 - y + z) / 2, [int32(0), int32(2), int32(1)], int32(-1)),
    "a zero divisor": (lambda x: -1 / x, [int32(0)], int32(0)),
    "zero by itself": (lambda x: x / x, [int32(0)], int32(0)),
    "a zero modulus": (lambda x: 7 % x, [int32(0)], int32(0)),
    "a negative divisor": (lambda x, y: x / y * 10 + x % y, [int32(-7), int32(-2)], int32(41)),
    "rounding up": (lambda x: (x + 3) / 4 * 4 - x, [int32(1)], int32(3)),
    "a wrapping maximum": (lambda c, d: hl.max(d, hl.max(c, d) + 87), [uint8(247), uint8(95)], uint8(95)),
    "a guard that overflows": (lambda a: hl.max(a, hl.i8(107)) + 81 == 55, [int8(-26)], np.False_),
    "bounds across a cast": (lambda u: hl.max(hl.i32(u), -128), [uint32(2**31)], int32(-128)),
    "abs is unsigned": (hl.abs, [int8(-128)], uint8(128)),
    "abs cast back": (lambda m: hl.i8(hl.abs(m)), [int8(-128)], int8(-128)),
    "no promotion to int": (lambda a, b: (a + b) / 2, [uint8(200), uint8(100)], uint8(22)),
    "a short quotient": (lambda a: a / 4, [uint16(65535)], uint16(16383)),
    "a float remainder": (lambda a, b: a % b, [float32(-1.2), float32(1)], float32(-1.2) + float32(2)),
    "NaN selected": (lambda x: hl.select(x % 2 == 0, np.nan, 1.0), [int32(4)], float32(np.nan)),
    "NaN passed over": (lambda x: hl.select(x % 2 == 0, np.nan, 1.0), [int32(5)], float32(1)),
    "infinity": (lambda a: a, [float32(np.inf)], float32(np.inf)),
    "negative zero": (lambda a: a, [float32(-0.0)], float32(-0.0)),
    "negative zero plus zero": (lambda a: a + 0.0, [float32(-0.0)], float32(0)),
    "a double literal": (lambda a: a, [float64(0.1)], float64(0.1)),
}
X, Y = hl.vars("x y")
LANES = 8


def loaded(value):
    return hl.Buffer(np.full(LANES, value))[X]


def parameter(value):
    return hl.Expr(hl.Param(loaded(value).type(), value.item()))


def constant(value):
    return getattr(hl, f"{value.dtype.kind}{8 * value.itemsize}")(value.item())


@cache
def results(operand, runner):
    """All rows are the elements of one Tuple, which compiles once."""
    f = hl.Func("rows")
    f[X] = tuple(formula(*map(operand, inputs)) for formula, inputs, _ in ARITHMETIC.values())
    f.compute_root()
    if operand is loaded:
        f.vectorize(X, 4)
    return dict(zip(ARITHMETIC, getattr(f, runner)([LANES]), strict=True))


everywhere = pytest.mark.parametrize("runner", ["interpret", "realize"])


@everywhere
@pytest.mark.parametrize("operand", [constant, parameter, loaded])
@pytest.mark.parametrize("row", ARITHMETIC)
def test_arithmetic(row, operand, runner):
    found, expected = np.asarray(results(operand, runner)[row]), np.full(LANES, ARITHMETIC[row][-1])
    assert_equal(found, expected)
    assert np.isnan(expected).all() or found.tobytes() == expected.tobytes()


@everywhere
@pytest.mark.parametrize("operand", [constant, parameter])
def test_no_rule_brings_overflow_into_an_index(operand, runner):
    table = np.arange(64 * 5794, dtype=int32)
    i = X + operand(int32(5794 * 64 - 9000))
    found = getattr(hl.lambda_func(X, hl.Buffer(table)[i / 5794 + 64 * (i % 5794)]), runner)([9000])
    at = np.arange(5794 * 64 - 9000, 5794 * 64)
    assert_equal(found, table[at // 5794 + 64 * (at % 5794)])


NAMES = [
    "local",
    "a.b",
    "a_b",
    "a%2Eb",
    "a$1",
    "a",
    "a",
    "x */ y",
    'q"\\\n',
    "скорость",
    "速度",
    "0",
    "f.s0.x",
    "min",
]


@everywhere
def test_names_are_distinct_and_harmless(runner):
    total = hl.lambda_func(X, 0)
    expected = np.zeros(5, int32)
    for number, name in enumerate(NAMES[::2] + NAMES[1::2]):
        var, f = hl.Var(name), hl.Func(name)
        value = hl.Param(hl.Int(32), name, number) if number % 3 else hl.Buffer(int32([number] * 5), name)[var]
        f[var] = total[var] * 2 + value * var
        expected = expected * 2 + number * np.arange(5, dtype=int32)
        total = f.compute_root() if number % 2 else f
    assert_equal(getattr(total, runner)([5]), expected)


@everywhere
def test_variables_with_similar_names_are_distinct(runner):
    variables = [hl.Var(name) for name in ("a.b", "a_b", "a b", "é", "è")]
    r, f = hl.RDom([(0, 2)], "a_b"), hl.Func("a_b")
    f[variables] += r * sum(var * 2**place for place, var in enumerate(variables))
    assert_equal(getattr(f.compute_root(), runner)([2] * 5), np.arange(32, dtype=int32).reshape([2] * 5))


def test_a_message_gives_a_name_as_it_was_typed():
    f = hl.lambda_func(X, hl.Buffer(np.zeros(3, uint8), "in.put $1 100%")[X])
    for runner in (f.interpret, f.realize):
        with pytest.raises(hl.HalideError, match=r"in\.put \$1 100%"):
            runner([4])


@everywhere
@pytest.mark.parametrize("operand", [constant, parameter])
def test_where_a_reduction_starts(operand, runner):
    r, late = hl.RDom([(0, operand(int32(3)))]), hl.RDom([(operand(int32(5)), 3)])
    negative = hl.mux(r, [operand(float32(value)) for value in (-3, -1, -2)])
    lowest, highest = operand(int8(-128)), operand(uint8(255))
    f = hl.Func("f")
    f[()] = (hl.maximum(negative), hl.minimum(-negative), *hl.argmax(late, lowest), *hl.argmin(late, highest))
    assert [buffer[()] for buffer in getattr(f, runner)()] == [-1, 1, 5, -128, 5, 255]


@everywhere
def test_a_search_starts_at_the_first_point_that_the_predicate_lets_in(runner):
    r = hl.RDom([(5, 4)])
    r.where(r > 5 + X)
    assert_equal(getattr(hl.lambda_func(X, hl.argmax(r, hl.u8(0))[0]), runner)([3]), int32([6, 7, 8]))


@everywhere
@pytest.mark.parametrize("operand", [constant, parameter])
def test_a_load_in_the_predicate(operand, runner):
    f, r = hl.Func("f"), hl.RDom([(0, operand(int32(10)))])
    f[X] = operand(int32(1))
    r.where(f[0] == 1)
    f[r] = 2
    assert list(getattr(f, runner)([10])) == [2] + [1] * 9
    with pytest.raises(hl.HalideError, match="race condition"):
        f.update().parallel(r)
