"""The fast_ functions: their accuracy, what the bounds lines take as given, and one result everywhere."""

import numpy as np

import rewrite_halide as hl
from rewrite_halide.interpreter import FUNCTIONS

x = hl.Var("x")
EDGES = np.float32([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 3e38, -3e38, 1e20, 88.7, 88.8, 89, -87.3, -88, 2e-38])


def fast(name, values):
    with np.errstate(all="ignore"):
        return FUNCTIONS[f"approximate_{name}"](np.float32(values))


def around(centres, count):
    """Each float32 with its neighbours, in order."""
    bits = np.float32(centres).view(np.int32)[:, None] + np.arange(-count, count, dtype=np.int32)
    return np.sort(bits.view(np.float32).ravel())


def last_places(found, exact):
    return (np.abs(found - exact) / np.spacing(np.abs(np.float32(exact)))).max()


def test_accuracy():
    powers = np.float32(np.linspace(-87, 88.7, 50_001))
    assert last_places(fast("exp", powers), np.exp(np.float64(powers))) < 32
    sizes = np.float32([*np.geomspace(1.2e-38, 3e38, 20_001), *np.linspace(0.5, 2, 30_000)])
    assert last_places(fast("log", sizes), np.log(np.float64(sizes))) < 8
    angles = np.float32([*np.linspace(-7, 7, 20_001), *np.linspace(-1e5, 1e5, 30_000)])
    for name in ("sin", "cos"):
        assert np.abs(fast(name, angles) - getattr(np, name)(np.float64(angles))).max() < 2e-6
    assert [fast("exp", 0), fast("log", 1), fast("sin", 0), fast("cos", 0)] == [1, 0, 0, 1]
    assert fast("exp", [-200, 200]).tolist() == [0, np.inf]


def test_exp_and_log_never_fall_where_their_pieces_join():
    joins = {"exp": np.log(2) * np.delete(np.arange(-128, 130), 128), "log": 2 ** np.arange(-126.5, 128, 0.5)}
    for name, centres in joins.items():
        values = fast(name, around(centres, 40))
        assert (values[1:] >= values[:-1]).all()
    assert (fast("exp", -np.geomspace(1e-30, 1, 1000)) <= 1).all()


def test_the_device_gives_the_interpreters_bits():
    data = np.concatenate([EDGES, np.random.default_rng(0).normal(0, 30, 203).astype(np.float32)])
    a, f = hl.Buffer(data)[x], hl.Func()
    f[x] = hl.fast_exp(a), hl.fast_log(a), hl.fast_sin(a), hl.fast_cos(a), hl.fast_pow(a, 2.2)
    f.vectorize(x, 8, hl.TailStrategy.GuardWithIf)
    results = f.realize([len(data)])
    for found, expected in zip(results, f.interpret([len(data)]), strict=True):
        np.testing.assert_array_equal(found, expected)
    assert np.abs(np.asarray(results[2])[np.isfinite(data)]).max() <= 1
    usual = (data >= 0) & (data < 100)
    np.testing.assert_allclose(np.asarray(results[4])[usual], np.float64(data[usual]) ** 2.2, 3e-6, 1e-30)


def test_they_bound_a_coordinate():
    pixel, table, f = hl.Buffer(np.arange(256, dtype=np.uint8))[x], hl.Buffer(np.arange(56, dtype=np.int32)), hl.Func()
    places = hl.fast_log(pixel + 1.0) * 10, hl.fast_exp(pixel / 64.0), hl.fast_sin(pixel) * 27 + 27
    f[x] = tuple(table[hl.i32(place)] for place in places)
    found = f.realize([256])
    assert np.array_equal(found, f.interpret([256])) and np.max(found) == 55
