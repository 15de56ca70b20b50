"""The random_ functions: their distribution, their independence, and their indifference to schedules."""

import numpy as np
import pytest

import rewrite_halide as hl

x, y, xo, xi, yo, yi = hl.vars("x y xo xi yo yi")
SIDE = 256
LIMIT = 5 / SIDE  # five standard deviations of a correlation


def correlation(a, b):
    return abs(np.corrcoef(np.ravel(a), np.ravel(b))[0, 1])


def test_values_are_uniform_and_neighbours_are_independent():
    f = hl.Func()
    f[x, y] = hl.random_float(), hl.random_uint(), hl.random_int()
    floats, words, signed = map(np.asarray, f.interpret([SIDE, SIDE]))
    assert (floats.dtype, words.dtype, signed.dtype) == (np.float32, np.uint32, np.int32)
    assert 0 <= floats.min() < 0.001 and 0.999 < floats.max() < 1 and abs((signed < 0).mean() - 0.5) < LIMIT / 2
    for shift in (0, 8, 16, 24):
        digits = (words >> shift & 15).astype(int)
        for pairs in (digits[:, ::2] * 16 + digits[:, 1::2], digits[::2] * 16 + digits[1::2]):
            counts = np.bincount(pairs.ravel(), minlength=256)
            assert 150 < ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 390  # chi-squared, of 255
    assert correlation(floats, floats.T) < 2 * LIMIT


def test_calls_definitions_and_seeds_are_independent():
    seed, shared, f, g = hl.Param(hl.Int(32), "seed", 0), hl.random_float(), hl.Func("f"), hl.Func("f")
    f[x, y] = shared, shared, hl.random_float(), hl.random_float(seed)
    g[x, y] = shared
    first, twin, second, seeded = map(np.asarray, f.interpret([SIDE, SIDE]))
    seed.set(1)
    reseeded = f.interpret([SIDE, SIDE])
    assert np.array_equal(first, twin) and np.array_equal(first, reseeded[0])
    assert max(correlation(first, second), correlation(first, g.interpret([SIDE, SIDE]))) < LIMIT
    assert correlation(seeded, reseeded[3]) < LIMIT
    assert [argument.name for argument in f.infer_arguments()] == ["seed"]


SCHEDULES = {
    "automatic": lambda noise, f: None,
    "tiles": lambda noise, f: (noise.compute_at(f, y).vectorize(x, 4), f.vectorize(x, 8).parallel(y)),
    "gpu": lambda noise, f: (noise.compute_root(), f.gpu_tile(x, y, xo, yo, xi, yi, 4, 4)),
}


@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
def test_a_func_has_the_same_values_alone_and_under_any_schedule(schedule):
    noise, f = hl.Func(), hl.Func()
    noise[x, y] = hl.random_float(x / 4)
    f[x, y] = noise[x, y] - noise[x + 1, y], hl.Buffer(np.int32([5, 6, 7]))[hl.i32(noise[x, y] * 3)]
    alone = np.asarray(noise.interpret([20, 9]))
    schedule(noise, f)
    difference, picked = f.realize([19, 9])
    assert np.array_equal(difference, alone[:, :-1] - alone[:, 1:])
    assert np.array_equal(picked, 5 + (alone[:, :-1] * 3).astype(np.int32))


def test_each_step_of_an_update_draws_anew_even_after_rfactor():
    counts, r = hl.Func(), hl.RDom([(0, 50), (0, 40)])
    counts[x] = 0
    counts[hl.random_int() % 4] += 1
    counts[hl.random_int(r.x - r.x) % 4] += 1
    before = np.asarray(counts.interpret([4]))
    assert before.sum() == 2001 and before.min() > 400
    counts.update(1).rfactor(r.y, y).compute_root().update().parallel(y)
    assert np.array_equal(counts.realize([4]), before)


def test_the_code_does_not_depend_on_earlier_definitions():
    def statement():
        f = hl.Func("f")
        f[x] = hl.require(hl.random_float() < 1, hl.random_int())
        return f._runner().assembly.pipeline

    assert statement() == statement()
