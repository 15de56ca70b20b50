"""What the fuzzer has found, each shrunk."""

import random

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.engine import Engine, Limits, Stop
from rewrite_halide.engine.egglog.database import Database
from rewrite_halide.engine.egglog.tuning import Tuner
from rewrite_halide.fuzz import check_pipeline
from rewrite_halide.ir.parser import parse_expr


@pytest.mark.egglog
@pytest.mark.parametrize("assume", ["y >= 1 && y + 0 == 0", "y == 2 && y == 3 && z <= 8"])
def test_bounds_do_not_creep_where_nothing_is_reached(assume):
    engine, exprs = Engine(), [parse_expr("min(y + 0, z*1) + y*3")]
    engine.simplify_all(exprs, parse_expr(assume))
    assert engine.constant_bounds(exprs, parse_expr(assume)) == [(0, 0)]
    assert all(report.stop is not Stop.NODES and report.nodes < 5000 for report in engine.reports)


@pytest.mark.egglog
def test_elimination_stops_close_to_the_node_limit():
    """Dense inequalities multiply at each step: checked every 16 steps, this run reaches 72,000 nodes."""
    rng = random.Random(1)
    rows = [
        " + ".join(f"v{i}*{rng.choice([-3, -2, -1, 1, 2, 3])}" for i in range(5)) + f" <= {rng.randint(-9, -1)}"
        for _ in range(14)
    ]
    engine = Engine(limits=Limits(nodes=2000))
    engine.prove_all([parse_expr(f"!({' && '.join(rows)})")])
    assert engine.reports[-1].stop is Stop.NODES and engine.reports[-1].nodes < 40_000


def test_a_float_tuple_is_computed_whole_before_it_is_stored():
    """Halide gives 24 and 34 with StrictFloat, and these values without."""
    x, r, f = hl.Var("x"), hl.RDom([(1, 2), (1, 2)]), hl.Func("f")
    f[x] = (hl.f64(x), hl.f64(x))
    f[x] = (f[x][1] - hl.f64(r.x), f[x][0] + 10)
    for result in (f.interpret([1]), f.realize([1])):
        assert [buffer[0] for buffer in result] == [16, 18]


def test_a_float64_param_keeps_all_its_bits():
    """Halide gives 0.10000000149."""
    tenth = hl.Param(hl.Float(64), "tenth")
    tenth.set(0.1)
    f = hl.lambda_func(hl.Var("x"), tenth)
    assert f.interpret([1])[0] == f.realize([1])[0] == 0.1


@pytest.mark.parametrize("as_gpu", [False, True])
def test_two_steps_that_one_thread_does_in_a_loop_with_barriers(as_gpu):
    def pipeline(hl, scheduled):
        (x, y, xi), (f, g, h) = hl.vars("x y xi"), hl.funcs("f g h")
        image = hl.Buffer(np.arange(60, dtype=np.uint32).reshape(3, 20).T)
        f[x, y] = hl.BoundaryConditions.repeat_edge(image)[x, y]
        g[x, y] = f[x, y]
        h[x, y] = g[x - 2, y] - g[x / 2, y]
        if scheduled:
            h.split(x, x, xi, 4, hl.TailStrategy.GuardWithIf).gpu_threads(xi).gpu_blocks(y)
            g.compute_at(h, x)
            f.compute_at(h, x)
        return h, [(-2, 17), (0, 1)]

    check_pipeline(pipeline, as_gpu=as_gpu)


@pytest.mark.parametrize(("dtype", "lanes"), [("uint64", 8), ("int32", 16), ("float64", 16)])
def test_standard_code_with_vectors_of_512_bits(dtype, lanes):
    """On Zen 4, PoCL's wheel passes these to its built-in functions wrongly."""

    def pipeline(hl, scheduled):
        x, f = hl.Var("x"), hl.Func("f")
        f[x] = hl.u32(hl.Buffer(np.arange(40, dtype=dtype))[x]) % 7
        if scheduled:
            f.vectorize(x, lanes)
        return f, [(0, 32)]

    check_pipeline(pipeline, as_gpu=True)


@pytest.mark.egglog
def test_the_least_int64_has_no_negation():
    """In egglog, an overflow is harmless in a rule's query but an error in its action."""
    texts = ["uint1((int64)0 - bitwise_not((int64)9223372036854775807))", "(int64)x * -9223372036854775808 == (int64)y"]
    assert Engine().prove_all(list(map(parse_expr, texts)))[1] is None


@pytest.mark.egglog
def test_an_atom_with_one_variable_twice_matches_no_deleted_row():
    database = Database(Tuner())
    database.run(
        "(datatype Node (Leaf i64)) (relation link (i64 Node Node)) (function seen (i64) i64 :merge old)",
        "(ruleset thin) (rule ((link n a b) (= 0 (% n 2))) ((delete (link n a b))) :ruleset thin)",
        "(ruleset look) (rule ((link n a a) (= next (+ n 1))) ((set (seen n) next)) :ruleset look)",
        *(f"(link {n} (Leaf {n}) (Leaf {min(n, 5)}))" for n in range(8)),
        "(run thin 1) (run look 1)",
    )
    assert sorted(database.numbers("seen")) == [(1, 2), (3, 4), (5, 6)]


@pytest.mark.egglog
def test_constants_do_not_breed_under_an_assumption_that_never_holds():
    six, z = "(uint64)2*(uint64)3", "(uint64)z"
    expr = parse_expr(f"select({z} + 7 >= {six} + {six}, {six}, {six} + {six})")
    engine = Engine(limits=Limits(nodes=2000))
    engine.simplify_all([expr], parse_expr(f"{z} <= 4 && min({z}, {z}) < min({z}, {z})"))
    assert engine.reports[-1].stop is not Stop.NODES
