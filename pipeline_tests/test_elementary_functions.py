"""The accuracy that OpenCL 1.2 asks of exp, log and pow (section 7.4), and their special cases (7.5)."""

import numpy as np
import pytest

import rewrite_halide as hl

pytestmark = pytest.mark.any_driver

TINY = np.finfo(np.float32).smallest_subnormal
SPECIAL = np.float32([0, TINY, 1e-38, 0.5, 1, 2, 2.5, 3, 88.72, 88.73, 103.9, 2**24 + 2, 3e38, np.inf, np.nan])
SPECIAL = np.concatenate([SPECIAL, -SPECIAL])
MOST_ULP = {"exp": 3, "log": 3, "pow": 16}


def operands():
    random, count = np.random.default_rng(0), 40_000
    any_bits = random.integers(0, 1 << 32, count, np.uint32).view(np.float32)
    near_one = np.float32(1 + random.normal(size=count) * 10.0 ** random.uniform(-7, 0, count))
    bases = np.concatenate([any_bits, near_one, np.float32(random.uniform(-105, 90, count))])
    with np.errstate(all="ignore"):  # exponents that spread the powers over the whole range
        exponents = np.float32(random.uniform(-105, 90, bases.size) / np.log(abs(bases)))
        exponents = np.where(bases < 0, np.round(exponents), exponents)
    x, y = (grid.ravel() for grid in np.meshgrid(SPECIAL, SPECIAL))
    return np.concatenate([x, bases]), np.concatenate([y, exponents])


def on_device(a, b, lanes, **keywords):
    x, f = hl.Var("x"), hl.Func("f")
    left, right = hl.Buffer(a)[x], hl.Buffer(b)[x]
    f[x] = (hl.exp(left), hl.log(left), hl.pow(left, right))
    f.vectorize(x, lanes)
    return dict(zip(MOST_ULP, map(np.asarray, f.realize([a.size], **keywords)), strict=True))


@pytest.mark.parametrize("lanes", [1, 16])
def test_within_the_specified_ulp(lanes):
    a, b = operands()
    found = on_device(a, b, lanes)
    with np.errstate(all="ignore"):
        a, b = np.float64(a), np.float64(b)
        for name, exact in {"exp": np.exp(a), "log": np.log(a), "pow": np.power(a, b)}.items():
            rounded = np.float32(exact)
            is_close = abs(found[name] - exact) <= MOST_ULP[name] * np.float64(np.spacing(abs(rounded)))
            is_right = (is_close | (found[name] == rounded)) & (np.signbit(found[name]) == np.signbit(rounded))
            wrong = ~np.where(np.isnan(exact), np.isnan(found[name]), is_right)
            assert not wrong.any(), (name, a[wrong][:3], b[wrong][:3], found[name][wrong][:3])


def test_a_power_under_fast_math_has_five_digits():
    random = np.random.default_rng(1)
    a, b = np.float32(random.uniform(0, 1000, 5000)), np.float32(random.uniform(-4, 4, 5000))
    np.testing.assert_allclose(on_device(a, b, 8, fast_math=True)["pow"], np.float64(a) ** b, rtol=1e-5)
