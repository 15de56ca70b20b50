"""A limit can stop a run after any step. What is read from its database then must still be right."""

import numpy as np
import pytest

import rewrite_halide as hl
from property_tests.test_engine import assert_equal_where_defined
from rewrite_halide.engine import Engine, Limits, Stop
from rewrite_halide.engine.saturation.runs import Run
from rewrite_halide.engine.selection import cheapest_instructions
from rewrite_halide.experiments import saturate
from rewrite_halide.extract.extractors import EXTRACTORS
from rewrite_halide.fuzz import check_pipeline
from rewrite_halide.fuzz.chance import Chance
from rewrite_halide.fuzz.generators.index_arithmetic import IndexArithmetic
from rewrite_halide.ir.parser import parse_expr, parse_stmt
from rewrite_halide.ir.types import I32
from rewrite_halide.rules.language import parse_rules
from rewrite_halide.rules.library import builtin_rules

pytestmark = pytest.mark.egglog


def stop_runs(monkeypatch, steps_of_a_run):
    """Have each run meet the node limit after as many steps as the function gives. Gives the runs that did."""
    step, steps_left, stopped = Run.step, {}, []

    def limited(run, *groups, **keywords):
        steps_left[run] = (steps_left[run] if run in steps_left else steps_of_a_run() + 1) - 1
        if steps_left[run] == 0:
            run.report.stop = Stop.NODES
            stopped.append(run.report)
        return step(run, *groups, **keywords)

    monkeypatch.setattr(Run, "step", limited)
    return stopped


@pytest.mark.parametrize("seed", range(3))
def test_extraction_keeps_the_value_and_adds_no_overflow(seed, monkeypatch):
    chance = Chance(seed)
    stopped = stop_runs(monkeypatch, lambda: chance.randrange(1 << chance.randint(1, 6)))
    index = IndexArithmetic(chance, awkward_share=0.1)
    selector = Engine(
        [*builtin_rules(), *parse_rules("stage select\nby_least: x < y => min(x + 1, y) == x + 1 for index")]
    )
    exprs = [index.question() for _ in range(16)]
    at = {name: chance.values(I32, 512) for name in "xyz"}
    simplified = Engine().simplify_all(exprs)
    selected = [cheapest_instructions(selector, [expr]).get(expr, expr) for expr in exprs]
    for before, *afters in zip(exprs, simplified, selected, strict=True):
        for after in afters:
            assert_equal_where_defined(before, after, at)
    assert len(stopped) > 10 and simplified != exprs


def test_what_was_found_before_the_limit_is_kept(monkeypatch):
    """One merge of equal forms is made. The quotient and the comparison have only the nodes that were given."""
    stopped, step = [], Run.step

    def until_merged(run, *groups, **options):
        # So the run learns nothing of what fits.
        changed = step(run, *(group for group in groups if "overflow" not in group), **options)
        if "linear-merges" in groups:
            run.report.stop = Stop.NODES
            stopped.append(run.report)
        return changed

    monkeypatch.setattr(Run, "step", until_merged)
    found = Engine().simplify(parse_stmt("out[(x + y) - y] = select(x*x < y, x/y, 0)"))
    assert stopped and found is parse_stmt("out[x] = select(x*x < y, x/y, 0)")


def test_a_run_that_has_no_time_gives_back_its_input():
    expr = parse_expr("select(x*x + y*y < 690, x/y, min(x, 3))")
    assert Engine(limits=Limits(seconds=0)).simplify(expr) is expr


@pytest.mark.parametrize("extractor", EXTRACTORS)
def test_the_workbench_extracts_from_a_run_that_stopped_at_once(extractor):
    result = saturate("min(m[x]/y, z) < 3", max_seconds=1e-9, extractor=extractor)
    assert result.best.term == "min(m[x]/y, z) < 3"


@pytest.mark.parametrize("seed", range(2))
def test_every_pass_is_right_wherever_its_runs_stop(seed, monkeypatch):
    def pipeline(hl, scheduled):
        (x, y), (f, g), r = hl.vars("x y"), hl.funcs("f g"), hl.RDom([(0, 3)])
        image = hl.BoundaryConditions.mirror_image(hl.Buffer(np.arange(12, dtype=np.uint8).reshape(3, 4)))
        f[x, y] = hl.sum(hl.select(x * x + r.x * y < 9, image[x + r.x, y], hl.u8(1)))
        g[x, y] = f[x - 1, y] / 3 + f[x / 2, y + 1] + seed
        if scheduled:
            g.vectorize(x, 4)
            f.compute_at(g, y).store_root()
        return g, [(0, 9), (0, 2)]

    chance = Chance(seed)
    stopped = stop_runs(monkeypatch, lambda: chance.randrange(1 << chance.randint(1, 7)))
    check_pipeline(pipeline)
    assert stopped


def test_the_points_of_a_disc_are_counted():
    x, r = hl.Var("x"), hl.RDom([(0, 27)])
    f = hl.lambda_func(x, hl.sum(hl.select(x * x + r.x * r.x < 690, 1, 0)))
    assert list(np.array(f.realize([30]))) == [sum(x * x + r * r < 690 for r in range(27)) for x in range(30)]
