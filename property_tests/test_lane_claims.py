"""The checker's claim about one lane of a vector rule says what the interpreter finds in that lane of the whole."""

import numpy as np
import pytest

from rewrite_halide.check.scalars.claims import differ, select_points
from rewrite_halide.check.vectors.lanes import equal_lanes
from rewrite_halide.check.vectors.trial import Trial
from rewrite_halide.rules.language.loader import parse_rules

RULES = """
a: slice(interleave(m[ramp(a, s, c0)], v), c1, c2, 2) => shuffle(v, m[broadcast(a, c0)], 1, 2)   for u8
b: shuffle(v, broadcast(x, c0), 3, 0, 2) + 1 => slice(v, 0, 0, 3) * ramp(x, x, 3)                for i16, f32
c: m[i + 1] - m[m[i]] => m[slice(i, lanes(i) - 1, -1, lanes(i))]                                 for i32
d: interleave(x, ramp(x, 0.1, c0), v) => interleave(v, v, ramp(x, x, c0))                        for f64
"""


@pytest.mark.parametrize("rule", parse_rules(RULES), ids=lambda rule: rule.name)
def test_a_lane_is_that_of_the_whole(rule):
    random = np.random.default_rng(0)
    for instance in rule.instances:
        about = equal_lanes(instance)
        points = {each.name: random.integers(-1, 6, 20000).astype(each.type.dtype) for each in about.claim.wildcards}
        outcome, compared = about.claim.run(points), 0
        for at in np.flatnonzero(outcome.applies)[:40]:
            trial = Trial(instance, about, select_points(points, [at]))
            if sides := trial.sides():
                whole = np.array([side.lanes[trial.lane] for side in sides])
                assert not differ(whole, np.array([outcome.left[at], outcome.right[at]])).any(), trial.shown
                compared += 1
        assert compared >= 10
