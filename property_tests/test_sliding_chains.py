"""Random chains of clamped stencils, slid along the rows of a strip, compute what their definitions do."""

import random

import numpy as np
import pytest

import rewrite_halide as hl
from property_tests.lowered_statements import Interpreted

x, y, yo, yi = (hl.Var(name) for name in ("x", "y", "yo", "yi"))
TAILS = (hl.TailStrategy.Predicate, hl.TailStrategy.GuardWithIf, hl.TailStrategy.ShiftInwards)


def random_chain(seed):
    draw = random.Random(seed)
    shared = hl.Param(hl.Int(32), "low", draw.randint(-4, 6)), hl.Param(hl.Int(32), "high", draw.randint(4, 30))
    funcs = [hl.Func("f0")]
    funcs[0][x, y] = x * 3 + y * y
    for number in range(1, 6):
        limits = shared if draw.random() < 0.8 else (draw.randint(-4, 9), draw.randint(9, 30))
        row = draw.choice([y, y, y, y, y / 2, 2 * y])
        sources = [funcs[-1]] * 2 + draw.sample(funcs[-2:], draw.random() < 0.3)
        offsets = [draw.randint(-2, 0), draw.randint(0, 2), 0]
        taps = [f[x, hl.clamp(row + offset, *limits)] for f, offset in zip(sources, offsets, strict=False)]
        funcs.append(hl.Func(f"f{number}"))
        funcs[-1][x, y] = sum(tap * weight for weight, tap in enumerate(taps, 2)) % 1009
    out = funcs[-1].split(y, yo, yi, draw.choice([7, 24]), draw.choice(TAILS))
    for func in funcs[:-1]:
        func.compute_at(out, yi)
        if draw.random() < 0.9:
            func.store_at(out, yo)
    return out


@pytest.mark.parametrize("seed", [0, 1, 6, 20, 24])  # all but one keep first rows apart
def test_a_random_chain(seed):
    out = random_chain(seed)
    np.testing.assert_array_equal(Interpreted(out, [1, 26]).outputs[0], out.interpret([1, 26]))
