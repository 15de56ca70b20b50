"""Verdicts on random small updates, against running every iteration."""

import itertools

import numpy as np

import rewrite_halide as hl
from benchmarks.races import accepts, define, is_safe, random_updates


def drawn(seed, count, *, safe):
    return itertools.islice((update for update in random_updates(seed) if is_safe(update) == safe), count)


def test_no_hazard_of_a_racy_update_is_refuted():
    """It asks the e-graph directly, since the search for a collision would hide a wrong proof."""
    for update in drawn(1, 30, safe=False):
        f, rvar = define(hl, update)
        races = f.update()._analysis().races
        assert not all(races.refutes(hazard, rvar._name) for hazard in races.hazards_across(rvar._name)), update


def test_nearly_all_safe_updates_are_accepted():
    refused = [str(update) for update in drawn(2, 25, safe=True) if not accepts(hl, update)]
    assert len(refused) <= 1, refused


def test_a_reordering_that_is_accepted_keeps_the_result():
    random, outcomes = np.random.default_rng(3), set()
    for _ in range(12):
        (a, b, dx, dy), factor = random.integers(-1, 3, 4).tolist(), int(random.integers(2, 4))
        order = random.permutation(3)
        f, r, x, y = hl.Func("f"), hl.RDom([(0, 5), (0, 4)]), hl.Var("x"), hl.Var("y")
        f[x, y] = hl.u32(x + 7 * y)
        place = (r.x + a * r.y, b * r.y)
        f[place] = f[place[0] + dx, place[1] + dy] * 3 + hl.u32(r.x)
        outer, inner = hl.RVar("outer"), hl.RVar("inner")
        try:
            f.update().split(r.x, outer, inner, factor).reorder([(inner, outer, r.y)[i] for i in order])
        except hl.HalideError:
            outcomes.add("refused")
            continue
        outcomes.add("accepted")

        def run(key, a=a, b=b, dx=dx, dy=dy):
            memory = {}
            for i, j in sorted(itertools.product(range(5), range(4)), key=key):
                source = (i + a * j + dx, b * j + dy)
                memory[i + a * j, b * j] = (memory.get(source, source), i)
            return memory

        def scheduled(point, factor=factor, order=order):
            return [(point[0] % factor, point[0] // factor, point[1])[i] for i in order[::-1]]

        assert run(scheduled) == run(lambda point: point[::-1]), (a, b, dx, dy, factor, order)
    assert outcomes == {"accepted", "refused"}
