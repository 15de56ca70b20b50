"""Random schedules of chains of running sums and scans, against the interpreter of their definitions."""

import random

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.test_recurrences import Tail, func, picture, scan, window, x, xi, xo, y, yi, yo

from .lowered_statements import Interpreted

TAILS = [Tail.Auto, Tail.RoundUp, Tail.GuardWithIf, Tail.ShiftInwards, Tail.Predicate]


def scheduled_chain(draw):
    chain = [func("wide", hl.u32(hl.BoundaryConditions.repeat_edge(picture(7, 9))[x, y]) + 1)]
    steps = {}
    for name in ["first", "second"][: draw.randint(1, 2)]:
        along, descends = draw.choice([x, y, y]), draw.random() < 0.25
        make = window if draw.random() < 0.7 else scan
        chain.append(make(chain[-1], draw.randint(1, 4), along, descends=descends, name=name))
        steps[name] = along
    row = draw.choice([y, y, y, 5 - y, y / 2, 2 * y, hl.clamp(y, 1, 4)])
    reader = func("reader", chain[-1][x, row] + chain[-1][x + draw.randint(0, 1), row + draw.randint(0, 2)])
    reader.compute_root().split(x, xo, xi, draw.randint(2, 5), draw.choice(TAILS))
    reader.split(y, yo, yi, draw.randint(2, 8), draw.choice(TAILS))
    loops = draw.choice([[yo, yi, xo], [yo, xo, yi], [xo, yo, yi]])
    reader.reorder(xi, *loops[::-1])
    levels, depth = [hl.LoopLevel.root(), *(hl.LoopLevel(reader, var) for var in loops)], 3
    for each in chain[::-1]:
        depth = draw.choice([depth, depth, draw.randint(0, depth)])
        each.compute_at(levels[depth]).store_at(levels[draw.randint(0, depth)])
        if each.name() in steps:
            step = each.use_step()
            for var in (var for var in (x, y) if draw.random() < 0.5):
                (step.unroll if var is steps[each.name()] else step.vectorize)(var, 3, draw.choice(TAILS))
    return func("out", reader[x, y]), [draw.randint(1, 5), draw.randint(1, 7)]


@pytest.mark.parametrize("seed", range(8))
def test_any_schedule_of_steps_gives_the_definitions_values(seed):
    out, sizes = scheduled_chain(random.Random(seed))
    np.testing.assert_array_equal(Interpreted(out, sizes).outputs[0], out.interpret(sizes))
