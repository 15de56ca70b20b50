"""Valid terms of unusual shapes, which must neither break the engine nor exhaust it."""

import sys

import pytest

from rewrite_halide.engine import Engine, Stop
from rewrite_halide.engine.encoding.terms import Terms
from rewrite_halide.engine.queries.tags import discover
from rewrite_halide.engine.solving.goals import Question, solve
from rewrite_halide.interpreter import evaluate
from rewrite_halide.ir import build
from rewrite_halide.ir.nodes import Variable
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.types import F32

pytestmark = pytest.mark.egglog

x, p = build.variable("x"), build.variable("p")


def test_a_sum_of_selects_that_differ_only_in_their_conditions_has_one_form():
    terms = [f"select(x*y < {limit}, 1, 0)" for limit in range(24)]
    engine = Engine()
    found = engine.simplify(parse_expr(f"({' + '.join(terms)}) - ({' + '.join(terms[:0:-1])})"))
    assert found is parse_expr(terms[0]) and all(report.stop is not Stop.NODES for report in engine.reports)


def test_a_scalar_is_not_taken_from_a_vector_that_equals_it():
    """The vector sum is needed anyway, so `sum - ramp` would be the cheapest way to the second ramp's base."""
    total = "(ramp(a, 1, 4) + x4(x) + x4(y) + x4(z) + x4(w))"
    found = Engine().simplify(parse_expr(f"({total} - ramp(a, 1, 4)) + {total}*ramp(x + y + z + w, 1, 4)"))
    assert evaluate(found, {"a": 1, "x": 2, "y": 3, "z": 4, "w": 5}).tolist() == [224, 254, 286, 320]


def test_nested_strict_floats_share_one_context():
    value = Variable(F32, "v")
    for step in range(600):
        value = build.op("strict_float", build.add(build.mul(value, value), step))
    terms = Terms()
    terms.context().add(value)
    assert terms.contexts == 2


def test_a_chain_of_likely_selects_may_be_deeper_than_the_stack():
    value = Variable(F32, "v")
    for step in range(sys.getrecursionlimit()):
        value = build.select(build.lt(x, step), build.const(F32, 0), build.likely(value))
    assert discover(Engine(), [value], [], [], []).operands == {value: 2}


def test_the_bound_of_a_loop_may_be_deeper_than_the_stack():
    bound = p
    for step in range(sys.getrecursionlimit() // 3):
        bound = build.select(build.lt(p, step), build.add(build.div(bound, 2), 7), p)
    question = Question(build.lt(x, bound), x)
    assert evaluate(solve(Engine(), [question])[question].holds.end, {"p": 40}) == evaluate(bound, {"p": 40})
